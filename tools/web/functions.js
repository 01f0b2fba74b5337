const TABLE_ROW_HEIGHT = 22;
const OVERSCAN_ROWS = 12;

/** A value, its share and the share's margin of error. A narrow table shows only the share. */
export function valueCell(model, value, variance) {
  const part = (className, text) => element("span", { className }, value ? text : "");
  return cell(
    "number",
    part("amount", model.format(value)),
    " ",
    part("share", model.share(value)),
    " ",
    model.metric.isSampled && !model.comparison ? part("error faint", model.shareError(value, variance)) : "",
  );
}

export const CHANGE_HEADINGS = [
  ["number side", "Base"],
  ["number side", "New"],
  ["number", "Change"],
  ["number interval", "95% CI"],
];

export function changeCells(model, change) {
  const { base, now, growth } = change ?? {};
  const texts = change
    ? [model.format(base), model.format(now), model.formatChange(growth), model.formatInterval(change)]
    : ["", "", "", ""];
  const cells = CHANGE_HEADINGS.map(([className], at) => cell(className, texts[at]));
  if (change) Object.assign(cells[2], { className: `number ${change.verdict}`, title: model.describeChange(change) });
  return cells;
}

export function functionLink(entry, onSelect, properties) {
  return link(entry.label, () => onSelect(entry), {
    title: entry.name,
    className: `link ${entry.owner}`,
    ...properties,
  });
}

/** "added", "removed" or "". */
export function presenceOf({ inclusiveChange: change }) {
  return !change?.size || (change.base && change.now) ? "" : change.base ? "removed" : "added";
}

/** A column sorts by its `measure`, descending, or else by its `text`. */
function columnsOf(model) {
  const size = (key) => (entry) => Math.abs(entry[key]);
  const names = [
    { key: "name", heading: ["name", "Function"], text: (entry) => entry.name },
    {
      key: "place",
      heading: ["place", "Where"],
      text: ({ file, line, library }) => model.locationOf(file, line, library),
    },
  ];
  if (model.comparison) {
    const [base, now, [kind], interval] = CHANGE_HEADINGS;
    return [
      { key: "base", heading: base, measure: ({ change }) => change.base },
      { key: "new", heading: now, measure: ({ change }) => change.now },
      {
        key: "change",
        isDefault: true,
        heading: [kind, model.comparison.isInclusive ? "Inclusive change" : "Self change"],
        measure: ({ change }) => importanceOf(change),
      },
      { key: "interval", heading: interval, measure: ({ change }) => change.high - change.low },
      ...names,
    ];
  }
  return [
    { key: "self", isDefault: true, heading: ["number", "Self"], measure: size("self") },
    { key: "inclusive", heading: ["number", "Inclusive"], measure: size("inclusive") },
    ...(model.whole.waiting
      ? [{ key: "waiting", heading: ["number waiting", "Waiting"], measure: size("waiting") }]
      : []),
    ...names,
  ];
}

/** The sortable function table. Only rows near the viewport are in the DOM, and they form a single tab stop. */
export class FunctionTable {
  /** `listener` has onSelect(entry, gesture) and onSort(order). An order is a column's key, with "-" to reverse it. */
  constructor(frame, model, listener) {
    Object.assign(this, { frame, model, listener, first: 0 });
    frame.onscroll = () => this.onScroll();
    frame.onkeydown = (event) => this.onKey(event);
  }

  arrange(order, matches) {
    const { model } = this;
    this.columns = columnsOf(model);
    this.isReversed = order.startsWith("-");
    this.sortBy =
      this.columns.find(({ key }) => key === order.replace("-", "")) ?? this.columns.find(({ isDefault }) => isDefault);
    const { measure, text } = this.sortBy;
    const listed = model.functions.filter((entry) => model.isPresent(entry) && (!matches || matches.has(entry)));
    const keys = text ? [] : new Float64Array(model.functions.length);
    for (const entry of listed) keys[entry.id] = text ? text(entry).toLowerCase() : -measure(entry);
    const direction = this.isReversed ? -1 : 1;
    const compare = (a, b) =>
      keys[a.id] < keys[b.id] ? -direction : keys[a.id] > keys[b.id] ? direction : b.inclusive - a.inclusive;
    this.entries = listed.sort(compare);
    this.frame.scrollTop = 0;
  }

  select(entry, scrollsToIt) {
    const { frame } = this;
    const top = this.entries.indexOf(entry) * TABLE_ROW_HEIGHT;
    this.selected = entry;
    this.draw();
    if (!scrollsToIt || top < 0) return;
    frame.scrollTop = Math.max(Math.min(frame.scrollTop, top), top + 3 * TABLE_ROW_HEIGHT - frame.clientHeight);
    this.onScroll();
  }

  onScroll() {
    if (Math.abs(this.firstWanted() - this.first) > OVERSCAN_ROWS / 2) this.draw();
  }

  onKey(event) {
    const page = Math.floor(this.frame.clientHeight / TABLE_ROW_HEIGHT) - 2;
    const step = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Home: -Infinity, End: Infinity }[
      event.key
    ];
    if (!step || !this.entries.length) return;
    event.preventDefault();
    const at = Math.min(Math.max(this.entries.indexOf(this.selected) + step, 0), this.entries.length - 1);
    this.listener.onSelect(this.entries[at], "stepping");
    this.frame.querySelector(".selected .link")?.focus({ preventScroll: true });
  }

  firstWanted() {
    return Math.max(Math.floor(this.frame.scrollTop / TABLE_ROW_HEIGHT) - OVERSCAN_ROWS, 0);
  }

  row(entry, isTabStop) {
    const { model } = this;
    const name = functionLink(entry, this.listener.onSelect, { tabIndex: isTabStop ? 0 : -1 });
    const presence = presenceOf(entry);
    const figures = model.comparison
      ? changeCells(model, entry.change)
      : [valueCell(model, entry.self, entry.selfVariance), valueCell(model, entry.inclusive, entry.inclusiveVariance)];
    if (this.columns.some(({ key }) => key === "waiting"))
      figures.push(cell("number waiting", entry.waiting ? model.format(entry.waiting) : ""));
    return element(
      "tr",
      { className: entry === this.selected ? "selected" : "" },
      ...figures,
      cell("name", element("div", {}, name, presence && element("span", { className: "tag" }, presence))),
      cell("faint place", model.locationOf(entry.file, entry.line, entry.library)),
    );
  }

  heading(column) {
    const [className, text] = column.heading;
    const order = column === this.sortBy && !this.isReversed ? `-${column.key}` : column.key;
    return [className, link(text, () => this.listener.onSort(order), { id: `sort-${column.key}` })];
  }

  draw() {
    const { frame, entries } = this;
    const focused = frame.contains(document.activeElement) ? document.activeElement : null;
    this.first = Math.min(this.firstWanted(), entries.length);
    const rowCount = Math.ceil(frame.clientHeight / TABLE_ROW_HEIGHT) + 2 * OVERSCAN_ROWS;
    const shown = entries.slice(this.first, this.first + rowCount);
    const tabStop = shown.includes(this.selected) ? this.selected : shown[0];
    const table = tableOf(
      this.columns.map((column) => this.heading(column)),
      shown.map((entry) => this.row(entry, entry === tabStop)),
    );
    const isAscending = Boolean(this.sortBy.text) !== this.isReversed;
    table.tHead.rows[0].cells[this.columns.indexOf(this.sortBy)].setAttribute(
      "aria-sort",
      isAscending ? "ascending" : "descending",
    );
    table.setAttribute("aria-rowcount", entries.length + 1);
    const note = entries.length ? "" : element("p", { className: "note" }, "No matching functions.");
    const content = element("div", {}, table, note);
    content.style.padding = `${this.first * TABLE_ROW_HEIGHT}px 0 ${(entries.length - this.first - shown.length) * TABLE_ROW_HEIGHT}px`;
    frame.replaceChildren(content);
    if (focused)
      (focused.id ? byId(focused.id) : frame.querySelector('tbody [tabindex="0"]'))?.focus({ preventScroll: true });
  }
}
