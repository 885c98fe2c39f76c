// What depends on what. A trace follows the engine's graph, and only then asks which boxes and wires show the result.

import { entry, GROUP, indexOf, kindOf, NODE, ofGroup, ofNode, ofValue, VALUE } from "./catalog.js";

/**
 * @import { Catalog } from "./catalog.js"
 * @import { Place } from "./place.js"
 * @import { Highlight, Scene } from "./scene.js"
 */

/**
 * All that leads to the selection, or follows from it. To read a value's size counts only while such operators show.
 * @param {Scene} scene
 * @param {Catalog} catalog
 * @param {Place} place
 * @returns {Highlight}
 */
export function traced(scene, catalog, { selection, trace, flat, arithmetic }) {
  const followsSizes = flat || arithmetic || catalog.summary.plain;
  const drawnAs = (/** @type {number} */ shown) => (scene.isFamily(catalog.family(shown)) ? catalog.family(shown) : []);
  const reached = walk(catalog, contents(catalog, selection), trace === "upstream", followsSizes);
  addHolders(catalog, reached);
  const isLit = (/** @type {number} */ shown) =>
    reached.has(shown) || (drawnAs(shown)[0] === shown && drawnAs(shown).some((member) => reached.has(member)));
  return scene.highlight(isLit);
}

/**
 * The nodes and values from which a subject's trace starts.
 * @param {Catalog} catalog
 * @param {number} subject
 */
function contents(catalog, subject) {
  if (kindOf(subject) === VALUE) return [subject];
  const found = [subject];
  for (const next of found) {
    const index = indexOf(next);
    if (kindOf(next) === NODE) {
      for (const body of catalog.bodies(index)) found.push(ofGroup(body));
      if (catalog.bodies(index).length) for (const result of present(catalog.nodes.outputs[index])) found.push(result);
    } else if (kindOf(next) === GROUP) {
      for (const inner of catalog.subgroups[index]) found.push(ofGroup(inner));
      for (const node of catalog.groups[index].nodes) found.push(ofNode(node));
    }
  }
  // What a module makes of constants alone, the rest of the model may use too.
  const counts = (/** @type {number} */ inner) => kindOf(inner) !== NODE || catalog.computes(indexOf(inner));
  return found.filter((inner) => kindOf(inner) !== GROUP && (inner === subject || counts(inner)));
}

/** @param {(number | null)[]} slots */
function present(slots) {
  return slots.filter((value) => value !== null).map(ofValue);
}

/**
 * @param {Catalog} catalog
 * @param {number[]} starts
 * @param {boolean} isUpstream
 * @param {boolean} followsSizes
 */
function walk(catalog, starts, isUpstream, followsSizes) {
  /** @type {Map<number, number[]>} */ const flows = new Map();
  for (const pair of catalog.flows) {
    const [near, far] = isUpstream ? pair.toReversed() : pair;
    if (!flows.get(near)?.push(far)) flows.set(near, [far]);
  }
  const isPlain = (/** @type {number} */ node) => node >= 0 && !catalog.bodies(node).length;
  const passes = (/** @type {number} */ node) => followsSizes || entry(catalog.nodes.roles, node) !== "arithmetic";
  const reached = new Set(starts);
  for (const subject of reached) {
    const index = indexOf(subject);
    for (const next of flows.get(subject) ?? []) reached.add(next);
    if (kindOf(subject) === VALUE) {
      const nodes = isUpstream ? [catalog.producers[index]] : catalog.consumers(index);
      for (const node of nodes) if (isPlain(node) && passes(node)) reached.add(ofNode(node));
    } else if (isPlain(index)) {
      for (const value of present(catalog.nodes[isUpstream ? "inputs" : "outputs"][index])) reached.add(value);
    }
  }
  // An operator with bodies takes part in whatever passes through it.
  const passed = catalog.flows.filter(([from, to]) => kindOf(from) === NODE && reached.has(to));
  for (const [owner] of passed) reached.add(owner);
  return reached;
}

/**
 * Adds the groups around the nodes, and the operators whose bodies hold them.
 * @param {Catalog} catalog
 * @param {Set<number>} reached
 */
function addHolders(catalog, reached) {
  for (const subject of reached) {
    const index = indexOf(subject);
    if (kindOf(subject) === NODE && catalog.computes(index)) reached.add(ofGroup(catalog.homes[index]));
    if (kindOf(subject) !== GROUP) continue;
    const { parent, owner } = catalog.groups[index];
    if (parent !== null) reached.add(ofGroup(parent));
    if (owner !== null) reached.add(ofNode(owner));
  }
}
