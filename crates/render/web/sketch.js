// Draws a scene from far away by setting pixels, which is many times quicker than asking the canvas for each shape.

import { ACCENT } from "./theme.js";

/**
 * @import { Look } from "./painter.js"
 * @import { Batch, Rect, Scene } from "./scene.js"
 */

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Scene} scene
 * @param {Omit<Look, "scale"> & { scaleX: number, scaleY: number }} look
 * @param {Rect} clip
 */
export function sketch(context, scene, { x, y, scaleX, scaleY, theme, highlight }, clip) {
  const [left, top] = [Math.max(clip.x, Math.floor(x)), Math.max(clip.y, Math.floor(y))];
  const width = Math.min(clip.x + clip.width, Math.floor(x + scene.width * scaleX) + 1) - left;
  const height = Math.min(clip.y + clip.height, Math.floor(y + scene.height * scaleY) + 1) - top;
  if (width <= 0 || height <= 0) return;
  const image = new ImageData(width, height);
  const pixels = new Int32Array(image.data.buffer);
  const paper = scene.paper[theme];
  let colour = pixel(paper, paper, 0);
  pixels.fill(colour);

  const [dx, dy] = [x - left, y - top];
  /** @type {(x0: number, y0: number, x1: number, y1: number) => void} fills the box between two corners */
  const block = (x0, y0, x1, y1) => {
    const first = Math.max(0, Math.floor(Math.min(x0, x1) * scaleX + dx));
    const last = Math.min(width - 1, Math.floor(Math.max(x0, x1) * scaleX + dx));
    const end = Math.min(height - 1, Math.floor(Math.max(y0, y1) * scaleY + dy)) * width;
    for (let row = Math.max(0, Math.floor(Math.min(y0, y1) * scaleY + dy)) * width; row <= end; row += width) {
      for (let column = first; column <= last; column++) pixels[row + column] = colour;
    }
  };
  const area = { left: -dx / scaleX, top: -dy / scaleY, right: (width - dx) / scaleX, bottom: (height - dy) / scaleY };
  const { items } = scene;
  const solid = (/** @type {number} */ at) => block(items[at], items[at + 1], items[at + 2], items[at + 3]);
  const line = (/** @type {number} */ at) => {
    const isThin = (items[at + 2] - items[at]) * scaleX < 1 || (items[at + 3] - items[at + 1]) * scaleY < 1;
    if (isThin) solid(at);
    else scene.segments(at, block);
  };

  const spared = highlight?.cards;
  for (const batch of scene.batches) {
    const fade = FADES[batch.role];
    if (fade === undefined) continue;
    colour = pixel(ink(batch, theme), paper, spared ? 1 - (1 - fade) / 4 : fade);
    scene.visit(batch, area, batch.role === "wire" ? line : solid);
  }
  if (spared) {
    colour = pixel(ACCENT[theme], paper, 0);
    scene.visitBoxes(false, area, (index) => {
      const box = spared[index] && scene.box(false, index);
      if (box) block(box.x, box.y, box.x + box.width, box.y + box.height);
    });
  }
  context.putImageData(image, left, top);
}

/** @type {Partial<Record<Batch["role"], number>>} what is drawn, and how much paper is stirred into its outline's colour */
const FADES = { frame: 0.87, wire: 0.6, card: 0.2 };

/**
 * @param {Batch} batch
 * @param {number} theme
 */
function ink(batch, theme) {
  return (batch.stroke?.colours ?? batch.fill ?? ACCENT)[theme];
}

/**
 * @param {string} colour as `#rrggbb`
 * @param {string} other
 * @param {number} amount of the other
 */
function pixel(colour, other, amount) {
  const channel = (/** @type {string} */ hex, /** @type {number} */ at) => Number.parseInt(hex.slice(at, at + 2), 16);
  const mixed = [1, 3, 5].map((at) => channel(colour, at) * (1 - amount) + channel(other, at) * amount);
  return new Int32Array(new Uint8ClampedArray([...mixed, 255]).buffer)[0];
}
