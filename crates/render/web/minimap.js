// The whole scene in a corner, with the part that is seen. Its picture is drawn once for each scene.

import { centred } from "./camera.js";
import { byId } from "./dom.js";
import { clamp } from "./numbers.js";
import { sketch } from "./sketch.js";
import { theme } from "./theme.js";

/**
 * @import { Highlight, Scene } from "./scene.js"
 * @import { Stage } from "./stage.js"
 */

const LONGEST = { width: 160, height: 180 };
/** A long, thin scene is stretched to this. */
const SHORTEST = 56;
const SMALLEST_WINDOW = 4;

export class Minimap {
  #element = byId("minimap");
  #canvas = /** @type {HTMLCanvasElement} */ (byId("minimap-picture"));
  #window = byId("minimap-window");
  /** @type {[Scene?, number?, Highlight["cards"]?]} what the picture was made from */ #sources = [];
  #size = LONGEST;

  /** @param {Stage} stage */
  constructor(stage) {
    this.stage = stage;
    stage.addEventListener("draw", () => this.#update());
    this.#element.addEventListener("pointerdown", (event) => {
      this.#element.setPointerCapture(event.pointerId);
      this.#steer(event);
    });
    this.#element.addEventListener("pointermove", (event) => {
      if (this.#element.hasPointerCapture(event.pointerId)) this.#steer(event);
    });
  }

  #update() {
    const { scene, area, highlight } = this.stage;
    if (!scene) return;
    const isAllSeen = area.left <= 0 && area.top <= 0 && area.right >= scene.width && area.bottom >= scene.height;
    this.#element.hidden = isAllSeen;
    if (isAllSeen) return;
    /** @type {[Scene, number, Highlight["cards"]]} */ const sources = [scene, theme(), highlight?.cards ?? null];
    if (sources.some((source, index) => source !== this.#sources[index])) this.#paint(scene, highlight);
    this.#sources = sources;

    /** @type {(side: "width" | "height", from: number, to: number) => number[]} */
    const span = (side, from, to) => {
      const [room, scale] = [this.#size[side], this.#size[side] / scene[side]];
      const start = clamp(from * scale, 0, room - SMALLEST_WINDOW);
      return [start, clamp(to * scale - start, SMALLEST_WINDOW, room - start)];
    };
    const [[x, width], [y, height]] = [span("width", area.left, area.right), span("height", area.top, area.bottom)];
    Object.assign(this.#window.style, { translate: `${x}px ${y}px`, width: `${width}px`, height: `${height}px` });
  }

  /**
   * @param {Scene} scene
   * @param {Highlight | null} highlight
   */
  #paint(scene, highlight) {
    const scale = Math.min(LONGEST.width / scene.width, LONGEST.height / scene.height);
    const [width, height] = [scene.width, scene.height].map((side) => Math.max(SHORTEST, Math.round(side * scale)));
    this.#size = { width, height };
    const [canvas, ratio] = [this.#canvas, devicePixelRatio];
    Object.assign(canvas, { width: width * ratio, height: height * ratio });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    const [scaleX, scaleY] = [canvas.width / scene.width, canvas.height / scene.height];
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const look = { x: 0, y: 0, scaleX, scaleY, ratio, theme: theme(), highlight };
    sketch(context, scene, look, { x: 0, y: 0, width: canvas.width, height: canvas.height });
  }

  /** @param {PointerEvent} event */
  #steer({ clientX, clientY }) {
    const { stage } = this;
    const { left, top, width, height } = this.#canvas.getBoundingClientRect();
    if (!stage.scene || !width) return;
    const x = clamp((clientX - left) / width, 0, 1) * stage.scene.width;
    const y = clamp((clientY - top) / height, 0, 1) * stage.scene.height;
    stage.move(centred({ x, y, width: 0, height: 0 }, stage, stage.camera.zoom));
  }
}
