// What lies over the picture and follows the camera: rings, flags on faults, the tooltip, and the buttons that open and step.

import { toScene, toStage } from "./camera.js";
import { entry, GROUP, indexOf, kindOf, VALUE } from "./catalog.js";
import { stepper } from "./details.js";
import { byId, fill, icon, make, refill } from "./dom.js";
import { listenToGestures, pointOf } from "./gestures.js";
import { clamp } from "./numbers.js";
import { locate, shownMember } from "./place.js";

/**
 * @import { App } from "./app.js"
 * @import { Point } from "./camera.js"
 * @import { Box } from "./scene.js"
 */

/** From farther away, buttons would hide what they belong to. */
const BUTTON_ZOOM = 0.4;
const WIRE_REACH = 5;
/** The height of the band at a frame's top that stands for it. */
const TITLE_BAND = 44;
const MOST_STEPPERS = 40;
const MOST_FLAGS = 200;
const NARROW_FRAME = 320;
/** A ring is cut this far outside the stage. */
const OFFSTAGE = 20;

export class Markers {
  /** @type {Box | null} */ #hovered = null;
  /** @type {Box | null} */ #doorBox = null;
  /** @type {{ box: Box, element: HTMLElement }[]} */ #steppers = [];
  /** @type {{ box: Box, element: HTMLElement }[]} */ #flags = [];
  #door = byId("door");

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    app.addEventListener("place", () => this.#rebuild());
    app.stage.addEventListener("draw", () => this.#place());
    this.#door.onclick = (event) => {
      if (this.#doorBox) app.toggle(this.#doorBox, event.detail ? pointOf(event, app.stage) : undefined);
    };
    listenToGestures(app.stage, {
      hover: (point) => this.#hover(point),
      tap: (point) => app.select(this.#pick(point).subject),
      doubleTap: (point) => {
        const { box } = this.#pick(point);
        if (box) app.toggle(box, point);
      },
    });
  }

  /**
   * @param {Point} point
   * @returns {{ box: Box | null, subject: number, isDirect: boolean }} a frame's empty inside is no direct hit
   */
  #pick(point) {
    const { scene, camera } = this.app.stage;
    const { x, y } = toScene(camera, point);
    const card = scene?.boxAt(false, x, y);
    const meant = (/** @type {number} */ subject) =>
      scene ? shownMember(this.app.place, this.app.catalog, scene, subject) : subject;
    if (card) return { box: card, subject: meant(card.subject), isDirect: true };
    const wire = camera.zoom >= BUTTON_ZOOM && scene?.wireAt(x, y, WIRE_REACH / camera.zoom);
    if (wire) return { box: null, subject: meant(wire), isDirect: true };
    const box = scene?.boxAt(true, x, y) ?? null;
    return { box, subject: box?.subject ?? 0, isDirect: box !== null && y - box.y < TITLE_BAND };
  }

  /** @param {Point | null} point */
  #hover(point) {
    const { stage } = this.app;
    const { box, subject, isDirect } = point ? this.#pick(point) : { box: null, subject: 0, isDirect: false };
    if (!point && !this.#hovered && byId("tooltip").hidden) return;
    this.#hovered = box;
    byId("hover").hidden = !(box && isDirect);
    stage.canvas.classList.toggle("pointing", isDirect && subject !== 0);
    const tooltip = byId("tooltip");
    tooltip.hidden = !(point && subject && isDirect);
    if (point && !tooltip.hidden) {
      fill(tooltip, ...this.#describe(subject, box));
      const x = clamp(point.x + 14, 8, stage.width - tooltip.offsetWidth - 8);
      const isLow = point.y + tooltip.offsetHeight + 30 > stage.height;
      tooltip.style.translate = `${x}px ${isLow ? point.y - tooltip.offsetHeight - 12 : point.y + 20}px`;
    }
    this.#place();
  }

  /**
   * @param {number} subject
   * @param {Box | null} box
   */
  #describe(subject, box) {
    const { catalog } = this.app;
    const door = box && this.app.door(box);
    const type = kindOf(subject) === VALUE && entry(catalog.values.types, indexOf(subject));
    const remark = type || (door && `Double-click to ${door.isOpen ? "close" : "open"}`);
    const figure = catalog.overlay.figures[subject];
    return [
      make("div", {}, catalog.name(subject) || "(unnamed)"),
      figure && make("b", {}, figure),
      remark && make("div", "faint", remark),
    ];
  }

  #rebuild() {
    const { app } = this;
    const { scene } = app.stage;
    this.#hover(null);
    this.#steppers = [];
    scene?.visitBoxes(true, { left: 0, top: 0, right: scene.width, bottom: scene.height }, (index) => {
      const box = scene.box(true, index);
      if (kindOf(box.subject) !== GROUP || this.#steppers.length >= MOST_STEPPERS) return;
      const repeat = app.catalog.wrapped(indexOf(box.subject)).find((group) => app.catalog.groups[group].folded);
      if (repeat !== undefined) this.#steppers.push({ box, element: stepper(app, repeat) });
    });
    refill(
      byId("steppers"),
      this.#steppers.map(({ element }) => element),
      app.stage.canvas,
    );
    this.#flag();
  }

  /** Marks each box that has a fault in it. */
  #flag() {
    const { catalog, stage } = this.app;
    this.#flags = [];
    for (const [message, subject, isError] of catalog.summary.warnings.slice(0, MOST_FLAGS)) {
      const found = stage.scene && locate(stage.scene, catalog, subject);
      const box = found?.box ?? found?.frame;
      if (!box || this.#flags.some((flag) => flag.box.subject === box.subject)) continue;
      const onclick = () => this.app.select(subject, "seen");
      const properties = { className: isError ? "flag error" : "flag", title: message, tabIndex: -1, onclick };
      this.#flags.push({ box, element: make("button", properties, icon("warning")) });
    }
    fill(byId("flags"), ...this.#flags.map(({ element }) => element));
  }

  #place() {
    const { stage, box } = this.app;
    byId("selection").hidden = !box;
    if (box) this.#ring(byId("selection"), box);
    if (this.#hovered) this.#ring(byId("hover"), this.#hovered);
    for (const { box, element } of this.#flags) {
      const { x, y } = toStage(stage.camera, box);
      element.style.translate = `${Math.round(x)}px ${Math.round(y)}px`;
    }
    const isNear = stage.camera.zoom >= BUTTON_ZOOM;
    for (const { box, element } of this.#steppers) this.#placeStepper(element, box, isNear);
    this.#placeDoor(isNear ? [this.#hovered, box] : []);
  }

  /**
   * It stays in reach for as long as its frame is seen, and keeps clear of a narrow frame's title.
   * @param {HTMLElement} element
   * @param {Box} box
   * @param {boolean} isNear
   */
  #placeStepper(element, box, isNear) {
    const { stage } = this.app;
    const { x, y, width, height } = toStage(stage.camera, box);
    const isBeside = width < NARROW_FRAME;
    const right = Math.min(x + width, stage.width);
    const top = clamp(y + (isBeside ? 18 : 3), 26, y + height);
    element.hidden = !isNear || top < 0 || top > stage.height || right < Math.max(x, 0) + 60;
    const across = isBeside ? `${Math.round(right + 14)}px` : `calc(${Math.round(right - 22)}px - 100%)`;
    element.style.translate = `${across} calc(${Math.round(top)}px - 65%)`;
  }

  /** @param {(Box | null)[]} candidates the first of which that opens or closes gets the button */
  #placeDoor(candidates) {
    const { app } = this;
    const box = candidates.find((box) => box && app.door(box)) ?? null;
    this.#doorBox = box;
    this.#door.hidden = !box;
    if (!box) return;
    const isOpen = app.door(box)?.isOpen;
    const label = isOpen ? "Close" : "Open";
    if (this.#door.ariaLabel !== label) fill(this.#door, icon(isOpen ? "minus" : "plus"));
    this.#door.ariaLabel = label;
    const { x, y, width } = toStage(app.stage.camera, box);
    this.#door.style.translate = `${Math.round(x + width)}px ${Math.round(y)}px`;
  }

  /**
   * @param {HTMLElement} element
   * @param {Box} box
   */
  #ring(element, box) {
    const { stage } = this.app;
    const { x, y, width, height } = toStage(stage.camera, box);
    const [left, right] = [x, x + width].map((side) => clamp(side, -OFFSTAGE, stage.width + OFFSTAGE));
    const [top, bottom] = [y, y + height].map((side) => clamp(side, -OFFSTAGE, stage.height + OFFSTAGE));
    const radius = box.isFrame ? 10 : kindOf(box.subject) === VALUE ? 12 : 6;
    Object.assign(element.style, {
      translate: `${left}px ${top}px`,
      width: `${right - left}px`,
      height: `${bottom - top}px`,
      borderRadius: `${radius * stage.camera.zoom}px`,
    });
  }
}
