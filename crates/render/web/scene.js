// A picture as the engine sends it (see `src/packet`), and the questions that pointing at it raises.

/**
 * @typedef {{ left: number, top: number, right: number, bottom: number }} Area
 * @typedef {{ x: number, y: number, width: number, height: number }} Rect
 * @typedef {Rect & { subject: number, index: number, isFrame: boolean }} Box
 * @typedef {{ cards: Uint8Array | null, wires: Uint8Array }} Highlight without `cards`, nothing is dimmed
 * @typedef {{ title: string, entries: [string[], string][] }} Legend
 *
 * @typedef {object} Batch
 * @property {"frame" | "wire" | "arrow" | "card" | "detail" | "text"} role
 * @property {number} start
 * @property {number} count
 * @property {string[] | null} fill
 * @property {{ colours: string[], width: number, dashes: number[] } | null} stroke
 * @property {{ size: number, bold: boolean, align: CanvasTextAlign } | null} font
 */

export const Kind = { RECT: 0, CAP: 1, PATH: 2, TEXT: 3 };
export const Verb = { END: 0, MOVE: 1, LINE: 2, CURVE: 3, CLOSE: 4 };
/** How many numbers follow each verb. */
export const OPERANDS = [0, 2, 2, 4, 0];
/** How far a text's box reaches below its baseline. */
export const DESCENT = 4;

/** An item is its left, top, right and bottom, its kind, and two numbers that depend on the kind. */
const ITEM = 7;
const BOX = 5;
const LINK = 3;
/** Items come in the order of the graph, so a run of them lies close together and is culled as one. */
const RUN = 64;

export class Scene {
  /** @type {Map<number, number> | undefined} each subject's card, or else the complement of its frame */
  #places;
  /** @type {string | null} what must be said for the picture not to mislead */ caveat = null;

  /**
   * @param {ArrayBuffer} buffer
   * @param {number} [offset]
   */
  constructor(buffer, offset = 0) {
    const length = new DataView(buffer).getUint32(offset, true);
    const header = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, offset + 4, length)));
    /** @type {number} */ this.width = header.width;
    /** @type {number} */ this.height = header.height;
    /** @type {string[]} */ this.paper = header.paper;
    /** @type {string[]} */ this.strings = header.strings;
    /** @type {Batch[]} */ this.batches = header.batches;
    /** @type {Legend | null} */ this.legend = header.legend;
    /** Where the next packet in the buffer starts. */
    this.end = offset + 4 + length;
    const table = () => {
      const numbers = new Int32Array(buffer, this.end, header.tables.shift());
      this.end += numbers.byteLength;
      return numbers;
    };
    this.items = table();
    this.steps = table();
    this.cards = table();
    this.frames = table();
    /** The subject of each wire. */
    this.wires = table();
    /** A wire with the two cards that one of its arrows joins. */
    this.links = table();
    let start = 0;
    for (const batch of this.batches) {
      batch.start = start;
      start += batch.count;
    }
    this.runs = boundsOfRuns(this.items);
  }

  /**
   * @param {Batch} batch
   * @param {Area} area
   * @param {(at: number) => void} visitor gets the offset in `items` of each one that touches the area
   */
  visit(batch, { left, top, right, bottom }, visitor) {
    const { items, runs } = this;
    const end = batch.start + batch.count;
    for (let run = Math.floor(batch.start / RUN); run * RUN < end; run++) {
      const r = run * 4;
      if (runs[r] > right || runs[r + 1] > bottom || runs[r + 2] < left || runs[r + 3] < top) continue;
      const last = Math.min(end, (run + 1) * RUN) * ITEM;
      for (let at = Math.max(batch.start, run * RUN) * ITEM; at < last; at += ITEM) {
        if (items[at] <= right && items[at + 1] <= bottom && items[at + 2] >= left && items[at + 3] >= top) visitor(at);
      }
    }
  }

  /**
   * @param {number} at a path's offset in `items`
   * @param {(x0: number, y0: number, x1: number, y1: number) => void} visitor gets its pieces, with curves as chords
   */
  segments(at, visitor) {
    const { steps } = this;
    let from = this.items[at + 5] + 1;
    for (let step = from + 2; steps[step] !== Verb.END && steps[step] !== Verb.CLOSE; step = from + 2) {
      const to = step + OPERANDS[steps[step]] - 1;
      visitor(steps[from], steps[from + 1], steps[to], steps[to + 1]);
      from = to;
    }
  }

  /**
   * @param {boolean} isFrame
   * @param {Area} area
   * @param {(index: number) => void} visitor
   */
  visitBoxes(isFrame, { left, top, right, bottom }, visitor) {
    const table = isFrame ? this.frames : this.cards;
    for (let at = 0; at < table.length; at += BOX) {
      const x = table[at];
      const y = table[at + 1];
      if (y <= bottom && x <= right && x + table[at + 2] >= left && y + table[at + 3] >= top) visitor(at / BOX);
    }
  }

  /**
   * @param {boolean} isFrame
   * @param {number} index
   * @returns {Box}
   */
  box(isFrame, index) {
    const [x, y, width, height, subject] = (isFrame ? this.frames : this.cards).subarray(index * BOX);
    return { x, y, width, height, subject, index, isFrame };
  }

  /**
   * The card at a point, or the innermost frame.
   * @param {boolean} isFrame
   * @param {number} x
   * @param {number} y
   */
  boxAt(isFrame, x, y) {
    let found = -1;
    this.visitBoxes(isFrame, { left: x, top: y, right: x, bottom: y }, (index) => {
      found = index;
    });
    return found < 0 ? null : this.box(isFrame, found);
  }

  /**
   * The subject of the wire that passes within `reach` of a point, or 0.
   * @param {number} x
   * @param {number} y
   * @param {number} reach
   */
  wireAt(x, y, reach) {
    const area = { left: x - reach, top: y - reach, right: x + reach, bottom: y + reach };
    let [found, nearest] = [0, reach];
    for (const batch of this.batches.filter(({ role }) => role === "wire")) {
      this.visit(batch, area, (at) =>
        this.segments(at, (x0, y0, x1, y1) => {
          const distance = Math.hypot(outside(x, x0, x1), outside(y, y0, y1));
          if (distance <= nearest) [found, nearest] = [this.wires[this.items[at + 6]] ?? 0, distance];
        }),
      );
    }
    return found;
  }

  /** @param {number} subject */
  find(subject) {
    if (!this.#places) {
      this.#places = new Map();
      for (let at = 0; at < this.frames.length; at += BOX) this.#places.set(this.frames[at + 4], ~(at / BOX));
      for (let at = 0; at < this.cards.length; at += BOX) this.#places.set(this.cards[at + 4], at / BOX);
    }
    const place = subject ? this.#places.get(subject) : undefined;
    return place === undefined ? null : this.box(place < 0, place < 0 ? ~place : place);
  }

  /** @param {(subject: number) => number} change makes the scene stand for another instance of what it shows */
  changeSubjects(change) {
    for (const table of [this.cards, this.frames]) {
      for (let at = 4; at < table.length; at += BOX) table[at] = change(table[at]);
    }
    this.wires = this.wires.map(change);
  }

  /**
   * The wires of one card, or those of one value.
   * @param {Box | null} box
   * @param {number} subject
   * @returns {Highlight}
   */
  wiresOf(box, subject) {
    const wires = new Uint8Array(this.wires.length);
    const own = subject ? this.wires.indexOf(subject) : -1;
    if (own >= 0) wires[own] = 1;
    else if (box && !box.isFrame) {
      for (let at = 0; at < this.links.length; at += LINK) {
        if (this.links[at + 1] === box.index || this.links[at + 2] === box.index) wires[this.links[at]] = 1;
      }
    }
    return { cards: null, wires };
  }

  /**
   * The cards at the far ends of a card's wires.
   * @param {Box} box
   * @param {boolean} isUpstream
   */
  neighbours(box, isUpstream) {
    const [near, far] = isUpstream ? [2, 1] : [1, 2];
    const found = [];
    for (let at = 0; at < this.links.length; at += LINK) {
      if (this.links[at + near] === box.index) found.push(this.box(false, this.links[at + far]));
    }
    return found;
  }

  /**
   * Whether these values are drawn as one pill.
   * @param {number[]} family
   */
  isFamily([first, second]) {
    return this.find(first) !== null && this.find(second) === null;
  }

  /**
   * A wire is lit only on its way to a card that is.
   * @param {(subject: number) => boolean} isLit
   * @returns {Highlight}
   */
  highlight(isLit) {
    const { links } = this;
    const cards = new Uint8Array(this.cards.length / BOX).map((_, card) => Number(isLit(this.cards[card * BOX + 4])));
    const wires = new Uint8Array(this.wires.length);
    for (let at = 0; at < links.length; at += LINK) {
      const value = this.wires[links[at]];
      if (cards[links[at + 2]] && (value ? isLit(value) : cards[links[at + 1]])) wires[links[at]] = 1;
    }
    return { cards, wires };
  }

  /**
   * @param {boolean} isFrame
   * @param {Rect} [rect] that they touch
   */
  boxes(isFrame, { x, y, width, height } = { x: 0, y: 0, width: this.width, height: this.height }) {
    /** @type {Box[]} */ const found = [];
    const area = { left: x, top: y, right: x + width, bottom: y + height };
    this.visitBoxes(isFrame, area, (index) => found.push(this.box(isFrame, index)));
    return found;
  }
}

/** @param {Int32Array} items */
function boundsOfRuns(items) {
  const runs = new Int32Array(Math.ceil(items.length / ITEM / RUN) * 4);
  for (let at = 0; at < items.length; at += ITEM) {
    const r = Math.floor(at / ITEM / RUN) * 4;
    if (at % (ITEM * RUN) === 0) runs.set(items.subarray(at, at + 4), r);
    runs[r] = Math.min(runs[r], items[at]);
    runs[r + 1] = Math.min(runs[r + 1], items[at + 1]);
    runs[r + 2] = Math.max(runs[r + 2], items[at + 2]);
    runs[r + 3] = Math.max(runs[r + 3], items[at + 3]);
  }
  return runs;
}

/**
 * How far a number lies outside the span between two others.
 * @param {number} number
 * @param {number} a
 * @param {number} b
 */
function outside(number, a, b) {
  return Math.max(0, Math.min(a, b) - number, number - Math.max(a, b));
}
