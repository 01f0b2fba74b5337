// DOM helpers. The page's scripts are concatenated into one module, so they share exported names without imports.

export const byId = (id) => document.getElementById(id);

/** Strings become text nodes, so nothing from a profile is ever read as markup. */
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function cell(className, ...children) {
  return element("td", { className }, ...children);
}

/** A heading is [className, ...children]. */
export function tableOf(headings, rows) {
  const cells = headings.map(([className, ...children]) => element("th", { className }, ...children));
  return element("table", {}, element("thead", {}, element("tr", {}, ...cells)), element("tbody", {}, ...rows));
}

export function link(text, onclick, properties = {}) {
  return element("button", { className: "link", type: "button", onclick, ...properties }, text);
}
