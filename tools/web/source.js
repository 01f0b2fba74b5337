const CONTEXT_LINES = 3;
const MIN_FOLD_LINES = 6;
const MAX_GAP_LINES = 2000;
/** In a function with over MANY_LINES sampled lines, a line below this share of its cost is folded as cold. */
const COLD_SHARE = 0.01;
const MANY_LINES = 12;

export const placeKey = ({ file, line, base_line }) => `${file}:${line || -base_line || 0}`;

/** A function's sampled lines in one file, with the surrounding source. In a comparison they are both sides'. */
export class Listing {
  /** `context` has the function's `entry`, its `callees`, the `notable` places, which never fold, and `actions`. */
  constructor(model, file, lines, context) {
    Object.assign(this, { model, file, lines }, context);
    this.excerpts = model.data.excerpts.filter((excerpt) => excerpt.file === file);
    this.largest = lines.reduce((max, line) => Math.max(max, this.sizeOf(line)), 0);
    this.sum = lines.reduce((sum, line) => sum + this.sizeOf(line), 0);
  }

  sizeOf({ change, inclusive }) {
    return Math.abs(change ?? inclusive ?? 0);
  }

  textOf(number) {
    return this.excerpts.map((excerpt) => excerpt.lines[number - excerpt.first]).find((text) => text !== undefined);
  }

  /** Any line can enter the kernel by an interrupt or a fault, which is not a call. */
  calleeOf({ file, line, inclusive }) {
    const isCall = (call) => call.entry.owner !== "kernel" || this.entry.owner === "kernel";
    const call = this.callees.find((call) => call.file === file && call.line === line && isCall(call));
    return call && Math.abs(call.inclusive) > this.model.data.minCallShare * Math.abs(inclusive) ? call.entry : null;
  }

  /** The sampled lines, plus the available text from the function's start to just past the last of them. */
  allLines() {
    const all = [];
    let next = this.file === this.entry.file ? this.entry.line : 0;
    const addText = (line) =>
      this.textOf(line) !== undefined && all.push({ file: this.file, line, style: "dim", isUnsampled: true });
    for (const item of this.lines) {
      if (item.line > 0) {
        const from = next && item.line - next < MAX_GAP_LINES ? next : item.line - CONTEXT_LINES;
        for (let line = from; line < item.line; line++) addText(line);
        next = item.line + 1;
      }
      all.push(item);
    }
    for (let line = next; next && line < next + CONTEXT_LINES && !/^(\S.*)?\}$|^\}/.test(this.textOf(line - 1)); line++)
      addText(line);
    return all.map((item, at) => ({ ...item, skipsLines: all[at - 1]?.line > 0 && item.line > all[at - 1].line + 1 }));
  }

  isWarm(line) {
    if (line.isUnsampled) return false;
    if (this.lines.length <= MANY_LINES || this.notable.includes(placeKey(line))) return true;
    return line.verdict
      ? line.verdict !== "noise"
      : this.sizeOf(line) >= COLD_SHARE * Math.min(this.sum, Math.abs(this.model.totals.inclusive[this.entry.id]));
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
    const text = `⋯ ${group.length} lines${sum ? `, ${this.model.format(sum)} self` : ""}`;
    const unfold = () => row.replaceWith(...group.map((line) => this.row(line)));
    const row = element(
      "tr",
      { className: "fold" },
      element("td", { colSpan: this.table.columns.length }, link(text, unfold)),
    );
    return row;
  }

  row(item) {
    const { line, base_line, verdict, style } = item;
    const text = item.text || (this.textOf(line) ?? (line || base_line ? "" : this.model.data.phrases.noLine));
    const row = this.table.row({
      ...item,
      entry: null,
      number: `${line || "?"}`,
      text,
      callee: item.inclusive && this.calleeOf(item),
    });
    row.dataset.place = placeKey(item);
    row.classList.toggle("after-gap", item.skipsLines);
    const colour = verdict ? { hot: "--grown", good: "--shrunk" }[style] : item.inclusive && "--heat";
    if (colour) row.style.background = `rgb(var(${colour}) / ${0.04 + (0.26 * this.sizeOf(item)) / this.largest})`;
    return row;
  }

  elements() {
    const { model, lines, file } = this;
    const { comparison, columns, strings, fileNotes } = model.data;
    const decorate = ({ kind }, { callee }, text) =>
      kind === "code" &&
      callee && [
        text,
        element(
          "span",
          { className: "callee" },
          "→ ",
          functionLink(callee, () => this.actions.select(callee)),
        ),
      ];
    this.table = new Table(model, comparison ? columns.lineChanges : columns.listing, lines, { decorate });
    this.table.body.append(...this.rows());
    const isInferred = lines.some((line) => line.isInferred);
    return [
      sentence({ text: `${strings[file]}${fileNotes[file] ?? ""}` }),
      isInferred
        ? sentence({
            kind: "warning",
            text: "One side's source is missing, so lines were matched by position, cost and callees.",
          })
        : "",
      this.table.element,
    ];
  }
}
