const HEADING_HEIGHT = 28;
const NEIGHBOURS_NAMED = 3;
const NEIGHBOURS_AT_A_TIME = 40;

/** The selected function: who calls it, what it calls, and its source. */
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
    const lines = (model.comparison?.judgeLines(entry) ?? found.lines).filter(({ file }) => model.data.strings[file]);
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
      ...this.figures(entry).map((text) => element("p", { className: "note" }, text)),
      tab("callers", "Called by", ...this.namedNeighbours(found.callers), this.otherCallers(entry, found.uncalled)),
      found.callees.length ? tab("callees", "Calls to", ...this.namedNeighbours(found.callees)) : "",
      hasSource ? tab("source", "Source", element("span", { id: "hottest" }, this.describeHottest(hottest))) : "",
      body,
    );
    const mark = body.querySelector(".hottest");
    const { top } = body.getBoundingClientRect();
    // In a low window the panel runs on below its edge.
    const visible =
      top < window.innerHeight ? Math.min(body.clientHeight, window.innerHeight - top) : body.clientHeight;
    if (mark)
      body.scrollTop =
        mark.getBoundingClientRect().top - top - Math.max(visible / 2 - mark.offsetHeight / 2, HEADING_HEIGHT);
    if (focusedId !== null) (byId(focusedId) ?? byId("selected")).focus({ preventScroll: true });
  }

  figures(entry) {
    const { model } = this;
    const home = entry.library ? `; in ${entry.library}` : "";
    if (!model.isPresent(entry)) return ["It has no samples in what is chosen above."];
    if (model.comparison)
      return [
        `In itself: ${model.describeChange(entry.selfChange)}`,
        `With callees: ${model.describeChange(entry.inclusiveChange)}${home}`,
      ];
    const waiting = entry.waiting ? `, of which ${model.format(entry.waiting)} waiting` : "";
    const [self, inclusive] = [
      model.describe(entry.self, entry.selfVariance),
      model.describe(entry.inclusive, entry.inclusiveVariance),
    ];
    return [`${self} in itself, ${inclusive} with callees${waiting}${home}`];
  }

  describeHottest(line) {
    const { model } = this;
    if (!line) return model.comparison ? "no line has changed beyond noise" : "";
    const place = `${model.place(line.file, line.line, "")}${line.line < 0 ? " of the base" : ""}`;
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

  /** What the list of callers cannot show. */
  otherCallers(entry, uncalled) {
    const { model } = this;
    const other = model.side ? "base" : "new side";
    if (entry.inclusiveChange?.size && !entry.inclusive)
      return link(`It is only in the ${other}; show that`, () => this.listener.onSelect(entry), {
        className: "link note",
      });
    return element("span", { className: "faint" }, uncalled ? `no caller ${model.share(uncalled)}` : "");
  }

  namedNeighbours(rows) {
    const named = rows
      .slice(0, NEIGHBOURS_NAMED)
      .map(({ entry, inclusive }) =>
        element(
          "span",
          { className: "neighbour" },
          functionLink(entry, this.listener.onSelect),
          element("span", { className: "faint" }, this.model.share(inclusive)),
        ),
      );
    const count = rows.length > 1 ? `${rows.length} in all` : "";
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
        cell("faint", model.place(file, line, "")),
      );
    const side = model.comparison ? (model.side ? ", new" : ", base") : "";
    const table = tableOf(
      [
        ["number", `With callees${side}`],
        ["", kind === "callers" ? "Called by" : "Calls to"],
        ["", "At"],
      ],
      [],
    );
    const body = table.tBodies[0];
    const more = link("", () => extend(), { className: "link note" });
    const extend = () => {
      body.append(...rows.slice(body.rows.length, body.rows.length + NEIGHBOURS_AT_A_TIME).map(toRow));
      more.textContent = `Show more of the ${rows.length}`;
      more.hidden = body.rows.length === rows.length;
    };
    extend();
    new IntersectionObserver(([{ isIntersecting }]) => isIntersecting && extend()).observe(more);
    return element("div", { className: "neighbours" }, table, more);
  }
}
