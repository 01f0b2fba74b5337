// The tables of functions and of groups, which follow the selection.

const FIRST_ROWS = 25;

function byMagnitude(field) {
  return (a, b) => Math.abs(b[field]) - Math.abs(a[field]);
}

/** `order` is a field, with "-" to reverse it. Returns the options that mark it in the table. */
function sortRows(model, rows, columns, order, actions) {
  const column = columns.find(({ field }) => field === order.replace(/^-/, ""));
  const onSort = ({ field }) => actions.change({ sort: field === order ? `-${field}` : field });
  if (!column) return { onSort };
  const { field, format } = column;
  const isText = format === "text" || format === "place";
  const textOf = (row) =>
    (format === "place" ? model.placeOf(row.file, row.line, row.entry.library) : (row[field] ?? "")).toLowerCase();
  if (isText) for (const row of rows) row.sortText = textOf(row);
  rows.sort(isText ? (a, b) => (a.sortText > b.sortText) - (a.sortText < b.sortText) : byMagnitude(field));
  if (order.startsWith("-")) rows.reverse();
  return { onSort, sortedBy: field, isAscending: isText !== order.startsWith("-") };
}

/** There may be tens of thousands, of which a few are drawn, so most fields are computed on demand. */
class FunctionRow {
  constructor(model, entry) {
    this.model = model;
    this.entry = entry;
    this.name = entry.name;
    this.file = entry.file;
    this.line = entry.line;
    this.self = model.totals.self[entry.id];
    this.inclusive = model.totals.inclusive[entry.id];
  }

  get self_points() {
    const { totals } = this.model;
    return totals.shareError(this.self, totals.selfVariance[this.entry.id]);
  }

  get inclusive_points() {
    const { totals } = this.model;
    return totals.shareError(this.inclusive, totals.inclusiveVariance[this.entry.id]);
  }

  get style() {
    return this.model.styleFor(this.self);
  }
}

export class FunctionList {
  /** `view` is "flat" or "inclusive". */
  constructor(model, view, { sort, all }, matches, actions) {
    Object.assign(this, { model, view, actions });
    const { comparison, columns } = model.data;
    const hidden = new Set(view === "inclusive" && !all && !matches ? model.metric.startup : []);
    const entries =
      comparison && !model.isFiltered ? comparison.order.map((id) => model.functions[id]) : model.functionsByName;
    this.kind = comparison && (view === "inclusive" ? 1 : comparison.shown);
    this.rows = (comparison && matches ? [...matches] : entries)
      .filter((entry) => model.isPresent(entry) && !hidden.has(entry.id) && (!matches || matches.has(entry)))
      .map((entry) => this.rowOf(entry));
    // A narrow table keeps the amounts that it is sorted by.
    const swapped = (column) => ({
      ...column,
      kind: { number: "number secondary", "number secondary": "number" }[column.kind] ?? column.kind,
    });
    this.columns = comparison
      ? columns.changes
      : view === "inclusive"
        ? columns.functions.map(swapped)
        : columns.functions;
    const fields = view === "inclusive" ? ["inclusive", "self"] : ["self", "inclusive"];
    const [first, second] = fields.map((field) => model.totals[field]);
    const byCost = ({ entry: { id: a } }, { entry: { id: b } }) =>
      Math.abs(first[b]) - Math.abs(first[a]) || Math.abs(second[b]) - Math.abs(second[a]);
    if (!comparison) this.rows.sort(byCost);
    this.sorting = sortRows(
      model,
      this.rows,
      this.columns,
      sort ?? (!comparison ? fields[0] : model.isFiltered ? "change" : ""),
      actions,
    );
    this.showsAll = Boolean(all);
  }

  rowOf(entry) {
    const { model } = this;
    const { name, file, line } = entry;
    if (entry.changes) return { entry, name, file, line, ...model.changeOf(entry, this.kind) };
    return new FunctionRow(model, entry);
  }

  /** The view's own sentences. Those with figures hold only for the whole recording. */
  notes() {
    const { model } = this;
    const showAll = link("Show all", () => this.actions.change({ all: 1 }), { className: "link more" });
    const blocks = model.metric.sheets?.[this.view].blocks ?? [];
    return blocks
      .filter(({ kind }) => kind === "caption" || (!model.isFiltered && !(kind === "omission" && this.showsAll)))
      .map((block) => sentence(block, ...(block.kind === "omission" ? [" ", showAll] : [])));
  }

  elements() {
    const { model, rows, actions } = this;
    const subject = model.data.comparison?.changes[this.kind].subject ?? "Function";
    if (!rows.length)
      return [sentence({ text: model.size ? "No function matches." : "There are no samples to show." })];
    this.table = new Table(model, this.columns, rows.slice(0, FIRST_ROWS), {
      ...this.sorting,
      subject,
      onChoose: ({ entry }) => actions.select(entry),
    });
    this.table.body.onkeydown = (event) => this.onKey(event);
    return [...this.table.withBatches(rows, FIRST_ROWS), ...this.notes()];
  }

  /** The rows form a single tab stop. */
  mark(selected) {
    const rows = [...(this.table?.body.rows ?? [])];
    this.current = rows.find(({ source }) => source.entry === selected);
    for (const row of rows) {
      row.classList.toggle("selected", row === this.current);
      row.querySelector(".function").tabIndex = row === (this.current ?? rows[0]) ? 0 : -1;
    }
  }

  onKey(event) {
    const { rows } = this.table.body;
    const from = event.target.closest("tr").sectionRowIndex;
    const row = rows[{ ArrowUp: from - 1, ArrowDown: from + 1, Home: 0, End: rows.length - 1 }[event.key]];
    if (!row) return;
    event.preventDefault();
    this.actions.select(row.source.entry, null, { gesture: "stepping" });
    row.querySelector(".function").focus();
  }
}

/** The selection's total, split by the values of a label. */
export function groupRows(model, key) {
  const { labels, passes, data } = model;
  const sums = model.sides.map(({ ofSet }) => labels.group(key, ofSet, passes));
  const inState = (state) =>
    labels.group(
      key,
      model.totals.ofSet,
      passes.map((isKept, set) => isKept && labels.stateOfSet[set] === state),
    );
  const isTask = ["tid", "pid"].includes(key.name);
  const states = isTask && data.states.map((_, state) => inState(state));
  const hasStates = isTask && states.slice(1).some((amounts) => amounts.some(Boolean));
  return key.values
    .filter(({ index }) => sums.some((amounts) => amounts[index]))
    .map((value) => ({
      condition: { key, value },
      name: value.short,
      title: value.command || value.text,
      comm: value.name,
      self: sums.at(-1)[value.index],
      ...(data.comparison && untested(sums.map((amounts) => amounts[value.index]))),
      ...(hasStates && Object.fromEntries(data.states.map((name, state) => [name, states[state][value.index]]))),
    }))
    .sort((a, b) => byMagnitude("self")(a, b) || (a.name > b.name ? 1 : -1));
}

export function groupElements(model, key, { sort }, actions) {
  const { comparison, columns } = model.data;
  const keys = model.labels.keys.map((other) => {
    const button = link(other.title, () => actions.change({ key: other.name, sort: null }), {
      className: "tab",
      id: `group-${other.name}`,
    });
    button.setAttribute("aria-pressed", other === key);
    return button;
  });
  const rows = groupRows(model, key);
  const shown = comparison
    ? [...columns.changes.filter(({ kind }) => kind.includes("number")), columns.groups.at(-2)]
    : columns.groups;
  const sorting = sortRows(model, rows, shown, sort ?? (comparison ? "change" : "self"), actions);
  const table = new Table(model, shown, rows, {
    ...sorting,
    subject: key.title,
    onChoose: ({ condition }) => actions.showOnly(condition),
  });
  return [
    element("div", { className: "choices" }, element("span", { className: "faint" }, "Group by"), ...keys),
    ...table.withBatches(rows, FIRST_ROWS),
  ];
}
