// One file on a server, read by ranges where the server allows it.

/** @typedef {{ start: number, bytes: Blob }} Run */

/** What the first request asks for. It holds the header of most safetensors files. */
const HEAD_BYTES = 128 << 10;
/** A server that ignores ranges is read from the start each time, so much further than is needed. */
const LEAST_REREAD_BYTES = 32 << 20;
const PARTIAL = 206;
const UNSATISFIABLE = 416;

export class Missing extends Error {}

export class RemoteFile {
  size = 0;
  servesRanges = false;
  /** Whether reading should wait for ranges that are about to be fetched. */
  isAwaited = false;
  /** @type {Run[]} */ #runs = [];
  /** @type {string | null} tells the file from one that has replaced it */ #stamp = null;

  /**
   * @param {URL} url
   * @param {(done: number, total: number) => void} report
   */
  constructor(url, report) {
    this.url = url;
    this.report = report;
  }

  async find() {
    let response = await this.#request(0, HEAD_BYTES);
    if (response.status === UNSATISFIABLE) return;
    if (new URL(response.url).pathname === `${this.url.pathname}/`) throw new Missing();
    this.servesRanges = response.status === PARTIAL;
    let size = this.servesRanges ? /\/(\d+)$/.exec(response.headers.get("content-range") ?? "")?.[1] : undefined;
    // A page may see another site's Content-Range only if that site says so, but always its Content-Length.
    if (this.servesRanges && !size) response = await this.#request(0, Infinity);
    if (!response.headers.has("content-encoding")) size ??= response.headers.get("content-length") ?? undefined;
    const head = await this.#receive(response, size ? HEAD_BYTES : Infinity, Number(size ?? 0));
    this.size = size && head.size >= HEAD_BYTES ? Number(size) : head.size;
    this.#runs.push({ start: 0, bytes: head });
  }

  /** @param {number} position */
  runAt(position) {
    return this.#runs.findLast(({ start, bytes }) => start <= position && position < start + bytes.size);
  }

  /**
   * Keeps a range.
   * @param {number} start
   * @param {number} end
   */
  async fetch(start, end) {
    const from = this.servesRanges ? start : 0;
    const to = Math.min(this.size, this.servesRanges ? end : Math.max(8 * end, LEAST_REREAD_BYTES));
    const response = await this.#request(from, to);
    const first = response.status === PARTIAL ? from : 0;
    const bytes = await this.#receive(response, to - first, to - first);
    if (first + bytes.size <= start) throw brokenOff(this.url);
    this.#runs.push({ start: first, bytes });
  }

  /**
   * @param {number} start
   * @param {number} end
   * @returns {Run}
   */
  fetchNow(start, end) {
    this.report(this.servesRanges ? start : 0, this.size);
    const request = new XMLHttpRequest();
    request.open("GET", this.url, false);
    request.setRequestHeader("Range", `bytes=${start}-${end - 1}`);
    request.responseType = "blob";
    try {
      request.send();
    } catch {
      throw unreachable(this.url);
    }
    const isSent = /^last-modified:/im.test(request.getAllResponseHeaders());
    this.#accept(request.status, isSent ? request.getResponseHeader("last-modified") : null);
    const run = { start: request.status === PARTIAL ? start : 0, bytes: /** @type {Blob} */ (request.response) };
    if (request.status === UNSATISFIABLE || run.start + run.bytes.size <= start) throw brokenOff(this.url);
    if (request.status !== PARTIAL) this.#runs.push(run);
    return run;
  }

  /**
   * @param {number} start
   * @param {number} end
   */
  async #request(start, end) {
    const headers = { Range: `bytes=${start}-${end === Infinity ? "" : end - 1}` };
    // The browser's cache would serve the ranges of one file one after another.
    const response = await fetch(this.url, { headers, cache: "no-store" }).catch(() => {
      throw unreachable(this.url);
    });
    this.#accept(response.status, response.headers.get("last-modified"));
    if (response.status === UNSATISFIABLE && start > 0) throw brokenOff(this.url);
    return response;
  }

  /**
   * @param {number} status
   * @param {string | null} stamp
   */
  #accept(status, stamp) {
    const { host } = this.url;
    if (status === 404 || status === 410) throw new Missing(`${host} no longer has the file.`);
    if (status === 401 || status === 403) {
      throw new Error(
        `${host} denies access: check the name. If the model is private or gated, download it and open the files.`,
      );
    }
    if (status >= 300 && status !== UNSATISFIABLE) throw new Error(`${host} answers with status ${status}.`);
    this.#stamp ??= stamp;
    if (stamp && stamp !== this.#stamp) throw new Error(`The file has changed on ${host}; open it again.`);
  }

  /**
   * @param {Response} response
   * @param {number} enough bytes, after which the rest is not waited for
   * @param {number} total
   */
  #receive(response, enough, total) {
    let done = 0;
    const counter = new TransformStream({
      transform: (piece, out) => {
        out.enqueue(piece);
        done += piece.length;
        if (done > HEAD_BYTES) this.report(done, total);
        if (done > enough) out.terminate();
      },
    });
    return new Response(response.body?.pipeThrough(counter)).blob().catch(() => {
      throw brokenOff(this.url);
    });
  }
}

/**
 * The paths below a folder of a repository on the hub.
 * @param {string} url
 * @param {string} folder
 */
export async function fetchPaths(url, folder) {
  /** @type {{ siblings: { rfilename: string }[] }} */
  const { siblings } = await (await fetch(url)).json();
  return siblings.flatMap(({ rfilename: path }) => (path.startsWith(folder) ? [path.slice(folder.length)] : []));
}

/**
 * Browsers do not tell a page which it was.
 * @param {URL} url
 */
function unreachable({ host }) {
  return new Error(
    `${host} cannot be reached, or does not let other sites read its files (CORS). Download the model and open it here.`,
  );
}

/** @param {URL} url */
function brokenOff({ host }) {
  return new Error(`The download from ${host} broke off, or the browser has no room for it.`);
}
