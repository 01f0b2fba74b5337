const CONTEXT_LINES = 3;
const MIN_FOLD_LINES = 6;
const MAX_GAP_LINES = 2000;
/** In a function with over MANY_LINES sampled lines, a line below this share of its cost is folded as cold. */
const COLD_SHARE = 0.005;
const MANY_LINES = 40;
/** A line links to its costliest callee if that call has at least this share of the line. */
const MIN_CALL_SHARE = 0.2;
const COST_HEADINGS = [
  ["number self", "Self"],
  ["number", "Inclusive"],
];

/** The costliest line, or in a comparison the line with the largest significant change. */
export function hottestOf(lines) {
  const weightOf = ({ line, change, inclusive }) => (change ? importanceOf(change) : line ? Math.abs(inclusive) : 0);
  return lines.reduce((best, line) => (weightOf(line) > (best ? weightOf(best) : 0) ? line : best), null);
}

/** A function's sampled lines in one file, with the surrounding source. */
export class Listing {
  /** `context` has the function's `entry`, its `callees`, its `hottest` line and onSelect(entry). */
  constructor(model, file, lines, context) {
    Object.assign(this, { model, file, lines }, context);
    this.excerpts = model.data.sources.filter((excerpt) => excerpt.file === file);
    this.headings = [...(model.comparison ? CHANGE_HEADINGS : COST_HEADINGS), ["number", "Line"], ["", "Source"]];
    this.calleeAt = new Map(
      this.callees
        .filter((callee) => callee.file === file)
        .reverse()
        .map((callee) => [callee.line, callee]),
    );
    this.largest = lines.reduce((max, line) => Math.max(max, this.sizeOf(line)), 0);
  }

  sizeOf({ change, inclusive }) {
    return Math.abs(change ? change.growth : inclusive);
  }

  textOf(number) {
    return this.excerpts.map((excerpt) => excerpt.lines[number - excerpt.first]).find((text) => text !== undefined);
  }

  /** The sampled lines, plus the available text from the function's start to just past the last of them. */
  allLines() {
    const sampled = this.model.comparison ? this.lines : [...this.lines].sort((a, b) => a.line - b.line);
    const all = [];
    let next = this.file === this.entry.file ? this.entry.line : 0;
    const addText = (line) => this.textOf(line) !== undefined && all.push({ line, isUnsampled: true });
    for (const item of sampled) {
      if (item.line > 0) {
        const from = next && item.line - next < MAX_GAP_LINES ? next : item.line - CONTEXT_LINES;
        for (let line = from; line < item.line; line++) addText(line);
        next = item.line + 1;
      }
      all.push(item);
    }
    for (let line = next; next && line < next + CONTEXT_LINES && !this.textOf(line - 1)?.startsWith("}"); line++)
      addText(line);
    return all.map((item, at) =>
      Object.assign(item, { skipsLines: all[at - 1]?.line > 0 && item.line > all[at - 1].line + 1 }),
    );
  }

  isWarm(line) {
    if (line.isUnsampled) return false;
    if (this.lines.length <= MANY_LINES || line === this.hottest) return true;
    if (line.change)
      return line.change.verdict !== "noise" || line.change.size >= COLD_SHARE * this.entry.inclusiveChange.size;
    return this.sizeOf(line) >= COLD_SHARE * Math.abs(this.entry.inclusive);
  }

  rows() {
    const all = this.allLines();
    const isWarm = all.map((line) => this.isWarm(line));
    const isShown = all.map(
      (_, at) => !at || isWarm.slice(Math.max(at - CONTEXT_LINES, 0), at + CONTEXT_LINES + 1).includes(true),
    );
    const rows = [];
    for (let at = 0; at < all.length; ) {
      let end = at + 1;
      while (!isShown[at] && end < all.length && !isShown[end]) end++;
      const group = all.slice(at, end);
      rows.push(...(group.length < MIN_FOLD_LINES ? group.map((line) => this.row(line)) : [this.fold(group)]));
      at = end;
    }
    return rows;
  }

  fold(group) {
    const sum = group.reduce((total, { self = 0 }) => total + self, 0);
    const text = `⋯ ${group.length} cold lines${sum ? `, Self ${this.model.format(sum)}` : ""}`;
    const unfold = () => row.replaceWith(...group.map((line) => this.row(line)));
    const row = element(
      "tr",
      { className: "fold" },
      element("td", { colSpan: this.headings.length }, link(text, unfold)),
    );
    return row;
  }

  row(item) {
    const { model } = this;
    const { line, change, self = 0, inclusive = 0, variance = 0 } = item;
    const figures = model.comparison
      ? changeCells(model, change)
      : [cell("number self", self ? model.format(self) : ""), valueCell(model, inclusive, variance)];
    const call = this.calleeAt.get(line);
    const callee = call && call.inclusive >= MIN_CALL_SHARE * inclusive ? call.entry : null;
    const row = element(
      "tr",
      { className: item === this.hottest ? "hottest" : "" },
      ...figures,
      cell("number faint", line < 0 ? `was ${-line}` : `${line || "?"}`),
      cell(
        line < 0 ? "code faint" : "code",
        item.text || (this.textOf(line) ?? (line ? "" : "(no line information)")),
        callee
          ? element("span", { className: "callee" }, "→ ", functionLink(callee, this.onSelect, { tabIndex: -1 }))
          : "",
      ),
    );
    row.classList.toggle("after-gap", item.skipsLines);
    const colour = change ? { increase: "--grown", decrease: "--shrunk" }[change.verdict] : inclusive && "--heat";
    if (colour) row.style.background = `rgb(var(${colour}) / ${0.05 + (0.35 * this.sizeOf(item)) / this.largest})`;
    return row;
  }

  elements() {
    const { model, excerpts, lines } = this;
    const remarks = [
      !excerpts.length && !lines.some(({ text }) => text) && "source not embedded",
      excerpts[0]?.changed && "modified since recording; lines may be off",
      lines.some(({ isInferred }) => isInferred) &&
        "one side's source is missing, so lines were matched by position, cost and callees",
    ].filter(Boolean);
    const title = model.data.strings[this.file] + (remarks.length ? ` (${remarks.join("; ")})` : "");
    return [element("p", { className: "note" }, title), tableOf(this.headings, this.rows())];
  }
}
