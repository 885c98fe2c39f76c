// The canvas, with the scene and the camera that it shows. It announces each frame with the event `draw`.

import { confined, fitted, focused, opening, toScene, toStage, zoomed } from "./camera.js";
import { byId } from "./dom.js";
import { paint } from "./painter.js";
import { onTheme, theme } from "./theme.js";

/**
 * @import { Camera, Point, Spot } from "./camera.js"
 * @import { Look } from "./painter.js"
 * @import { Area, Box, Highlight, Rect, Scene } from "./scene.js"
 */

const FLIGHT_MS = 220;
/** Farther than this many stages, a flight would be only a blur. */
const LONGEST_FLIGHT = 3;
/** From farther away than this, the middle of the stage may be far from any card. */
const FAR_ZOOM = 0.3;

export class Stage extends EventTarget {
  canvas = /** @type {HTMLCanvasElement} */ (byId("canvas"));
  /** @type {Scene | null} */ scene = null;
  /** @type {Camera} */ camera = { x: 0, y: 0, zoom: 1 };
  /** @type {Highlight | null} */ highlight = null;
  /** @type {Box | null} what stands for the selection, which zooming and resizing keep in view */ box = null;
  width = 0;
  height = 0;

  #context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
  /** @type {Look | null} what is on the canvas, unless that is of no use */ #painted = null;
  /** @type {{ from: Camera, to: Camera, start: number } | null} */ #flight = null;
  #frame = 0;

  constructor() {
    super();
    this.#measure();
    new ResizeObserver(() => this.#measure() && this.draw()).observe(this.canvas);
    this.#followDensity();
    onTheme(() => this.draw());
  }

  /** A window that moves to another screen keeps its size and changes its density. */
  #followDensity() {
    const change = () => {
      this.#measure();
      this.draw();
      this.#followDensity();
    };
    matchMedia(`(resolution: ${devicePixelRatio}dppx)`).addEventListener("change", change, { once: true });
  }

  #measure() {
    const { canvas } = this;
    const { width, height } = canvas.getBoundingClientRect();
    const [across, down] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
    if (width === this.width && height === this.height && across === canvas.width) return false;
    const wasSeen = this.box && this.shows(this.box);
    this.camera = { ...this.camera, x: this.camera.x + (width - this.width) / 2 };
    Object.assign(this, { width, height });
    if (wasSeen && this.box && !this.shows(this.box)) this.camera = focused(this.box, this, this.camera.zoom);
    Object.assign(canvas, { width: across, height: down });
    this.#painted = null;
    return true;
  }

  /**
   * @param {Scene} scene
   * @param {Camera} [camera] by default, a first look at it
   */
  show(scene, camera) {
    this.box = null;
    this.#measure();
    this.scene = scene;
    this.highlight = this.#painted = this.#flight = null;
    this.camera = confined(camera ?? opening(scene, this, start(scene)), scene, this);
  }

  /** @param {Camera} camera */
  move(camera) {
    this.#flight = null;
    if (this.scene) this.camera = confined(camera, this.scene, this);
    this.#schedule();
  }

  /** @param {Camera} camera */
  fly(camera) {
    const [from, to] = [toScene(this.camera, this.centre), toScene(camera, this.centre)];
    const distance = Math.hypot(to.x - from.x, to.y - from.y) * Math.max(camera.zoom, this.camera.zoom);
    if (distance > LONGEST_FLIGHT * this.height || matchMedia("(prefers-reduced-motion)").matches) {
      this.move(camera);
    } else {
      this.#flight = { from: this.camera, to: camera, start: performance.now() };
      this.#schedule();
    }
  }

  /** Where the camera is, or will be when it lands. */
  get destination() {
    return this.#flight?.to ?? this.camera;
  }

  /** @returns {Spot | null} none for the first look at the scene */
  get spot() {
    const { scene, destination } = this;
    const isFirstLook = scene && JSON.stringify(destination) === JSON.stringify(opening(scene, this, start(scene)));
    return isFirstLook && !this.box ? null : { ...toScene(destination, this.centre), zoom: destination.zoom };
  }

  get centre() {
    return { x: this.width / 2, y: this.height / 2 };
  }

  /** @returns {Area} the part of the scene that is seen */
  get area() {
    const { x: left, y: top } = toScene(this.camera, { x: 0, y: 0 });
    return { left, top, right: left + this.width / this.camera.zoom, bottom: top + this.height / this.camera.zoom };
  }

  /** @param {Rect} rect */
  sees(rect) {
    const { x, y, width, height } = toStage(this.camera, rect);
    return x >= 0 && y >= 0 && x + width <= this.width && y + height <= this.height;
  }

  /**
   * Whether all of a card is seen, or some of a frame.
   * @param {Box} box
   */
  shows(box) {
    const { x, y, width, height } = toStage(this.camera, box);
    return box.isFrame ? x < this.width && y < this.height && x + width > 0 && y + height > 0 : this.sees(box);
  }

  /**
   * @param {number} dx
   * @param {number} dy
   */
  pan(dx, dy) {
    this.move({ ...this.camera, x: this.camera.x + dx, y: this.camera.y + dy });
  }

  /**
   * @param {number} factor
   * @param {Point} point
   */
  zoomAt(factor, point) {
    if (this.scene) this.move(zoomed(this.camera, factor, point, this.scene, this));
  }

  /** @param {number} factor */
  zoomBy(factor) {
    if (!this.scene) return;
    const anchor = this.#anchor(this.scene, factor > 1);
    const point = anchor ? middle(toStage(this.destination, anchor)) : this.centre;
    this.fly(zoomed(this.destination, factor, point, this.scene, this));
  }

  /**
   * The card that stays where it is in a zoom without a pointer.
   * @param {Scene} scene
   * @param {boolean} isApproach
   */
  #anchor(scene, isApproach) {
    if (this.box && !this.box.isFrame && this.sees(this.box)) return this.box;
    if (!isApproach || this.destination.zoom > FAR_ZOOM || !scene.cards.length) return null;
    const { x, y } = toScene(this.destination, this.centre);
    const distance = (/** @type {Box} */ box) => Math.hypot(box.x - x, box.y - y);
    return scene.boxes(false).reduce((nearest, box) => (distance(box) < distance(nearest) ? box : nearest));
  }

  fit() {
    if (this.scene) this.fly(fitted(this.scene, this));
  }

  #schedule() {
    this.#frame ||= requestAnimationFrame(() => this.draw());
  }

  draw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
    const { scene, canvas, highlight } = this;
    if (!scene || !canvas.width || !canvas.height) return;
    this.#advance();
    const ratio = devicePixelRatio;
    const [x, y] = [Math.round(this.camera.x * ratio), Math.round(this.camera.y * ratio)];
    const look = { x, y, scale: this.camera.zoom * ratio, ratio, theme: theme(), highlight };
    for (const clip of this.#scroll(look)) paint(this.#context, scene, look, clip);
    this.#painted = look;
    this.dispatchEvent(new Event("draw"));
  }

  #advance() {
    if (!this.#flight) return;
    const { from, to, start } = this.#flight;
    const eased = 1 - Math.max(0, 1 - (performance.now() - start) / FLIGHT_MS) ** 3;
    const between = (/** @type {keyof Camera} */ key) => from[key] + (to[key] - from[key]) * eased;
    this.camera = eased < 1 ? { x: between("x"), y: between("y"), zoom: between("zoom") } : to;
    if (eased < 1) this.#schedule();
    else this.#flight = null;
  }

  /**
   * While panning, moves the pixels that stay, so that a frame costs only the strips that come into view.
   * @param {Look} look
   * @returns {Rect[]} what is left to paint
   */
  #scroll(look) {
    const { width, height } = this.canvas;
    const old = this.#painted;
    const whole = { x: 0, y: 0, width, height };
    if (old?.scale !== look.scale || old.theme !== look.theme || old.highlight !== look.highlight) return [whole];
    const [dx, dy] = [look.x - old.x, look.y - old.y];
    if (Math.abs(dx) >= width || Math.abs(dy) >= height) return [whole];
    if (dx || dy) this.#context.drawImage(this.canvas, dx, dy);
    const strips = [
      { ...whole, x: dx > 0 ? 0 : width + dx, width: Math.abs(dx) },
      { ...whole, y: dy > 0 ? 0 : height + dy, height: Math.abs(dy) },
    ];
    return strips.filter((strip) => strip.width && strip.height);
  }
}

/**
 * The middle of the first card, which is the model's first input.
 * @param {Scene} scene
 */
function start(scene) {
  return scene.cards.length ? middle(scene.box(false, 0)) : { x: 0, y: 0 };
}

/** @param {Rect} rect */
function middle({ x, y, width, height }) {
  return { x: x + width / 2, y: y + height / 2 };
}
