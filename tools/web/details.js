const HEADING_HEIGHT = 28;
const SUMMARY_NEIGHBOURS = 3;
const NEIGHBOURS_PER_BATCH = 40;

/** The panel for the selected function: its callers, callees and source. */
export class Details {
  /** `listener` has onSelect(entry) and onPanel(name). */
  constructor(frame, model, listener) {
    Object.assign(this, { frame, model, listener });
  }

  /** `panel` is "callers", "callees", or anything else for the source. */
  show(entry, panel) {
    const { frame, model } = this;
    const focusedId = frame.contains(document.activeElement) ? document.activeElement.id : null;
    if (!entry) return frame.replaceChildren();
    const found = model.details(entry);
    const lines = (model.comparison?.testLines(entry) ?? found.lines).filter(({ file }) => model.data.strings[file]);
    const hasSource = lines.some(({ line }) => line);
    const hottest = hottestOf(lines);
    const shown = panel === "callers" || panel === "callees" ? panel : hasSource ? "source" : "callers";
    const body = element(
      "div",
      { id: "panel" },
      ...(shown === "source"
        ? this.listings(entry, lines, found.callees, hottest)
        : [this.neighbourTable(shown, found[shown])]),
    );
    const tab = (name, text, ...rest) => {
      const button = link(text, () => this.listener.onPanel(name), { id: `tab-${name}`, className: "tab" });
      button.setAttribute("aria-pressed", name === shown);
      return element("div", { className: `summary ${name}` }, button, ...rest);
    };
    frame.replaceChildren(
      element("h2", { tabIndex: -1, id: "selected" }, entry.name),
      ...this.describeCost(entry).map((text) => element("p", { className: "note" }, text)),
      tab("callers", "Called by", ...this.namedNeighbours(found.callers), this.otherCallers(entry, found.uncalled)),
      found.callees.length ? tab("callees", "Calls to", ...this.namedNeighbours(found.callees)) : "",
      hasSource ? tab("source", "Source", element("span", { id: "hottest" }, this.describeHottest(hottest))) : "",
      body,
    );
    const mark = body.querySelector(".hottest");
    const { top } = body.getBoundingClientRect();
    // In a short window the panel extends below the viewport.
    const visible =
      top < window.innerHeight ? Math.min(body.clientHeight, window.innerHeight - top) : body.clientHeight;
    if (mark)
      body.scrollTop =
        mark.getBoundingClientRect().top - top - Math.max(visible / 2 - mark.offsetHeight / 2, HEADING_HEIGHT);
    if (focusedId !== null) (byId(focusedId) ?? byId("selected")).focus({ preventScroll: true });
  }

  describeCost(entry) {
    const { model } = this;
    const library = entry.library ? `; in ${entry.library}` : "";
    if (!model.isPresent(entry)) return ["No samples in the current selection."];
    if (model.comparison)
      return [
        `Self: ${model.describeChange(entry.selfChange)}`,
        `Inclusive: ${model.describeChange(entry.inclusiveChange)}${library}`,
      ];
    const waiting = entry.waiting ? `, of which ${model.format(entry.waiting)} waiting` : "";
    const [self, inclusive] = [
      model.describe(entry.self, entry.selfVariance),
      model.describe(entry.inclusive, entry.inclusiveVariance),
    ];
    return [`Self ${self}, Inclusive ${inclusive}${waiting}${library}`];
  }

  describeHottest(line) {
    const { model } = this;
    if (!line) return model.comparison ? "no line changed significantly" : "";
    const place = `${model.locationOf(line.file, line.line, "")}${line.line < 0 ? " of the base" : ""}`;
    return line.change
      ? `largest change: ${place}, ${model.formatChange(line.change.growth)} (${model.formatInterval(line.change)})`
      : `hottest line: ${place}, ${model.describe(line.inclusive, line.variance)}`;
  }

  listings(entry, lines, callees, hottest) {
    const context = { entry, callees, hottest, onSelect: this.listener.onSelect };
    return [...new Set(lines.map(({ file }) => file))].flatMap((file) =>
      new Listing(
        this.model,
        file,
        lines.filter((line) => line.file === file),
        context,
      ).elements(),
    );
  }

  /** A note on cost that has no caller to list. */
  otherCallers(entry, uncalled) {
    const { model } = this;
    const other = model.side ? "base" : "new side";
    if (entry.inclusiveChange?.size && !entry.inclusive)
      return link(`Only in the ${other}; switch to it`, () => this.listener.onSelect(entry), {
        className: "link note",
      });
    return element("span", { className: "faint" }, uncalled ? `no caller ${model.share(uncalled)}` : "");
  }

  namedNeighbours(rows) {
    const named = rows
      .slice(0, SUMMARY_NEIGHBOURS)
      .map(({ entry, inclusive }) =>
        element(
          "span",
          { className: "neighbour" },
          functionLink(entry, this.listener.onSelect),
          element("span", { className: "faint" }, this.model.share(inclusive)),
        ),
      );
    const count = rows.length > 1 ? `${rows.length} total` : "";
    return [element("span", { className: "named" }, ...named), element("span", { className: "faint" }, count)];
  }

  neighbourTable(kind, rows) {
    const { model } = this;
    const toRow = ({ entry, file, line, inclusive, variance }) =>
      element(
        "tr",
        {},
        valueCell(model, inclusive, variance),
        cell("name", element("div", {}, functionLink(entry, this.listener.onSelect))),
        cell("faint", model.locationOf(file, line, "")),
      );
    const side = model.comparison ? (model.side ? ", new" : ", base") : "";
    const table = tableOf(
      [
        ["number", `Inclusive${side}`],
        ["", kind === "callers" ? "Called by" : "Calls to"],
        ["", "Call site"],
      ],
      [],
    );
    const body = table.tBodies[0];
    const more = link("", () => extend(), { className: "link note" });
    const extend = () => {
      body.append(...rows.slice(body.rows.length, body.rows.length + NEIGHBOURS_PER_BATCH).map(toRow));
      more.textContent = `Show more (${rows.length} total)`;
      more.hidden = body.rows.length === rows.length;
    };
    extend();
    new IntersectionObserver(([{ isIntersecting }]) => isIntersecting && extend()).observe(more);
    return element("div", { className: "neighbours" }, table, more);
  }
}
