// The files that the engine reads: those that the user has chosen, and folders on a server.

import { fetchPaths, Missing, RemoteFile } from "./remote.js";

export { Missing };

/**
 * @typedef {object} Task
 * @property {Map<string, () => Promise<unknown>> | null} fetches while a model opens, what to do before trying again
 * @property {(name: string, done: number, total: number) => void} report
 *
 * @typedef {Chosen | Remote} Folder
 * @typedef {{ start: number, end: number }} Range
 */

/** The most that passes to the engine at once. */
const PIECE_BYTES = 16 << 20;

export class Waiting extends Error {
  message = "it has not been fetched";
}

/**
 * @param {Blob} blob
 * @param {number} start
 * @param {number} end
 */
function readPiece(blob, start, end) {
  return new FileReaderSync().readAsArrayBuffer(blob.slice(start, Math.min(end, start + PIECE_BYTES)));
}

export class Chosen {
  /**
   * @param {Map<string, File>} files by their paths
   * @param {Task} task
   */
  constructor(files, task) {
    this.files = files;
    this.task = task;
  }

  paths() {
    return [...this.files.keys()];
  }

  /** @param {string} name */
  size(name) {
    return this.#file(name).size;
  }

  /** @type {(name: string, start: number, end: number) => ArrayBuffer} */
  read(name, start, end) {
    const file = this.#file(name);
    if (end - start >= PIECE_BYTES) this.task.report(name, start, file.size);
    try {
      return readPiece(file, start, end);
    } catch {
      throw new Error("it has changed or moved since it was chosen; open it again");
    }
  }

  expect() {}

  assertFound() {}

  /** @param {string} name */
  #file(name) {
    const file = this.files.get(name);
    if (!file) throw new Missing();
    return file;
  }
}

class Remote {
  /** @type {Map<string, RemoteFile | Error>} */ #found = new Map();
  /** @type {string[] | Error | undefined} */ #paths;

  /**
   * @param {URL} url ends in a slash
   * @param {{ url: string, folder: string } | undefined} listing where the hub lists the repository that holds it
   * @param {Task} task
   */
  constructor(url, listing, task) {
    this.url = url;
    this.listing = listing;
    this.task = task;
  }

  /**
   * @param {string} name
   * @param {URL} [url] of its own, whose query may be a signature
   */
  async find(name, url = new URL(name.split("/").map(encodeURIComponent).join("/"), this.url)) {
    const file = new RemoteFile(url, (done, total) => this.task.report(name, done, total));
    const found = await file.find().then(
      () => file,
      (/** @type {Error} */ error) => error,
    );
    this.#found.set(name, found);
    return found;
  }

  paths() {
    const { listing } = this;
    if (!listing || this.#paths instanceof Error) throw new Missing();
    if (this.#paths) return this.#paths;
    throw this.#later("", async () => {
      this.#paths = await fetchPaths(listing.url, listing.folder).catch((error) => error);
    });
  }

  /** @param {string} name */
  size(name) {
    return this.#file(name).size;
  }

  /** @type {(name: string, start: number, end: number) => ArrayBuffer} */
  read(name, start, end) {
    const file = this.#file(name);
    let run = file.runAt(start);
    // Only a request that is waited for can show its progress, or stop before the end of the file.
    if (!run && this.task.fetches && (!file.servesRanges || end - start > PIECE_BYTES)) {
      throw this.#later(file.servesRanges ? `${name}/${start}` : name, () => file.fetch(start, end));
    }
    run ??= file.fetchNow(start, Math.min(end, start + PIECE_BYTES));
    return readPiece(run.bytes, start - run.start, end - run.start);
  }

  /** @type {(name: string, ranges: Range[]) => void} */
  expect(name, ranges) {
    const file = this.#file(name);
    const lacking = ranges.filter(({ start, end }) => start < Math.min(end, file.size) && !file.runAt(start));
    if (!file.servesRanges || lacking.length < 2) return;
    for (const { start, end } of lacking) this.#later(`${name}/${start}`, () => file.fetch(start, end));
    file.isAwaited = Boolean(this.task.fetches);
  }

  /** Says why nothing at all was found, which the engine would take for an empty folder. */
  assertFound() {
    const found = [...this.#found.values()];
    if (found.some((file) => file instanceof RemoteFile)) return;
    const refusal = found.find((error) => !(error instanceof Missing));
    if (refusal) throw refusal;
    if (!Array.isArray(this.#paths)) throw new Error(`There is no model at ${this.url.href.replace(/\/$/, "")}.`);
  }

  /** @param {string} name */
  #file(name) {
    const file = this.#found.get(name) ?? this.#later(name, () => this.find(name));
    if (file instanceof Error) throw file;
    if (file.isAwaited && this.task.fetches?.size) throw new Waiting();
    file.isAwaited = false;
    return file;
  }

  /**
   * @param {string} key
   * @param {() => Promise<unknown>} fetch
   */
  #later(key, fetch) {
    this.task.fetches?.set(this.url + key, fetch);
    return new Waiting();
  }
}

/**
 * An address does not say whether it names a file or a folder.
 * @param {{ url: string, listing?: { url: string, folder: string } }} item
 * @param {Task} task
 * @returns {Promise<[Folder, string]>} the folder, and the name of the file in it if a file is meant
 */
export async function reach({ url: address, listing }, task) {
  const url = new URL(address);
  const name = decodeURIComponent(url.pathname.slice(url.pathname.lastIndexOf("/") + 1));
  if (name) {
    const around = new Remote(new URL(".", url), undefined, task);
    const found = await around.find(name, url);
    if (found instanceof RemoteFile) return [around, name];
    if (!(found instanceof Missing)) throw found;
    url.pathname += "/";
  }
  return [new Remote(new URL(".", url), listing, task), ""];
}
