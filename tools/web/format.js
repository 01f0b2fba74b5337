export function plural(count, noun) {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Elides a C++ name's template arguments. */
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

/** In the syntax of sprep's --time. Both ends are in microseconds. */
export function formatRange([from, to]) {
  return `${from / 1e6}:${to / 1e6}`;
}

/** Returns null for an invalid range. */
export function parseRange(text) {
  const units = { ns: 1e-3, us: 1, µs: 1, ms: 1e3, s: 1e6, "": 1e6, m: 6e7, h: 3.6e9 };
  const ends = text.split(":").map((part, isEnd) => {
    const [, number, unit] = /^\s*([\d.]*)\s*(\S*)\s*$/.exec(part) ?? [];
    if (!part.trim()) return isEnd ? Infinity : 0;
    return number ? Math.round(Number(number) * units[unit]) : NaN;
  });
  return ends.length === 2 && ends[0] < ends[1] ? ends : null;
}

/** A predicate that matches a function's full or short name, file or library. Throws if the pattern is invalid. */
export function matcherFor(text, isPattern) {
  const literal = text
    .trim()
    .split(/…|\.\.\./)
    .map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"))
    .join(".*");
  const pattern = new RegExp(isPattern ? text : literal, "i");
  return (entry) =>
    [entry.name, entry.label, entry.path && `${entry.path}:${entry.line}`, entry.library].some(
      (field) => field && pattern.test(field),
    );
}
