// Asking for files, a folder or an address: on the start page, and later in a dialog.

import { byId, fill, make, notify } from "./dom.js";
import { onDrop } from "./files.js";
import { ofFiles, ofTyped } from "./selection.js";

/** @import { Item, Role } from "./selection.js" */

/** @type {Record<Role, [heading: string, invitation: string]>} */
const WORDS = {
  model: ["Open another model", "Drop a model here"],
  newer: ["Compare with a newer model", "Drop the other model here"],
  data: ["Colour by measurements", "Drop a CSV or JSON table, or an onnxruntime profile"],
  values: ["Show the values of a run", "Drop an .npz file with an array for each value"],
};

const dialog = /** @type {HTMLDialogElement} */ (byId("asking"));
/** @type {Role | null} */ let asked = null;

/** @param {(item: Item, role: Role | null) => void} take is given the role that was asked for, if any */
export function startPicker(take) {
  /** @param {() => Promise<Item | undefined> | Item | undefined} pick */
  const offer = async (pick) => {
    const role = dialog.open ? asked : null;
    dialog.close();
    try {
      const item = await pick();
      if (item) take(item, role);
    } catch (error) {
      notify(error);
    }
  };
  const ofAll = (/** @type {[string, File][]} */ files) => {
    if (!files.length) throw new Error("The folder is empty.");
    return ofFiles(files);
  };
  for (const [button, id] of [
    ["choose", "file"],
    ["choose-folder", "folder"],
  ]) {
    const input = /** @type {HTMLInputElement} */ (byId(id));
    byId(button).onclick = () => input.click();
    input.onchange = () => {
      const files = [...(input.files ?? [])];
      input.value = "";
      offer(() => ofAll(files.map((file) => [file.webkitRelativePath || file.name, file])));
    };
  }
  const field = /** @type {HTMLInputElement} */ (byId("address"));
  byId("address-form").onsubmit = (event) => {
    event.preventDefault();
    offer(() => ofTyped(field.value));
  };
  onDrop((dropped) => offer(async () => ofAll(await filesIn(dropped))));
  byId("asking-close").onclick = () => dialog.close();
  dialog.onclick = ({ target }) => {
    if (target === dialog) dialog.close();
  };
}

/** @param {Role} role */
export function askFor(role) {
  asked = role;
  const [heading, invitation] = WORDS[role];
  byId("invitation").textContent = invitation;
  byId("picker").classList.toggle("one-file", role === "data" || role === "values");
  byId("picker").hidden = false;
  byId("choices").before(byId("picker"));
  Object.assign(byId("address"), { value: "" });
  present(heading, []);
}

/**
 * @param {string} heading
 * @param {[label: string, action: () => void][]} choices
 */
export function askWhich(heading, choices) {
  asked = null;
  byId("picker").hidden = dialog.contains(byId("picker"));
  present(heading, choices);
}

/** @type {typeof askWhich} */
function present(heading, choices) {
  byId("asking-heading").textContent = heading;
  const buttons = choices.map(([label, action]) => {
    const onclick = () => {
      dialog.close();
      action();
    };
    return make("button", { onclick }, label);
  });
  fill(byId("choices"), ...buttons);
  dialog.showModal();
}

/**
 * @param {DataTransfer} dropped which must be read before anything is awaited
 * @returns {Promise<[string, File][]>}
 */
async function filesIn({ items }) {
  const found = [...items].map((item) => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    if (entry?.isDirectory) return filesBelow(entry);
    return file ? [/** @type {[string, File]} */ ([file.name, file])] : [];
  });
  return (await Promise.all(found)).flat();
}

/**
 * @param {FileSystemEntry} entry
 * @returns {Promise<[string, File][]>}
 */
async function filesBelow(entry) {
  if (!entry.isDirectory) {
    // A link that leads nowhere is left out, and missed only if the model needs it.
    const path = entry.fullPath.slice(1);
    return new Promise((resolve) =>
      /** @type {FileSystemFileEntry} */ (entry).file(
        (file) => resolve([[path, file]]),
        () => resolve([]),
      ),
    );
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  /** @type {FileSystemEntry[]} */ const members = [];
  for (let known = -1; known < members.length; ) {
    known = members.length;
    members.push(...(await new Promise((resolve, reject) => reader.readEntries(resolve, reject))));
  }
  return (await Promise.all(members.filter(({ name }) => name !== ".git").map(filesBelow))).flat();
}
