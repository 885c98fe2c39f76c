// A weight's statistics, histogram and first values. They are read from the file only when they are shown.

import { properties } from "./details.js";
import { download, fill, icon, make, makeSvg, notify } from "./dom.js";
import { grouped, percent, significant } from "./numbers.js";

/**
 * @import { Served } from "./served.js"
 * @typedef {{ min: number, max: number, mean: number, deviation: number }} Statistics
 * @typedef {{ statistics: Statistics | null, count: number, zeros: number, notFinite: number, histogram: number[],
 *   values: string | null }} Description
 */

const HEIGHT = 100;

/**
 * @param {Served} server
 * @param {number} value
 * @param {string} name
 */
export function weightSection(server, value, name) {
  const content = make("div", "stack", make("span", "faint", "Reading…"));
  const onclick = () => server.npy(value).then((blob) => download(blob, `${name || "tensor"}.npy`), notify);
  const show = (/** @type {Description} */ { statistics, count, zeros, notFinite, histogram, values }) =>
    fill(
      content,
      statistics && statistics.min < statistics.max && chart(histogram, statistics),
      properties([
        ...Object.entries(statistics ?? {}).map(
          ([key, number]) => /** @type {[string, string]} */ ([key, significant(number)]),
        ),
        ["zeros", count > 0 && percent(zeros / count)],
        ["NaN or ∞", notFinite > 0 && make("b", "fault", grouped(notFinite))],
      ]),
      values && make("pre", {}, values),
      make("button", { className: "chip", onclick }, icon("save"), "Save as .npy"),
    );
  server.weight(value).then(show, (error) => fill(content, make("div", "warning", `No values: ${error.message}`)));
  return make("section", {}, make("h3", {}, "Values"), content);
}

/**
 * @param {number[]} counts
 * @param {Statistics} statistics
 */
function chart(counts, { min, max }) {
  const tallest = Math.max(...counts);
  const edge = (/** @type {number} */ bin) => significant(min + ((max - min) * bin) / counts.length);
  const bars = counts.map((count, bin) => {
    // An outlier must not vanish.
    const height = count && Math.max(2, (count / tallest) * HEIGHT);
    const title = makeSvg("title", {}, `${grouped(count)} from ${edge(bin)} to ${edge(bin + 1)}`);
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
    make("div", "split faint", make("span", {}, edge(0)), make("span", {}, edge(counts.length))),
  );
}
