// Panning, zooming and pointing by mouse, trackpad and touch.

/**
 * @import { Point } from "./camera.js"
 * @import { Stage } from "./stage.js"
 *
 * @typedef {object} Pointing
 * @property {(point: Point) => void} tap
 * @property {(point: Point) => void} doubleTap
 * @property {(point: Point | null) => void} hover
 */

/** A press that moves less than this many pixels is a tap. */
const SLOP = 5;
const LINE_HEIGHT = 16;
/** A notch of a wheel reports ten times the distance of a step of a pinch, which this evens out. */
const LARGEST_ZOOM_DELTA = 24;

/**
 * @param {Stage} stage
 * @param {Pointing} pointing
 */
export function listenToGestures(stage, pointing) {
  const { canvas } = stage;
  /** @type {Map<number, Point>} */ const pointers = new Map();
  /** @type {Point | null} where the press began, while it may still be a tap */ let press = null;

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button > 1) return;
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, pointOf(event, stage));
    press = pointers.size === 1 && event.button === 0 ? pointOf(event, stage) : null;
  });

  canvas.addEventListener("pointermove", (event) => {
    const [before, now] = [pointers.get(event.pointerId), pointOf(event, stage)];
    if (!before) return pointing.hover(now);
    if (press && distance(press, now) < SLOP) return;
    press = null;
    pointing.hover(null);
    canvas.classList.add("dragged");
    pointers.set(event.pointerId, now);
    stage.pan((now.x - before.x) / pointers.size, (now.y - before.y) / pointers.size);
    const other = [...pointers.values()].find((point) => point !== now);
    if (other) {
      const factor = Math.max(1, distance(now, other)) / Math.max(1, distance(before, other));
      stage.zoomAt(factor, { x: (now.x + other.x) / 2, y: (now.y + other.y) / 2 });
    }
  });

  canvas.addEventListener("click", (event) => {
    if (press) (event.detail === 2 ? pointing.doubleTap : pointing.tap)(press);
    press = null;
  });

  canvas.addEventListener("lostpointercapture", (event) => {
    pointers.delete(event.pointerId);
    canvas.classList.remove("dragged");
  });

  const area = /** @type {HTMLElement} */ (canvas.parentElement);
  area.addEventListener("pointerleave", () => pointing.hover(null));
  const onWheel = (/** @type {WheelEvent} */ event) => {
    event.preventDefault();
    pointing.hover(null);
    turnWheel(stage, event);
  };
  area.addEventListener("wheel", onWheel, { passive: false });
  listenToSafariPinches(stage, () => pointers.size > 0);
}

/**
 * @param {Stage} stage
 * @param {WheelEvent} event
 */
function turnWheel(stage, event) {
  const unit = [1, LINE_HEIGHT, stage.height][event.deltaMode];
  const [dx, dy] = [event.deltaX * unit, event.deltaY * unit];
  // A pinch on a trackpad arrives as the wheel with Ctrl.
  if (event.ctrlKey || event.metaKey) {
    const delta = Math.sign(dy) * Math.min(Math.abs(dy), LARGEST_ZOOM_DELTA);
    stage.zoomAt(Math.exp(-delta / 100), pointOf(event, stage));
  } else if (event.shiftKey && !dx) {
    stage.pan(-dy, 0);
  } else {
    stage.pan(-dx, -dy);
  }
}

/**
 * Safari has events of its own for a pinch on a trackpad. It sends them for a screen too.
 * @param {Stage} stage
 * @param {() => boolean} isTouched
 */
function listenToSafariPinches(stage, isTouched) {
  let scale = 1;
  for (const type of ["gesturestart", "gesturechange"]) {
    stage.canvas.addEventListener(type, (event) => {
      event.preventDefault();
      const pinch = /** @type {MouseEvent & { scale: number }} */ (event);
      if (type === "gesturechange" && !isTouched()) stage.zoomAt(pinch.scale / scale, pointOf(pinch, stage));
      scale = pinch.scale;
    });
  }
}

/**
 * @param {MouseEvent} event
 * @param {Stage} stage
 * @returns {Point}
 */
export function pointOf(event, stage) {
  const { left, top } = stage.canvas.getBoundingClientRect();
  return { x: event.clientX - left, y: event.clientY - top };
}

/**
 * @param {Point} a
 * @param {Point} b
 */
function distance(a, b) {
  return Math.hypot(a.x - b.x, a.y - b.y);
}
