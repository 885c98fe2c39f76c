// Finds nodes, values, weights and modules by name, operator, class or the path of their module.

import { entry, GROUP, indexOf, kindOf, NODE, ofGroup, ofNode, ofValue } from "./catalog.js";
import { byId, fill, make, swatch } from "./dom.js";
import { counted } from "./numbers.js";

/**
 * @import { App } from "./app.js"
 * @import { Catalog } from "./catalog.js"
 * @typedef {{ subjects: number[], count: number, patterns: RegExp[] }} Results
 */

const MOST_RESULTS = 100;
const FILTER = /^(node|value|weight|op|module):(?!:)\s*(.*)$/is;
const SPECIAL = /[\\^$.*+?()[\]{}|]/g;
/** The order of results. */
const Rank = { NAME: 0, KIND: 1, MODULE: 2, NODE: 3, GENERATED_GROUP: 4, WEIGHT: 5, HIDDEN_NODE: 6, VALUE: 7 };

/**
 * Words must all occur, in any case, and numbers whole. A query that finds nothing like that is tried with parts of
 * numbers, and then as a regular expression.
 * @param {Catalog} catalog
 * @param {string} query
 * @returns {Results}
 */
function search(catalog, query) {
  const [, filter = "", text = query] = FILTER.exec(query) ?? [];
  const words = text.split(/\s+/).map((word) => word.replace(SPECIAL, "\\$&"));
  const whole = words.map((word) => (/^\d+$/.test(word) ? `(?<!\\d)${word}(?!\\d)` : word));
  const attempts = (String(whole) === String(words) ? [words] : [whole, words]).map((sources) =>
    sources.map((source) => new RegExp(source, "i")),
  );
  const expression = regularExpression(text);
  for (const patterns of expression ? [...attempts, [expression]] : attempts) {
    const results = collect(catalog, filter.toLowerCase(), text, patterns);
    if (results.count) return results;
  }
  return { subjects: [], count: 0, patterns: [] };
}

/** @param {string} text with or without slashes around it */
function regularExpression(text) {
  const source = /^\/(.+)\/i?$/s.exec(text)?.[1] ?? text;
  try {
    return text.search(SPECIAL) >= 0 || source !== text ? new RegExp(source, "i") : null;
  } catch {
    // It is still being typed.
    return null;
  }
}

/**
 * @param {Catalog} catalog
 * @param {string} filter
 * @param {string} text
 * @param {RegExp[]} patterns
 * @returns {Results}
 */
function collect({ nodes, values, groups, operators, summary, homes }, filter, text, patterns) {
  /** @type {number[][]} */ const ranks = Object.keys(Rank).map(() => []);
  let count = 0;
  const add = (/** @type {number} */ rank, /** @type {number} */ subject) => {
    count++;
    if (ranks[rank].length < MOST_RESULTS) ranks[rank].push(subject);
  };
  const allows = (/** @type {string} */ kind) => !filter || filter === kind;
  const matches = (/** @type {string} */ name) => patterns.every((pattern) => pattern.test(name));

  if (allows("node") || allows("op")) {
    const words = text.toLowerCase().split(/\s+/);
    const exact = operators.map(({ name, key }) => [name, key].some((it) => words.includes(it.toLowerCase())));
    const isOnlyExact = filter === "op" && exact.includes(true);
    const lacking = (/** @type {string[]} */ ...names) => patterns.filter((it) => !names.some((name) => it.test(name)));
    // For each operator and group, the patterns that must be found elsewhere.
    const afterOperator = operators.map(({ name, key }) => lacking(name, key));
    const afterPath = groups.map(({ path }) => lacking(path));
    nodes.names.forEach((name, node) => {
      const operator = nodes.operators[node];
      const [own, path] = [afterOperator[operator], afterPath[homes[node]]];
      if (filter === "op" && (isOnlyExact ? !exact[operator] : own.length === patterns.length)) return;
      if (!own.every((pattern) => !path.includes(pattern) || pattern.test(name))) return;
      // What its path alone matches is found as a module.
      if (!path.length && own.length === patterns.length && !matches(name)) return;
      const isOfKind = exact[operator] && !own.some((pattern) => path.includes(pattern));
      const rank = entry(nodes.roles, node) !== "compute" ? Rank.HIDDEN_NODE : isOfKind ? Rank.KIND : Rank.NODE;
      add(name === text ? Rank.NAME : rank, ofNode(node));
    });
  }
  if (allows("module")) {
    groups.forEach(({ path, class: kind, synthetic }, group) => {
      if (group === summary.main || (synthetic && summary.plain) || !(matches(path) || (kind && matches(kind)))) return;
      add(path === text ? Rank.NAME : synthetic ? Rank.GENERATED_GROUP : Rank.MODULE, ofGroup(group));
    });
  }
  if (allows("value") || allows("weight")) {
    values.names.forEach((name, value) => {
      const isWeight = entry(values.kinds, value) === "weight";
      if ((filter === "weight" && !isWeight) || !matches(name)) return;
      add(name === text ? Rank.NAME : isWeight ? Rank.WEIGHT : Rank.VALUE, ofValue(value));
    });
  }
  return { subjects: ranks.flat().slice(0, MOST_RESULTS), count, patterns };
}

export class Search {
  #box = /** @type {HTMLInputElement} */ (byId("query"));
  #list = byId("results");
  /** @type {number[]} */ #subjects = [];
  #active = 0;

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    const box = this.#box;
    box.oninput = box.onfocus = () => this.#update();
    box.onblur = () => this.#setOpen(false);
    box.onkeydown = (event) => this.#onKey(event);
    // A press on a result must not take the focus, which would close the list.
    byId("found").onpointerdown = (event) => event.preventDefault();
    byId("found").onmousedown = (event) => event.preventDefault();
    if (document.activeElement === box) this.#update();
  }

  #update() {
    const query = this.#box.value.trim();
    const { subjects, count, patterns } = query
      ? search(this.app.catalog, query)
      : { subjects: [], count: 0, patterns: [] };
    this.#subjects = subjects;
    fill(this.#list, ...subjects.map((subject, index) => this.#option(subject, index, patterns)));
    const total = counted(count, "match", "matches");
    const advice = "Words or a regular expression. Narrow with op:, node:, module:, weight: or value:";
    byId("found-count").textContent = !query
      ? advice
      : count > subjects.length
        ? `The first ${subjects.length} of ${total}`
        : total;
    this.#setOpen(true);
    this.#activate(0);
  }

  /**
   * @param {number} subject
   * @param {number} position
   * @param {RegExp[]} patterns
   */
  #option(subject, position, patterns) {
    const { catalog } = this.app;
    const index = indexOf(subject);
    const node = kindOf(subject) === NODE ? catalog.operator(index) : null;
    const group = kindOf(subject) === GROUP ? catalog.groups[index] : null;
    const colours = (node ?? group)?.colours;
    const kind = node?.name ?? (group ? group.class || "module" : entry(catalog.values.kinds, index));
    const path = node && this.#modulePath(index);
    const figure = catalog.overlay.figures[subject];
    return make(
      "div",
      { role: "option", id: `result-${position}`, onclick: () => this.choose(position) },
      colours ? swatch(colours) : make("span", "swatch hollow"),
      make("span", "tail", make("bdi", {}, ...marked(catalog.name(subject) || "(unnamed)", patterns))),
      path && make("span", "path", make("bdi", {}, ...marked(path, patterns))),
      make("span", "faint", figure ? `${figure} · ${kind}` : kind),
    );
  }

  /**
   * The path of a node's module, unless its name has that already.
   * @param {number} node
   */
  #modulePath(node) {
    const { catalog } = this.app;
    const { groups } = catalog;
    const module = catalog.ancestors(catalog.homes[node]).find((group) => !groups[group].synthetic);
    const [path, name] = [module === undefined ? "" : groups[module].path, catalog.name(ofNode(node))];
    return path.split(".").every((part) => name.includes(part)) ? "" : path;
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const { length } = this.#subjects;
    if (step && length) this.#activate((this.#active + step + length) % length);
    else if (event.key === "Enter" && !event.isComposing) this.choose(this.#active);
    else if (event.key === "Escape") this.#box.blur();
    else return;
    event.preventDefault();
  }

  /** @param {number} position */
  #activate(position) {
    this.#list.children[this.#active]?.removeAttribute("aria-selected");
    this.#active = position;
    const option = this.#list.children[position];
    option?.setAttribute("aria-selected", "true");
    if (position) option?.scrollIntoView({ block: "nearest" });
    else this.#list.scrollTop = 0;
    this.#box.setAttribute("aria-activedescendant", option?.id ?? "");
  }

  /** @param {number} position */
  choose(position) {
    const subject = this.#subjects[position];
    if (!subject) return;
    this.app.stage.canvas.focus();
    this.app.select(subject, "centred");
  }

  /** @param {boolean} isOpen */
  #setOpen(isOpen) {
    byId("found").hidden = !isOpen;
  }
}

/**
 * @param {string} name
 * @param {RegExp[]} patterns
 * @returns {(string | HTMLElement)[]}
 */
function marked(name, [pattern, ...others]) {
  if (!pattern) return [name];
  const match = pattern.exec(name);
  if (!match?.[0]) return marked(name, others);
  const [before, after] = [name.slice(0, match.index), name.slice(match.index + match[0].length)];
  return [...marked(before, others), make("mark", {}, match[0]), ...marked(after, others)];
}
