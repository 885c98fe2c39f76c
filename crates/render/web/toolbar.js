// The controls around the picture: the bar at the top, the breadcrumb, the legend and the zoom buttons.

import { stepper } from "./details.js";
import { byId, download, fill, icon, make, notify, refill, themed } from "./dom.js";
import { counted, grouped } from "./numbers.js";
import { savePng, saveSvg } from "./save.js";
import { toggleTheme } from "./theme.js";

/**
 * @import { App } from "./app.js"
 * @import { Catalog } from "./catalog.js"
 * @import { Child } from "./dom.js"
 */

export const ZOOM_STEP = 1.4;
/** As in the style sheet. */
export const PHONE = matchMedia("(width < 720px)");

/** @param {App} app */
export function startToolbar(app) {
  const { stage } = app;
  const colour = /** @type {HTMLSelectElement} */ (byId("colour"));
  colour.onchange = () => app.go({ colour: colour.value || null });
  const name = () => (app.source.status.name || "model").replace(/\.[^.]*$/, "");
  const save = (/** @type {typeof savePng} */ saver) => () => {
    byId("save-menu").hidePopover();
    if (stage.scene) saver(stage.scene, name(), app).catch((error) => app.report(error));
  };
  const saveFigure = async () => {
    const svg = await app.source.figure(app.place);
    download(new Blob([svg], { type: "image/svg+xml" }), `${name()}.svg`);
  };
  const actions = {
    home: () => app.enter(app.catalog.summary.main),
    modules: () => app.setFlat(false),
    flat: () => app.setFlat(true),
    arithmetic: () => app.go({ arithmetic: !app.place.arithmetic }),
    "show-warnings": showWarnings,
    "save-svg": save(saveSvg),
    "save-png": save(savePng),
    "save-figure": save(saveFigure),
    "zoom-in": () => stage.zoomBy(ZOOM_STEP),
    "zoom-out": () => stage.zoomBy(1 / ZOOM_STEP),
    zoom: () => stage.zoomBy(1 / stage.destination.zoom),
    fit: () => stage.fit(),
  };
  for (const [id, action] of Object.entries(actions)) byId(id).onclick = action;

  app.addEventListener("place", () => {
    const { place, catalog } = app;
    const hasGroups = !catalog.summary.plain && catalog.summary.operators > 0;
    const { length: warnings } = catalog.summary.warnings;
    byId("modes").hidden = !app.server || !hasGroups;
    byId("modules").ariaPressed = String(!place.flat);
    byId("flat").ariaPressed = String(place.flat);
    const hasArithmetic = hasGroups && catalog.nodes.roles.entries.includes("arithmetic");
    Object.assign(byId("arithmetic"), {
      hidden: !hasArithmetic,
      disabled: place.flat,
      ariaPressed: String(place.arithmetic || place.flat),
    });
    colour.options[0].text = app.source.status.overlaid ? "Colour by overlay" : "Colour by kind";
    Object.assign(colour, { value: place.colour ?? "", hidden: !catalog.summary.operators });
    Object.assign(byId("show-warnings"), { hidden: !warnings, ariaLabel: counted(warnings, "warning") });
    byId("warning-count").textContent = grouped(warnings);
    showBreadcrumb(app);
    showLegend(app);
  });
  stage.addEventListener("draw", () => {
    const zoom = stage.camera.zoom * 100;
    const text = `${zoom < 9.5 ? zoom.toPrecision(1) : Math.round(zoom)}%`;
    if (byId("zoom").textContent !== text) byId("zoom").textContent = text;
  });
}

/** The controls that work with no model. */
export function startFrame() {
  byId("theme").onclick = toggleTheme;
  byId("notice-close").onclick = () => notify(null);
  const help = /** @type {HTMLDialogElement} */ (byId("shortcuts"));
  byId("help").onclick = () => help.showModal();
  help.onclick = ({ target }) => {
    if (target === help) help.close();
  };
  for (const [panel, leastWidth] of /** @type {const} */ ([
    ["modules-panel", 1100],
    ["inspector", 720],
  ])) {
    showPanel(panel, innerWidth >= leastWidth);
    byId(`toggle-${panel}`).onclick = () => showPanel(panel, Boolean(byId(panel).hidden));
  }
}

/**
 * @param {"modules-panel" | "inspector"} panel
 * @param {boolean} isShown
 */
export function showPanel(panel, isShown) {
  byId(panel).hidden = !isShown;
  byId(`toggle-${panel}`).ariaPressed = String(isShown);
  // A phone has room for one.
  if (isShown && PHONE.matches) showPanel(panel === "inspector" ? "modules-panel" : "inspector", false);
}

/**
 * @param {Catalog} catalog
 * @param {string | null} fileName
 */
export function showModel({ summary, groups }, fileName) {
  const name = fileName || "Model";
  document.title = `${name} · opscope`;
  byId("home").textContent = name;
  document.body.classList.toggle("no-modules", summary.plain || groups.length < 2);
}

function showWarnings() {
  showPanel("inspector", true);
  document.getElementById("warnings")?.scrollIntoView({ block: "nearest" });
}

/** @param {App} app */
function showBreadcrumb(app) {
  const { catalog, place } = app;
  const { main } = catalog.summary;
  const around = place.scope === null ? [] : catalog.ancestors(place.scope).filter((group) => group !== main);
  /** @type {(group: number) => Child[]} */
  const crumb = (group) => {
    const repeat = catalog.repeatOf(group);
    if (repeat !== null) return [stepper(app, repeat)];
    const name = group === main ? "Overview" : catalog.groups[group].name;
    const ariaCurrent = group === (place.scope ?? main) ? "page" : null;
    return [group !== main && icon("right"), make("button", { ariaCurrent, onclick: () => app.enter(group) }, name)];
  };
  const breadcrumb = byId("breadcrumb");
  refill(breadcrumb, [main, ...around.reverse()].flatMap(crumb), app.stage.canvas);
  breadcrumb.scrollLeft = breadcrumb.scrollWidth;
}

/** @param {App} app */
function showLegend({ stage }) {
  const legend = stage.scene?.legend;
  byId("legend").hidden = !legend;
  const steps = legend?.entries.map(([colours, label]) => {
    const step = make("span", {}, label);
    step.style.borderColor = themed(colours);
    return step;
  });
  fill(byId("legend"), make("b", {}, legend?.title), make("div", {}, ...(steps ?? [])));
}
