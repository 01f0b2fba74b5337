const LANE_HEIGHT = 20;
const BAR_HEIGHT = 13;
const EDGE_HEIGHT = 3;
const FIRST_LANES = 6;
const MAX_LANES = 400;
/** RGBA for each state, then for the critical path and for the selected function. */
const LANE_COLOURS = [
  [234, 120, 40, 255],
  [226, 190, 40, 255],
  [90, 140, 210, 80],
  [30, 150, 150, 255],
  [140, 140, 140, 130],
  [200, 30, 140, 255],
  [110, 70, 230, 255],
];
const [PATH, FUNCTION] = [LANE_COLOURS.length - 2, LANE_COLOURS.length - 1];
const LANE_LEGEND = [
  "running",
  "waiting for a CPU",
  "sleeping",
  "disk wait",
  "unknown",
  "critical path",
  "in the selected function",
];

/** The timeline's picture of threads: a lane for each of those that matter most to the selection. */
export class Lanes {
  constructor(model, actions) {
    Object.assign(this, { model, actions, key: model.labels.threadKey });
  }

  /** Ranks threads by the selection's metric, where wall time counts only while they ran. The rest share one lane. */
  arrange(limit) {
    const { labels, totals, conditions, metric } = this.model;
    this.passes = labels.passing(conditions, this.key);
    const sums = labels.group(this.key, totals.ofSet, this.passes);
    const running = metric.isWall
      ? labels.group(
          this.key,
          totals.ofSet,
          this.passes.map((isKept, set) => isKept && !labels.stateOfSet[set]),
        )
      : sums;
    this.chosen = conditions.find(({ key, isNegated }) => key === this.key && !isNegated)?.value;
    this.timed ??= this.findTimedThreads();
    const idle = labels.group(
      this.key,
      new Uint8Array(labels.setCount).fill(1),
      this.model.isShown.map((isShown) => this.model.hidesIdle && !isShown),
    );
    const threads = this.timed.toSorted(
      ({ index: a }, { index: b }) =>
        Math.sign(idle[a]) - Math.sign(idle[b]) || running[b] - running[a] || sums[b] - sums[a],
    );
    const shown = threads.slice(0, threads.length > limit + 1 ? limit : Infinity);
    if (threads.includes(this.chosen) && !shown.includes(this.chosen)) shown[limit - 1] = this.chosen;
    const rest = threads.filter((thread) => !shown.includes(thread));
    this.lanes = [...shown.map((thread) => [thread]), ...(rest.length ? [rest] : [])];
    this.sums = sums;
    this.laneOfThread = new Int32Array(sums.length).fill(-1);
    for (const [lane, members] of this.lanes.entries())
      for (const { index } of members) this.laneOfThread[index] = lane;
  }

  findTimedThreads() {
    const { labels, moments, data } = this.model;
    const threadOfSet = labels.valuesOfSets(this.key);
    const isTimed = new Set();
    const setIsTimed = new Uint8Array(labels.setCount);
    for (let sample = 0; sample < data.samples.labels.length; sample++)
      if (moments.hasTime(sample)) setIsTimed[data.samples.labels[sample]] = 1;
    for (const [set, thread] of threadOfSet.entries()) if (setIsTimed[set]) isTimed.add(thread);
    return (this.key?.values ?? [{ index: 0, short: "all", name: "" }]).filter(({ index }) => isTimed.has(index));
  }

  /** `chosen` is the function to mark, if any. */
  show({ window, width, state, chosen }) {
    const { metric, conditions } = this.model;
    const limit = Math.min(Number(state.lanes) || FIRST_LANES, MAX_LANES);
    this.arrange(Math.max(limit, 1));
    const filters = conditions
      .filter(({ key }) => key !== this.key)
      .map(({ key, value, isNegated }) => [key.name, value.index, isNegated]);
    const picture = JSON.stringify([
      metric.name,
      window,
      width,
      filters,
      chosen?.id,
      this.lanes.map(([{ index }]) => index),
    ]);
    if (picture !== this.picture || this.stale) this.paint(window, width, chosen);
    Object.assign(this, { picture, stale: false });
    byId("lane-names").replaceChildren(...this.lanes.map((members) => this.name(members, limit)));
  }

  name(members, limit) {
    const { model, actions, key } = this;
    const [thread] = members;
    const isFolded = members.length > 1;
    const choose = () => (thread === this.chosen ? actions.setCondition(key, null) : actions.setCondition(key, thread));
    return element(
      "button",
      {
        className: !isFolded && thread === this.chosen ? "lane selected" : "lane",
        type: "button",
        disabled: !key,
        title: isFolded ? "Show more lanes" : `${thread.command || thread.name} ${thread.text ?? ""}`.trim(),
        onclick: isFolded ? () => actions.change({ lanes: 4 * limit }) : choose,
      },
      element(
        "span",
        {},
        isFolded ? `${plural(members.length, "more thread")}…` : thread.shortCommand || describeLabel(thread),
      ),
      element(
        "span",
        { className: "faint" },
        model.format(members.reduce((sum, { index }) => sum + this.sums[index], 0)),
      ),
    );
  }

  /** A metric's sums by cell, for each of `kinds` rows of each lane. */
  cellsOf(metric, kinds, window, width, mask = null) {
    const { labels, moments, data, totals } = this.model;
    const rowOfSet = labels.valuesOfSets(this.key).map((thread, set) => {
      const lane = this.passes[set] ? this.laneOfThread[thread] : -1;
      return lane < 0 ? -1 : lane * kinds + (kinds > 1 ? labels.stateOfSet[set] : 0);
    });
    const { labels: setOf, run } = data.samples;
    const { value } = data.values[data.metrics.indexOf(metric)];
    const [rows, values] = [new Int32Array(setOf.length), new Float64Array(setOf.length)];
    for (let sample = 0; sample < rows.length; sample++) {
      rows[sample] = mask && !mask[sample] ? -1 : rowOfSet[setOf[sample]];
      values[sample] = value[sample] * totals.scaleOfRun[run[sample]];
    }
    return moments.cells(values, rows, this.lanes.length * kinds, width, window);
  }

  /** The critical path is drawn along the lanes of wall time, which show what the other threads did meanwhile. */
  paint(window, width, chosen) {
    const { data, stacks, metric: shown } = this.model;
    const metric = (shown.isPath && data.metrics.find(({ isWall }) => isWall)) || shown;
    const path = metric.isWall && data.metrics.find(({ isPath }) => isPath);
    const [count, kinds] = [this.lanes.length, data.states.length];
    const cells = this.cellsOf(metric, kinds, window, width);
    const pathCells = path ? this.cellsOf(path, 1, window, width) : [];
    const functionCells = chosen ? this.cellsOf(shown, 1, window, width, stacks.samplesWith(chosen.id)) : [];
    const cellTime = (1000 * (window[1] - window[0])) / width;
    const full = metric.isTime ? cellTime / metric.factor : cells.reduce((max, value) => Math.max(max, value), 0);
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
        const floor = lane * LANE_HEIGHT + EDGE_HEIGHT + BAR_HEIGHT;
        let total = 0;
        for (let state = 0; state < kinds; state++) total += cells[(lane * kinds + state) * width + x];
        const scale = BAR_HEIGHT / Math.max(total, full);
        for (let state = 0, sum = 0, filled = 0; state < kinds && total > 0; state++) {
          sum += cells[(lane * kinds + state) * width + x];
          const top = Math.max(Math.round(sum * scale), sum > 0 ? 1 : 0);
          paint(state, x, floor - filled, top - filled);
          filled = top;
        }
        if (pathCells[lane * width + x] > cellTime / 3) paint(PATH, x, floor + EDGE_HEIGHT, EDGE_HEIGHT);
        const within = functionCells[lane * width + x];
        if (within > 0) paint(FUNCTION, x, floor, Math.min(Math.max(Math.round(within * scale), 1), BAR_HEIGHT));
      }
    const canvas = Object.assign(byId("lanes"), { width, height: image.height });
    canvas.style.height = `${image.height}px`;
    canvas.getContext("2d").putImageData(image, 0, 0);
    this.legend = [...used].sort().map((colour) => {
      const [red, green, blue, alpha] = LANE_COLOURS[colour];
      return legendKey(
        `rgb(${red} ${green} ${blue} / ${alpha / 255})`,
        metric.isTime || colour ? LANE_LEGEND[colour] : metric.title,
      );
    });
  }

  /** The top of a thread's own lane, or null. */
  topOf(thread) {
    const lane = this.lanes.findIndex((members) => members.length === 1 && members[0] === thread);
    return lane < 0 ? null : lane * LANE_HEIGHT;
  }
}
