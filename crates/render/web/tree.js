// The module tree, with each module's parameters and its share of the cost.

import { GROUP, kindOf, ofGroup } from "./catalog.js";
import { bar, byId, fill, icon, make, swatch } from "./dom.js";
import { compact, grouped, percent } from "./numbers.js";
import { shownInstance } from "./place.js";

/** @import { App } from "./app.js" */

/** At first, levels are unfolded for as long as the tree stays this short. */
const FIRST_ROWS = 30;
/** Search reaches the rest. */
const MOST_CHILDREN = 500;
const INDENT = 12;

export class Tree {
  #element = byId("tree");
  /** @type {Set<number>} groups, as they are in the first instances of their repeats */ #unfolded = new Set();
  /** @type {{ group: number, depth: number }[]} */ #rows = [];
  /** Which model the unfolded groups belong to. */
  #outline = "";
  /** Whether the overlay has figures for modules, which take the place of their costs. */
  #hasFigures = false;

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    app.addEventListener("place", () => this.#follow());
    this.#element.onkeydown = (event) => this.#onKey(event);
  }

  #follow() {
    const { catalog, place, source } = this.app;
    const { title, figures } = catalog.overlay;
    this.#hasFigures = Object.keys(figures).some((subject) => kindOf(Number(subject)) === GROUP);
    byId("cost-columns").hidden = this.#hasFigures;
    byId("overlay-column").textContent = !this.#hasFigures ? "" : catalog.overlay.adds ? title : "Worst";
    const outline = `${source.status.name} ${catalog.groups.length}`;
    if (outline !== this.#outline) this.#unfoldFirstLevels();
    this.#outline = outline;
    const [own, ...around] = place.selection ? catalog.ancestors(catalog.groupOf(place.selection)) : [];
    for (const group of around) if (catalog.repeatOf(own) !== group) this.#unfolded.add(this.#key(group));
    this.#render();
    this.#element.querySelector("[aria-selected=true]")?.scrollIntoView({ block: "nearest" });
  }

  #unfoldFirstLevels() {
    const { groups, summary } = this.app.catalog;
    this.#unfolded.clear();
    let level = this.#children(summary.main);
    let rows = level.length;
    while (level.length) {
      const next = [];
      for (const group of level.sort((a, b) => groups[b].parameters - groups[a].parameters)) {
        const children = this.#children(group);
        if (rows + children.length > FIRST_ROWS) continue;
        rows += children.length;
        this.#unfolded.add(this.#key(group));
        next.push(...children);
      }
      level = next;
    }
  }

  /** @param {number} group */
  #key(group) {
    const { catalog } = this.app;
    return catalog.ancestors(group).reduce((key, outer) => {
      const repeat = catalog.repeatOf(outer);
      return repeat === null ? key : catalog.counterpart(key, outer, catalog.subgroups[repeat][0]);
    }, ofGroup(group));
  }

  /**
   * A repeat holds what its drawn instance holds.
   * @param {number} group
   */
  #children(group) {
    const { catalog, place } = this.app;
    const shown = catalog.groups[group].folded ? shownInstance(place, catalog, group) : group;
    if (shown !== group && catalog.groups[shown].folded) return [shown];
    return [...catalog.subgroups[shown], ...catalog.groups[shown].nodes.flatMap((node) => catalog.bodies(node))];
  }

  #render() {
    const { catalog, place } = this.app;
    const hadFocus = this.#element.contains(document.activeElement);
    const focused = this.#rows[[...this.#element.children].indexOf(document.activeElement ?? this.#element)]?.group;
    this.#rows = [];
    const add = (/** @type {number} */ parent, /** @type {number} */ depth) => {
      for (const group of this.#children(parent).slice(0, MOST_CHILDREN)) {
        this.#rows.push({ group, depth });
        if (this.#unfolded.has(this.#key(group))) add(group, depth + 1);
      }
    };
    if (!catalog.summary.plain) add(catalog.summary.main, 0);
    const listed = new Set(this.#rows.map(({ group }) => group));
    const around = place.selection ? catalog.ancestors(catalog.groupOf(place.selection)) : [];
    const selected = around.find((group) => listed.has(group));
    const current = [focused, selected].find((group) => listed.has(group ?? -1)) ?? this.#rows[0]?.group;
    const rows = this.#rows.map(({ group, depth }) =>
      Object.assign(this.#row(group, depth), {
        ariaSelected: String(group === selected),
        tabIndex: group === current ? 0 : -1,
      }),
    );
    fill(this.#element, ...rows);
    if (hadFocus) rows.find((row) => row.tabIndex === 0)?.focus({ preventScroll: true });
  }

  /**
   * @param {number} index
   * @param {number} depth
   */
  #row(index, depth) {
    const { groups, subgroups, overlay } = this.app.catalog;
    const group = groups[index];
    const share = group.share ?? 0;
    const whose = group.copies > 1 ? `, all ${grouped(group.copies)} instances together` : "";
    const costs = () => [
      make("span", "figure first", group.parameters > 0 && compact(group.parameters)),
      make("span", "figure", share > 0 && percent(share), share > 0 && bar(share)),
    ];
    const hasChildren = this.#children(index).length > 0;
    const fold = (/** @type {Event} */ event) => {
      event.stopPropagation();
      this.#setUnfolded(index, !this.#unfolded.has(this.#key(index)));
    };
    const row = make(
      "div",
      {
        role: "treeitem",
        ariaLevel: String(depth + 1),
        ariaExpanded: hasChildren ? String(this.#unfolded.has(this.#key(index))) : null,
        title: [
          group.path,
          group.description ?? group.class,
          `${grouped(group.parameters)} parameters`,
          share > 0 && `${percent(share)} of the MACs${whose}`,
        ]
          .filter(Boolean)
          .join("\n"),
        onclick: () => this.app.select(ofGroup(index), "seen"),
      },
      make("span", { className: "caret", onclick: hasChildren ? fold : null }, hasChildren && icon("right")),
      swatch(group.colours),
      make("span", "label", group.name),
      group.folded && make("span", "tag", `×${subgroups[index].length}`),
      ...(this.#hasFigures ? [make("span", "amount", overlay.figures[ofGroup(index)])] : costs()),
    );
    row.style.paddingLeft = `${depth * INDENT}px`;
    return row;
  }

  /**
   * @param {number} group
   * @param {boolean} isUnfolded
   */
  #setUnfolded(group, isUnfolded) {
    this.#unfolded[isUnfolded ? "add" : "delete"](this.#key(group));
    this.#render();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const row = /** @type {HTMLElement} */ (event.target);
    const group = this.#rows[[...this.#element.children].indexOf(row)]?.group;
    const next = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[event.key];
    if (next !== undefined) /** @type {HTMLElement | null} */ (next)?.focus();
    else if (event.key === "ArrowRight" || event.key === "ArrowLeft")
      this.#setUnfolded(group, event.key === "ArrowRight");
    else if (event.key === " ") row.click();
    else if (event.key === "Enter") {
      row.click();
      this.#setUnfolded(group, row.ariaExpanded === "false");
    } else return;
    event.preventDefault();
  }
}
