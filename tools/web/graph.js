/** The graph gets this share of the window's height, and more rows on request, up to what a canvas can hold. */
const GRAPH_SHARE = 0.45;
const MIN_ROWS = 14;
const MAX_ROWS = 500;
/** A search or a choice zooms in if its widest box is narrower than this. */
const MIN_FOUND_WIDTH = 20;

/** The flame graph's panel: decides what to zoom to, and describes the box under the pointer. */
export class Graph {
  constructor(model, actions) {
    Object.assign(this, { model, actions });
    this.flames = new Flames(model, {
      onChoose: (box) => this.choose(box),
      onHover: (box) => this.describe(box),
      changeOf: (box) => this.changeOf(box),
    });
    byId("reset").onclick = () => this.reset();
    byId("more-rows").onclick = () => actions.change({ rows: Math.min(2 * this.maxRows, MAX_ROWS) });
    byId("invert").onchange = () =>
      actions.change({ invert: byId("invert").checked ? 1 : null, zoom: null, opened: null });
    byId("side").onchange = () =>
      actions.change({ side: byId("side").value, function: null, place: null, zoom: null, opened: null });
    byId("side").parentElement.hidden = !model.data.comparison;
  }

  reset() {
    this.actions.change({ zoom: "all", opened: null, unfold: null });
  }

  pathOf(box) {
    return this.boxes.pathOf(box).join(".") || "all";
  }

  choose(box) {
    if (box.isFold) return this.actions.change({ unfold: 1 });
    const zoom = { zoom: this.pathOf(box.label ? box.parent : box), opened: box.from || null };
    this.actions.change({ ...zoom, ...(box.entry && { function: box.entry.id, place: null }) });
  }

  /** Keeps the zoom if it shows the function, and otherwise lets the next render find it. */
  changesToShow(entry) {
    const isShown = this.layout?.widest((shown) => shown === entry)?.width >= MIN_FOUND_WIDTH;
    return isShown ? { zoom: this.pathOf(this.layout.zoom) } : { zoom: null, opened: null };
  }

  /** A function that one side lacks is shown on the other, for as long as it is selected. */
  sideFor(state, wanted) {
    const { sides } = this.model;
    const chosen = state.side === "base" ? sides[0] : sides.at(-1);
    const has = ({ inclusive }) => wanted.some(({ id }) => inclusive[id]);
    return has(chosen) ? chosen : (sides.find(has) ?? chosen);
  }

  /** `chosen` is the function that the reader picked, if any. `isStale` if the selection has changed. */
  show(state, { chosen, selected, matches, isStale }) {
    const wanted = chosen ? [chosen] : [...(matches ?? [])];
    const [totals, isInverted] = [this.sideFor(state, wanted), Boolean(state.invert)];
    if (isStale || totals !== this.boxes?.totals || isInverted !== this.boxes.isInverted)
      [this.boxes, this.otherBoxes] = [totals, ...this.model.sides.filter((side) => side !== totals)].map(
        (side) => new Boxes(this.model, side, isInverted),
      );
    this.maxRows = Math.min(
      Math.max(Number(state.rows) || Math.floor((GRAPH_SHARE * window.innerHeight) / ROW_HEIGHT), MIN_ROWS),
      MAX_ROWS,
    );
    const isWanted = (entry) => entry === chosen || Boolean(matches?.has(entry));
    const view = {
      width: byId("flames").clientWidth,
      maxRows: this.maxRows,
      mayFold: ({ entry }) => !state.unfold && !isWanted(entry),
    };
    const layOut = (zoom, opened = null) => new FlameLayout(this.boxes, { ...view, zoom, opened });
    const whole = layOut(this.boxes.root);
    this.layout = whole;
    if (state.zoom) {
      this.layout = layOut(
        this.boxes.follow(state.zoom.split(".").map(Number)),
        /^\d+$/.test(state.opened) ? Number(state.opened) : null,
      );
    } else if (
      wanted.length &&
      !(whole.widest((entry) => (chosen ? entry === chosen : isWanted(entry)))?.width >= MIN_FOUND_WIDTH)
    ) {
      const heaviest = wanted.reduce((a, b) =>
        Math.abs(totals.inclusive[b.id]) > Math.abs(totals.inclusive[a.id]) ? b : a,
      );
      this.layout = layOut(this.boxes.surroundingsOf(heaviest));
    }
    // A zoom does not shrink the graph, so what lies below it stays in place.
    this.flames.show({ layout: this.layout, rows: Math.max(this.layout.rows, whole.rows), matches, selected });
    byId("invert").checked = isInverted;
    byId("side").value = totals === this.model.totals ? "new" : "base";
    byId("more-rows").hidden = !this.layout.isCut || this.maxRows === MAX_ROWS;
    byId("reset").disabled = !this.layout.zoom.entry && this.layout.opened === null && !state.unfold;
    this.showLegend();
    this.describe(null);
  }

  /** In a comparison: the untested change of the box's own path. */
  changeOf(box) {
    const values = [this.otherBoxes.counterpartOf(box)?.value ?? 0, box.value];
    return untested(this.boxes.totals === this.model.totals ? values : values.reverse());
  }

  /** Without a box, describes the zoomed one. */
  describe(box) {
    const { model } = this;
    const { entry, value, waiting, label } = box ?? this.layout.zoom;
    const { comparison } = model.data;
    const share = comparison ? formatShare(value, this.boxes.root.size) : model.share(value);
    const change =
      entry?.changes &&
      `; here ${model.describeChange(this.changeOf(box ?? this.layout.zoom))}; in all its calls ${model.describeChange(model.changeOf(entry, 1))}`;
    const name = entry ? nameWithin(entry, 80) : label ? `${label}; click to open them` : "all; click a box to zoom";
    byId("status").textContent =
      `${model.format(value)} (${share})${waiting ? `, ${model.format(waiting)} waiting` : ""} · ${name}${change ?? ""}`;
  }

  showLegend() {
    const {
      data: { comparison },
      metric,
    } = this.model;
    const keys =
      comparison || metric.isDifference
        ? { hot: "increased", good: "decreased", unattributed: comparison ? "no significant change here" : "no change" }
        : { user: "your code", library: "libraries", kernel: "kernel", unattributed: "unattributed" };
    const swatches = Object.entries(keys).map(([tint, text]) =>
      legendKey(`hsl(${TINTS[tint][0]} ${TINTS[tint][1]}% 66%)`, text),
    );
    byId("graph-keys").replaceChildren(
      ...swatches,
      this.boxes.root.waiting ? element("span", { className: "key waits" }, "waiting") : "",
    );
  }
}
