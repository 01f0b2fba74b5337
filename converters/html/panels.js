const ROWS_AT_A_TIME = 200;
const NEIGHBOURS_SHOWN = 3;
const CONTEXT = 3;

/** Strings become text nodes, so nothing from a profile is ever read as markup. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function cell(className, ...children) {
  return element("td", { className }, ...children);
}

function table(headings, rows) {
  const cells = headings.map(([className, ...children]) => element("th", { className }, ...children));
  return element("table", {}, element("thead", {}, element("tr", {}, ...cells)), element("tbody", {}, ...rows));
}

function valueCells(model, value) {
  return [cell("number", value ? model.format(value) : ""), cell("number faint", value ? model.share(value) : "")];
}

function nameCell(entry, onSelect) {
  return cell(
    "name",
    element("button", { className: "link", title: entry.name, onclick: () => onSelect(entry) }, entry.label),
  );
}

export function describeChange(model, entry) {
  const change = entry.now - entry.base;
  return `${change > 0 ? "+" : ""}${model.format(change)}`;
}

/** The sortable list of functions. */
export class FunctionTable {
  constructor(container, model, onSelect) {
    Object.assign(this, { container, model, onSelect, matches: null, selected: null, limit: ROWS_AT_A_TIME });
    const { compares } = model.data;
    const realFirst = (entry) =>
      entry.verdict === "noise" ? -1 / (1 + Math.abs(entry.now - entry.base)) : Math.abs(entry.now - entry.base);
    const value = (heading, key) => ({
      heading,
      span: 2,
      order: (a, b) => Math.abs(b[key]) - Math.abs(a[key]),
      cells: (entry) => valueCells(model, entry[key]),
    });
    const change = {
      heading: `Change ${compares}`,
      span: 2,
      order: (a, b) => realFirst(b) - realFirst(a),
      cells: (entry) => [
        cell(`number ${entry.verdict}`, describeChange(model, entry)),
        cell(entry.verdict, entry.verdict),
      ],
    };
    const place = (entry) => model.place(entry.file, entry.line, entry.library);
    this.columns = [
      ...(compares ? [change] : []),
      value("In itself", "self"),
      value("With callees", "inclusive"),
      {
        heading: "Function",
        span: 1,
        order: (a, b) => a.name.localeCompare(b.name),
        cells: (entry) => [nameCell(entry, onSelect)],
      },
      {
        heading: "Where",
        span: 1,
        order: (a, b) => place(a).localeCompare(place(b)),
        cells: (entry) => [cell("faint place", place(entry))],
      },
    ];
    this.sortBy = this.columns[0];
    this.direction = 1;
  }

  entries() {
    const shown = this.model.functions.filter(
      (entry) => (entry.inclusive || entry.base || entry.now) && (!this.matches || this.matches.has(entry)),
    );
    return shown.sort((a, b) => this.direction * this.sortBy.order(a, b) || b.inclusive - a.inclusive);
  }

  sort(column) {
    this.direction = column === this.sortBy ? -this.direction : 1;
    this.sortBy = column;
    this.draw();
    this.container.querySelector("[aria-sort] button").focus();
  }

  select(entry) {
    this.selected = entry;
    for (const [shown, row] of this.rows) row.classList.toggle("selected", shown === entry);
  }

  draw() {
    const entries = this.entries();
    this.rows = new Map(
      entries
        .slice(0, this.limit)
        .map((entry) => [entry, element("tr", {}, ...this.columns.flatMap((column) => column.cells(entry)))]),
    );
    const headings = this.columns.map((column) => [
      column.span > 1 ? "number" : "",
      element("button", { className: "link", onclick: () => this.sort(column) }, column.heading),
    ]);
    this.container.replaceChildren(table(headings, [...this.rows.values()]));
    this.container.querySelectorAll("th").forEach((heading, at) => {
      heading.colSpan = this.columns[at].span;
      if (this.columns[at] === this.sortBy)
        heading.setAttribute("aria-sort", this.direction > 0 === heading.colSpan > 1 ? "descending" : "ascending");
    });
    const showMore = () => {
      this.limit += 5 * ROWS_AT_A_TIME;
      this.draw();
    };
    if (entries.length > this.limit)
      this.container.append(
        element(
          "button",
          { className: "link note", onclick: showMore },
          `Show more of the ${entries.length} functions`,
        ),
      );
    this.select(this.selected);
  }
}

function neighbourTable(model, heading, rows, onSelect, limit = NEIGHBOURS_SHOWN) {
  const toRow = (row) =>
    element(
      "tr",
      {},
      ...valueCells(model, row.inclusive),
      nameCell(row.entry, onSelect),
      cell("faint", model.place(row.file, row.line, "")),
    );
  const made = element(
    "div",
    { className: "neighbours" },
    rows.length
      ? table([["number", "With callees"], [""], ["", heading], ["", "At"]], rows.slice(0, limit).map(toRow))
      : "",
  );
  const showAll = () => made.replaceWith(neighbourTable(model, heading, rows, onSelect, rows.length));
  if (rows.length > limit)
    made.append(element("button", { className: "link note", onclick: showAll }, `Show all ${rows.length}`));
  return made;
}

function sourceTable(model, entry, file, lines) {
  const excerpts = model.data.sources.filter((excerpt) => excerpt.file === file);
  const textOf = (number) =>
    excerpts.map((excerpt) => excerpt.lines[number - excerpt.first]).find((text) => text !== undefined);
  // The text is the new side's; the base's lines have other numbers.
  const hasText = !(model.data.compares && model.metric.name === "base");
  const sampled = new Map(lines.map((row) => [row.line, row]));
  const numbers = new Set(sampled.keys());
  for (const line of [...sampled.keys(), ...(file === entry.file ? [entry.line] : [])]) {
    for (let near = line - CONTEXT; near <= line + CONTEXT; near++) {
      if (hasText && textOf(near) !== undefined && (file !== entry.file || near >= entry.line)) numbers.add(near);
      if (near >= line && textOf(near)?.startsWith("}")) break;
    }
  }
  const rows = [...numbers]
    .sort((a, b) => a - b)
    .map((number) => {
      const { self = 0, inclusive = 0 } = sampled.get(number) ?? {};
      const row = element(
        "tr",
        {},
        cell("number", self ? model.share(self) : ""),
        cell("number", inclusive ? model.share(inclusive) : ""),
        cell("number faint", `${number || "?"}`),
        cell("code", (hasText && textOf(number)) || ""),
      );
      if (inclusive) row.style.background = `rgb(var(--heat) / ${0.05 + (0.4 * inclusive) / entry.inclusive})`;
      return row;
    });
  const state = !excerpts.length
    ? " (its text is not in this page)"
    : excerpts[0].changed
      ? " (changed since; lines may be off)"
      : "";
  return [
    element("p", { className: "note" }, model.data.strings[file] + state),
    table(
      [
        ["number", "In itself"],
        ["number", "With callees"],
        ["number", "Line"],
        ["", "Source"],
      ],
      rows,
    ),
  ];
}

/** The selected function: who calls it, what it calls, and its source. */
export function drawDetails(container, model, entry, onSelect) {
  const { callers, callees, lines } = model.details(entry);
  const files = [...new Set(lines.map((row) => row.file))].filter((file) => model.data.strings[file]);
  const amount = (value) => `${model.format(value)} (${model.share(value)})`;
  const hadFocus = container.contains(document.activeElement);
  container.replaceChildren(
    element("h2", { tabIndex: -1 }, entry.name),
    element(
      "p",
      { className: "note" },
      `${amount(entry.self)} in itself, ${amount(entry.inclusive)} with callees${entry.library ? `; in ${entry.library}` : ""}`,
    ),
    neighbourTable(model, "Called by", callers, onSelect),
    neighbourTable(model, "Calls to", callees, onSelect),
    ...files.flatMap((file) =>
      sourceTable(
        model,
        entry,
        file,
        lines.filter((row) => row.file === file),
      ),
    ),
  );
  container.scrollTop = 0;
  if (hadFocus) container.firstChild.focus();
}
