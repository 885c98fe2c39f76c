// The pieces that the inspector's pages are made of.

import { entry, indexOf, kindOf, NODE, ofValue } from "./catalog.js";
import { iconButton, make, swatch } from "./dom.js";
import { grouped } from "./numbers.js";
import { shownInstance } from "./place.js";

/**
 * @import { App } from "./app.js"
 * @import { Amount } from "./catalog.js"
 * @import { Child } from "./dom.js"
 */

const FIRST_ROWS = 8;
const MORE_ROWS = 200;

/**
 * @param {string} title
 * @param {string} kind
 * @param {string[] | null} colours
 * @param {string} name
 */
export function heading(title, kind, colours, name) {
  const line = make("div", "title", colours && swatch(colours), make("h2", {}, title));
  return make(
    "header",
    {},
    line,
    kind && make("div", "faint", kind),
    name && name !== title && make("code", "name", name),
  );
}

/**
 * @param {string} title
 * @param {...Child} content without any, there is no section
 */
export function section(title, ...content) {
  return content.some(Boolean) && make("section", {}, make("h3", {}, title), ...content);
}

/**
 * @param {[string, ...Child[]][]} rows
 */
export function properties(rows) {
  const filled = rows.filter((row) => row.slice(1).some(Boolean));
  const cells = filled.flatMap(([name, ...value]) => [make("dt", { title: name }, name), make("dd", {}, ...value)]);
  return filled.length > 0 && make("dl", {}, ...cells);
}

/**
 * A list that shows its first rows, and more on request.
 * @template T
 * @param {T[]} items
 * @param {(item: T, index: number) => Node} row
 * @param {number} [first]
 */
export function list(items, row, first = FIRST_ROWS) {
  const element = make("div", "list");
  const more = make("button", { className: "link more", onclick: () => extend(MORE_ROWS) });
  let shown = 0;
  const extend = (/** @type {number} */ count) => {
    const end = items.length <= shown + count + 1 ? items.length : shown + count;
    for (; shown < end; shown++) element.append(row(items[shown], shown));
    more.textContent = `${grouped(items.length - shown)} more`;
    if (shown < items.length) element.append(more);
    else more.remove();
  };
  extend(first);
  return items.length > 0 && element;
}

/**
 * @param {App} app
 * @param {number} subject
 * @param {string} [text]
 */
export function link(app, subject, text = app.catalog.name(subject)) {
  const onclick = () => app.select(subject, "seen");
  return make("button", { className: "link", title: app.catalog.name(subject), onclick }, text || "(unnamed)");
}

/**
 * A node as its operator and the end of its name.
 * @param {App} app
 * @param {string} relation
 * @param {number} subject
 */
export function neighbour(app, relation, subject) {
  const title = kindOf(subject) === NODE ? app.catalog.operator(indexOf(subject)).name : undefined;
  const name = make("span", "faint tail", make("bdi", {}, app.catalog.name(subject)));
  return make("div", "neighbour", make("span", "faint", relation), link(app, subject, title), title && name);
}

/**
 * A value with its type, under the name of its port if it has one.
 * @param {App} app
 * @param {number} value
 * @param {string} port
 * @param {...Child} rest
 */
export function valueRow(app, value, port, ...rest) {
  const name = link(app, ofValue(value));
  const type = make("span", "type", entry(app.catalog.values.types, value));
  if (!port) return make("div", "port", make("div", "split", name, type), ...rest);
  name.replaceChildren(make("bdi", {}, name.textContent));
  name.classList.add("tail");
  return make("div", "port", make("div", "split", make("b", {}, port), type), name, ...rest);
}

/**
 * @param {Amount} amount
 * @param {(number: number) => string} spell
 * @returns {Child[]}
 */
export function amount([number, formula], spell) {
  if (formula === "?") return [make("span", "faint", "unknown")];
  if (formula === null) return [number > 0 && make("span", { title: grouped(number) }, spell(number))];
  const title = "With the dimensions that are not set at typical sizes";
  return [make("span", { title }, `≈ ${spell(number)}`), make("code", "formula", formula)];
}

/**
 * The buttons that go through the instances of a repeat.
 * @param {App} app
 * @param {number} repeat
 */
export function stepper(app, repeat) {
  const { groups, subgroups } = app.catalog;
  const instance = shownInstance(app.place, app.catalog, repeat);
  const position = `${subgroups[repeat].indexOf(instance) + 1} of ${subgroups[repeat].length}`;
  return make(
    "div",
    { className: "stepper", role: "group", ariaLabel: `Instances of ${groups[repeat].name}` },
    iconButton("left", "Previous instance", () => app.step(repeat, -1)),
    make("span", { title: position }, groups[instance].synthetic ? position : groups[instance].name),
    iconButton("right", "Next instance", () => app.step(repeat, 1)),
  );
}
