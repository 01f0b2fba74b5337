const LANE_HEIGHT = 18;
const BAR_HEIGHT = 13;
const MAX_LANES = 100;
const MIN_DRAG_PIXELS = 3;
const MIN_TICK_PIXELS = 90;
const MAX_LISTED_BURSTS = 3;
/** RGBA for each state, then for the critical path. */
const LANE_COLOURS = [
  [234, 120, 40, 255],
  [226, 190, 40, 255],
  [90, 140, 210, 80],
  [30, 150, 150, 255],
  [140, 140, 140, 130],
  [200, 30, 140, 255],
];
const PATH = LANE_COLOURS.length - 1;
const LEGEND = ["running", "waiting for a CPU", "sleeping", "disk wait", "unknown", "critical path"];

/** One lane per thread. Dragging selects a time range. */
export class Timeline {
  /** `listener` has onRange(range, thread), onThread(thread) and onHover(text). */
  constructor(model, listener) {
    Object.assign(this, { model, listener, track: byId("track"), canvas: byId("lanes") });
    const { track } = this;
    track.onpointerdown = (event) => this.startDrag(event);
    track.onpointermove = (event) => this.point(event);
    track.onpointerup = (event) => this.endDrag(event);
    track.onpointercancel = () => this.cancelDrag();
    track.onpointerleave = () => listener.onHover("");
  }

  /** `window` is the visible time range. */
  show(window) {
    const { model } = this;
    const metric = this.drawnMetric();
    const width = Math.max(this.track.clientWidth, 1);
    const key = [metric, width, model.side, ...window].join();
    this.window = window;
    if (key !== this.drawnKey) {
      this.arrangeLanes(metric);
      this.drawLanes(metric, width);
      this.drawAxis(width);
      this.drawBursts();
    }
    this.drawnKey = key;
    this.drawNames();
    this.mark(model.range);
  }

  /** Only wall time has every state. */
  drawnMetric() {
    const { metrics } = this.model.data;
    const wall = metrics.findIndex(({ name }) => name === "wall");
    return wall >= 0 && !this.model.metric.isHeap ? wall : metrics.indexOf(this.model.metric);
  }

  /** Sorts threads by running time. Those beyond MAX_LANES share one lane. */
  arrangeLanes(metric) {
    const { model } = this;
    const { thread, state, run } = model.data.samples;
    const values = model.data.values[metric].value.slice();
    const [running, all] = [new Float64Array(model.threads.length), new Float64Array(model.threads.length)];
    for (let sample = 0; sample < values.length; sample++) {
      values[sample] *= model.moments.hasTime(sample) ? model.scaleOfRun[run[sample]] : 0;
      all[thread[sample]] += values[sample];
      if (!state[sample]) running[thread[sample]] += values[sample];
    }
    this.values = values;
    const threads = model.threads.filter(({ index }) => all[index]).sort((a, b) => running[b.index] - running[a.index]);
    this.lanes = threads.slice(0, MAX_LANES).map((thread) => [thread]);
    if (threads.length > MAX_LANES) this.lanes.push(threads.slice(MAX_LANES));
    this.laneOfThread = new Int32Array(model.threads.length).fill(-1);
    for (const [lane, members] of this.lanes.entries())
      for (const { index } of members) this.laneOfThread[index] = lane;
  }

  drawLanes(metric, width) {
    const { moments, data } = this.model;
    const { thread, state } = data.samples;
    const [count, kinds] = [this.lanes.length, STATES.length];
    const [laneOfSample, rowOfSample] = [new Int32Array(thread.length), new Int32Array(thread.length)];
    for (let sample = 0; sample < thread.length; sample++) {
      laneOfSample[sample] = this.laneOfThread[thread[sample]];
      rowOfSample[sample] = laneOfSample[sample] * kinds + state[sample];
    }
    const cells = moments.cells(this.values, rowOfSample, count * kinds, width, this.window);
    const path = data.values[data.metrics.findIndex(({ name }) => name === "elapsed")];
    const pathCells =
      path && !data.comparison ? moments.cells(path.value, laneOfSample, count, width, this.window) : [];
    const cellTime = (1000 * (this.window[1] - this.window[0])) / width;
    const { kind, factor } = data.metrics[metric];
    const full = kind === "time" ? cellTime / factor : cells.reduce((max, value) => Math.max(max, value), 0);
    const image = new ImageData(width, Math.max(count * LANE_HEIGHT, 1));
    const pixels = new Uint32Array(image.data.buffer);
    const colours = new Uint32Array(Uint8Array.from(LANE_COLOURS.flat()).buffer);
    const used = new Set();
    const paint = (colour, x, bottom, height) => {
      for (let y = bottom - height; y < bottom; y++) pixels[y * width + x] = colours[colour];
      if (height > 0) used.add(colour);
    };
    for (let lane = 0; lane < count; lane++)
      for (let x = 0; x < width; x++) {
        const floor = lane * LANE_HEIGHT + 1 + BAR_HEIGHT;
        let total = 0;
        for (let stateIndex = 0; stateIndex < kinds; stateIndex++)
          total += cells[(lane * kinds + stateIndex) * width + x];
        for (let stateIndex = 0, sum = 0, filled = 0; stateIndex < kinds && total > 0; stateIndex++) {
          sum += cells[(lane * kinds + stateIndex) * width + x];
          const top = Math.max(Math.round((BAR_HEIGHT * sum) / Math.max(total, full)), sum > 0 ? 1 : 0);
          paint(stateIndex, x, floor - filled, top - filled);
          filled = top;
        }
        if (pathCells[lane * width + x] > cellTime / 3) paint(PATH, x, floor + 3, 3);
      }
    Object.assign(this.canvas, { width, height: image.height });
    this.canvas.style.height = `${image.height}px`;
    this.canvas.getContext("2d").putImageData(image, 0, 0);
    const swatch = (colour) => {
      const [red, green, blue, alpha] = LANE_COLOURS[colour];
      const key = element("span", { className: "key" }, kind === "time" ? LEGEND[colour] : data.metrics[metric].title);
      key.style.setProperty("--key", `rgb(${red} ${green} ${blue} / ${alpha / 255})`);
      return key;
    };
    byId("lane-keys").replaceChildren(...[...used].sort().map(swatch));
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

  drawBursts() {
    const { data, functions, threads } = this.model;
    const bursts = data.bursts.map(([id, thread, start, end]) => ({
      range: [Math.floor(start / 1000) * 1000, Math.ceil(end / 1000) * 1000],
      thread: threads[thread],
      text: `${functions[id].label}, ${formatDuration(end - start)} at ${(start / 1e6).toFixed(3)} s`,
    }));
    const isInView = ({ range, thread }) =>
      thread && this.laneOfThread[thread.index] >= 0 && range[1] > this.window[0] && range[0] < this.window[1];
    this.marks = new Map(
      bursts.filter(isInView).map((burst) => {
        const mark = this.span(element("div", { className: "burst", title: `Burst: ${burst.text}` }), burst.range);
        mark.style.top = `${this.laneOfThread[burst.thread.index] * LANE_HEIGHT}px`;
        return [mark, burst];
      }),
    );
    byId("burst-marks").replaceChildren(...this.marks.keys());
    const named = bursts.slice(0, MAX_LISTED_BURSTS);
    const more = data.burstCount - named.length;
    byId("bursts").replaceChildren(
      named.length ? element("span", { className: "key burst-key" }, "bursts:") : "",
      ...named.map(({ text, range, thread }) =>
        link(text, () => this.listener.onRange(range, thread), { title: text }),
      ),
      more ? `and ${more} more` : "",
    );
  }

  drawNames() {
    const { model } = this;
    const toName = (members) => {
      const sum = (key) => members.reduce((total, thread) => total + thread[key], 0);
      const [thread] = members;
      const isFolded = members.length > 1;
      const name = isFolded ? plural(members.length, "more thread") : thread.name;
      const split = sum("waiting")
        ? `: ${model.format(sum("total") - sum("waiting"))} running, ${model.format(sum("waiting"))} waiting`
        : "";
      return element(
        "button",
        {
          className: members.includes(model.thread) ? "lane selected" : "lane",
          tabIndex: -1,
          disabled: isFolded,
          title: name + split,
          onclick: () => this.listener.onThread(thread === model.thread ? null : thread),
        },
        element("span", {}, name),
        element("span", { className: "faint" }, model.format(sum("total"))),
      );
    };
    byId("lane-names").replaceChildren(...this.lanes.map(toName));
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
    this.drag = { x: event.clientX, time: this.timeAt(event), burst: this.marks.get(event.target) };
    this.track.setPointerCapture(event.pointerId);
  }

  draggedRange(event) {
    const ends = [this.drag.time, this.timeAt(event)].sort((a, b) => a - b);
    return Math.abs(event.clientX - this.drag.x) >= MIN_DRAG_PIXELS && ends[0] < ends[1] ? ends : null;
  }

  point(event) {
    const range = this.drag && this.draggedRange(event);
    if (range) this.mark(range);
    this.listener.onHover(
      range
        ? `${formatRange(range)}, ${formatDuration(range[1] - range[0])} long`
        : `${this.timeAt(event) / 1e6} s. Drag to select a range; click to clear it.`,
    );
  }

  endDrag(event) {
    if (!this.drag) return;
    const [range, { burst }] = [this.draggedRange(event), this.drag];
    this.cancelDrag();
    if (burst && !range) this.listener.onRange(burst.range, burst.thread);
    else this.listener.onRange(range, this.model.thread);
  }

  cancelDrag() {
    this.drag = null;
    this.mark(this.model.range);
  }
}
