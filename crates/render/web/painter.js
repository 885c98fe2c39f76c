// Replays a part of a scene's display list on a canvas, with as much detail as the zoom can show.

import { DESCENT, Kind, OPERANDS, Verb } from "./scene.js";
import { sketch } from "./sketch.js";
import { ACCENT } from "./theme.js";

/**
 * @import { Area, Batch, Highlight, Rect, Scene } from "./scene.js"
 *
 * @typedef {object} Look how to paint, in the canvas's own pixels
 * @property {number} x where the scene's corner is
 * @property {number} y
 * @property {number} scale
 * @property {number} ratio canvas pixels for each CSS pixel
 * @property {number} theme 0 for light, 1 for dark
 * @property {Highlight | null} highlight
 *
 * @typedef {Pick<CanvasPath, "moveTo" | "lineTo" | "quadraticCurveTo" | "closePath" | "roundRect">} Pen
 */

export const FONTS = '"Noto Sans", "Segoe UI", "Helvetica Neue", Arial, "Liberation Sans", sans-serif';

/** Below this zoom there are too many shapes to draw one by one. */
const SKETCH_ZOOM = 0.14;
/** Below this one, arrowheads and headers are specks. */
const DETAIL_ZOOM = 0.24;
/** In CSS pixels. */
const SMALLEST_TEXT = 3.6;
export const VEIL_OPACITY = 0.78;
/** Strokes and glyphs reach this far past their boxes. */
const OVERHANG = 8;
/** A rectangle is cut this far from what is painted. */
const FAR = 4096;

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Scene} scene
 * @param {Look} look
 * @param {Rect} clip the pixels to paint
 */
export function paint(context, scene, look, clip) {
  const zoom = look.scale / look.ratio;
  context.save();
  context.beginPath();
  context.rect(clip.x, clip.y, clip.width, clip.height);
  context.clip();
  context.fillStyle = scene.paper[look.theme];
  context.fillRect(clip.x, clip.y, clip.width, clip.height);
  if (zoom < SKETCH_ZOOM) {
    sketch(context, scene, { ...look, scaleX: look.scale, scaleY: look.scale }, clip);
  } else {
    const painter = new Painter(context, scene, look, clip);
    for (const batch of scene.batches) {
      if (batch.font) painter.texts(batch, batch.font);
      else if (zoom >= DETAIL_ZOOM || (batch.role !== "arrow" && batch.role !== "detail")) painter.shapes(batch);
    }
    if (look.highlight) painter.highlight(look.highlight);
  }
  context.restore();
}

class Painter {
  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Scene} scene
   * @param {Look} look
   * @param {Rect} clip
   */
  constructor(context, scene, look, clip) {
    this.context = context;
    this.scene = scene;
    this.look = look;
    const { x, y, scale } = look;
    /** @type {Area} */
    this.area = {
      left: Math.floor((clip.x - x) / scale) - OVERHANG,
      top: Math.floor((clip.y - y) / scale) - OVERHANG,
      right: (clip.x + clip.width - x) / scale + OVERHANG,
      bottom: (clip.y + clip.height - y) / scale + OVERHANG,
    };
    // A canvas has 24 bits for a coordinate, too few for a tall scene, so all are counted from the area's corner.
    // Half a pixel more puts a line of odd width on whole pixels.
    const half = Math.round(scale) % 2 ? 0.5 : 0;
    context.setTransform(scale, 0, 0, scale, x + this.area.left * scale + half, y + this.area.top * scale + half);
    context.fontKerning = "none";
    context.textRendering = "geometricPrecision";
  }

  /**
   * @param {Batch} batch
   * @param {(at: number) => boolean} [isWanted]
   */
  shapes(batch, isWanted) {
    const { context, scene, area, look } = this;
    const { fill, stroke } = batch;
    if (fill) context.fillStyle = fill[look.theme];
    if (stroke) {
      context.strokeStyle = stroke.colours[look.theme];
      context.lineWidth = Math.max(stroke.width, 0.7 / look.scale);
      context.setLineDash(stroke.dashes);
    }
    scene.visit(batch, area, (at) => {
      if (isWanted && !isWanted(at)) return;
      context.beginPath();
      trace(context, scene, at, area);
      if (fill) context.fill();
      if (stroke) context.stroke();
    });
  }

  /**
   * @param {Batch} batch
   * @param {NonNullable<Batch["font"]>} font
   */
  texts(batch, font) {
    const { context, scene, area, look } = this;
    const { items, strings } = scene;
    const shown = (font.size * look.scale) / look.ratio;
    if (shown < SMALLEST_TEXT) return;
    context.font = `${font.bold ? 700 : 400} ${font.size}px ${FONTS}`;
    context.textAlign = font.align;
    context.fillStyle = batch.fill?.[look.theme] ?? "";
    scene.visit(batch, area, (at) => {
      context.fillText(strings[items[at + 5]], items[at + 6] - area.left, items[at + 3] - DESCENT - area.top);
    });
  }

  /** @param {Highlight} highlight */
  highlight({ cards, wires }) {
    if (cards) this.veil(cards);
    const { batches, isLit } = lit(this.scene, wires);
    for (const batch of batches) this.shapes(batch, isLit);
  }

  /** @param {Uint8Array} spared the cards that stay clear */
  veil(spared) {
    const { context, scene, area } = this;
    context.beginPath();
    context.rect(-FAR, -FAR, area.right - area.left + 2 * FAR, area.bottom - area.top + 2 * FAR);
    scene.visitBoxes(false, area, (index) => {
      if (!spared[index]) return;
      const { x, y, width, height } = scene.box(false, index);
      context.roundRect(x - area.left - 1, y - area.top - 1, width + 2, height + 2, 6);
    });
    context.fillStyle = scene.paper[this.look.theme];
    context.globalAlpha = VEIL_OPACITY;
    context.fill("evenodd");
    context.globalAlpha = 1;
  }
}

/**
 * The batches of wires and arrowheads in the colour of a highlight, and which of their items to draw.
 * @param {Scene} scene
 * @param {Uint8Array} wires
 */
export function lit(scene, wires) {
  const stroke = { colours: ACCENT, width: 1.8, dashes: [] };
  /** @type {Batch[]} */
  const batches = scene.batches.flatMap((batch) => {
    if (batch.role === "wire") return [{ ...batch, stroke }];
    return batch.role === "arrow" ? [{ ...batch, fill: ACCENT, stroke: { ...stroke, width: 0.8 } }] : [];
  });
  return { batches, isLit: (/** @type {number} */ at) => wires[scene.items[at + 6]] === 1 };
}

/**
 * Outlines one shape, counting from the area's corner.
 * @param {Pen} pen
 * @param {Scene} scene
 * @param {number} at its offset in the scene's items
 * @param {Area} area
 */
export function trace(pen, { items, steps }, at, { left, top, right, bottom }) {
  if (items[at + 4] !== Kind.PATH) {
    const [x, y] = [Math.max(items[at], left - FAR), Math.max(items[at + 1], top - FAR)];
    const [width, height] = [Math.min(items[at + 2], right + FAR) - x, Math.min(items[at + 3], bottom + FAR) - y];
    const radius = items[at + 5];
    pen.roundRect(x - left, y - top, width, height, items[at + 4] === Kind.CAP ? [radius, radius, 0, 0] : radius);
    return;
  }
  for (let step = items[at + 5]; steps[step] !== Verb.END; step += 1 + OPERANDS[steps[step]]) {
    const verb = steps[step];
    const [x, y] = [steps[step + 1] - left, steps[step + 2] - top];
    if (verb === Verb.MOVE) pen.moveTo(x, y);
    else if (verb === Verb.LINE) pen.lineTo(x, y);
    else if (verb === Verb.CURVE) pen.quadraticCurveTo(x, y, steps[step + 3] - left, steps[step + 4] - top);
    else pen.closePath();
  }
}
