// What the user has chosen to see: files of theirs or addresses, and the query that stands for the latter.

/**
 * @typedef {object} Item a file or a folder
 * @property {string} title empty to go by the name of the model that is found
 * @property {Map<string, File>} [files] by their paths
 * @property {string} [name] the one among the files that is meant, or empty
 * @property {string} [address] as it was given
 * @property {string} [url]
 * @property {{ url: string, folder: string }} [listing] where the hub lists the repository, and the path in it
 * @property {string} [entry]
 *
 * @typedef {"model" | "newer" | "data" | "values"} Role
 * @typedef {{ model: Item, newer?: Item, data?: Item, values?: Item, column?: string }} Selection
 */

/** @type {[Role, string][]} */
const KEYS = [
  ["model", "url"],
  ["newer", "compare"],
  ["data", "data"],
  ["values", "values"],
];

const HUB = new URL(document.querySelector("meta[name=hub]")?.getAttribute("content") ?? "").href.replace(/\/?$/, "/");
const REPOSITORY = /^([\w.-]+(?:\/[\w.-]+)?)(?:@([^/]+))?(?:\/(.*))?$/;
const HUB_PAGE = /^([\w.-]+\/[\w.-]+)(?:\/(?:resolve|blob|tree)\/([^/]+)(?:\/(.*))?)?\/?$/;
const GITHUB_PAGE = /^https:\/\/github\.com\/([^/]+\/[^/]+)\/(?:blob|raw)\//;

/**
 * @param {[string, File][]} files with their paths
 * @returns {Item}
 */
export function ofFiles(files) {
  const [[first]] = files;
  const top = first.slice(0, first.indexOf("/") + 1);
  if (top && files.every(([path]) => path.startsWith(top))) {
    const inside = files.map(([path, file]) => /** @type {const} */ ([path.slice(top.length), file]));
    return { files: new Map(inside), name: "", title: top.slice(0, -1) };
  }
  return { files: new Map(files), name: files.length === 1 ? first : "", title: "" };
}

/**
 * What someone has typed or pasted, where a bare name is the hub's.
 * @param {string} text
 */
export function ofTyped(text) {
  const address = text.trim().replace(/^["'<](.*)["'>]$/, "$1");
  if (/^\w+:\/\//.test(address)) return ofAddress(address);
  if (/^([\w-]+\.)+[a-z]{2,}(:\d+)?\//i.test(address)) return ofAddress(`https://${address}`);
  return ofAddress(`hf://${address}`);
}

/**
 * @param {string} address which may be relative to the page
 * @returns {Item}
 */
function ofAddress(address) {
  const isHubName = /^hf:\/\//i.test(address);
  const url = !isHubName && URL.canParse(address, location.href) ? new URL(address, location.href) : null;
  const onSite = url?.href.startsWith(HUB) && HUB_PAGE.exec(decodeURI(url.origin + url.pathname).slice(HUB.length));
  const [, id, revision = "main", path = ""] = (isHubName ? REPOSITORY.exec(address.slice(5)) : onSite) || [];
  if (id) {
    const escaped = path.split("/").map(encodeURIComponent).join("/");
    const listing = { url: `${HUB}api/models/${id}/revision/${revision}`, folder: path.replace(/([^/])$/, "$1/") };
    const named = `hf://${id}${revision === "main" ? "" : `@${revision}`}${path && `/${path}`}`;
    return {
      address: named,
      url: `${HUB}${id}/resolve/${revision}/${escaped}`,
      listing,
      title: lastPart(`${id}/${path}`),
    };
  }
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new Error(
      "That is neither an address that starts with https:// nor a name on the hub, such as Qwen/Qwen3-8B.",
    );
  }
  // GitHub's own pages may not be read by other sites.
  const raw = url.href.replace(GITHUB_PAGE, "https://raw.githubusercontent.com/$1/");
  return { address, url: raw, title: decodeURIComponent(lastPart(url.pathname)) || url.host };
}

/** @param {string} path */
function lastPart(path) {
  return path.split("/").findLast(Boolean) ?? "";
}

/**
 * One of the files in a folder.
 * @param {Item} folder
 * @param {string} path
 * @returns {Item}
 */
export function within({ files, address = "" }, path) {
  if (files) return { files, name: path, title: path };
  return ofAddress(`${address.replace(/\/$/, "")}/${address.startsWith("hf://") ? path : encodeURI(path)}`);
}

/**
 * @param {string} query
 * @returns {Selection | null}
 */
export function fromQuery(query) {
  // A plus in an address is a plus.
  const pairs = new URLSearchParams(query.replaceAll("+", "%2B"));
  const [model, newer, data, values] = KEYS.map(([, key]) => {
    const address = pairs.get(key);
    return address ? ofAddress(address) : undefined;
  });
  const column = pairs.get("column") ?? undefined;
  return model ? withEntry({ model, newer, data, values, column }, pairs.get("entry") ?? undefined) : null;
}

/**
 * @param {Selection} selection
 * @param {string | undefined} entry
 * @returns {Selection}
 */
export function withEntry({ model, newer, ...rest }, entry) {
  return { ...rest, model: { ...model, entry }, newer: newer && { ...newer, entry } };
}

/**
 * Empty if any part is the user's own, since a link would then show something else.
 * @param {Selection} selection
 */
export function toQuery(selection) {
  if (KEYS.some(([role]) => selection[role]?.files)) return "";
  const addresses = KEYS.map(([role, key]) => [key, selection[role]?.address]);
  const pairs = [...addresses, ["column", selection.column], ["entry", selection.model.entry]];
  const encode = (/** @type {string} */ text) => encodeURIComponent(text).replace(/%2F|%3A|%40/g, decodeURIComponent);
  return `?${pairs.flatMap(([key, text]) => (text ? [`${key}=${encode(text)}`] : [])).join("&")}`;
}
