// Names and values as people read them. The page's files are joined into one module, so they share their exported
// names without imports.

export const byId = (id) => document.getElementById(id);

/** Strings become text nodes, so nothing from a profile is ever read as markup. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function cell(className, ...children) {
  return element("td", { className }, ...children);
}

/** A heading is its class and its contents. */
export function tableOf(headings, rows) {
  const cells = headings.map(([className, ...children]) => element("th", { className }, ...children));
  return element("table", {}, element("thead", {}, element("tr", {}, ...cells)), element("tbody", {}, ...rows));
}

export function link(text, onclick, properties = {}) {
  return element("button", { className: "link", type: "button", onclick, ...properties }, text);
}

export function plural(count, noun) {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}

/** A C++ name without its template arguments, for places with little room. */
export function shorten(name) {
  let depth = 0;
  return name
    .replace(/^<|operator[<>=-]+|[<>]|[^<>]+?(?=operator|[<>]|$)/g, (part, at) => {
      if (part === "<" && at) return depth++ ? "" : "<…";
      if (part === ">" && depth) depth--;
      return depth ? "" : part;
    })
    .replaceAll("(anonymous namespace)::", "");
}

/** A name without its scope and parameters: "print" for "go/printer.(*printer).print". */
export function lastPartOf(label) {
  return label.includes("+0x")
    ? label
    : (/(?:::|\.)([a-z_~]\w{3,})(?:<…>)?$/i.exec(label.replace(/(?<=[\w>])\(.*/, ""))?.[1] ?? label);
}

export function formatValue({ kind, factor }, raw) {
  if (kind === "count") return raw.toLocaleString("en-US", { maximumFractionDigits: Math.abs(raw) < 100 ? 1 : 0 });
  const [names, step] = kind === "time" ? [["ns", "µs", "ms", "s"], 1000] : [["B", "KiB", "MiB", "GiB", "TiB"], 1024];
  let value = raw * factor;
  let level = 0;
  for (; level + 1 < names.length && Math.abs(value) >= 999.5; level++) value /= step;
  const size = Math.abs(value);
  return raw ? `${value.toFixed(!level || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2)} ${names[level]}` : "0";
}

export function formatDuration(microseconds) {
  return formatValue({ kind: "time", factor: 1000 }, microseconds);
}

/** As sprep's option takes it. Both ends are in microseconds. */
export function formatRange([from, to]) {
  return `${from / 1e6}:${to / 1e6}`;
}

/** Null if the text is no range. */
export function parseRange(text) {
  const units = { ns: 1e-3, us: 1, µs: 1, ms: 1e3, s: 1e6, "": 1e6, m: 6e7, h: 3.6e9 };
  const ends = text.split(":").map((part, isEnd) => {
    const [, number, unit] = /^\s*([\d.]*)\s*(\S*)\s*$/.exec(part) ?? [];
    if (!part.trim()) return isEnd ? Infinity : 0;
    return number ? Math.round(Number(number) * units[unit]) : NaN;
  });
  return ends.length === 2 && ends[0] < ends[1] ? ends : null;
}

/** Whether a function's name, shortened or not, its file or its library has the text. Throws for a bad pattern. */
export function matcherFor(text, isPattern) {
  const literal = text
    .trim()
    .split(/…|\.\.\./)
    .map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"))
    .join(".*");
  const pattern = new RegExp(isPattern ? text : literal, "i");
  return (entry) =>
    [entry.name, entry.label, entry.path && `${entry.path}:${entry.line}`, entry.library].some(
      (own) => own && pattern.test(own),
    );
}
