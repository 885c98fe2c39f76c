// Starts the viewer, served or offline.

import { App } from "./app.js";
import { byId, notify, setState } from "./dom.js";
import { acceptFiles, watch } from "./files.js";
import { startInspector } from "./inspector.js";
import { Markers } from "./markers.js";
import { Minimap } from "./minimap.js";
import { Offline } from "./offline.js";
import { HOME } from "./place.js";
import { startRankings } from "./rankings.js";
import { Search } from "./search.js";
import { Served } from "./served.js";
import { listenToKeys, listShortcuts } from "./shortcuts.js";
import { Stage } from "./stage.js";
import { restoreTheme } from "./theme.js";
import { showModel, startFrame, startToolbar } from "./toolbar.js";
import { Tree } from "./tree.js";

/** The catalog of a model with more operators than this takes so long that the picture does not wait for it. */
const QUICK_CATALOG = 20_000;

const boot = JSON.parse(byId("boot").textContent ?? "");
const source = boot.parts ? new Offline(boot) : new Served(boot);
restoreTheme(Boolean(boot.dark));
startFrame();
listShortcuts(source instanceof Served);
const stage = new Stage();
new Minimap(stage);
const fonts = Promise.all([loadFont("regular.ttf", "400"), loadFont("bold.ttf", "700")]);
/** @type {App | undefined} */ let app;

/**
 * @param {string} name
 * @param {string} weight
 */
async function loadFont(name, weight) {
  document.fonts.add(await new FontFace("Noto Sans", await source.file(name), { weight }).load());
}

async function start() {
  document.body.classList.remove("empty");
  if (source instanceof Served) source.shown = { revision: source.status.revision, name: source.status.name };
  // Until there is a catalog to search, Enter is remembered.
  let isSearchWaiting = false;
  byId("query").onkeydown = ({ key }) => {
    isSearchWaiting = key === "Enter";
  };
  const firstScene = location.hash ? null : Promise.all([source.scene(HOME), fonts]);
  if (firstScene && source.status.operators > QUICK_CATALOG) {
    stage.show((await firstScene)[0]);
    stage.draw();
    setState("ready");
  }
  const [catalog, first] = await Promise.all([source.catalog([]), firstScene, fonts]);
  showModel(catalog, source.status.name);
  if (first && !stage.scene) stage.show(first[0]);
  // A picture that came before its catalog may have been moved since.
  const isMoved = first && stage.spot;
  const started = new App(source, stage, catalog);
  app = started;
  started.addEventListener("catalog", () => showModel(started.catalog, source.status.name));
  startToolbar(started);
  startInspector(started);
  startRankings(started);
  new Tree(started);
  new Markers(started);
  listenToKeys(started);
  const search = new Search(started);
  await (first ? started.go({}, { replaces: true }) : started.follow(location.hash));
  if (first && !isMoved) started.showWorst();
  if (isSearchWaiting) search.choose(0);
}

/** @param {boolean} keepsView */
async function show(keepsView) {
  try {
    await (app ? app.reload(keepsView) : start());
  } catch (error) {
    notify(error);
    setState("error");
  }
}

if (source instanceof Served) acceptFiles(source, show);
if (source.status.name === null) {
  document.body.classList.add("empty");
  await fonts;
  setState("ready");
} else {
  await show(false);
  if (source instanceof Served) watch(source, show);
}
