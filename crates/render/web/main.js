// Starts the viewer, served or offline.

import { byId } from "./dom.js";
import { acceptFiles, watch } from "./files.js";
import { Offline } from "./offline.js";
import { Served } from "./served.js";
import { Viewer } from "./viewer.js";

const boot = JSON.parse(byId("boot").textContent ?? "");
const source = boot.parts ? new Offline(boot) : new Served(boot);
const viewer = new Viewer(source, Boolean(boot.dark));
const show = (/** @type {boolean} */ keepsView) => viewer.show(keepsView);

if (source instanceof Served) acceptFiles(source, show);
if (source.status.name === null) {
  await viewer.showNothing();
} else {
  await show(false);
  if (source instanceof Served) watch(source, show);
}
