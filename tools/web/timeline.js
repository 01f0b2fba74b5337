const MIN_DRAG_PIXELS = 4;
const MIN_TICK_PIXELS = 80;

/** The axis, the selected range and the bursts, around a picture of the threads or of the heap. Dragging selects. */
export class Timeline {
  constructor(model, actions) {
    const track = byId("track");
    Object.assign(this, { model, actions, track, lanes: new Lanes(model, actions) });
    this.heap = model.data.heap && new HeapChart(model, actions);
    track.onpointerdown = (event) => this.startDrag(event);
    track.onpointermove = (event) => this.point(event);
    track.onpointerup = (event) => this.endDrag(event);
    track.onpointercancel = () => this.cancelDrag();
    track.onpointerleave = () => this.showClock("");
    byId("time-zoom").onclick = () => actions.change({ window: formatRange(model.range) });
    byId("time-whole").onclick = () => actions.setRange(null, { window: null });
  }

  show(state, chosen) {
    const { model } = this;
    const whole = [
      model.data.range[0],
      Math.max(Math.min(model.data.range[1], model.moments.end), model.data.range[0] + 1),
    ];
    const zoomed = overlap(parseRange(state.window ?? ""), whole);
    // A range that lies elsewhere would be out of sight.
    this.window = zoomed && (!model.range || overlap(model.range, zoomed)) ? zoomed : whole;
    const picture = (model.metric.isHeap && this.heap) || this.lanes;
    byId("timeline").className = picture === this.heap ? "of-heap" : "";
    this.lanes.stale ||= picture === this.heap;
    const width = Math.max(this.track.clientWidth, 1);
    picture.show({ window: this.window, width, state, chosen });
    this.drawAxis(width);
    this.drawBursts(picture);
    const burstKey = this.bursts.size ? element("span", { className: "key burst-key" }, "burst") : "";
    byId("lane-keys").replaceChildren(...picture.legend, burstKey);
    byId("time-zoom").hidden = !model.range || state.window === formatRange(model.range);
    byId("time-whole").hidden = !state.time && !state.window;
    this.mark(model.range);
    this.showClock("");
  }

  showClock(text) {
    byId("clock").textContent = text || "Drag to select";
  }

  percentAt(time) {
    const [from, to] = this.window;
    return Math.min(Math.max((100 * (time - from)) / (to - from), 0), 100);
  }

  span(node, [start, end]) {
    node.style.left = `${this.percentAt(start)}%`;
    node.style.width = `${this.percentAt(end) - this.percentAt(start)}%`;
    return node;
  }

  drawAxis(width) {
    const [from, to] = this.window;
    const minStep = Math.max((MIN_TICK_PIXELS * (to - from)) / width, 1);
    const power = 10 ** Math.floor(Math.log10(minStep));
    const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= minStep);
    const ticks = [];
    for (let time = Math.ceil(from / step) * step; time < to - minStep / 2; time += step) {
      ticks.push(element("span", {}, `${time / 1e6} s`));
      ticks.at(-1).style.left = `${this.percentAt(time)}%`;
    }
    byId("axis").replaceChildren(...ticks);
  }

  drawBursts(picture) {
    const { metric, functions } = this.model;
    const rows = metric.sheets?.bursts?.blocks?.find(({ kind }) => kind === "table")?.rows ?? [];
    this.bursts = new Map();
    for (const row of rows) {
      const [range, top] = [parseRange(row.time), picture.topOf(findCondition(this.model, ...row.label)?.value)];
      if (top === null || !overlap(range, this.window)) continue;
      const mark = this.span(
        element("div", { className: "burst", title: `Burst: ${functions[row.function].name}, ${row.cells[0]}` }),
        range,
      );
      mark.style.top = `${top}px`;
      this.bursts.set(mark, row);
    }
    byId("marks").replaceChildren(...this.bursts.keys());
  }

  mark(range) {
    byId("range").hidden = !range;
    if (range) this.span(byId("range"), range);
  }

  /** Rounded to about a pixel, to keep the URL short. */
  timeAt(event) {
    const { left, width } = this.track.getBoundingClientRect();
    const [from, to] = this.window;
    const resolution = Math.max(10 ** Math.floor(Math.log10((to - from) / width)), 1);
    const share = Math.min(Math.max((event.clientX - left) / width, 0), 1);
    return (share < 1 ? Math.round : Math.ceil)((from + share * (to - from)) / resolution) * resolution;
  }

  startDrag(event) {
    if (event.button) return;
    this.drag = { x: event.clientX, time: this.timeAt(event), burst: this.bursts.get(event.target) };
    this.track.setPointerCapture(event.pointerId);
  }

  draggedRange(event) {
    const ends = [this.drag.time, this.timeAt(event)].sort((a, b) => a - b);
    return Math.abs(event.clientX - this.drag.x) >= MIN_DRAG_PIXELS && ends[0] < ends[1] ? ends : null;
  }

  point(event) {
    const [range, time] = [this.drag && this.draggedRange(event), this.timeAt(event)];
    if (range) this.mark(range);
    const held = this.model.metric.isHeap && this.heap ? `: ${this.heap.heldIn([time, time])}` : "";
    this.showClock(range ? `${formatRange(range)} s` : `${time / 1e6} s${held}`);
  }

  endDrag(event) {
    if (!this.drag) return;
    const [range, { burst }] = [this.draggedRange(event), this.drag];
    this.cancelDrag();
    if (burst && !range) this.actions.zoomTo(burst);
    else if (range || this.model.range) this.actions.setRange(range && formatRange(range));
  }

  cancelDrag() {
    this.drag = null;
    this.mark(this.model.range);
  }
}
