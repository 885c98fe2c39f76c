// Other models: a file that is dropped or chosen, and changes to the one that is watched.

import { byId, notify, setState } from "./dom.js";

/**
 * @import { Served } from "./served.js"
 * @typedef {(keepsView: boolean) => Promise<void>} Reload shows the model that the server has now
 */

const WATCH_INTERVAL_MS = 250;
const RETRY_INTERVAL_MS = 1000;

/**
 * @param {Served} server
 * @param {Reload} reload
 */
export function acceptFiles(server, reload) {
  const open = async (/** @type {File | undefined} */ file) => {
    if (!file) return;
    setState("loading");
    try {
      await server.upload(file);
      await reload(false);
    } catch (error) {
      notify(error);
      setState(server.status.name === null ? "error" : "ready");
    }
  };
  const chooser = /** @type {HTMLInputElement} */ (byId("file"));
  byId("open").hidden = false;
  byId("open").onclick = byId("choose").onclick = () => chooser.click();
  chooser.onchange = () => {
    open(chooser.files?.[0]);
    chooser.value = "";
  };
  onDrop(({ files }) => open(files[0]));
}

/** @param {(dropped: DataTransfer) => void} take */
export function onDrop(take) {
  const { body } = document;
  body.ondragover = (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    body.classList.add("dropping");
  };
  body.ondragleave = (event) => event.relatedTarget ?? body.classList.remove("dropping");
  body.ondrop = (event) => {
    body.classList.remove("dropping");
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    take(event.dataTransfer);
  };
}

/**
 * @param {Served} server
 * @param {Reload} reload
 */
export async function watch(server, reload) {
  byId("watching").hidden = !server.status.watching;
  let isLost = false;
  while (server.status.watching) {
    await new Promise((resolve) => setTimeout(resolve, isLost ? RETRY_INTERVAL_MS : WATCH_INTERVAL_MS));
    const { problem } = server.status;
    try {
      if (await server.refresh()) await reload(true);
      else if (isLost || server.status.problem !== problem) notify(server.status.problem);
      isLost = false;
    } catch (error) {
      if (!isLost) notify(error);
      isLost = true;
    }
  }
  byId("watching").hidden = true;
}
