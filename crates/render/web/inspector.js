// The side panel: all that is known of the selected node, value or module.

import { entry, GROUP, indexOf, kindOf, NODE, ofGroup, ofNode, ofValue, VALUE } from "./catalog.js";
import { amount, heading, link, list, neighbour, properties, section, stepper, valueRow } from "./details.js";
import { bar, byId, icon, make, refill } from "./dom.js";
import { bytes, compact, counted, grouped, percent } from "./numbers.js";
import { modelPage } from "./overview.js";
import { TRACES } from "./place.js";
import { PHONE, showPanel } from "./toolbar.js";
import { weightSection } from "./weight.js";

/**
 * @import { App } from "./app.js"
 * @import { Child } from "./dom.js"
 */

/** @type {Record<number, (app: App, index: number) => Child[]>} */
const PAGES = { 0: modelPage, [NODE]: nodePage, [VALUE]: valuePage, [GROUP]: groupPage };
const FIRST_CONSUMERS = 4;

/** @param {App} app */
export function startInspector(app) {
  const panel = byId("details");
  let shown = 0;
  app.addEventListener("place", () => {
    const { selection } = app.place;
    const { scrollTop } = panel;
    refill(panel, PAGES[kindOf(selection)](app, indexOf(selection)), panel);
    panel.scrollTop = selection === shown ? scrollTop : 0;
    // On a phone it starts hidden, and a tap is the way to ask for it.
    if (selection && selection !== shown && PHONE.matches) showPanel("inspector", true);
    if (selection !== shown) byId("inspector").scrollTop = 0;
    shown = selection;
  });
}

/**
 * @param {App} app
 * @param {number} node
 */
function nodePage(app, node) {
  const { catalog } = app;
  const [operator, { nodes }] = [catalog.operator(node), catalog];
  const kind = [
    operator.key !== operator.name && operator.key,
    operator.category,
    operator.opset && `opset ${operator.opset}`,
  ];
  const href = operator.documentation;
  const documentation =
    href &&
    make(
      "a",
      { className: "chip", href, target: "_blank", rel: "noreferrer", ariaLabel: "Documentation" },
      icon("book"),
      "Docs",
    );
  const [macs, notes] = [entry(nodes.macs, node), entry(nodes.notes, node)];
  return [
    heading(operator.name, kind.filter(Boolean).join(" · "), operator.colours, nodes.names[node]),
    actions(app, documentation),
    ...findings(app, ofNode(node)),
    section("Attributes", attributes(app, node)),
    section("Bodies", ...catalog.bodies(node).map((body) => bodyRow(app, body))),
    section("Inputs", ports(app, nodes.inputs[node], operator.inputs, "input", source)),
    section("Outputs", ports(app, nodes.outputs[node], operator.outputs, "output", readers)),
    section(
      "Cost",
      properties([
        ["MACs", ...amount(macs, compact)],
        ["MAC share", ...ownShare(app, node)],
        ["parameters", nodes.parameters[node] > 0 && grouped(nodes.parameters[node])],
        ["results", ...amount(entry(nodes.memory, node), bytes)],
      ]),
    ),
    whereabouts(app, catalog.homes[node]),
    section("Notes", properties(notes)),
  ];
}

/**
 * @param {App} app
 * @param {number} value
 */
function valuePage(app, value) {
  const { values, summary } = app.catalog;
  const [size, original] = [values.tensors[value], values.originals[value]];
  const stored = entry(values.kinds, value);
  const kind = summary.outputs.includes(value) ? "output" : stored === "value" && size ? "constant" : stored;
  const reason = entry(values.reasons, value);
  return [
    heading(kind[0].toUpperCase() + kind.slice(1), "", null, values.names[value]),
    actions(app),
    ...findings(app, ofValue(value)),
    section(
      "Type",
      properties([
        ["type", make("span", "type", entry(values.types, value))],
        ["elements", size && grouped(size[0])],
        ["size", size && bytes(size[1])],
        ["made from", original !== undefined && link(app, ofValue(original))],
        ["unknown since", reason],
      ]),
    ),
    size && app.server && weightSection(app, app.server, value),
    section("Connections", app.catalog.producers[value] >= 0 && source(app, value), readers(app, value)),
    size && whereabouts(app, app.catalog.groupOf(ofValue(value))),
    section("Notes", properties(entry(values.notes, value))),
  ];
}

/**
 * @param {App} app
 * @param {number} index
 */
function groupPage(app, index) {
  const { catalog } = app;
  const group = catalog.groups[index];
  const count = catalog.subgroups[index].length;
  const kind = group.folded ? counted(count, "equal block") : group.owner === null ? "module" : "body";
  const door = app.server && app.box && app.door(app.box);
  const toggle = () => app.box && app.toggle(app.box);
  const parts = [...catalog.subgroups[index].map(ofGroup), ...group.nodes.map(ofNode)];
  const part = (/** @type {number} */ subject) => {
    if (kindOf(subject) === NODE) return neighbour(app, "", subject);
    const inner = catalog.groups[indexOf(subject)];
    return make("div", "neighbour", link(app, subject, inner.name), make("span", "faint", inner.class));
  };
  return [
    heading(
      group.name || "Model",
      [group.description ?? group.class, kind].filter(Boolean).join(" · "),
      group.colours,
      group.path,
    ),
    actions(
      app,
      door && chip(door.isOpen ? "minus" : "plus", door.isOpen ? "Close" : "Open", toggle),
      group.opens && app.place.scope !== index && chip("enter", "Enter", () => app.enter(index)),
    ),
    ...findings(app, ofGroup(index)),
    section(
      "Size",
      properties([
        ["operators", group.operators > 0 && grouped(group.operators)],
        ["parameters", group.parameters > 0 && grouped(group.parameters)],
        ["weights", group.bytes > 0 && bytes(group.bytes)],
        ["MACs", group.macs > 0 && `${catalog.summary.macs[1] ? "≈ " : ""}${compact(group.macs)}`],
        [
          "MAC share",
          ...share(group.share ?? 0, group.copies > 1 && `all ${grouped(group.copies)} instances together`),
        ],
      ]),
    ),
    section(
      "Weights",
      list(group.weights, (weight) => valueRow(app, weight, "")),
    ),
    section(group.folded ? "Instances" : "Contents", list(parts, part, 12)),
    whereabouts(app, index, true),
  ];
}

/**
 * @param {string} symbol
 * @param {string} label
 * @param {() => void} onclick
 */
function chip(symbol, label, onclick) {
  return make("button", { className: "chip", ariaLabel: label, onclick }, icon(symbol), label);
}

/**
 * @param {App} app
 * @param {...Child} others
 */
function actions(app, ...others) {
  const traces = TRACES.map((direction) => {
    const button = chip(direction, direction[0].toUpperCase() + direction.slice(1), () => app.toggleTrace(direction));
    return Object.assign(button, { ariaPressed: String(app.place.trace === direction) });
  });
  return make("div", "actions", ...(app.box && app.stage.scene?.links.length ? traces : []), ...others);
}

/**
 * What the overlay and the check say of a subject.
 * @param {App} app
 * @param {number} subject
 */
function findings({ catalog: { summary, overlay } }, subject) {
  const own = summary.warnings.filter((warning) => warning[1] === subject);
  const rows = overlay.rankings.flatMap(([, rows]) => rows.filter((row) => row[0] === subject && row[3]));
  const figure = overlay.figures[subject];
  const isWorst = kindOf(subject) === GROUP && !overlay.adds;
  return [
    section(
      overlay.title,
      figure && make("b", {}, isWorst ? `worst: ${figure}` : figure),
      list(rows, (row) => make("div", "sentence", row[3])),
    ),
    section(
      "Faults",
      list(own, ([message, , isError]) => make("div", isError ? "warning error" : "warning", message)),
    ),
  ];
}

/**
 * Those that the node sets, then the defaults of those that it leaves out.
 * @param {App} app
 * @param {number} node
 */
function attributes({ catalog }, node) {
  const [operator, given] = [catalog.operator(node), entry(catalog.nodes.attributes, node)];
  const isWired = (/** @type {string} */ name) =>
    Number.isInteger(catalog.nodes.inputs[node][operator.inputs.findIndex(([port]) => port === name)]);
  const left = operator.defaults.filter(([name]) => !given.some(([other]) => other === name) && !isWired(name));
  const row = (/** @type {[string, string]} */ [name, value], isDefault = false) =>
    /** @type {[string, ...Child[]]} */ ([
      name,
      make("code", isDefault ? "faint" : "", value || '""'),
      isDefault && make("span", "tag", "default"),
    ]);
  return properties([...given.map((pair) => row(pair)), ...left.map((pair) => row(pair, true))]);
}

/**
 * @param {App} app
 * @param {(number | null)[]} slots
 * @param {[string, boolean][]} names
 * @param {string} noun for a port without a name
 * @param {(app: App, value: number) => Child} related
 */
function ports(app, slots, names, noun, related) {
  const last = names.length - 1;
  const port = (/** @type {number} */ slot) =>
    slot >= last && names[last]?.[1] ? `${names[last][0]}[${slot - last}]` : names[slot]?.[0] || `${noun} ${slot}`;
  const present = slots.flatMap((value, slot) => (value === null ? [] : [{ value, slot }]));
  return list(present, ({ value, slot }) => valueRow(app, value, port(slot), related(app, value)), 12);
}

/**
 * @param {App} app
 * @param {number} value
 */
function source(app, value) {
  const { producers, values, nodes } = app.catalog;
  const node = producers[value];
  if (node < 0) return make("div", "faint", entry(values.kinds, value));
  const [literal] = values.tensors[value] ? entry(nodes.attributes, node) : [];
  return make("div", {}, neighbour(app, "from", ofNode(node)), literal && make("code", "formula", literal[1]));
}

/**
 * @param {App} app
 * @param {number} value
 */
function readers(app, value) {
  return list(app.catalog.consumers(value), (node) => neighbour(app, "to", ofNode(node)), FIRST_CONSUMERS);
}

/**
 * @param {App} app
 * @param {number} body
 */
function bodyRow(app, body) {
  const { name, operators } = app.catalog.groups[body];
  const enter = make("button", { className: "link", title: `Enter ${name}`, onclick: () => app.enter(body) }, name);
  return make("div", "split", enter, make("span", "faint", counted(operators, "operator")));
}

/**
 * @param {App} app
 * @param {number} node
 */
function ownShare({ catalog: { groups, homes, nodes, summary } }, node) {
  const { share: known, copies } = groups[homes[node]];
  const part = known === null ? 0 : entry(nodes.macs, node)[0] / groups[summary.main].macs;
  return share(part, copies > 1 && "this instance alone");
}

/**
 * @param {number} part
 * @param {string | false} whose
 * @returns {Child[]}
 */
function share(part, whose) {
  return part > 0 ? [make("span", "share", percent(part), bar(part)), whose && make("span", "faint", whose)] : [];
}

/**
 * The modules around something, with a stepper for each repeat among them.
 * @param {App} app
 * @param {number} group
 * @param {boolean} [isSelf] whether that is the group itself
 */
function whereabouts(app, group, isSelf = false) {
  const { catalog } = app;
  const around = catalog.ancestors(group).filter((outer) => outer !== catalog.summary.main);
  const rows = around.reverse().map((outer) => {
    const { name, folded, synthetic, class: kind } = catalog.groups[outer];
    const isLeftOut = (isSelf && outer === group && !folded) || catalog.repeatOf(outer) !== null;
    if (isLeftOut || (synthetic && catalog.summary.plain)) return null;
    const beside = folded && !app.place.flat ? stepper(app, outer) : make("span", "faint", kind);
    return make("div", "split", link(app, ofGroup(outer), name), beside);
  });
  return section("Within", ...rows);
}
