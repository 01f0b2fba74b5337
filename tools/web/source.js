const CONTEXT = 3;
const SHORTEST_FOLD = 6;
const MOST_LINES_UNFOLDED = 2000;
/** In a function with many sampled lines, those with less of it than this are cold too. */
const COLD_SHARE = 0.005;
const MANY_LINES = 40;
/** Of its line. */
const NOTABLE_CALL = 0.2;

/** Where to look first: the costliest line, or in a comparison the largest real change. */
export function hottestOf(lines) {
  const weightOf = ({ line, change, inclusive }) => (change ? importanceOf(change) : line ? Math.abs(inclusive) : 0);
  return lines.reduce((best, line) => (weightOf(line) > (best ? weightOf(best) : 0) ? line : best), null);
}

/** A function's lines in one file, among the source around them. */
export class Listing {
  /** `context` has the function's `entry`, its `callees`, its `hottest` line and onSelect(entry). */
  constructor(model, file, lines, context) {
    Object.assign(this, { model, file, lines }, context);
    this.excerpts = model.data.sources.filter((excerpt) => excerpt.file === file);
    this.columnCount = model.comparison ? CHANGE_HEADINGS.length + 2 : 4;
    this.calleeAt = new Map(
      this.callees
        .filter((callee) => callee.file === file)
        .reverse()
        .map((callee) => [callee.line, callee]),
    );
    this.largest = lines.reduce((most, line) => Math.max(most, this.sizeOf(line)), 0);
  }

  sizeOf({ change, inclusive }) {
    return Math.abs(change ? change.growth : inclusive);
  }

  textOf(number) {
    return this.excerpts.map((excerpt) => excerpt.lines[number - excerpt.first]).find((text) => text !== undefined);
  }

  /** The sampled lines, and whatever text there is from the function's start to just past the last. */
  allLines() {
    const sampled = this.model.comparison ? this.lines : [...this.lines].sort((a, b) => a.line - b.line);
    const all = [];
    let next = this.file === this.entry.file ? this.entry.line : 0;
    const addText = (line) => this.textOf(line) !== undefined && all.push({ line, isPlain: true });
    for (const own of sampled) {
      if (own.line > 0) {
        const from = next && own.line - next < MOST_LINES_UNFOLDED ? next : own.line - CONTEXT;
        for (let line = from; line < own.line; line++) addText(line);
        next = own.line + 1;
      }
      all.push(own);
    }
    for (let line = next; next && line < next + CONTEXT && !this.textOf(line - 1)?.startsWith("}"); line++)
      addText(line);
    return all.map((own, at) =>
      Object.assign(own, { skipsLines: all[at - 1]?.line > 0 && own.line > all[at - 1].line + 1 }),
    );
  }

  isWarm(line) {
    if (line.isPlain) return false;
    if (this.lines.length <= MANY_LINES || line === this.hottest) return true;
    if (line.change)
      return line.change.verdict !== "noise" || line.change.size >= COLD_SHARE * this.entry.inclusiveChange.size;
    return this.sizeOf(line) >= COLD_SHARE * Math.abs(this.entry.inclusive);
  }

  rows() {
    const all = this.allLines();
    const isWarm = all.map((line) => this.isWarm(line));
    const isShown = all.map((_, at) => !at || isWarm.slice(Math.max(at - CONTEXT, 0), at + CONTEXT + 1).includes(true));
    const rows = [];
    for (let at = 0; at < all.length; ) {
      let end = at + 1;
      while (!isShown[at] && end < all.length && !isShown[end]) end++;
      const stretch = all.slice(at, end);
      rows.push(...(stretch.length < SHORTEST_FOLD ? stretch.map((line) => this.row(line)) : [this.fold(stretch)]));
      at = end;
    }
    return rows;
  }

  fold(stretch) {
    const sum = stretch.reduce((total, { self = 0 }) => total + self, 0);
    const text = `⋯ ${stretch.length} cold lines${sum ? `, with ${this.model.format(sum)} in themselves` : ""}`;
    const unfold = () => row.replaceWith(...stretch.map((line) => this.row(line)));
    const row = element("tr", { className: "fold" }, element("td", { colSpan: this.columnCount }, link(text, unfold)));
    return row;
  }

  row(own) {
    const { model } = this;
    const { line, change, self = 0, inclusive = 0, variance = 0 } = own;
    const figures = model.comparison
      ? changeCells(model, change)
      : [cell("number own", self ? model.format(self) : ""), valueCell(model, inclusive, variance)];
    const call = this.calleeAt.get(line);
    const callee = call && call.inclusive >= NOTABLE_CALL * inclusive ? call.entry : null;
    const row = element(
      "tr",
      { className: own === this.hottest ? "hottest" : "" },
      ...figures,
      cell("number faint", line < 0 ? `was ${-line}` : `${line || "?"}`),
      cell(
        line < 0 ? "code faint" : "code",
        own.text || (this.textOf(line) ?? (line ? "" : "(code that the compiler gave no line)")),
        callee
          ? element("span", { className: "callee" }, "→ ", functionLink(callee, this.onSelect, { tabIndex: -1 }))
          : "",
      ),
    );
    row.classList.toggle("after-gap", own.skipsLines);
    const colour = change ? { increase: "--grown", decrease: "--shrunk" }[change.verdict] : inclusive && "--heat";
    if (colour) row.style.background = `rgb(var(${colour}) / ${0.05 + (0.35 * this.sizeOf(own)) / this.largest})`;
    return row;
  }

  elements() {
    const { model, excerpts, lines } = this;
    const remarks = [
      !excerpts.length && !lines.some(({ text }) => text) && "its text is not in this page",
      excerpts[0]?.changed && "changed since; lines may be off",
      lines.some(({ isInferred }) => isInferred) &&
        "one side's text is gone, so lines were matched by position, cost and callees",
    ].filter(Boolean);
    const figures = model.comparison
      ? CHANGE_HEADINGS
      : [
          ["number own", "In itself"],
          ["number", "With callees"],
        ];
    return [
      element(
        "p",
        { className: "note" },
        model.data.strings[this.file],
        remarks.length ? ` (${remarks.join("; ")})` : "",
      ),
      tableOf([...figures, ["number", "Line"], ["", "Source"]], this.rows()),
    ];
  }
}
