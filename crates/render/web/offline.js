// Scenes that came with the page: one for each distinct group, which all its instances share.

import { Catalog, entry, GROUP, indexOf, kindOf, VALUE } from "./catalog.js";
import { Scene } from "./scene.js";

/**
 * @import { Place } from "./place.js"
 *
 * @typedef {object} Contents
 * @property {string} name
 * @property {number} operators
 * @property {boolean} dark
 * @property {number} main
 * @property {number[]} pages for each group, the group whose page shows its contents
 * @property {boolean} overlaid whether the plain scene shows measurements or changes
 * @property {string[]} colours the colourings that follow the plain scene in each page
 * @property {Record<string, string>} parts gzipped, in base 64
 */

const OTHER_SHAPES = "The shapes on these edges are those of the first instance. Select an edge for its own.";
const NO_COLOURS = "This file is too large to hold colourings by cost. Serve the model to see them.";

export class Offline {
  /** @type {Catalog | undefined} */ #catalog;

  /** @param {Contents} contents */
  constructor(contents) {
    this.status = contents;
  }

  /** @param {string} name */
  file(name) {
    const text = atob(this.status.parts[name]);
    const bytes = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
  }

  async catalog() {
    this.#catalog ??= new Catalog(JSON.parse(new TextDecoder().decode(await this.file("catalog"))));
    return this.#catalog;
  }

  /** @param {Place} place */
  async scene({ scope, arithmetic, colour, shown }) {
    const { pages, parts, colours, main } = this.status;
    const usual = pages[scope ?? main];
    // An instance that works at other sizes than the first has pages of its own.
    const own = shown.find((instance) => `${usual}@${instance}` in parts);
    const page = own === undefined ? usual : `${usual}@${own}`;
    const buffer = await this.file(arithmetic && `${page}+` in parts ? `${page}+` : String(page));
    let scene = new Scene(buffer);
    for (let skipped = colours.indexOf(colour ?? ""); skipped >= 0; skipped--) scene = new Scene(buffer, scene.end);
    const drawn = scene.wires;
    for (const instance of shown.filter((instance) => instance !== own)) {
      const catalog = await this.catalog();
      const [first] = catalog.subgroups[catalog.repeatOf(instance) ?? instance];
      scene.changeSubjects((subject) => catalog.counterpart(subject, first, instance));
    }
    if (shown.length) {
      const { types } = (await this.catalog()).values;
      const type = (/** @type {number} */ subject) => kindOf(subject) === VALUE && entry(types, indexOf(subject));
      if (drawn.some((subject, wire) => type(subject) !== type(scene.wires[wire]))) scene.caveat = OTHER_SHAPES;
    }
    if (colour && !colours.includes(colour)) scene.caveat = NO_COLOURS;
    return scene;
  }

  /** The default picture as SVG. */
  figure() {
    return this.file("figure");
  }

  /**
   * Turns to the page that has a subject's card.
   * @param {Place} place
   * @param {Catalog} catalog
   * @param {number} subject
   * @returns {Place}
   */
  revealing(place, catalog, subject) {
    const group = catalog.groupOf(subject);
    const own = this.pageOf(catalog, group);
    const isPage = kindOf(subject) === GROUP && own !== null && catalog.groups[group].opens;
    return { ...place, scope: isPage ? this.pageOf(catalog, catalog.groups[own].parent ?? own) : own };
  }

  /**
   * The scope whose page shows what is in a group.
   * @param {Catalog} catalog
   * @param {number} group
   */
  pageOf(catalog, group) {
    const { pages, main } = this.status;
    const scope = catalog.ancestors(group).findLast((outer) => pages[outer] === pages[group]) ?? group;
    return scope === main ? null : scope;
  }
}
