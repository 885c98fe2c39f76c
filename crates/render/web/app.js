// Where the user is, and how to get elsewhere. It announces the events `catalog` and `place`.

import { fromAddress, toAddress } from "./address.js";
import { anchored, focused, over, toStage } from "./camera.js";
import { entry, GROUP, indexOf, kindOf, NODE, ofGroup, VALUE } from "./catalog.js";
import { notify, setState } from "./dom.js";
import { Offline } from "./offline.js";
import { doorOf, edited, firstCardIn, HOME, locate, showing, stepped, viewOf } from "./place.js";
import { Served, Stale } from "./served.js";
import { traced } from "./trace.js";

/**
 * @import { Camera, Point } from "./camera.js"
 * @import { Catalog } from "./catalog.js"
 * @import { Place } from "./place.js"
 * @import { Box, Scene } from "./scene.js"
 * @import { Stage } from "./stage.js"
 *
 * @typedef {object} Travel
 * @property {"seen" | "centred"} [reveal] opens the groups around the selection, and brings it into view
 * @property {(scene: Scene) => Camera | undefined} [aim] by default, the selection stays where it is on the stage
 * @property {boolean} [replaces] whether the place takes over the present entry of the history
 */

/** The address follows the camera once that has rested this long. Browsers limit how often it may change. */
const REST_MS = 300;

export class App extends EventTarget {
  /** @type {Place} */ place = HOME;

  /** The place that was last asked for, which quick commands build on. */
  #goal = HOME;
  #journey = 0;
  /** @type {{ key: string, scene: Promise<Scene>, request: AbortController } | undefined} the scene on its way */
  #awaited;
  /** Which scene is on the stage, if it is still of use. */
  #sceneKey = "";
  #isTravelling = false;
  #restTimer = 0;

  /**
   * @param {Served | Offline} source
   * @param {Stage} stage
   * @param {Catalog} catalog
   */
  constructor(source, stage, catalog) {
    super();
    this.source = source;
    /** Absent in the offline page. */
    this.server = source instanceof Served ? source : null;
    this.stage = stage;
    this.catalog = catalog;
    if (stage.scene) this.#sceneKey = sceneKey(HOME);
    addEventListener("popstate", () => this.follow(location.hash));
    stage.addEventListener("draw", () => {
      clearTimeout(this.#restTimer);
      this.#restTimer = setTimeout(() => this.#isTravelling || this.#record(this.place, true), REST_MS);
    });
  }

  /** What stands for the selection. */
  get box() {
    return this.stage.box;
  }

  /** @param {string} address */
  async follow(address) {
    const { catalog, stage } = this;
    const { place, spot, missing } = fromAddress(address, catalog);
    const possible = this.server ? place : { ...place, flat: false, dims: [], edits: [] };
    const scoped = possible.scope === null ? possible : showing(possible, catalog, possible.scope);
    /** @type {Travel} */
    const travel = spot ? { aim: () => over(spot, stage) } : { reveal: "centred", aim: () => undefined };
    await this.go(scoped, { ...travel, replaces: true });
    if (missing.length) notify(`The model has nothing named ${missing.map((name) => `“${name}”`).join(" or ")}.`);
  }

  /** Brings the first of the ranked places into view. */
  showWorst() {
    const { catalog, stage } = this;
    const subject = catalog.overlay.rankings[0]?.[1][0][0];
    const { box } = stage.scene ? locate(stage.scene, catalog, subject) : {};
    if (!box || stage.shows(box)) return;
    stage.move(focused(box, stage, stage.camera.zoom));
    stage.draw();
  }

  /**
   * Turns to the server's newest model. Nothing on the page changes until all of it can.
   * @param {boolean} keepsView whether that may be a later state of the old one
   */
  async reload(keepsView) {
    const { server, stage } = this;
    if (!server) return;
    const [address, { camera }] = [keepsView ? toAddress(this.place, this.catalog, null) : "", stage];
    const [journey, { revision, name }] = [this.#depart(), server.status];
    this.#abandon();
    try {
      const unsized = await server.catalog([], revision);
      const { place } = fromAddress(address, unsized);
      const catalog = place.dims.length ? await server.catalog(place.dims, revision) : unsized;
      const scene = await server.scene(place, revision);
      if (journey !== this.#journey) return;
      const isOther = keepsView && name !== server.shown.name;
      [this.catalog, server.shown] = [catalog, { revision, name }];
      this.#arrive(place, scene, { replaces: true, aim: () => (keepsView && !isOther ? camera : undefined) });
      this.#announce(true);
      if (!keepsView) this.showWorst();
      if (isOther) notify(`The server has another model now, so this page shows ${name || "that one"}.`);
    } catch (error) {
      if (journey === this.#journey) await this.#fail(error);
    }
  }

  #depart() {
    this.#isTravelling = true;
    setState("loading");
    return ++this.#journey;
  }

  /** @param {boolean} hasNewCatalog */
  #announce(hasNewCatalog) {
    this.#isTravelling = false;
    if (hasNewCatalog) this.dispatchEvent(new Event("catalog"));
    this.dispatchEvent(new Event("place"));
    this.stage.draw();
    notify(this.server?.status.problem ?? this.stage.scene?.caveat);
    setState("ready");
  }

  /**
   * @param {Partial<Place>} changes
   * @param {Travel} [travel]
   */
  async go(changes, travel = {}) {
    const journey = this.#depart();
    let place = { ...this.#goal, ...changes };
    this.#goal = place;
    try {
      const isResized = String(place.dims) !== String(this.place.dims);
      const isOutdated = isResized || (this.catalog.summary.unchecked && Boolean(this.server?.isThorough));
      const catalog = isOutdated ? await this.source.catalog(place.dims) : this.catalog;
      if (travel.reveal && place.selection) place = await this.#revealing(place);
      if (journey !== this.#journey) return;
      const scene = await this.#sceneOf(place);
      if (journey !== this.#journey) return;
      this.catalog = catalog;
      this.#arrive(place, scene, travel);
      this.#announce(isOutdated);
    } catch (error) {
      if (journey === this.#journey) await this.#fail(error);
    }
  }

  /**
   * Tells of an error, or turns to the server's new model if that was the cause.
   * @param {unknown} error
   */
  async report(error) {
    if (!(error instanceof Stale && this.server)) return notify(error);
    await this.server.refresh().then(() => this.reload(true), notify);
  }

  /** @param {unknown} error */
  async #fail(error) {
    const journey = this.#journey;
    this.#goal = this.place;
    // A check that was cancelled is not taken up again by the next move.
    if (this.server && this.catalog.summary.unchecked) this.server.isThorough = false;
    await this.report(error);
    if (journey !== this.#journey) return;
    this.#isTravelling = false;
    setState(this.#sceneKey ? "ready" : "error");
  }

  /** @param {Place} place */
  async #sceneOf(place) {
    const { server, stage } = this;
    const key = sceneKey(place);
    if (key !== this.#awaited?.key) this.#abandon();
    if (key === this.#sceneKey && stage.scene) return stage.scene;
    if (!server) return this.source.scene(place);
    if (this.#awaited) return this.#awaited.scene;
    const request = new AbortController();
    const scene = server.scene(place, undefined, request.signal).finally(() => {
      if (this.#awaited?.request === request) this.#awaited = undefined;
    });
    this.#awaited = { key, scene, request };
    return scene;
  }

  #abandon() {
    this.#awaited?.request.abort();
    this.#awaited = undefined;
  }

  /** @param {Place} start */
  async #revealing(start) {
    const { catalog, source } = this;
    const host = catalog.host(start.selection);
    const isHidden = kindOf(host) === NODE && entry(catalog.nodes.roles, indexOf(host)) === "arithmetic";
    const { inputs, outputs, plain } = catalog.summary;
    const isEnd = kindOf(start.selection) === VALUE && [...inputs, ...outputs].includes(indexOf(start.selection));
    const arithmetic = start.arithmetic || (isHidden && !isEnd && !plain && !start.flat);
    const place = showing({ ...start, arithmetic }, catalog, catalog.groupOf(start.selection));
    const present = sceneKey(place) === this.#sceneKey && this.stage.scene;
    const atHand = present || (source instanceof Offline && (await source.scene(place)));
    const isDrawn = atHand && locate(atHand, catalog, place.selection).isOwn;
    return isDrawn ? place : source.revealing(place, catalog, place.selection);
  }

  /**
   * @param {Place} place
   * @param {Scene} scene
   * @param {Travel} travel
   */
  #arrive(place, scene, { reveal, aim, replaces }) {
    const { stage } = this;
    const box = this.#boxOf(place, scene);
    const isNew = scene !== stage.scene;
    const isOtherPicture = place.scope !== this.place.scope || place.flat !== this.place.flat;
    const mustBeSeen = isNew && !aim && (isOtherPicture || (this.box && stage.shows(this.box)));
    if (!replaces) this.#record(this.place, true);
    if (isNew || aim) stage.show(scene, aim ? aim(scene) : this.#steadyCamera(place, box));
    if (box && (reveal === "centred" || (reveal ? !stage.sees(box) : mustBeSeen && !stage.shows(box)))) {
      const camera = focused(box, stage, stage.camera.zoom);
      if (isNew || replaces) stage.move(camera);
      else stage.fly(camera);
    }
    const isSame = JSON.stringify(place) === JSON.stringify(this.place);
    [this.place, this.#goal, stage.box, this.#sceneKey] = [place, place, box, sceneKey(place)];
    stage.highlight =
      place.trace && place.selection ? traced(scene, this.catalog, place) : scene.wiresOf(box, place.selection);
    this.#record(place, replaces || isSame);
  }

  /**
   * @param {Place} place
   * @param {Scene} scene
   */
  #boxOf({ selection, flat }, scene) {
    const { box } = locate(scene, this.catalog, selection);
    return box ?? (flat && kindOf(selection) === GROUP ? firstCardIn(scene, this.catalog, indexOf(selection)) : null);
  }

  /**
   * @param {Place} place
   * @param {Box | null} box where the selection will be
   */
  #steadyCamera(place, box) {
    const { stage, box: before } = this;
    if (!stage.scene || place.scope !== this.place.scope) return undefined;
    if (box && before && stage.sees(before)) return anchored(stage.camera, this.#topOf(before), before, box);
    if (place.flat === this.place.flat) return stage.camera;
    return box ? focused(box, stage, stage.camera.zoom) : undefined;
  }

  /** @param {Box} box */
  #topOf(box) {
    const { x, y, width } = toStage(this.stage.camera, box);
    return { x: x + width / 2, y: y + 4 * this.stage.camera.zoom };
  }

  /**
   * @param {Place} place
   * @param {boolean} replaces
   */
  #record(place, replaces) {
    // A notebook's frame has no address of its own, and its history is the notebook's.
    if (!/^(https?|file):$/.test(location.protocol) || (origin === "null" && location.protocol !== "file:")) return;
    const address = toAddress(place, this.catalog, this.stage.spot);
    const url = location.href.split("#")[0] + (address && `#${address}`);
    if (url !== location.href) history[replaces ? "replaceState" : "pushState"](null, "", url);
  }

  /**
   * @param {number} selection
   * @param {Travel["reveal"]} [reveal]
   */
  select(selection, reveal) {
    return this.go({ selection, trace: selection ? this.#goal.trace : null }, { reveal });
  }

  /**
   * What happens when a box is opened or closed, if anything.
   * @param {Box} box
   */
  door(box) {
    const door = this.stage.scene && !this.place.flat && doorOf(this.stage.scene, this.catalog, box);
    if (!door || (!this.server && (door.isOpen || this.catalog.summary.plain))) return null;
    return this.place.scope !== null && this.catalog.wrapped(door.group).includes(this.place.scope) ? null : door;
  }

  /**
   * Opens or closes a box in place. Offline, it is entered.
   * @param {Box} box
   * @param {Point} [point] what is there stays there
   */
  toggle(box, point = this.#topOf(box)) {
    const door = this.door(box);
    if (!door) return;
    if (!this.server) return this.enter(door.group);
    const { camera } = this.stage;
    const aim = (/** @type {Scene} */ scene) => {
      const after = scene.find(box.subject);
      return after ? anchored(camera, point, box, after) : camera;
    };
    return this.go({ ...edited(this.#goal, door.group, !door.isOpen), selection: box.subject }, { aim });
  }

  /** @param {number} group becomes the whole picture */
  enter(group) {
    const scope = this.#scopeOf(group);
    const selection = scope === null ? 0 : ofGroup(group);
    return this.go({ ...showing(this.#goal, this.catalog, group), scope, selection, trace: null });
  }

  /** Goes up one level, and keeps the selection. */
  leave() {
    const { catalog } = this;
    const { scope, selection } = this.#goal;
    if (scope === null) return;
    const around = catalog.ancestors(scope);
    const outer = around[around.findIndex((group) => !catalog.isWrapped(group)) + 1] ?? catalog.summary.main;
    return this.go({ scope: this.#scopeOf(outer), selection: selection || ofGroup(scope) });
  }

  /** @param {number} group */
  #scopeOf(group) {
    const { source, catalog } = this;
    if (source instanceof Offline) return source.pageOf(catalog, group);
    return group === catalog.summary.main ? null : group;
  }

  /** @param {boolean} flat */
  setFlat(flat) {
    return this.go({ flat }, { reveal: flat ? undefined : "seen" });
  }

  /**
   * @param {string} name
   * @param {number | null} length
   */
  setDimension(name, length) {
    const others = this.#goal.dims.filter(([other]) => other !== name);
    return this.go({ dims: length === null ? others : [...others, [name, length]] });
  }

  /** Looks for faults in weights that were too large to read unasked. */
  checkWeights() {
    if (this.server) this.server.isThorough = true;
    return this.go({});
  }

  /**
   * @param {number} repeat
   * @param {number} steps
   */
  step(repeat, steps) {
    const { catalog, stage } = this;
    const [goal, { camera }] = [this.#goal, stage];
    // A flat picture has all instances, so the selection says which one is meant.
    const from = goal.flat ? showing(goal, catalog, catalog.groupOf(goal.selection)) : goal;
    const place = stepped(from, catalog, repeat, steps);
    return this.go(place, goal.flat && kindOf(goal.selection) !== GROUP ? { reveal: "seen" } : { aim: () => camera });
  }

  /** @param {string} direction */
  toggleTrace(direction) {
    return this.go({ trace: this.#goal.trace === direction || !this.#goal.selection ? null : direction });
  }
}

/** @param {Place} place */
function sceneKey(place) {
  return JSON.stringify([viewOf(place), place.dims]);
}
