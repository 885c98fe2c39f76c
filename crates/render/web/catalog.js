// The model's nodes, values and groups, as the engine lists them (see `viewer/catalog` in the `opscope` crate).
// A subject is any one of them as a number: its index times four, plus its kind. 0 is nothing.

/**
 * @template T
 * @typedef {{ entries: T[], indices: number[] }} Shared
 */
/**
 * @typedef {[string, string][]} Properties
 * @typedef {[number, string | null]} Amount a number at nominal sizes, and its formula unless it is exact
 *
 * @typedef {{ name: string, key: string, opset: number | null, category: string, colours: string[],
 *   inputs: [string, boolean][], outputs: [string, boolean][], defaults: Properties, documentation: string | null
 * }} Operator
 * @typedef {{ names: string[], operators: number[], roles: Shared<string>, inputs: (number | null)[][],
 *   outputs: (number | null)[][], attributes: Shared<Properties>, notes: Shared<Properties>, macs: Shared<Amount>,
 *   memory: Shared<Amount>, parameters: number[] }} Nodes
 * @typedef {{ names: string[], types: Shared<string>, kinds: Shared<string>, notes: Shared<Properties>,
 *   reasons: Shared<string>, tensors: Record<number, [number, number]>, originals: Record<number, number> }} Values
 * @typedef {{ name: string, path: string, class: string, synthetic: boolean, colours: string[], parent: number | null,
 *   owner: number | null, folded: boolean, opens: boolean, nodes: number[], weights: number[], operators: number,
 *   parameters: number, bytes: number, macs: number, copies: number, share: number | null, description?: string }} Group
 * @typedef {{ format: string, properties: Properties, main: number, plain: boolean, inputs: number[],
 *   outputs: number[], operators: number, parameters: number, bytes: number, macs: Amount, uncounted: number,
 *   parts: [string, number][],
 *   shares: boolean, families: number[][], unchecked: boolean,
 *   dimensions: { name: string, value: number | null, nominal: number }[],
 *   warnings: [message: string, subject: number, isError: boolean][] }} Summary
 * @typedef {{ title: string, adds: boolean, figures: Record<number, string>,
 *   rankings: [title: string, rows: [subject: number, name: string, figure: string, detail: string][]][] }} Overlay
 */

export const [NODE, VALUE, GROUP] = [1, 2, 3];

export const kindOf = (/** @type {number} */ subject) => subject % 4;
export const indexOf = (/** @type {number} */ subject) => subject >>> 2;
export const ofNode = (/** @type {number} */ node) => node * 4 + NODE;
export const ofValue = (/** @type {number} */ value) => value * 4 + VALUE;
export const ofGroup = (/** @type {number} */ group) => group * 4 + GROUP;

/**
 * @template T
 * @param {Shared<T>} column
 * @param {number} index
 */
export function entry(column, index) {
  return column.entries[column.indices[index]];
}

export class Catalog {
  /** @type {Map<number, number[]>} the roots of each node's bodies */ #bodies = new Map();
  /** @type {number[][] | undefined} */ #consumers;

  /** @type {Map<number, number[]>} */ #families = new Map();

  /**
   * @param {{ summary: Summary, operators: Operator[], nodes: Nodes, values: Values, groups: Group[],
   *   flows: [number, number][], overlay: Overlay }} columns
   */
  constructor({ summary, operators, nodes, values, groups, flows, overlay }) {
    /** Around bodies, pairs of subjects of which the second depends on the first. */
    this.flows = flows;
    this.overlay = overlay;
    for (const members of summary.families.map((family) => family.map(ofValue))) {
      for (const member of members) this.#families.set(member, members);
    }
    this.summary = summary;
    this.operators = operators;
    this.nodes = nodes;
    this.values = values;
    this.groups = groups;
    /** Each node's innermost group. */
    this.homes = new Int32Array(nodes.names.length);
    /** Each value's node, or -1. */
    this.producers = new Int32Array(values.names.length).fill(-1);
    /** @type {number[][]} */ this.subgroups = groups.map(() => []);
    groups.forEach(({ parent, owner, nodes }, group) => {
      for (const node of nodes) this.homes[node] = group;
      if (parent !== null) this.subgroups[parent].push(group);
      if (owner !== null) this.#bodies.set(owner, [...this.bodies(owner), group]);
    });
    nodes.outputs.forEach((outputs, node) => {
      for (const value of outputs) if (value !== null) this.producers[value] = node;
    });
  }

  /** @param {number} node */
  operator(node) {
    return this.operators[this.nodes.operators[node]];
  }

  /**
   * Whether a node works on the model's data.
   * @param {number} node
   */
  computes(node) {
    return entry(this.nodes.roles, node) === "compute";
  }

  /**
   * The inputs or outputs with which a subject shares a pill, if any. The pill goes by the first.
   * @param {number} subject
   */
  family(subject) {
    return this.#families.get(subject) ?? [];
  }

  /** @param {number} node */
  bodies(node) {
    return this.#bodies.get(node) ?? [];
  }

  /** @param {number} value */
  consumers(value) {
    if (!this.#consumers) {
      /** @type {number[][]} */ const consumers = new Array(this.values.names.length);
      this.nodes.inputs.forEach((inputs, node) => {
        for (const input of inputs) {
          if (input === null) continue;
          consumers[input] ??= [];
          if (consumers[input].at(-1) !== node) consumers[input].push(node);
        }
      });
      this.#consumers = consumers;
    }
    return this.#consumers[value] ?? [];
  }

  /**
   * A node without a name goes by that of its first output.
   * @param {number} subject
   * @returns {string}
   */
  name(subject) {
    const index = indexOf(subject);
    if (kindOf(subject) === VALUE) return this.values.names[index];
    if (kindOf(subject) === GROUP) return this.groups[index].path || this.groups[index].name;
    return this.nodes.names[index] || this.values.names[this.nodes.outputs[index][0] ?? -1] || "";
  }

  /**
   * A group and those around it, out through the owners of bodies.
   * @param {number} group
   */
  ancestors(group) {
    const chain = [group];
    for (const inner of chain) {
      const { parent, owner } = this.groups[inner];
      if (parent !== null) chain.push(parent);
      else if (owner !== null) chain.push(this.homes[owner]);
    }
    return chain;
  }

  /**
   * The repeat of which a group is an instance, if one instance is drawn for all.
   * @param {number} group
   */
  repeatOf(group) {
    const { parent } = this.groups[group];
    return parent !== null && this.groups[parent].folded ? parent : null;
  }

  /**
   * Whether a group is drawn as one box with its parent.
   * @param {number} group
   */
  isWrapped(group) {
    const { parent, parameters } = this.groups[group];
    if (parent === null) return false;
    const outer = this.groups[parent];
    const hasNodes = () => outer.nodes.some((node) => this.computes(node));
    return outer.folded || (this.subgroups[parent].length === 1 && outer.parameters === parameters && !hasNodes());
  }

  /**
   * A group and those that it merely wraps, each by its first instance.
   * @param {number} group
   */
  wrapped(group) {
    const chain = [group];
    for (const outer of chain) {
      const [inner] = this.subgroups[outer];
      if (inner !== undefined && this.isWrapped(inner)) chain.push(inner);
    }
    return chain;
  }

  /**
   * The node or group on whose card a subject is found: a constant's is that of the first operator to need it.
   * @param {number} subject
   * @returns {number}
   */
  host(subject) {
    const waiting = new Set([subject]);
    for (const next of waiting) {
      const index = indexOf(next);
      if (kindOf(next) === NODE) {
        if (["compute", "arithmetic"].includes(entry(this.nodes.roles, index))) return next;
        for (const value of this.nodes.outputs[index]) if (value !== null) waiting.add(ofValue(value));
      } else if (kindOf(next) === VALUE) {
        if (this.producers[index] >= 0) waiting.add(ofNode(this.producers[index]));
        for (const node of this.consumers(index)) waiting.add(ofNode(node));
      }
    }
    const isValue = kindOf(subject) === VALUE;
    const holder = isValue ? this.groups.findIndex(({ weights }) => weights.includes(indexOf(subject))) : -1;
    return holder < 0 ? subject : ofGroup(holder);
  }

  /**
   * The group that a subject is, or is drawn in.
   * @param {number} subject
   */
  groupOf(subject) {
    const host = this.host(subject);
    if (kindOf(host) === NODE) return this.homes[indexOf(host)];
    return kindOf(host) === GROUP ? indexOf(host) : this.summary.main;
  }

  /**
   * What a subject in one instance of a repeat is in another. Anything outside that instance stays itself.
   * @param {number} subject
   * @param {number} from
   * @param {number} to
   * @returns {number}
   */
  counterpart(subject, from, to) {
    const index = indexOf(subject);
    if (kindOf(subject) === GROUP) return ofGroup(this.#twinGroup(index, from, to));
    if (kindOf(subject) === NODE) return ofNode(this.#twinNode(index, from, to));
    if (kindOf(subject) !== VALUE) return subject;
    // A value is what the same slot of the twin of its producer holds, or else of a consumer's.
    for (const node of [this.producers[index], ...this.consumers(index)]) {
      const twin = node < 0 ? node : this.#twinNode(node, from, to);
      const slots = node === this.producers[index] ? this.nodes.outputs : this.nodes.inputs;
      if (twin !== node) return ofValue(slots[twin][slots[node].indexOf(index)] ?? index);
    }
    return subject;
  }

  /**
   * Groups are numbered in preorder, and instances have equal trees.
   * @param {number} group
   * @param {number} from
   * @param {number} to
   * @returns {number}
   */
  #twinGroup(group, from, to) {
    const top = this.ancestors(group).find((outer) => outer === from || this.groups[outer].parent === null) ?? group;
    if (top === from) return group + to - from;
    const { owner } = this.groups[top];
    if (owner === null) return group;
    return group + (this.bodies(this.#twinNode(owner, from, to))[this.bodies(owner).indexOf(top)] ?? top) - top;
  }

  /**
   * @param {number} node
   * @param {number} from
   * @param {number} to
   * @returns {number}
   */
  #twinNode(node, from, to) {
    const [home, { operators }] = [this.homes[node], this.nodes];
    const other = this.#twinGroup(home, from, to);
    const twin = other === home ? node : this.groups[other]?.nodes[this.groups[home].nodes.indexOf(node)];
    // Hidden operators may differ between instances.
    return operators[twin] === operators[node] ? twin : node;
  }
}
