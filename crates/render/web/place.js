// A place is all that the user has chosen, apart from the camera. Places are never changed, only replaced.

import { GROUP, indexOf, kindOf, NODE, ofGroup, ofNode } from "./catalog.js";

/**
 * @import { Catalog } from "./catalog.js"
 * @import { Box, Scene } from "./scene.js"
 *
 * @typedef {object} Place
 * @property {number | null} scope the group that fills the picture, if not the whole model
 * @property {boolean} flat
 * @property {boolean} arithmetic whether arithmetic on shapes is shown
 * @property {string | null} colour the cost that colours the cards
 * @property {[number, boolean][]} edits the groups that were opened or closed, in that order
 * @property {number[]} shown the instances that are drawn for their repeats, unless they are the first
 * @property {[string, number][]} dims
 * @property {number} selection a subject
 * @property {string | null} trace `upstream` or `downstream`
 */

/** @type {Place} */
export const HOME = {
  scope: null,
  flat: false,
  arithmetic: false,
  colour: null,
  edits: [],
  shown: [],
  dims: [],
  selection: 0,
  trace: null,
};

export const COLOURS = ["macs", "parameters", "memory"];
export const TRACES = ["upstream", "downstream"];

/**
 * The part of a place that decides its scene.
 * @param {Place} place
 */
export function viewOf({ scope, flat, arithmetic, colour, edits, shown }) {
  return flat ? { scope, flat, colour } : { scope, arithmetic, colour, edits, shown };
}

/**
 * @param {Place} place
 * @param {number} group
 * @param {boolean} isOpen
 * @returns {Place}
 */
export function edited(place, group, isOpen) {
  // Opening a group also opens those around it, which must outlast its closing.
  const kept = place.edits.filter(([other, wasOpen]) => other !== group || (wasOpen && !isOpen));
  return { ...place, edits: [...kept, [group, isOpen]] };
}

/**
 * @param {Place} place
 * @param {Catalog} catalog
 * @param {number} repeat
 */
export function shownInstance(place, catalog, repeat) {
  return place.shown.find((instance) => catalog.repeatOf(instance) === repeat) ?? catalog.subgroups[repeat][0];
}

/**
 * Draws the instances that hold a group. A scope in another instance goes along.
 * @param {Place} place
 * @param {Catalog} catalog
 * @param {number} group
 * @returns {Place}
 */
export function showing(place, catalog, group) {
  const instances = catalog.ancestors(group).filter((outer) => catalog.repeatOf(outer) !== null);
  const repeats = instances.map((instance) => catalog.repeatOf(instance));
  const others = place.shown.filter((instance) => !repeats.includes(catalog.repeatOf(instance)));
  const later = instances.filter((instance) => catalog.repeatOf(instance) !== instance - 1);
  let { scope } = place;
  for (const instance of instances.toReversed()) {
    if (scope === null) break;
    const left = catalog.ancestors(scope).find((outer) => catalog.repeatOf(outer) === catalog.repeatOf(instance));
    if (left !== undefined) scope = indexOf(catalog.counterpart(ofGroup(scope), left, instance));
  }
  return { ...place, scope, shown: [...others, ...later].sort((a, b) => a - b) };
}

/**
 * Goes to another instance of a repeat, taking the scope and the selection along.
 * @param {Place} place
 * @param {Catalog} catalog
 * @param {number} repeat
 * @param {number} steps
 * @returns {Place}
 */
export function stepped(place, catalog, repeat, steps) {
  const [instances, from] = [catalog.subgroups[repeat], shownInstance(place, catalog, repeat)];
  const to = instances[(instances.indexOf(from) + steps + instances.length) % instances.length];
  const moved = (/** @type {number} */ group) => indexOf(catalog.counterpart(ofGroup(group), from, to));
  const scope = place.scope === null ? null : moved(place.scope);
  const selection = catalog.counterpart(place.selection, from, to);
  return showing({ ...place, scope, selection, shown: place.shown.map(moved) }, catalog, to);
}

/**
 * Of the values that share a pill, the one that belongs to the instances that are drawn.
 * @param {Place} place
 * @param {Catalog} catalog
 * @param {Scene} scene
 * @param {number} subject of a pill or a wire
 */
export function shownMember(place, catalog, scene, subject) {
  const family = catalog.family(subject);
  if (family[0] !== subject || !scene.isFamily(family)) return subject;
  const isShown = (/** @type {number} */ member) => {
    const instances = catalog.ancestors(catalog.groupOf(member)).filter((group) => catalog.repeatOf(group) !== null);
    const isDrawn = (/** @type {number} */ instance) =>
      shownInstance(place, catalog, catalog.repeatOf(instance) ?? instance) === instance;
    return instances.length > 0 && instances.every(isDrawn);
  };
  return family.find(isShown) ?? subject;
}

/**
 * The box that stands for a subject, and whether it is the subject's own rather than a closed group's around it.
 * @param {Scene} scene
 * @param {Catalog} catalog
 * @param {number} subject
 * @returns {{ box: Box | null, isOwn: boolean, frame?: Box }} with no box, the frame around where it would be
 */
export function locate(scene, catalog, subject) {
  if (!subject) return { box: null, isOwn: false };
  const family = catalog.family(subject);
  const pill = scene.isFamily(family) ? scene.find(family[0]) : null;
  const own = scene.find(subject) ?? pill ?? ownBox(scene, catalog, catalog.host(subject));
  if (own) return { box: own, isOwn: true };
  for (const group of catalog.ancestors(catalog.groupOf(subject))) {
    const { owner } = catalog.groups[group];
    const box = scene.find(owner === null ? ofGroup(group) : ofNode(owner));
    if (box) return box.isFrame ? { box: null, isOwn: false, frame: box } : { box, isOwn: false };
  }
  return { box: null, isOwn: false };
}

/**
 * Where a group begins in a scene that has no box for it.
 * @param {Scene} scene
 * @param {Catalog} catalog
 * @param {number} group
 */
export function firstCardIn(scene, catalog, group) {
  const isInside = (/** @type {Box} */ { subject }) =>
    kindOf(subject) === NODE &&
    catalog.computes(indexOf(subject)) &&
    catalog.ancestors(catalog.homes[indexOf(subject)]).includes(group);
  return scene.boxes(false).find(isInside) ?? null;
}

/**
 * @param {Scene} scene
 * @param {Catalog} catalog
 * @param {number} subject
 */
function ownBox(scene, catalog, subject) {
  if (kindOf(subject) !== GROUP) return scene.find(subject);
  let group = indexOf(subject);
  while (!scene.find(ofGroup(group)) && catalog.isWrapped(group)) group = catalog.groups[group].parent ?? group;
  const box = scene.find(ofGroup(group));
  if (box) return box;
  const { opens, owner } = catalog.groups[group];
  if (owner !== null) return bodyFrame(scene, catalog, group, owner);
  // A module of one operator has that operator's card.
  const [only] = catalog.groups[catalog.wrapped(indexOf(subject)).at(-1) ?? group].nodes;
  return opens || only === undefined ? null : scene.find(ofNode(only));
}

/**
 * @param {Scene} scene
 * @param {Catalog} catalog
 * @param {number} body
 * @param {number} owner
 */
function bodyFrame(scene, catalog, body, owner) {
  const frames = scene.boxes(true).filter((frame) => frame.subject === ofNode(owner));
  return frames[catalog.bodies(owner).indexOf(body)] ?? null;
}

/**
 * The group that opens or closes with a box, and whether it is open.
 * @param {Scene} scene
 * @param {Catalog} catalog
 * @param {Box} box
 * @returns {{ group: number, isOpen: boolean } | null}
 */
export function doorOf(scene, catalog, { subject, isFrame }) {
  const index = indexOf(subject);
  if (kindOf(subject) === GROUP) return catalog.groups[index].opens ? { group: index, isOpen: isFrame } : null;
  const [body] = kindOf(subject) === NODE ? catalog.bodies(index) : [];
  return body === undefined ? null : { group: body, isOpen: bodyFrame(scene, catalog, body, index) !== null };
}
