// The page's parts, put together around a source of scenes.

import { App } from "./app.js";
import { byId, notify, setState } from "./dom.js";
import { startInspector } from "./inspector.js";
import { Markers } from "./markers.js";
import { Minimap } from "./minimap.js";
import { HOME } from "./place.js";
import { startRankings } from "./rankings.js";
import { Search } from "./search.js";
import { Served } from "./served.js";
import { listenToKeys, listShortcuts } from "./shortcuts.js";
import { Stage } from "./stage.js";
import { restoreTheme } from "./theme.js";
import { showModel, startFrame, startToolbar } from "./toolbar.js";
import { Tree } from "./tree.js";

/** @import { Offline } from "./offline.js" */

/** The catalog of a model with more operators than this takes so long that the picture does not wait for it. */
const QUICK_CATALOG = 20_000;

/**
 * Those that do nothing until there is a catalog.
 * @param {boolean} isEnabled
 */
function enableControls(isEnabled) {
  for (const control of document.querySelectorAll("#save-menu button, #view-bar :is(button, select)")) {
    control.toggleAttribute("disabled", !isEnabled);
  }
}

export class Viewer {
  /** @type {App | undefined} from the first model on */ app;
  #source;
  #stage;
  #fonts;

  /**
   * @param {Served | Offline} source
   * @param {boolean} isDark whether the page was saved as dark
   */
  constructor(source, isDark) {
    restoreTheme(isDark);
    startFrame();
    listShortcuts(source instanceof Served);
    this.#source = source;
    this.#stage = new Stage();
    new Minimap(this.#stage);
    this.#fonts = Promise.all([this.#loadFont("regular.ttf", "400"), this.#loadFont("bold.ttf", "700")]);
  }

  /**
   * Shows the model that the source has now.
   * @param {boolean} keepsView
   */
  async show(keepsView) {
    try {
      await (this.app ? this.app.reload(keepsView) : this.#start());
    } catch (error) {
      notify(error);
      setState("error");
    }
  }

  /** Asks for a model. */
  async showNothing() {
    document.body.classList.add("empty");
    await this.#fonts;
    setState("ready");
  }

  /**
   * @param {string} name
   * @param {string} weight
   */
  async #loadFont(name, weight) {
    document.fonts.add(await new FontFace("Noto Sans", await this.#source.file(name), { weight }).load());
  }

  async #start() {
    const [source, stage, fonts] = [this.#source, this.#stage, this.#fonts];
    // An earlier start may have failed after its first picture.
    stage.scene = null;
    document.body.classList.remove("empty");
    if (source instanceof Served) source.shown = { revision: source.status.revision, name: source.status.name };
    // Until there is a catalog to search, Enter is remembered.
    let isSearchWaiting = false;
    byId("query").onkeydown = ({ key }) => {
      isSearchWaiting = key === "Enter";
    };
    const firstScene = location.hash ? null : Promise.all([source.scene(HOME), fonts]);
    if (firstScene && source.status.operators > QUICK_CATALOG) {
      enableControls(false);
      stage.show((await firstScene)[0]);
      stage.draw();
      setState("ready");
    }
    const [catalog, first] = await Promise.all([source.catalog([]), firstScene, fonts]);
    enableControls(true);
    showModel(catalog, source.status.name);
    if (first && !stage.scene) stage.show(first[0]);
    // A picture that came before its catalog may have been moved since.
    const isMoved = first && stage.spot;
    const started = new App(source, stage, catalog);
    this.app = started;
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
}
