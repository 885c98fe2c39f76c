// The inspector's page for the model as a whole.

import { amount, heading, list, properties, section, valueRow } from "./details.js";
import { bar, byId, make, swatch } from "./dom.js";
import { bytes, compact, counted, grouped } from "./numbers.js";

/** @import { App } from "./app.js" */

/** @type {{ key: string, element: HTMLElement | false } | undefined} kept, so that no answer disturbs the typing */
let fields;

/** @param {App} app */
export function modelPage(app) {
  const { summary } = app.catalog;
  const values = (/** @type {number[]} */ values) => list(values, (value) => valueRow(app, value, ""), 4);
  return [
    heading(app.source.status.name || "Model", "", null, ""),
    figures(app),
    summary.unchecked && unchecked(app),
    dimensions(app),
    section("Inputs", values(summary.inputs)),
    section("Outputs", values(summary.outputs)),
    section("Weights", !summary.operators && values(app.catalog.groups[summary.main].weights)),
    section(
      "Size",
      properties([
        ["parameters", summary.parameters > 0 && grouped(summary.parameters)],
        ...summary.parts.map(([kind, count]) => /** @type {[string, string]} */ ([kind, grouped(count)])),
        ["weights", summary.bytes > 0 && bytes(summary.bytes)],
        ["MACs", ...amount(summary.macs, compact)],
        ["not counted", summary.uncounted > 0 && counted(summary.uncounted, "operator")],
      ]),
    ),
    section("Operators", operators(app)),
    section("File", properties(summary.properties)),
  ];
}

/** @param {App} app */
function figures({ catalog: { summary } }) {
  const [macs, formula] = summary.macs;
  const mark = summary.uncounted ? "≥" : formula ? "≈" : "";
  const tiles = [
    [grouped(summary.operators), "operators"],
    [compact(summary.parameters), "parameters"],
    [macs ? mark + compact(macs) : "–", "MACs"],
  ];
  return make(
    "div",
    "figures",
    ...tiles.map(([figure, name]) => make("div", {}, make("b", {}, figure), make("span", "faint", name))),
  );
}

/** @param {App} app */
function unchecked(app) {
  const button = make("button", { className: "chip", onclick: () => app.checkWeights() }, "Check the weights");
  const remark = "The weights have not been searched for NaN and infinities.";
  return section("Check", make("div", "stack", make("span", "faint", remark), app.server && button));
}

/** @param {App} app */
function dimensions(app) {
  const { dimensions } = app.catalog.summary;
  if (!app.server) {
    return section("Dimensions", properties(dimensions.map(({ name, value }) => [name, String(value ?? "not set")])));
  }
  const key = JSON.stringify(dimensions.map(({ name }) => name));
  if (fields?.key !== key) {
    const rows = list(dimensions, ({ name }) => make("label", "split", make("code", {}, name), field(app, name)));
    fields = { key, element: section("Dimensions", rows) };
  }
  for (const input of fields.element ? fields.element.querySelectorAll("input") : []) {
    if (input !== document.activeElement) showLength(app, input);
  }
  return fields.element;
}

/**
 * @param {App} app
 * @param {string} name
 */
function field(app, name) {
  const onchange = async () => {
    if (!input.reportValidity()) return;
    const typed = input.value;
    await app.setDimension(name, typed ? input.valueAsNumber : null);
    // A length that was refused does not stay.
    if (document.body.dataset.state === "ready" && typed && input.value === typed) showLength(app, input);
  };
  const input = make("input", { type: "number", min: "0", max: "1000000000000", ariaLabel: name, onchange });
  showLength(app, input);
  return input;
}

/**
 * @param {App} app
 * @param {HTMLInputElement} input
 */
function showLength({ catalog }, input) {
  const { value, nominal } = catalog.summary.dimensions.find(({ name }) => name === input.ariaLabel) ?? {};
  const text = String(value ?? "");
  input.placeholder = `≈ ${nominal}`;
  if (input.value !== text) input.value = text;
}

/** @param {App} app */
function operators({ catalog }) {
  /** @type {Map<string, { colours: string[], count: number }>} */ const tally = new Map();
  const rows = catalog.operators.map(({ name, colours }) => {
    const row = tally.get(name) ?? { colours, count: 0 };
    tally.set(name, row);
    return row;
  });
  for (const operator of catalog.nodes.operators) rows[operator].count++;
  const sorted = [...tally].filter(([, { count }]) => count).sort((a, b) => b[1].count - a[1].count);
  return list(sorted, ([name, { colours, count }]) => {
    const onclick = () => {
      const box = Object.assign(byId("query"), { value: `op:${name}` });
      box.focus();
    };
    const find = make("button", { className: "link", title: `Find every ${name}`, onclick }, name);
    return make(
      "div",
      "tally",
      swatch(colours),
      find,
      make("span", "faint", grouped(count)),
      bar(count / sorted[0][1].count),
    );
  });
}
