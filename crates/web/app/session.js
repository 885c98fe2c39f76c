// Scenes from engines in this browser, behind the same requests as the server's.

import { Engine } from "./engine.js";
import { Served, Stale } from "./served.js";

/**
 * @import { Progress } from "./engine.js"
 * @import { Selection } from "./selection.js"
 * @import { Status } from "./served.js"
 */

/** @type {Status} */
const NO_MODEL = {
  name: null,
  operators: 0,
  revision: 0,
  watching: false,
  problem: null,
  overlaid: false,
  entry: null,
  entries: [],
};

export class Session extends Served {
  /** @type {Map<number, Engine>} by revision: that of the page, and one that may take its place */
  #engines = new Map();
  #lastRevision = 0;
  #onProgress;
  #assets;

  /** @param {(progress: Progress | null) => void} onProgress */
  constructor(onProgress) {
    super(NO_MODEL);
    this.#onProgress = onProgress;
    // The engine has the fonts, since it measures text with them.
    const engine = new Engine(null, () => {});
    const names = ["regular.ttf", "bold.ttf", "formats"];
    this.#assets = new Map(names.map((name) => [name, engine.ask(name)]));
    Promise.allSettled(this.#assets.values()).then(() => engine.stop());
  }

  /** @param {string} name */
  async file(name) {
    return this.#assets.get(name);
  }

  /** @type {Served["send"]} */
  async send(topic, question, signal) {
    const engine = this.#engines.get(question.revision);
    if (!engine) throw new Stale("the model was replaced");
    return engine.ask(topic, question, signal);
  }

  async refresh() {
    return this.status.revision !== this.shown.revision;
  }

  /**
   * The model that the page has stays until the new one is on it.
   * @param {Selection} selection
   * @param {() => Promise<boolean>} show says whether the page has any model afterwards
   * @returns {Promise<string[] | null>} remarks on the overlay, if the page shows the selection
   */
  async open(selection, show) {
    const [revision, { status, shown, isThorough }] = [++this.#lastRevision, this];
    const engine = new Engine({ ...selection, revision }, this.#onProgress);
    this.#engines.set(revision, engine);
    let isShown = false;
    try {
      const { remarks, ...opened } = await engine.open();
      [this.status, this.isThorough] = [{ ...NO_MODEL, ...opened }, false];
      isShown = (await show()) && this.shown.revision === revision;
      return isShown ? remarks : null;
    } finally {
      const unused = isShown ? shown.revision : revision;
      this.#engines.get(unused)?.stop();
      this.#engines.delete(unused);
      if (!isShown) Object.assign(this, { status, shown, isThorough });
    }
  }

  cancel() {
    for (const engine of this.#engines.values()) if (engine.isBusy) engine.stop();
  }
}
