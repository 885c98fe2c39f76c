// Where the user is, and how to get elsewhere. It announces the events `catalog` and `place`.

import { fromAddress, toAddress } from "./address.js";
import { anchored, focused, toStage } from "./camera.js";
import { entry, indexOf, kindOf, NODE, ofGroup, VALUE } from "./catalog.js";
import { notify, setState } from "./dom.js";
import { Offline } from "./offline.js";
import { doorOf, edited, HOME, locate, showing, stepped, viewOf } from "./place.js";
import { Served, Stale } from "./served.js";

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

export class App extends EventTarget {
  /** @type {Place} */ place = HOME;
  /** @type {Box | null} what stands for the selection */ box = null;

  /** The place that was last asked for, which quick commands build on. */
  #goal = HOME;
  #journey = 0;
  /** Which scene is on the stage, if it is still of use. */
  #sceneKey = "";
  /** Marks the entries of the history whose ids belong to the present model. */
  #edition = Math.random();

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
    addEventListener("popstate", ({ state }) => {
      if (state?.edition === this.#edition) this.go(state.place, { replaces: true, aim: () => state.camera });
      else this.follow(location.hash);
    });
  }

  /**
   * @param {string} address
   * @param {Travel} [travel]
   */
  async follow(address, travel = { reveal: "centred" }) {
    const { place, missing } = fromAddress(address, this.catalog);
    const possible = this.server ? place : { ...place, flat: false, dims: [], edits: [] };
    const scoped = possible.scope === null ? possible : showing(possible, this.catalog, possible.scope);
    await this.go(scoped, { ...travel, replaces: true });
    if (missing !== null) notify(`The model has nothing named “${missing}”.`);
  }

  /** @param {boolean} keepsView whether the server's new model is a later state of the old one */
  async reload(keepsView) {
    const [address, camera] = [keepsView ? toAddress(this.place, this.catalog) : "", this.stage.camera];
    const journey = ++this.#journey;
    setState("loading");
    try {
      const catalog = await this.source.catalog([]);
      if (journey !== this.#journey) return;
      [this.catalog, this.place, this.box, this.#sceneKey, this.#edition] = [catalog, HOME, null, "", Math.random()];
      this.dispatchEvent(new Event("catalog"));
      await this.follow(address, { aim: () => (keepsView ? camera : undefined) });
    } catch (error) {
      await this.#fail(error);
    }
  }

  /**
   * @param {Partial<Place>} changes
   * @param {Travel} [travel]
   */
  async go(changes, travel = {}) {
    const journey = ++this.#journey;
    let place = { ...this.#goal, ...changes };
    this.#goal = place;
    setState("loading");
    try {
      const isResized = String(place.dims) !== String(this.place.dims);
      const catalog = isResized ? await this.source.catalog(place.dims) : this.catalog;
      if (travel.reveal && place.selection) place = await this.#revealing(place);
      const scene = await this.#sceneOf(place);
      if (journey !== this.#journey) return;
      this.catalog = catalog;
      this.#arrive(place, scene, travel);
      if (isResized) this.dispatchEvent(new Event("catalog"));
      this.dispatchEvent(new Event("place"));
      this.stage.draw();
      notify(this.server?.status.problem);
      setState("ready");
    } catch (error) {
      if (journey === this.#journey) await this.#fail(error);
    }
  }

  /** @param {unknown} error */
  async #fail(error) {
    this.#goal = this.place;
    if (error instanceof Stale && this.server) {
      await this.server.refresh().catch(notify);
      return this.reload(true);
    }
    notify(error);
    setState(this.#sceneKey ? "ready" : "error");
  }

  /** @param {Place} place */
  async #sceneOf(place) {
    return (sceneKey(place) === this.#sceneKey && this.stage.scene) || this.source.scene(place);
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
    const isAtHand = source instanceof Offline || sceneKey(place) === this.#sceneKey;
    const isDrawn = isAtHand && locate(await this.#sceneOf(place), catalog, place.selection).isOwn;
    return isDrawn ? place : source.revealing(place, catalog, place.selection);
  }

  /**
   * @param {Place} place
   * @param {Scene} scene
   * @param {Travel} travel
   */
  #arrive(place, scene, { reveal, aim, replaces }) {
    const { stage } = this;
    const { box } = locate(scene, this.catalog, place.selection);
    const isNew = scene !== stage.scene;
    if (!replaces) this.#record(this.place, true);
    if (isNew || aim) stage.show(scene, aim ? aim(scene) : this.#steadyCamera(place, box));
    if (reveal && box && (reveal === "centred" || !stage.sees(box))) {
      const camera = focused(box, stage, stage.camera.zoom);
      if (isNew || replaces) stage.move(camera);
      else stage.fly(camera);
    }
    const isSame = JSON.stringify(place) === JSON.stringify(this.place);
    [this.place, this.#goal, this.box, this.#sceneKey] = [place, place, box, sceneKey(place)];
    stage.highlight =
      place.trace && box ? scene.trace(box, place.trace === "upstream") : scene.wiresOf(box, place.selection);
    this.#record(place, replaces || isSame);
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
    const address = toAddress(place, this.catalog);
    const url = location.href.split("#")[0] + (address && `#${address}`);
    const state = { edition: this.#edition, place, camera: this.stage.destination };
    history[replaces ? "replaceState" : "pushState"](state, "", url);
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
    const { source, catalog } = this;
    const own = group === catalog.summary.main ? null : group;
    const scope = source instanceof Offline ? source.pageOf(catalog, group) : own;
    const selection = scope === null ? 0 : ofGroup(group);
    return this.go({ ...showing(this.#goal, catalog, group), scope, selection, trace: null });
  }

  /**
   * @param {number} repeat
   * @param {number} steps
   */
  step(repeat, steps) {
    const { camera } = this.stage;
    return this.go(stepped(this.#goal, this.catalog, repeat, steps), { aim: () => camera });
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
