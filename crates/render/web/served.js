// Scenes from a running engine, which lays out whatever is asked for.

import { Catalog, GROUP, kindOf } from "./catalog.js";
import { edited, viewOf } from "./place.js";
import { Scene } from "./scene.js";

/**
 * @import { Place } from "./place.js"
 * @typedef {{ name: string | null, operators: number, revision: number, watching: boolean, problem: string | null,
 *   overlaid: boolean, entry: string | null, entries: string[] }} Status
 */

/** The server has another model by now, in which this page's ids mean nothing. */
export class Stale extends Error {}

export class Served {
  /** @param {Status} status */
  constructor(status) {
    this.status = status;
    /** The model that the page shows, and whose ids it sends. The server may be ahead of it. */
    this.shown = { revision: status.revision, name: status.name };
    /** Whether catalogs come with the faults of even large weights. */
    this.isThorough = false;
  }

  /** @param {string} name */
  async file(name) {
    return (await fetch(name)).arrayBuffer();
  }

  /**
   * @param {Place["dims"]} dims
   * @param {number} [revision]
   */
  async catalog(dims, revision) {
    return new Catalog(await this.#ask("catalog", { dims, thorough: this.isThorough }, revision));
  }

  /**
   * @param {Place} place
   * @param {number} [revision]
   * @param {AbortSignal} [signal]
   */
  async scene(place, revision, signal) {
    return new Scene(await this.#ask("scene", { dims: place.dims, view: viewOf(place) }, revision, signal));
  }

  /**
   * @param {Place} place
   * @returns {Promise<ArrayBuffer>} the default picture as SVG
   */
  figure({ dims }) {
    return this.#ask("figure", { dims });
  }

  /**
   * Opens the groups around a subject.
   * @param {Place} place
   * @param {Catalog} catalog
   * @param {number} subject
   * @returns {Place}
   */
  revealing(place, catalog, subject) {
    const around = catalog.ancestors(catalog.groupOf(subject));
    const top = around[around.length - 1];
    const scope = around.find((group) => group === place.scope) ?? (top === catalog.summary.main ? null : top);
    // A group is shown as it is, open or closed. Checkpoints' weights and the bodies of operators lie inside theirs.
    const room = kindOf(subject) === GROUP ? (catalog.groups[around[0]].parent ?? around[0]) : around[0];
    const isPlain = catalog.summary.plain && !place.edits.length;
    if (place.flat && kindOf(subject) !== GROUP) return { ...place, scope };
    return room === top || isPlain
      ? { ...place, scope, flat: false }
      : edited({ ...place, scope, flat: false }, room, true);
  }

  /** @param {number} value */
  weight(value) {
    return this.#ask("weight", { value });
  }

  /** @param {number} value */
  async npy(value) {
    return new Blob([await this.#ask("npy", { value })]);
  }

  /** @param {File} file */
  async upload(file) {
    this.status = await request(`api/open?${encodeURIComponent(file.name)}`, { method: "POST", body: file });
  }

  /** @returns {Promise<boolean>} whether the server has another model now */
  async refresh() {
    this.status = await request("api/status");
    return this.status.revision !== this.shown.revision;
  }

  /**
   * @param {string} topic
   * @param {{ revision: number }} question
   * @param {AbortSignal} [signal]
   */
  send(topic, question, signal) {
    return request(`api/${topic}`, { method: "POST", body: JSON.stringify(question), signal });
  }

  /**
   * @param {string} topic
   * @param {object} question
   * @param {number} [revision]
   * @param {AbortSignal} [signal]
   */
  #ask(topic, question, revision = this.shown.revision, signal) {
    return this.send(topic, { revision, ...question }, signal);
  }
}

/**
 * @param {string} address
 * @param {RequestInit} [options]
 * @returns {Promise<any>} parsed JSON, or bytes
 */
async function request(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("The server does not answer. Is opscope still running?");
  });
  if (!response.headers.get("content-type")?.includes("json")) {
    if (response.ok) return response.arrayBuffer();
    throw new Error(`The server answered with status ${response.status}.`);
  }
  return accepted(await response.json());
}

/**
 * Throws an answer that tells of a failure. The error's cause is that answer.
 * @param {any} answer
 */
export function accepted(answer) {
  if (answer.stale) throw new Stale(answer.error);
  if (!answer.error) return answer;
  const text = answer.hint ? `${answer.error}: ${answer.hint}` : answer.error;
  throw new Error(text.replace(/`([^`]*)`/g, "“$1”"), { cause: answer });
}
