// The keyboard. One table gives both the bindings and the panel that lists them.

import { byId, fill, make } from "./dom.js";
import { ZOOM_STEP } from "./toolbar.js";

/**
 * @import { App } from "./app.js"
 * @import { Box } from "./scene.js"
 *
 * @typedef {object} Shortcut
 * @property {string} meaning
 * @property {string[]} [labels] by default, the keys
 * @property {Record<string, (app: App, event: KeyboardEvent) => unknown>} [keys]
 * @property {boolean} [needsServer]
 */

const PAN_STEP = 80;

/** @type {number[]} the subjects among which the last step along the wires chose, from left to right */
let branches = [];

const press = (/** @type {string} */ id) => () => byId(id).checkVisibility() && byId(id).click();
const pan = (/** @type {number} */ dx, /** @type {number} */ dy) => (/** @type {App} */ app) =>
  app.stage.pan(dx * PAN_STEP, dy * PAN_STEP);
const zoom = (/** @type {number} */ factor) => (/** @type {App} */ app) => app.stage.zoomBy(factor);
const page = (/** @type {number} */ pages) => (/** @type {App} */ app) =>
  app.stage.pan(0, pages * app.stage.height * 0.85);

/** @type {Record<string, Shortcut[]>} */
const SHORTCUTS = {
  Move: [
    { meaning: "Pan", labels: ["Drag", "Scroll"] },
    { meaning: "Zoom at the pointer", labels: ["Pinch", "Ctrl Scroll"] },
    {
      meaning: "Pan",
      labels: ["←", "↑", "↓", "→"],
      keys: { ArrowLeft: pan(1, 0), ArrowUp: pan(0, 1), ArrowDown: pan(0, -1), ArrowRight: pan(-1, 0) },
    },
    { meaning: "Pan by a page", labels: ["PgUp", "PgDn"], keys: { PageUp: page(1), PageDown: page(-1) } },
    {
      meaning: "Zoom",
      labels: ["+", "−"],
      keys: { "+": zoom(ZOOM_STEP), "=": zoom(ZOOM_STEP), "-": zoom(1 / ZOOM_STEP) },
    },
    { meaning: "Fit everything", keys: { 0: press("fit") } },
    { meaning: "Actual size", keys: { 1: press("zoom") } },
  ],
  Explore: [
    { meaning: "Search", keys: { "/": focusSearch } },
    {
      meaning: "Open or close",
      labels: ["Double-click", "Enter"],
      keys: { Enter: (app) => app.box && app.toggle(app.box) },
    },
    { meaning: "Go up one level", labels: ["Backspace"], keys: { Backspace: (app) => app.leave() } },
    { meaning: "Previous or next instance", keys: { "[": (app) => step(app, -1), "]": (app) => step(app, 1) } },
    {
      meaning: "Select what comes before or after",
      keys: { k: (app) => walk(app, true), j: (app) => walk(app, false) },
    },
    { meaning: "Select another branch", keys: { h: (app) => branch(app, -1), l: (app) => branch(app, 1) } },
    {
      meaning: "Highlight upstream or downstream",
      keys: { u: (app) => app.toggleTrace("upstream"), d: (app) => app.toggleTrace("downstream") },
    },
    { meaning: "Select nothing", labels: ["Esc"], keys: { Escape: (app) => app.select(0) } },
  ],
  Show: [
    {
      meaning: "Every operator, or modules",
      needsServer: true,
      keys: { f: (app) => press(app.place.flat ? "modules" : "flat")() },
    },
    { meaning: "Arithmetic on shapes", keys: { a: press("arithmetic") } },
    { meaning: "Colour by cost", keys: { c: (app) => app.go({ colour: app.place.colour ? null : "macs" }) } },
    { meaning: "Light or dark", keys: { t: press("theme") } },
    { meaning: "Module tree, inspector", keys: { m: press("toggle-modules-panel"), i: press("toggle-inspector") } },
    { meaning: "Another file", needsServer: true, keys: { o: press("open") } },
    { meaning: "These shortcuts", keys: { "?": press("help") } },
  ],
};

/** @param {boolean} hasServer */
export function listShortcuts(hasServer) {
  const row = (
    /** @type {Shortcut} */ { meaning, keys = {}, labels = Object.keys(keys).map((key) => key.toUpperCase()) },
  ) => make("div", "split", meaning, make("span", "keys", ...labels.map((label) => make("kbd", {}, label))));
  const sections = Object.entries(SHORTCUTS).map(([title, shortcuts]) =>
    make("section", {}, make("h3", {}, title), ...shortcuts.filter((it) => hasServer || !it.needsServer).map(row)),
  );
  fill(byId("shortcut-list"), ...sections);
}

/** @param {App} app */
export function listenToKeys(app) {
  const actions = new Map(
    Object.values(SHORTCUTS).flatMap((shortcuts) => shortcuts.flatMap(({ keys = {} }) => Object.entries(keys))),
  );
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    const isAmong = (/** @type {string} */ selector) => target instanceof Element && target.closest(selector) !== null;
    // AltGr, which some keyboards need for brackets, comes as Ctrl and Alt.
    const isCommand = event.metaKey || event.ctrlKey !== event.altKey;
    const closesMenu = key === "Escape" && document.querySelector(":popover-open") !== null;
    const isTaken = closesMenu || isAmong("input, select, dialog") || (key === "Enter" && isAmong("button, a"));
    const scrollsPanel = /^(Arrow|Page)/.test(key) && isAmong("aside, nav");
    const plain =
      isTaken || scrollsPanel || event.defaultPrevented
        ? undefined
        : actions.get(key.length > 1 ? key : key.toLowerCase());
    const action = isCommand ? !event.altKey && (key === "f" || key === "k") && focusSearch : plain;
    if (!action) return;
    event.preventDefault();
    action(app, event);
  });
}

function focusSearch() {
  const box = /** @type {HTMLInputElement} */ (byId("query"));
  box.focus();
  box.select();
}

/**
 * Steps through the innermost repeat around the selection, or else through the first that is drawn.
 * @param {App} app
 * @param {number} steps
 */
function step(app, steps) {
  const { catalog, place } = app;
  const group = place.selection ? catalog.groupOf(place.selection) : (place.scope ?? catalog.summary.main);
  const repeat = catalog.ancestors(group).find((outer) => catalog.groups[outer].folded);
  if (repeat !== undefined) app.step(repeat, steps);
  else byId("steppers").querySelectorAll("button")[steps > 0 ? 1 : 0]?.click();
}

/**
 * Follows a wire of the selected card, the straightest first.
 * @param {App} app
 * @param {boolean} isUpstream
 */
function walk(app, isUpstream) {
  const { box, stage } = app;
  if (!stage.scene?.cards.length) return;
  const { scene } = stage;
  if (!box) return app.select(scene.box(false, 0).subject, "seen");
  const centre = (/** @type {Box} */ { x, width }) => x + width / 2;
  const distance = (/** @type {Box} */ other) => 4 * Math.abs(centre(other) - centre(box)) + Math.abs(other.y - box.y);
  const inside = box.isFrame ? scene.boxes(false, box) : [];
  const isOutside = (/** @type {Box} */ card) => !inside.some(({ index }) => index === card.index);
  const sources = (/** @type {Box} */ card) => scene.neighbours(card, true);
  const ofFrame = () =>
    isUpstream ? inside.flatMap(sources).filter(isOutside) : inside.filter((card) => sources(card).every(isOutside));
  const choices = (box.isFrame ? ofFrame() : scene.neighbours(box, isUpstream)).filter(({ subject }) => subject);
  if (!choices.length) return;
  branches = subjectsAcross(choices);
  app.select(choices.sort((a, b) => distance(a) - distance(b))[0].subject, "seen");
}

/**
 * Goes to another card that the last step could have led to, or else to one with the same source.
 * @param {App} app
 * @param {number} steps
 */
function branch(app, steps) {
  const { box, stage } = app;
  const { scene } = stage;
  if (!scene || !box || box.isFrame) return;
  if (!branches.includes(box.subject)) {
    branches = subjectsAcross(scene.neighbours(box, true).flatMap((source) => scene.neighbours(source, false)));
  }
  const next = branches.at((branches.indexOf(box.subject) + steps) % branches.length);
  if (next) app.select(next, "seen");
}

/** @param {Box[]} cards */
function subjectsAcross(cards) {
  return [...new Set(cards.toSorted((a, b) => a.x - b.x).map(({ subject }) => subject))];
}
