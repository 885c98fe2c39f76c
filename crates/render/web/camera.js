// Which part of a scene is seen. A camera is where the scene's corner is on the stage, in CSS pixels, and a zoom.

import { clamp } from "./numbers.js";

/**
 * @import { Rect } from "./scene.js"
 * @typedef {{ x: number, y: number, zoom: number }} Camera
 * @typedef {{ x: number, y: number }} Point
 * @typedef {Point & { zoom: number }} Spot the point of the scene in the middle of a stage of any size
 * @typedef {{ width: number, height: number }} Size
 */

const SMALLEST_ZOOM = 1e-7;
const LARGEST_ZOOM = 6;
/** A small picture is enlarged no further than this to fill the stage. */
const LARGEST_FIT = 1.3;
/** Cards can be read from this zoom on. */
const READABLE = 0.68;
const READING_ZOOM = 0.9;
const PADDING = 28;
/** So much of the scene always stays on the stage. */
const FOOTHOLD = 60;

/**
 * @param {Size} content
 * @param {Size} stage
 */
function fittingZoom(content, stage) {
  const room = (/** @type {number} */ side) => Math.max(side - 2 * PADDING, PADDING);
  return Math.min(room(stage.width) / content.width, room(stage.height) / content.height, LARGEST_FIT);
}

/**
 * @param {Rect} rect
 * @param {Size} stage
 * @param {number} zoom
 * @returns {Camera}
 */
export function centred(rect, stage, zoom) {
  const x = stage.width / 2 - (rect.x + rect.width / 2) * zoom;
  return { x, y: stage.height / 2 - (rect.y + rect.height / 2) * zoom, zoom };
}

/**
 * @param {Spot} spot
 * @param {Size} stage
 */
export function over({ x, y, zoom }, stage) {
  return centred({ x, y, width: 0, height: 0 }, stage, clamp(zoom, SMALLEST_ZOOM, LARGEST_ZOOM));
}

/**
 * @param {Size} scene
 * @param {Size} stage
 */
export function fitted({ width, height }, stage) {
  return centred({ x: 0, y: 0, width, height }, stage, fittingZoom({ width, height }, stage));
}

/**
 * The whole scene if it can be read like that, and else its beginning.
 * @param {Size} scene
 * @param {Size} stage
 * @param {Point} start where the flow begins
 * @returns {Camera}
 */
export function opening(scene, stage, start) {
  const whole = fitted(scene, stage);
  if (whole.zoom >= READABLE) return whole;
  const zoom = clamp(fittingZoom({ width: scene.width, height: 1 }, stage), READABLE, READING_ZOOM);
  /** @type {(side: "width" | "height", at: number) => number} */
  const offset = (side, at) => {
    const spare = stage[side] - scene[side] * zoom;
    return spare >= 0 ? spare / 2 : clamp(stage[side] / 2 - at * zoom, spare - PADDING, PADDING);
  };
  return { x: offset("width", start.x), y: offset("height", start.y), zoom };
}

/**
 * Centres a box at a zoom at which it can be read. Of a frame that is too tall for that, the top is shown.
 * @param {Rect} rect
 * @param {Size} stage
 * @param {number} zoom the present one
 * @returns {Camera}
 */
export function focused(rect, stage, zoom) {
  const wanted = Math.max(zoom, READING_ZOOM);
  const camera = centred(rect, stage, Math.min(wanted, Math.max(fittingZoom(rect, stage), READABLE)));
  return { ...camera, y: Math.max(camera.y, 2 * PADDING - rect.y * camera.zoom) };
}

/**
 * Keeps what is under a point there, as a card becomes a frame or a frame a card.
 * @param {Camera} camera
 * @param {Point} point on the stage
 * @param {Rect} before
 * @param {Rect} after
 * @returns {Camera}
 */
export function anchored(camera, point, before, after) {
  const { x, y } = toScene(camera, point);
  const reach = Math.max(0, after.width / 2 - 4);
  const across = clamp(x - before.x - before.width / 2, -reach, reach);
  const down = clamp(y - before.y, 4, after.height - 4);
  const { zoom } = camera;
  return { x: point.x - (after.x + after.width / 2 + across) * zoom, y: point.y - (after.y + down) * zoom, zoom };
}

/**
 * @param {Camera} camera
 * @param {number} factor
 * @param {Point} point stays where it is
 * @param {Size} scene
 * @param {Size} stage
 * @returns {Camera}
 */
export function zoomed(camera, factor, point, scene, stage) {
  const zoom = clamp(camera.zoom * factor, Math.min(camera.zoom, fittingZoom(scene, stage) / 2), LARGEST_ZOOM);
  const { x, y } = toScene(camera, point);
  return { x: point.x - x * zoom, y: point.y - y * zoom, zoom };
}

/**
 * @param {Camera} camera
 * @param {Size} scene
 * @param {Size} stage
 * @returns {Camera}
 */
export function confined({ x, y, zoom }, scene, stage) {
  return {
    x: clamp(x, FOOTHOLD - scene.width * zoom, stage.width - FOOTHOLD),
    y: clamp(y, FOOTHOLD - scene.height * zoom, stage.height - FOOTHOLD),
    zoom,
  };
}

/**
 * @param {Camera} camera
 * @param {Point} point
 * @returns {Point}
 */
export function toScene({ x, y, zoom }, point) {
  return { x: (point.x - x) / zoom, y: (point.y - y) / zoom };
}

/**
 * @param {Camera} camera
 * @param {Rect} rect
 * @returns {Rect}
 */
export function toStage({ x, y, zoom }, rect) {
  return { x: x + rect.x * zoom, y: y + rect.y * zoom, width: rect.width * zoom, height: rect.height * zoom };
}
