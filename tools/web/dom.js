// DOM helpers. The page's scripts are concatenated into one module, so they share exported names without imports.

export const byId = (id) => document.getElementById(id);

/** Strings become text nodes, so nothing from a profile is ever read as markup. */
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function link(text, onclick, properties = {}) {
  return element("button", { className: "link", type: "button", onclick, ...properties }, text);
}

export function option(value, text) {
  return element("option", { value }, text);
}

/** Replaces a panel's contents. If they had the focus, the element with the same id gets it. */
export function refill(panel, ...children) {
  const focusedId = panel.contains(document.activeElement) ? document.activeElement.id : "";
  panel.replaceChildren(...children);
  if (focusedId) byId(focusedId)?.focus({ preventScroll: true });
}

/** A colour swatch with its meaning. */
export function legendKey(colour, ...children) {
  const key = element("span", { className: "key" }, ...children);
  key.style.setProperty("--key", colour);
  return key;
}

/** Clears a canvas at the screen's resolution, and returns a context that draws in CSS pixels. */
export function startPainting(canvas, width, height) {
  const ratio = window.devicePixelRatio;
  Object.assign(canvas, { width: width * ratio, height: height * ratio });
  canvas.style.height = `${height}px`;
  const context = canvas.getContext("2d");
  context.scale(ratio, ratio);
  return context;
}

/** Distinct colours for the functions of a chart, by rank. */
export function chartColour(rank) {
  return `hsl(${(24 + 137.5 * rank) % 360} 62% 62%)`;
}
