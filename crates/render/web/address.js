// A place and its spot as the fragment of a URL. It holds names, not ids, so that a link outlasts changes to the model.

import { GROUP, indexOf, kindOf, NODE, ofGroup, VALUE } from "./catalog.js";
import { COLOURS, HOME, TRACES } from "./place.js";

/**
 * @import { Spot } from "./camera.js"
 * @import { Catalog } from "./catalog.js"
 * @import { Place } from "./place.js"
 */

const KEYS = new Map([
  [NODE, "node"],
  [VALUE, "value"],
  [GROUP, "module"],
]);

/**
 * @param {Place} place
 * @param {Catalog} catalog
 * @param {Spot | null} spot
 */
export function toAddress(place, catalog, spot) {
  const group = (/** @type {number} */ group) => spell(catalog, ofGroup(group));
  const pairs = [
    place.selection ? [KEYS.get(kindOf(place.selection)), spell(catalog, place.selection)] : null,
    place.scope !== null && ["scope", group(place.scope)],
    place.flat && ["flat"],
    place.arithmetic && ["arithmetic"],
    place.colour && ["color", place.colour],
    place.trace && ["trace", place.trace],
    ...place.dims.map(([name, length]) => ["dim", `${name}:${length}`]),
    ...place.shown.map((instance) => ["show", group(instance)]),
    ...place.edits.map(([edited, isOpen]) => [isOpen ? "open" : "close", group(edited)]),
    spot && ["at", [spot.x.toFixed(1), spot.y.toFixed(1), spot.zoom.toPrecision(5)].map(Number).join(":")],
  ];
  const encode = (/** @type {string} */ text = "") => encodeURIComponent(text).replace(/%2F|%3A/g, decodeURIComponent);
  return pairs.flatMap((pair) => (pair ? [pair.map((text) => encode(text)).join("=")] : [])).join("&");
}

/**
 * @param {string} address
 * @param {Catalog} catalog
 * @returns {{ place: Place, spot: Spot | null, missing: string[] }} with the names that the model does not have
 */
export function fromAddress(address, catalog) {
  // A plus in a name is a plus.
  const pairs = new URLSearchParams(address.replace(/^#/, "").replaceAll("+", "%2B"));
  /** @type {Set<string>} */ const missing = new Set();
  const miss = (/** @type {string} */ name) => {
    missing.add(name);
    return 0;
  };
  const [x, y, zoom] = (pairs.get("at") ?? "").split(":").map(Number);
  const spot = Number.isFinite(x + y + zoom) && zoom > 0 ? { x, y, zoom } : null;
  const groups = (/** @type {string[]} */ ...names) =>
    names
      .map((name) => lookUp(catalog, GROUP, name) || miss(name))
      .filter(Boolean)
      .map(indexOf);
  const among = (/** @type {string} */ key, /** @type {string[]} */ choices) =>
    choices.find((choice) => choice === pairs.get(key)) ?? null;
  /** @type {Place} */
  const place = {
    ...HOME,
    scope: groups(...pairs.getAll("scope"))[0] ?? null,
    flat: pairs.has("flat"),
    arithmetic: pairs.has("arithmetic"),
    colour: among("color", COLOURS),
    trace: among("trace", TRACES),
    dims: pairs.getAll("dim").flatMap((text) => {
      const [, name, length] = /^(.*):(\d{1,15})$/.exec(text) ?? [];
      if (catalog.summary.dimensions.some((known) => known.name === name)) return [[name, Number(length)]];
      miss(name ?? text);
      return [];
    }),
    shown: groups(...pairs.getAll("show")).filter((group) => catalog.repeatOf(group) !== null),
    edits: [...pairs]
      .filter(([key]) => key === "open" || key === "close")
      .flatMap(([key, name]) =>
        groups(name).map((group) => /** @type {[number, boolean]} */ ([group, key === "open"])),
      ),
  };
  for (const [kind, key] of KEYS) {
    const name = pairs.get(key);
    if (name === null) continue;
    const selection = [kind, ...KEYS.keys()].reduce((found, kind) => found || lookUp(catalog, kind, name), 0);
    place.selection = selection || miss(name);
    break;
  }
  return { place, spot, missing: [...missing] };
}

/**
 * Names may repeat; the second of a name is `name~2`.
 * @param {Catalog} catalog
 * @param {number} subject
 */
function spell(catalog, subject) {
  const name = catalog.name(subject);
  const rank = namesakes(catalog, kindOf(subject), name).indexOf(subject);
  return rank > 0 ? `${name}~${rank + 1}` : name;
}

/**
 * @param {Catalog} catalog
 * @param {number} kind
 * @param {string} text
 */
function lookUp(catalog, kind, text) {
  const [, name, rank] = /^(.*)~(\d+)$/s.exec(text) ?? [];
  return namesakes(catalog, kind, text)[0] ?? (rank ? (namesakes(catalog, kind, name)[Number(rank) - 1] ?? 0) : 0);
}

/**
 * @param {Catalog} catalog
 * @param {number} kind
 * @param {string} name
 */
function namesakes(catalog, kind, name) {
  const { length } = kind === GROUP ? catalog.groups : (kind === NODE ? catalog.nodes : catalog.values).names;
  const found = [];
  for (let subject = kind; subject < length * 4; subject += 4) if (catalog.name(subject) === name) found.push(subject);
  return found;
}
