const FIRST_NEIGHBOURS = 15;
const MAX_HEADING_LETTERS = 80;

function largestBy(lines, measure) {
  return lines.reduce((best, line) => (measure(line) > (best ? measure(best) : 0) ? line : best), null);
}

/** The panel for the selected function: its source, callers and callees. */
export class Details {
  constructor(model, actions) {
    Object.assign(this, { model, actions, frame: byId("details") });
  }

  /** `panel` is "callers" or "source", if one was chosen. `place` is a line to mark. */
  show(entry, panel, place) {
    const { model } = this;
    const calls = model.sides.map((totals) => callsOf(model, totals, entry));
    const lines = this.linesOf(entry, calls.at(-1));
    const hasSource = lines.some(({ line, base_line }) => line || base_line);
    // Of a library without its text, the reader rather wants to know who calls it.
    const isReadable = entry.owner === "user" || model.data.excerpts.some(({ file }) => file === entry.file);
    const shown = hasSource && (panel ? panel !== "callers" : place || isReadable) ? "source" : "callers";
    const notable = hasSource ? this.notableLines(lines) : [];
    const tab = (name, text) => {
      const button = link(text, () => this.actions.change({ panel: name }), { id: `tab-${name}`, className: "tab" });
      button.setAttribute("aria-pressed", name === shown);
      return button;
    };
    const context = {
      entry,
      callees: byInclusive(calls.at(-1).callees),
      notable: [place, ...notable.map(([, line]) => placeKey(line))],
      actions: this.actions,
    };
    const listing = (file) =>
      new Listing(
        model,
        file,
        lines.filter((line) => line.file === file),
        context,
      ).elements();
    refill(
      this.frame,
      ...this.summary(entry),
      ...notable.map(([title, line, amount]) => this.lineSummary(entry, title, line, amount)),
      element(
        "div",
        { className: "choices" },
        hasSource ? tab("source", "Source") : "",
        tab("callers", "Callers and callees"),
      ),
      element(
        "div",
        { id: "panel" },
        ...(shown === "source"
          ? [...new Set(lines.map(({ file }) => file))].flatMap(listing)
          : ["callers", "callees"].flatMap((kind) => this.neighbours(kind, calls))),
      ),
    );
    this.marked = [...this.frame.querySelectorAll("[data-place]")].find((row) => row.dataset.place === place);
    this.marked?.classList.add("selected");
    fitNames(this.frame);
  }

  /** By file and line; a comparison's are in the order in which spdiff has aligned them. */
  linesOf(entry, { lines }) {
    const { model } = this;
    const { strings } = model.data;
    if (entry.changes) return model.changedLines.filter(({ id }) => id === entry.id);
    return [...lines.values()]
      .filter(({ file }) => strings[file])
      .map((line) => ({ ...line, style: model.styleFor(line.inclusive) }))
      .sort((a, b) => (strings[a.file] > strings[b.file]) - (strings[a.file] < strings[b.file]) || a.line - b.line);
  }

  summary(entry) {
    const { model } = this;
    const [self, inclusive] = [model.totals.self[entry.id], model.totals.inclusive[entry.id]];
    const name = element("code", {}, nameWithin(entry, MAX_HEADING_LETTERS));
    const heading = (...parts) => [
      element("h2", { title: entry.library }, ...parts),
      name.textContent === entry.name
        ? ""
        : element("details", { className: "faint" }, element("summary", {}, "Full name"), element("p", {}, entry.name)),
    ];
    if (!model.isPresent(entry))
      return [...heading(name), sentence({ text: `This function has no ${model.metric.title} in the selection.` })];
    const describe = (title, kind) =>
      sentence({ text: `${title}: ${model.describeChange(model.changeOf(entry, kind))}` });
    if (entry.changes) return [...heading(name), ...["Self", "Inclusive"].map(describe)];
    const figures = [self, inclusive].flatMap((value) => [model.format(value), model.share(value)]);
    const [before, after] = fill(model.data.phrases.heading, "\0", ...figures).split("\0");
    return heading(before, name, after);
  }

  /** [title, line, amount] for the lines to look at first. */
  notableLines(lines) {
    const { model } = this;
    if (model.changedLines) {
      const largest = (sign) => largestBy(lines, ({ verdict, change }) => (verdict === "noise" ? 0 : sign * change));
      return [
        ["Largest increase", largest(1)],
        ["Largest decrease", largest(-1)],
      ]
        .filter(([, line]) => line)
        .map(([title, line]) => [title, line, model.formatChange(line.change)]);
    }
    const [own, all] = ["self", "inclusive"].map((field) =>
      largestBy(lines, (line) => line.line && Math.abs(line[field])),
    );
    return [
      ["Most self cost", own, "self"],
      ["Most cost with callees", all !== own && all, "inclusive"],
    ]
      .filter(([, line]) => line)
      .map(([title, line, field]) => [title, line, `${model.format(line[field])} (${model.share(line[field])})`]);
  }

  lineSummary(entry, title, line, amount) {
    const place = this.model.placeOf(line.file, line.line || line.base_line) + (line.line ? "" : " of the base");
    return element(
      "p",
      { className: "notable" },
      `${title}: `,
      link(place, () => this.actions.select(entry, placeKey(line))),
      `, ${amount}`,
    );
  }

  /** A comparison lists each neighbour once, with the change in its calls. */
  neighbours(kind, calls) {
    const { model } = this;
    const { comparison, columns, phrases } = model.data;
    const groups = calls.map((side) => side[kind]);
    const rows = comparison
      ? [...new Map(groups.flatMap((group) => [...group]))]
          .map(([key, { entry }]) => ({
            entry,
            file: entry.file,
            line: entry.line,
            ...untested(groups.map((group) => group.get(key)?.inclusive ?? 0)),
          }))
          .sort((a, b) => Math.abs(b.change) - Math.abs(a.change))
      : byInclusive(groups[0]).map((row) => ({
          ...row,
          site: model.placeOf(row.file, row.line, row.caller.library),
          style: model.styleFor(row.inclusive),
        }));
    const onChoose = (row) => this.actions.select(row.entry, row.site && kind === "callers" ? placeKey(row) : null);
    const table = new Table(model, comparison ? columns.changes : columns.edges, rows, {
      subject: phrases[kind],
      onChoose,
    });
    return rows.length ? table.withBatches(rows, FIRST_NEIGHBOURS) : [];
  }

  /** After a choice, brings what it led to into sight. */
  reveal() {
    const target = this.marked ?? this.frame.firstElementChild;
    const { top, bottom } = target.getBoundingClientRect();
    if (top < 0 || bottom > window.innerHeight) target.scrollIntoView({ block: this.marked ? "center" : "start" });
  }
}
