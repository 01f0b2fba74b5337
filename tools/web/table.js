// Draws every table: those of a sheet, whose rows bring their cells, and those that the page fills, whose rows are
// objects with the fields that the columns name. The columns come from tools/views in both cases.

const LETTER_WIDTH = 7.3;
const CELL_PADDING = 30;

function cellText(model, { format, field }, row) {
  if (format === "place") return model.placeOf(row.file, row.line, row.entry?.library);
  const value = row[field];
  if (format === "text") return field === "name" && row.entry ? null : (value ?? "");
  if (value === undefined || Number.isNaN(value) || (!value && !["total", "change", "points"].includes(format)))
    return "";
  if (format === "share") return model.share(value);
  if (format === "rowShare") return formatShare(value, row.self);
  if (format === "change") return model.formatChange(value);
  return format === "points" ? fixed(value, 1) : format === "count" ? `${value}` : model.format(value);
}

export function functionLink(entry, onclick) {
  return link(entry.forms.at(-1), onclick, { title: entry.name, className: `link function ${entry.owner}`, entry });
}

/** Gives each function in a table the longest form of its name that its column has room for. */
export function fitNames(root) {
  const tables = [...root.querySelectorAll("table")].map((table) => [
    table,
    table.querySelector("th.name")?.clientWidth,
  ]);
  for (const [table, width] of tables)
    for (const name of width ? table.querySelectorAll("td.name .function") : [])
      name.textContent = nameWithin(name.entry, (width - CELL_PADDING) / LETTER_WIDTH - (name.indent ?? 0));
}

/**
 * `options` may have `subject`, the heading of a column without one; `onChoose(row)`; `decorate(column, row, text)`, which
 * returns a cell's own contents or nothing; and `onSort(column)` with `sortedBy`, a field.
 */
export class Table {
  /** `rows` decides which columns have values. */
  constructor(model, columns, rows, options) {
    Object.assign(this, { model }, options);
    this.columns = columns.filter(
      (column) => !column.needsValues || rows.some((row) => row.cells || cellText(model, column, row)),
    );
    this.body = element("tbody", {});
    const headings = this.columns.map((column, at) => this.heading(column, at));
    const table = element("table", {}, element("thead", {}, element("tr", {}, ...headings)), this.body);
    this.element = element("div", { className: "wide" }, table);
  }

  /** A narrow table keeps a share, and drops the amount before it. */
  classOf(at) {
    return `${this.columns[at].kind}${this.columns[at + 1]?.format === "share" ? " amount" : ""}${this.columns[at].format === "share" ? " share" : ""}`;
  }

  heading(column, at) {
    const span = (className, text) => element("span", { className }, text);
    const text =
      column.format === "share"
        ? element("span", {}, span("long-heading", column.heading), span("short-heading", this.columns[at - 1].heading))
        : (column.heading ?? this.subject);
    const isSortable = this.onSort && column.format !== "points";
    const heading = element(
      "th",
      { className: this.classOf(at) },
      isSortable ? link(text, () => this.onSort(column), { id: `sort-${at}` }) : text,
    );
    if (column.field === this.sortedBy && this.columns[at + 1]?.format !== "share")
      heading.setAttribute("aria-sort", this.isAscending ? "ascending" : "descending");
    return heading;
  }

  contents(column, row, text) {
    const own = this.decorate?.(column, row, text);
    if (own) return own;
    const choose = () => this.onChoose(row);
    if (column.kind === "name" && row.entry) {
      const name = text === null ? functionLink(row.entry, choose) : link(text, choose);
      name.indent = row.indent;
      return [element("div", {}, row.mark ? element("span", { className: "mark" }, row.mark) : "", name)];
    }
    if (column.kind === "command" && row.condition)
      return [link(text, choose, { title: row.title ?? row.condition.value.text })];
    return [
      column.format === "place" && row.entry && row.place && !this.columns.some(({ kind }) => kind === "name")
        ? link(text, choose)
        : text,
    ];
  }

  row(row) {
    const cells = this.columns.map((column, at) => {
      const text = row.cells ? row.cells[at] : cellText(this.model, column, row);
      const cell = element("td", { className: this.classOf(at) }, ...this.contents(column, row, text));
      if (row.indent && ["name", "code"].includes(column.kind)) cell.style.setProperty("--indent", `${row.indent}ch`);
      return cell;
    });
    return element("tr", { className: row.style ?? "", source: row }, ...cells);
  }

  add(rows) {
    this.body.append(...rows.map((row) => this.row(row)));
    return this;
  }

  /** The table with its first rows, and a link that adds more. */
  withBatches(rows, count) {
    const more = link("", () => extend(Math.max(this.body.rows.length, 100)), { className: "link more" });
    const extend = (size) => {
      this.add(rows.slice(this.body.rows.length, this.body.rows.length + size));
      more.textContent = `Show more (${plural(rows.length, "row")} in all)`;
      more.hidden = this.body.rows.length === rows.length;
      if (this.element.isConnected) fitNames(this.element);
    };
    extend(count);
    return [this.element, more];
  }
}
