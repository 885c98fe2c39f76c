// Making elements. Text is only ever set as text, so nothing in a model can become markup.

/** @typedef {Node | string | false | null | undefined} Child */

const SVG = "http://www.w3.org/2000/svg";

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]> | string} [properties] or just the class
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  fill(element, ...children);
  return element;
}

/**
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
}

/**
 * Fills an element again. Children that stay are not touched, so typing goes on. The focus passes from a control that
 * goes to the new one of its name, or else to `heir`.
 * @param {Element} element
 * @param {Child[]} children
 * @param {HTMLElement} heir
 */
export function refill(element, children, heir) {
  const active = element.contains(document.activeElement) ? document.activeElement : null;
  const namesakes = () => [...element.querySelectorAll("button")].filter((it) => it.ariaLabel === active?.ariaLabel);
  const position = active instanceof HTMLButtonElement && active.ariaLabel ? namesakes().indexOf(active) : -1;
  for (const old of [...element.childNodes]) if (!children.includes(old)) old.remove();
  let next = element.firstChild;
  for (const child of children) {
    if (next && child === next) next = next.nextSibling;
    else if (child) element.insertBefore(child instanceof Node ? child : new Text(child), next);
  }
  if (active && !active.isConnected) (namesakes()[position] ?? heir).focus({ preventScroll: true });
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag
 * @param {Record<string, string | number | undefined>} attributes
 * @param {...(Node | string)} children
 */
export function makeSvg(tag, attributes, ...children) {
  const element = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) element.setAttribute(name, String(value));
  }
  element.append(...children);
  return element;
}

/** @param {string} name a symbol of the page */
export function icon(name) {
  return makeSvg("svg", { class: "icon", "aria-hidden": "true" }, makeSvg("use", { href: `#icon-${name}` }));
}

/**
 * @param {string} name
 * @param {string} label
 * @param {() => void} onclick
 */
export function iconButton(name, label, onclick) {
  return make("button", { className: "tool", title: label, ariaLabel: label, onclick }, icon(name));
}

/** @param {string[]} colours for the light and the dark theme */
export function themed(colours) {
  return `light-dark(${colours.join(",")})`;
}

/** @param {string[]} colours */
export function swatch(colours) {
  const element = make("span", "swatch");
  element.style.background = themed(colours);
  return element;
}

/** @param {number} share from 0 to 1 */
export function bar(share) {
  const part = make("span");
  part.style.width = share > 0 ? `max(2px, ${Math.min(share, 1) * 100}%)` : "0";
  return make("span", "bar", part);
}

/**
 * @param {Blob} blob
 * @param {string} name
 */
export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  make("a", { href, download: name.replace(/[^\p{L}\p{N}._-]+/gu, "_").replace(/^[._]+/, "") }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {unknown} problem what was thrown, or a sentence; nothing takes the notice away */
export function notify(problem) {
  const notice = byId("notice");
  notice.hidden = !problem;
  byId("notice-text").textContent = problem instanceof Error ? problem.message : String(problem ?? "");
}

/** @param {"loading" | "ready" | "error"} state */
export function setState(state) {
  document.body.dataset.state = state;
}
