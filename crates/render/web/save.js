// Saves the picture as it is now, whole, from the same display list that the stage draws.

import { download, make, makeSvg } from "./dom.js";
import { FONTS, lit, paint, trace, VEIL_OPACITY } from "./painter.js";
import { DESCENT } from "./scene.js";
import { theme } from "./theme.js";

/**
 * @import { Pen } from "./painter.js"
 * @import { App } from "./app.js"
 * @import { Batch, Scene } from "./scene.js"
 */

const PNG_SCALE = 2;
/** Every browser has room for a canvas within these. */
const LONGEST_SIDE = 16_384;
const MOST_PIXELS = 16e6;

/**
 * @param {Scene} scene
 * @param {string} name
 * @param {App} app
 */
export async function savePng(scene, name, { stage }) {
  const highlight = stage.highlight?.cards ? stage.highlight : null;
  const { width, height } = scene;
  const scale = Math.min(PNG_SCALE, LONGEST_SIDE / Math.max(width, height), Math.sqrt(MOST_PIXELS / (width * height)));
  const size = { width: Math.ceil(width * scale), height: Math.ceil(height * scale) };
  const canvas = make("canvas", size);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  paint(context, scene, { x: 0, y: 0, scale, ratio: 1, theme: theme(), highlight }, { x: 0, y: 0, ...size });
  const blob = await new Promise((resolve) => canvas.toBlob(resolve));
  download(blob, `${name}.png`);
  if (scale < 1) throw new Error(`The PNG was scaled down to ${size.width} × ${size.height}. SVG keeps every detail.`);
}

/**
 * @param {Scene} scene
 * @param {string} name
 * @param {App} app
 */
export async function saveSvg(scene, name, { stage: { highlight }, catalog }) {
  const { width, height } = scene;
  const paper = makeSvg("rect", { width, height, fill: scene.paper[theme()] });
  const picture = makeSvg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONTS }, paper);
  for (const batch of scene.batches) picture.append(group(scene, batch));
  if (highlight?.cards) {
    const { cards } = highlight;
    const holes = scene
      .boxes(false)
      .filter(({ index }) => cards[index])
      .map(({ x, y, width, height, subject }) =>
        makeSvg(
          "rect",
          { x: x - 1, y: y - 1, width: width + 2, height: height + 2, rx: 6 },
          makeSvg("title", {}, catalog.name(subject)),
        ),
      );
    const mask = makeSvg("mask", { id: "trace" }, makeSvg("rect", { width, height, fill: "white" }));
    for (const hole of holes) mask.append(hole);
    picture.append(
      mask,
      makeSvg("rect", { width, height, fill: scene.paper[theme()], opacity: VEIL_OPACITY, mask: "url(#trace)" }),
    );
    const { batches, isLit } = lit(scene, highlight.wires);
    for (const batch of batches) picture.append(group(scene, batch, isLit));
  }
  download(new Blob([new XMLSerializer().serializeToString(picture)], { type: "image/svg+xml" }), `${name}.svg`);
}

/**
 * @param {Scene} scene
 * @param {Batch} batch
 * @param {(at: number) => boolean} [isWanted]
 */
function group(scene, batch, isWanted) {
  const { fill, stroke, font } = batch;
  const element = makeSvg("g", {
    fill: fill?.[theme()] ?? "none",
    stroke: stroke?.colours[theme()],
    "stroke-width": stroke?.width,
    "stroke-dasharray": stroke?.dashes.join(" ") || undefined,
    "font-size": font?.size,
    "font-weight": font?.bold ? "bold" : undefined,
    "text-anchor": font?.align.replace("center", "middle"),
  });
  const { items, strings } = scene;
  const area = { left: 0, top: 0, right: scene.width, bottom: scene.height };
  const pen = new PathWriter();
  scene.visit(batch, area, (at) => {
    if (isWanted && !isWanted(at)) return;
    if (font) element.append(makeSvg("text", { x: items[at + 6], y: items[at + 3] - DESCENT }, strings[items[at + 5]]));
    else {
      trace(pen, scene, at, area);
      element.append(makeSvg("path", { d: pen.take() }));
    }
  });
  return element;
}

/** @implements {Pen} */
class PathWriter {
  #data = "";

  /** @param {string} command */
  #verb(command) {
    return (/** @type {number[]} */ ...numbers) => {
      this.#data += command + numbers.join(" ");
    };
  }

  moveTo = this.#verb("M");
  lineTo = this.#verb("L");
  quadraticCurveTo = this.#verb("Q");
  closePath = this.#verb("Z");

  /** @type {Pen["roundRect"]} */
  roundRect = (x, y, width, height, radii) => {
    const [upper, , lower = upper] = /** @type {number[]} */ ([radii].flat());
    /** @type {(radius: number, x: number, y: number) => string} */
    const corner = (radius, x, y) => `A${radius} ${radius} 0 0 1 ${x} ${y}`;
    const [right, bottom] = [x + width, y + height];
    this.#data += `M${x + upper} ${y}H${right - upper}${corner(upper, right, y + upper)}`;
    this.#data += `V${bottom - lower}${corner(lower, right - lower, bottom)}`;
    this.#data += `H${x + lower}${corner(lower, x, bottom - lower)}V${y + upper}${corner(upper, x + upper, y)}Z`;
  };

  take() {
    const data = this.#data;
    this.#data = "";
    return data;
  }
}
