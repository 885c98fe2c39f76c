// Starts the web app, and opens what the user chooses.

import { byId, fill, make, notify, setState } from "./dom.js";
import { Cancelled } from "./engine.js";
import { askFor, askWhich, startPicker } from "./picker.js";
import { fromQuery, toQuery, withEntry, within } from "./selection.js";
import { Session } from "./session.js";
import { Viewer } from "./viewer.js";
import { showProgress } from "./work.js";

/** @import { Item, Role, Selection } from "./selection.js" */

const session = new Session(showProgress);
const viewer = new Viewer(session, false);
const entries = make("select", { className: "chip", ariaLabel: "Entry", hidden: true });
/** @type {Selection | undefined} */ let shown;
/** The query that the page was last given. */
let query = location.search;
let opening = Promise.resolve();

/**
 * @param {Selection} selection
 * @param {boolean} [isLinked] whether the address names it already, and perhaps a place in it
 */
function open(selection, isLinked = false) {
  session.cancel();
  opening = opening.then(() => replaceModel(selection, isLinked));
  return opening;
}

/**
 * @param {Selection} selection
 * @param {boolean} isLinked
 */
async function replaceModel(selection, isLinked) {
  notify(null);
  setState("loading");
  const [addressBefore, queryBefore] = [location.href, query];
  const show = async () => {
    if (!isLinked) setQuery(toQuery(selection));
    await viewer.show(false);
    return viewer.app !== undefined;
  };
  try {
    const remarks = await session.open(selection, show);
    if (remarks) {
      shown = selection;
      showControls(selection);
      if (remarks.length) notify(remarks.join(". "));
      return;
    }
    query = queryBefore;
    history.replaceState(null, "", addressBefore);
    setState(shown ? "ready" : "error");
  } catch (error) {
    const isFault = !(error instanceof Cancelled || offerChoices(error, selection));
    if (isFault) notify(error);
    setState(shown || !isFault ? "ready" : "error");
  }
  document.body.classList.toggle("empty", !shown);
}

/** @param {string} next */
function setQuery(next) {
  history[next === query ? "replaceState" : "pushState"](null, "", location.pathname + next);
  query = location.search;
}

/**
 * Where a folder has several models or a table several columns, asks which is meant.
 * @param {unknown} error
 * @param {Selection} selection
 */
function offerChoices(error, selection) {
  const { about, choices } = /** @type {{ about?: "model" | "newer" | "column", choices: string[] }} */ (
    (error instanceof Error && error.cause) || {}
  );
  if (!about) return false;
  const item = (/** @type {string} */ path) => within((about === "newer" && selection.newer) || selection.model, path);
  /** @type {[string, () => void][]} */
  const offers = choices.map((it) => [it, () => open({ ...selection, [about]: about === "column" ? it : item(it) })]);
  if (about === "model" && choices.length === 2) {
    for (const [old, newer] of [choices, choices.toReversed()]) {
      offers.push([`Compare ${old} → ${newer}`, () => open({ model: item(old), newer: item(newer) })]);
    }
  }
  askWhich(about === "column" ? "Which column?" : "Which model?", offers);
  return true;
}

/**
 * A comparison has no overlay.
 * @param {Item} item
 * @param {Role | null} asked
 */
function take(item, asked) {
  const role = asked ?? (/\.[ct]sv$/i.test(item.name ?? "") ? "data" : "model");
  if (!shown || role === "model") return open({ model: item });
  const { model, data, column, values } = shown;
  if (role === "newer") return open(withEntry({ model, newer: item }, model.entry));
  return open(role === "data" ? { model, values, data: item } : { model, data, column, values: item });
}

/** @param {Selection} selection */
function showControls({ model, newer, data, values }) {
  const { entry, entries: names } = session.status;
  fill(entries, ...names.map((name) => make("option", { value: name, selected: name === entry }, `Entry: ${name}`)));
  entries.hidden = names.length < 2;
  byId("open").hidden = false;
  byId("add-data").hidden = byId("add-values").hidden = Boolean(newer);
  byId("show-alone").hidden = !(newer ?? data ?? values);
  byId("show-alone").onclick = () => open({ model });
}

function startControls() {
  const menu = byId("open-menu");
  Object.assign(byId("open"), { popoverTargetElement: menu, title: "Open or compare", ariaLabel: "Open or compare" });
  menu.onclick = () => menu.hidePopover();
  for (const role of /** @type {Role[]} */ (["model", "newer", "data", "values"])) {
    byId(`add-${role}`).onclick = () => askFor(role);
  }
  byId("colour").after(entries);
  entries.onchange = async () => {
    if (shown) await open(withEntry(shown, entries.value));
    entries.value = session.status.entry ?? "";
  };
  byId("cancel").onclick = () => session.cancel();
  for (const link of byId("examples").querySelectorAll("a")) {
    link.onclick = (event) => {
      const selection = fromQuery(link.search);
      if (!selection || event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      open(selection);
    };
  }
  // Going back may lead to another model, where the viewer would look for a place in this one.
  addEventListener("popstate", (event) => {
    if (location.search === query) return;
    event.stopImmediatePropagation();
    location.reload();
  });
}

startControls();
startPicker(take);
try {
  const linked = fromQuery(query);
  await (linked ? open(linked, true) : viewer.showNothing());
  /** @type {string[]} */ const formats = await session.file("formats");
  fill(byId("formats"), ...formats.map((format) => make("li", {}, format)));
} catch (error) {
  document.body.classList.add("empty");
  notify(error);
  setState("error");
}
// A page that is not on HTTPS has none, and a private window may refuse. The open page works offline even so.
navigator.serviceWorker?.register("cache.js").catch(() => {});
