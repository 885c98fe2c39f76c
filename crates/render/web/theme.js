// Light and dark. The page follows the system until someone chooses.

/** The colour of what is selected, in each theme. The style sheet has it too. */
export const ACCENT = ["#2563eb", "#6ea8ff"];

const KEY = "opscope-theme";
const system = matchMedia("(prefers-color-scheme: dark)");
/** @type {(() => void)[]} */ const listeners = [];
const root = document.documentElement;

/** The index into a pair of colours: 0 for light, 1 for dark. */
export function theme() {
  return Number(root.dataset.theme ? root.dataset.theme === "dark" : system.matches);
}

/** @param {() => void} listener */
export function onTheme(listener) {
  listeners.push(listener);
  system.addEventListener("change", listener);
}

/** @param {boolean} isDark whether the page was saved as dark */
export function restoreTheme(isDark) {
  const name = isDark ? "dark" : withStorage((storage) => storage.getItem(KEY));
  if (name) root.dataset.theme = name;
}

export function toggleTheme() {
  const name = theme() ? "light" : "dark";
  root.dataset.theme = name;
  withStorage((storage) => storage.setItem(KEY, name));
  for (const listener of listeners) listener();
}

/**
 * A sandboxed frame, as in a notebook, has no storage.
 * @template T
 * @param {(storage: Storage) => T} job
 */
function withStorage(job) {
  try {
    return job(localStorage);
  } catch {
    return null;
  }
}
