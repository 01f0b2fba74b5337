const HEAP_HEIGHT = 130;
const HEAP_LABELS = 3;
const OTHERS_COLOUR = "hsl(40 4% 66%)";

/** The timeline's picture of a heap: its size through time, with a layer for each function that allocated most. */
export class HeapChart {
  constructor(model, actions) {
    Object.assign(this, { model, actions }, model.data.heap);
    this.layers = this.layers.filter(({ sizes }) => sizes.some(Boolean));
    this.sizes = Array.from(model.data.heap.layers[0].sizes, (_, cell) =>
      this.layers.reduce((sum, { sizes }) => sum + sizes[cell], 0),
    );
    this.bytes = model.data.metrics.find(({ isHeap, steps }) => isHeap && steps.length);
  }

  cellAt(time) {
    return Math.min(Math.max(Math.floor((time - this.start) / this.cellLength), 0), this.sizes.length - 1);
  }

  largestCell([from, to]) {
    const cells = this.sizes.slice(this.cellAt(from), this.cellAt(to) + 1);
    return this.cellAt(from) + cells.indexOf(Math.max(...cells));
  }

  /** "26.0 MiB", the most that was in use during a range. */
  heldIn(range) {
    return formatValue(this.bytes, this.sizes[this.largestCell(range)]);
  }

  show({ window: [from, to], width }) {
    const { model } = this;
    const top = this.sizes[this.largestCell([from, to])] || 1;
    const context = startPainting(byId("lanes"), width, HEAP_HEIGHT);
    const colours = this.layers.map((layer) => (layer.function < 0 ? OTHERS_COLOUR : chartColour(layer.rank)));
    for (let x = 0; x < width; x++) {
      const cell = this.largestCell([x, x + 1].map((edge) => from + ((to - from) * edge) / width));
      let floor = HEAP_HEIGHT;
      for (const [rank, { sizes }] of this.layers.entries()) {
        const height = ((HEAP_HEIGHT - 4) * sizes[cell]) / top;
        floor -= height;
        context.fillStyle = colours[rank];
        context.fillRect(x, floor, 1, height);
      }
    }
    const level = (at) => element("span", {}, formatValue(this.bytes, top * (1 - at / (HEAP_LABELS - 1))));
    byId("lane-names").replaceChildren(
      element("div", { className: "levels faint" }, ...Array.from({ length: HEAP_LABELS }, (_, at) => level(at))),
    );
    const peak = this.start + this.largestCell([0, Infinity]) * this.cellLength;
    this.legend = [
      element("span", {}, `Heap in use, largest at ${(peak / 1e6).toFixed(3)} s, by allocating function:`),
      ...this.layers.map((layer, rank) => {
        const entry = model.functions[layer.function];
        return legendKey(
          colours[rank],
          entry ? link(entry.forms.at(-1), () => this.actions.select(entry), { title: entry.name }) : "others",
        );
      }),
    ];
  }

  topOf() {
    return null;
  }
}
