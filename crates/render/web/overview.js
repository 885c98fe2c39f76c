// The inspector's page for the model as a whole.

import { amount, heading, link, list, properties, section, valueRow } from "./details.js";
import { bar, byId, make, swatch } from "./dom.js";
import { bytes, compact, counted, grouped } from "./numbers.js";

/** @import { App } from "./app.js" */

/** @param {App} app */
export function modelPage(app) {
  const { summary } = app.catalog;
  const values = (/** @type {number[]} */ values) => list(values, (value) => valueRow(app, value, ""), 4);
  const warnings = section(
    "Warnings",
    list(
      summary.warnings,
      ([message, subject]) => make("div", "warning", subject ? link(app, subject, message) : message),
      5,
    ),
  );
  if (warnings) warnings.id = "warnings";
  return [
    heading(app.source.status.name || "Model", "", null, ""),
    figures(app),
    warnings,
    section("Dimensions", dimensions(app)),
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
function dimensions(app) {
  const { dimensions } = app.catalog.summary;
  if (!app.server) return properties(dimensions.map(({ name, value }) => [name, String(value ?? "not set")]));
  return list(dimensions, ({ name, value, nominal }) => {
    const input = make("input", {
      type: "number",
      min: "1",
      max: "1000000000000",
      value: String(value ?? ""),
      placeholder: `≈ ${nominal}`,
      ariaLabel: name,
      onchange: () => {
        if (!input.reportValidity()) return;
        const others = app.place.dims.filter(([other]) => other !== name);
        app.go({ dims: input.value ? [...others, [name, input.valueAsNumber]] : others });
      },
    });
    return make("label", "split", make("code", {}, name), input);
  });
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
