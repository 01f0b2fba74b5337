export const STATES = ["running", "runnable", "sleeping", "disk", "unknown"];
const OWNERS = ["unattributed", "user", "library", "kernel"];
const MAX_FULL_NAME_LENGTH = 30;

/** Aggregates the samples that the user has selected. */
export class Model {
  constructor(data) {
    this.data = data;
    this.functions = data.functions.map(([name, file, library, line, owner], id) => ({
      id,
      name,
      file,
      line,
      label: name.length > MAX_FULL_NAME_LENGTH ? shorten(name) : name,
      path: data.strings[file],
      library: data.strings[library],
      owner: OWNERS[owner],
      self: NaN,
      selfVariance: NaN,
      inclusive: NaN,
      inclusiveVariance: NaN,
      waiting: NaN,
      selfChange: null,
      inclusiveChange: null,
      change: null,
    }));
    this.threads = data.threads.map(([name, tid], index) => ({
      index,
      key: tid ? `${tid}` : name,
      name: tid ? `${name} ${tid}` : name,
    }));
    this.stacks = new Stacks(data);
    const zeros = () => new Float64Array(data.samples.node.length + 1);
    [this.values, this.counts] = [zeros().subarray(1), zeros().subarray(1)];
    this.totals = { value: zeros(), size: zeros(), variance: zeros(), waiting: zeros() };
    this.moments = data.moments && new Moments(data);
    this.comparison = data.comparison && new Comparison(this);
    this.hasWaits = data.samples.state.some(Boolean);
  }

  /**
   * `thread` and `range` are null for all, `activity` is "running", "waiting" or "", and `side` is a comparison's.
   * `isFiltered` is true if these exclude part of the data.
   */
  applyFilters({ metric, ...selection }) {
    Object.assign(this, selection, { metric: this.data.metrics[metric] });
    this.dispersion = this.data.values[metric].dispersion;
    this.scaleOfRun = this.data.runs.side.map((side) => this.comparison?.scaleOf(side) ?? 1);
    this.fillValues(metric, this.values);
    this.sumThreads();
    this.sumSamples();
    this.sumFunctions();
    this.countSamples(metric);
    this.comparison?.testFunctions();
  }

  fillValues(metric, values) {
    const { value } = this.data.values[metric];
    if (this.range) this.moments.fillWithin(value, this.range, values);
    else values.set(value);
    return values;
  }

  isPresent(entry) {
    return Boolean(entry.self || entry.inclusive || entry.inclusiveChange?.size);
  }

  /** Also zeroes the values of unselected threads and states. */
  sumThreads() {
    const { values, scaleOfRun } = this;
    const { thread, state, run } = this.data.samples;
    const sums = new Float64Array(2 * this.threads.length);
    const dropped = { running: 1, waiting: 0 }[this.activity];
    const isKept = sums.map((_, at) => at % 2 !== dropped && (!this.thread || at >> 1 === this.thread.index));
    for (let sample = 0; sample < values.length; sample++) {
      const waits = state[sample] ? 1 : 0;
      sums[2 * thread[sample] + waits] += values[sample] * scaleOfRun[run[sample]];
      values[sample] *= isKept[2 * thread[sample] + waits];
    }
    for (const entry of this.threads) {
      entry.waiting = sums[2 * entry.index + 1];
      entry.total = sums[2 * entry.index] + entry.waiting;
    }
  }

  /** Computes prefix sums over the samples. `size` sums absolute values, so gains and losses do not cancel. */
  sumSamples() {
    const { values, dispersion, scaleOfRun } = this;
    const { value, size, variance, waiting } = this.totals;
    const { state, run } = this.data.samples;
    const unit = this.metric.weight / DISPERSION_SCALE;
    for (let at = 0; at < values.length; at++) {
      const scaled = values[at] * scaleOfRun[run[at]];
      value[at + 1] = value[at] + scaled;
      size[at + 1] = size[at] + Math.abs(scaled);
      variance[at + 1] = variance[at] + Math.abs(scaled) * dispersion[at] * unit;
      waiting[at + 1] = waiting[at] + (state[at] ? scaled : 0);
    }
    this.whole = { value: value.at(-1), size: size.at(-1), variance: variance.at(-1), waiting: waiting.at(-1) };
    this.total = this.whole.value;
    this.base = 0;
    for (let at = 0; this.metric.isDifference && at < values.length; at++)
      if (!this.data.runs.side[run[at]]) this.base += Math.abs(values[at]);
  }

  sumFunctions() {
    const { stacks, totals, functions } = this;
    const sumSelf = (sums) => stacks.selfSums(sums, functions.length, this.data.samples.node);
    const sumInclusive = (sums) => stacks.inclusiveSums(sums, functions.length);
    const [self, selfVariance] = [totals.value, totals.variance].map(sumSelf);
    const [inclusive, inclusiveVariance] = [totals.value, totals.variance].map(sumInclusive);
    const waiting = this.whole.waiting ? sumInclusive(totals.waiting) : null;
    for (const entry of functions) {
      entry.self = self[entry.id];
      entry.selfVariance = selfVariance[entry.id];
      entry.inclusive = inclusive[entry.id];
      entry.inclusiveVariance = inclusiveVariance[entry.id];
      entry.waiting = waiting ? waiting[entry.id] : 0;
    }
  }

  /** Mirrors analysis/select/stacks.c. */
  countSamples(metric) {
    const { values, range, moments, scaleOfRun } = this;
    const { counter, weight, isHeap, kind } = this.metric;
    const counts = counter >= 0 ? this.fillValues(counter, this.counts) : null;
    const [whole, { run, state }] = [this.data.values[metric].value, this.data.samples];
    let [count, counted, untimed, runnable] = [0, 0, 0, 0];
    for (let sample = 0; sample < values.length; sample++) {
      if (!values[sample]) continue;
      if (range) untimed += moments.spreadWithin(sample, whole[sample], range) * scaleOfRun[run[sample]];
      if (STATES[state[sample]] === "runnable") runnable += values[sample] * scaleOfRun[run[sample]];
      if (!counts || counts[sample] <= 0) continue;
      count += counts[sample];
      counted += Math.abs(values[sample]);
    }
    Object.assign(this, { untimed, runnable });
    this.meanWeight = count && !(isHeap && kind === "size") ? counted / count : weight;
    this.sampleCount = !counts && weight ? Math.round(this.whole.size / weight) : count;
  }

  /** Half the 95% interval of a sum. */
  sumError(variance) {
    return Z_95 * Math.sqrt(variance + 2 * this.meanWeight ** 2);
  }

  /** Half the 95% interval of a share, as "± 1.2"; "" where it is not known, or the values are exact. */
  shareError(value, variance) {
    if (!this.metric.isSampled || this.comparison || !value || !this.total) return "";
    const square = this.meanWeight ** 2;
    const total = Math.abs(this.total) + 4 * this.meanWeight;
    const share = Math.min((Math.abs(value) + 2 * this.meanWeight) / total, 1);
    const outside = Math.max(this.whole.variance - variance, 0) + 2 * square;
    const error = this.metric.isHeap
      ? this.sumError(variance) / Math.abs(this.total)
      : (Z_95 * Math.sqrt((1 - share) ** 2 * (variance + 2 * square) + share ** 2 * outside)) / total;
    return `±${(100 * error).toFixed(1)}`;
  }

  /** One function's callers, callees and lines. A stack counts once towards each. */
  details(entry) {
    const { stacks, totals, functions } = this;
    const { parent, end, frame, functionOf } = stacks;
    const { frames } = this.data;
    const groups = { callers: new Map(), callees: new Map(), lines: new Map() };
    const calls = [];
    let uncalled = 0;
    const count = (group, key, id, site, node) => {
      if (!stacks.inclusive(totals.size, node)) return;
      let row = group.get(key);
      if (!row) {
        const [file, line] = [frames.file[site], frames.line[site]];
        row = { entry: functions[id], file, line, self: 0, inclusive: 0, variance: 0, countedUntil: 0 };
        group.set(key, row);
      }
      row.self += stacks.self(totals.value, node);
      if (node < row.countedUntil) return;
      row.countedUntil = end[node];
      row.inclusive += stacks.inclusive(totals.value, node);
      row.variance += stacks.inclusive(totals.variance, node);
    };
    for (let node = functionOf.indexOf(entry.id, 1); node > 0; node = functionOf.indexOf(entry.id, node + 1)) {
      count(groups.lines, frame[node], entry.id, frame[node], node);
      if (parent[node]) count(groups.callers, frame[parent[node]], functionOf[parent[node]], frame[parent[node]], node);
      else uncalled += stacks.inclusive(totals.value, node);
      for (let next = node + 1; next < end[node]; next = end[next]) calls.push(next);
    }
    // Counting each stack once requires preorder, which recursion breaks.
    const siteOf = new Map([...groups.lines.keys()].map((site, at) => [site, at]));
    for (const node of Int32Array.from(calls).sort()) {
      const site = frame[parent[node]];
      count(groups.callees, siteOf.get(site) * functions.length + functionOf[node], functionOf[node], site, node);
    }
    const ranked = (group) => [...group.values()].sort((a, b) => Math.abs(b.inclusive) - Math.abs(a.inclusive));
    return { uncalled, callers: ranked(groups.callers), callees: ranked(groups.callees), lines: ranked(groups.lines) };
  }

  /** The total of the stacks that contain any of these functions. */
  matchingValue(matches) {
    const { stacks, totals } = this;
    const isMatch = new Uint8Array(this.functions.length);
    for (const { id } of matches) isMatch[id] = 1;
    let sum = 0;
    for (let node = 1; node < stacks.count; ) {
      const isCounted = isMatch[stacks.functionOf[node]];
      if (isCounted) sum += stacks.inclusive(totals.value, node);
      node = isCounted ? stacks.end[node] : node + 1;
    }
    return sum;
  }

  locationOf(file, line, library) {
    const name = this.data.strings[file].split("/").pop();
    return name && line ? `${name}:${Math.abs(line)}` : name || library;
  }

  format(value) {
    return formatValue(this.metric, value);
  }

  formatChange(value) {
    return `${value > 0 ? "+" : ""}${this.format(value)}`;
  }

  formatInterval({ low, high }) {
    return `${this.formatChange(low)} to ${this.formatChange(high)}`;
  }

  /** "1.00 s to 1.25 s, +250 ms (95% CI …), an increase". */
  describeChange(change) {
    const noise =
      change.low < 0 && change.high > 0 ? "within noise" : change.low === change.high ? "no change" : "inconclusive";
    const verdict = { noise, increase: "an increase", decrease: "a decrease" }[change.verdict];
    const sides = `${this.format(change.base)} to ${this.format(change.now)}`;
    return `${sides}, ${this.formatChange(change.growth)} (95% CI ${this.formatInterval(change)}), ${verdict}`;
  }

  share(value) {
    const whole = this.base || this.total;
    return `${(whole ? (100 * value) / whole : 0).toFixed(1)}%`;
  }

  /** "1.25 s (62.5% ±2.1)". */
  describe(value, variance) {
    return `${this.format(value)} (${`${this.share(value)} ${this.shareError(value, variance)}`.trim()})`;
  }
}
