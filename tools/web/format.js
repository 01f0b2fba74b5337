const WITH_COMMAS = new Intl.NumberFormat("en-US");

export function plural(count, noun) {
  return `${WITH_COMMAS.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Like printf, which rounds an exact tie to even, where toFixed rounds it up. */
export function fixed(value, decimals) {
  const scale = 10 ** decimals;
  const isTie = Number.isInteger(value * 2 ** (decimals + 1)) && Math.abs((value * scale) % 1) === 0.5;
  return (isTie ? (2 * Math.round((value * scale) / 2)) / scale : value).toFixed(decimals);
}

/** The metric brings the steps of its unit, as [limit, size, decimals, name]; a plain number has none. */
export function formatValue({ steps, factor }, raw) {
  if (!steps.length) return Math.abs(raw) < 100 && raw % 1 ? fixed(raw, 1) : WITH_COMMAS.format(Number(fixed(raw, 0)));
  const [, size, decimals, name] = steps.find(([limit]) => Math.abs(raw * factor) < limit) ?? steps.at(-1);
  return raw ? `${fixed((raw * factor) / size, decimals)} ${name}`.trim() : "0";
}

export function formatShare(value, whole) {
  return `${fixed(whole ? (100 * value) / whole : 0, 1)}%`;
}

/** Fills each %s of a phrase from tools/views. */
export function fill(phrase, ...values) {
  return phrase.replaceAll("%s", () => values.shift());
}

/** The longest form of a function's name that has at most this many letters, or else the shortest. */
export function nameWithin({ forms }, letters) {
  return forms.find((form) => form.length <= letters) ?? forms.at(-1);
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

/** The part that two ranges share; null if there is none. */
export function overlap(a, b) {
  const ends = a && [Math.max(a[0], b[0]), Math.min(a[1], b[1])];
  return ends && ends[0] < ends[1] ? ends : null;
}
