// The lists that lead to faults, changes and measurements. They stay as they are while the selection moves.

import { list, section } from "./details.js";
import { byId, fill, make } from "./dom.js";
import { grouped } from "./numbers.js";

/**
 * @import { App } from "./app.js"
 * @import { Child } from "./dom.js"
 */

const FIRST_ROWS = 5;

/** @param {App} app */
export function startRankings(app) {
  const panel = byId("rankings");
  const markSelection = () => {
    for (const row of panel.querySelectorAll("button[value]")) {
      row.ariaCurrent = String(row.getAttribute("value") === String(app.place.selection));
    }
  };
  const show = () => {
    const sections = [...app.catalog.overlay.rankings.map((ranking) => rankingSection(app, ranking)), warnings(app)];
    fill(panel, ...sections);
    panel.hidden = !sections.some(Boolean);
  };
  app.addEventListener("catalog", show);
  app.addEventListener("place", markSelection);
  show();
}

/**
 * @param {App} app
 * @param {import("./catalog.js").Overlay["rankings"][number]} ranking
 */
function rankingSection(app, [title, rows]) {
  const row = (/** @type {typeof rows[number]} */ [subject, name, figure, detail]) => {
    const label = make("span", "tail", make("bdi", {}, name || "(unnamed)"));
    const element = lead(app, subject, "ranked", label, make("span", "amount", figure));
    // With no place to lead to, the row must say it all.
    if (!subject) element.append(make("span", "faint detail", detail));
    return Object.assign(element, { title: [name, detail].filter(Boolean).join("\n") });
  };
  return counting(section(title, list(rows, row, FIRST_ROWS)), rows.length);
}

/** @param {App} app */
function warnings(app) {
  const { warnings } = app.catalog.summary;
  const row = (/** @type {typeof warnings[number]} */ [message, subject, isError]) =>
    lead(app, subject, isError ? "warning error" : "warning", message);
  const element = counting(section("Warnings", list(warnings, row, FIRST_ROWS)), warnings.length);
  return element && Object.assign(element, { id: "warnings" });
}

/**
 * @param {HTMLElement | false} element a section
 * @param {number} count
 */
function counting(element, count) {
  if (element) element.append(make("span", "tag count", grouped(count)));
  return element;
}

/**
 * @param {App} app
 * @param {number} subject
 * @param {string} className
 * @param {...Child} content
 */
function lead(app, subject, className, ...content) {
  if (!subject) return make("div", className, ...content);
  return make("button", { className, value: String(subject), onclick: () => app.select(subject, "seen") }, ...content);
}
