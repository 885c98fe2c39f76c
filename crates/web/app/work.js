// What the engine is doing, with the button that stops it. The style sheet shows it only once that takes a while.

import { byId } from "./dom.js";
import { bytes } from "./numbers.js";

/** @import { Progress } from "./engine.js" */

/** One job follows another within this time, and together they count as one. */
const GAP_MS = 60;

let timer = 0;

/** @param {Progress | null} progress */
export function showProgress(progress) {
  clearTimeout(timer);
  if (!progress) {
    timer = setTimeout(() => Object.assign(byId("work"), { hidden: true }), GAP_MS);
    return;
  }
  const { phase, done, total } = progress;
  byId("work").hidden = false;
  byId("work-phase").textContent = phase[0].toUpperCase() + phase.slice(1);
  byId("work-amount").textContent = done ? bytes(done) + (total ? ` of ${bytes(total)}` : "") : "";
  byId("work").style.setProperty("--done", done && total ? `${Math.min(done / total, 1) * 100}%` : "0%");
}
