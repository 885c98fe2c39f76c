// A weight's statistics, histogram and first values. They are read from the file only when they are shown.

import { properties } from "./details.js";
import { download, fill, icon, make, makeSvg } from "./dom.js";
import { grouped, percent } from "./numbers.js";
import { Stale } from "./served.js";

/**
 * @import { App } from "./app.js"
 * @import { Served } from "./served.js"
 * @typedef {{ statistics: [string, string][], count: number, zeros: number, notFinite: number, histogram: number[],
 *   edges: string[], values: string | null }} Description
 */

const HEIGHT = 100;

/**
 * @param {App} app
 * @param {Served} server
 * @param {number} value
 */
export function weightSection(app, server, value) {
  const name = app.catalog.values.names[value];
  const content = make("div", "stack", make("span", "faint", "Reading…"));
  const onclick = () =>
    server.npy(value).then(
      (blob) => download(blob, `${name || "tensor"}.npy`),
      (error) => app.report(error),
    );
  const show = (/** @type {Description} */ { statistics, count, zeros, notFinite, histogram, edges, values }) =>
    fill(
      content,
      histogram.length > 0 && chart(histogram, edges),
      properties([
        ...statistics,
        ["zeros", count > 0 && percent(zeros / count)],
        ["NaN or ∞", notFinite > 0 && make("b", "fault", grouped(notFinite))],
      ]),
      values && make("pre", {}, values),
      make("button", { className: "chip", onclick }, icon("save"), "Save as .npy"),
    );
  server.weight(value).then(show, (error) => {
    fill(content, make("div", "warning", `No values: ${error.message}`));
    if (error instanceof Stale) app.report(error);
  });
  return make("section", {}, make("h3", {}, "Values"), content);
}

/**
 * @param {number[]} counts
 * @param {string[]} edges
 */
function chart(counts, edges) {
  const tallest = Math.max(...counts);
  const bars = counts.map((count, bin) => {
    // An outlier must not vanish.
    const height = count && Math.max(2, (count / tallest) * HEIGHT);
    const title = makeSvg("title", {}, `${grouped(count)} from ${edges[bin]} to ${edges[bin + 1]}`);
    return makeSvg("rect", { x: bin + 0.08, y: HEIGHT - height, width: 0.84, height }, title);
  });
  const viewBox = `0 0 ${counts.length} ${HEIGHT}`;
  const picture = makeSvg(
    "svg",
    { viewBox, preserveAspectRatio: "none", role: "img", "aria-label": "Histogram" },
    ...bars,
  );
  return make(
    "div",
    "histogram",
    picture,
    make("div", "split faint", make("span", {}, edges[0]), make("span", {}, edges.at(-1))),
  );
}
