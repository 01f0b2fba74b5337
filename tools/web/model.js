const OWNERS = ["unattributed", "user", "library", "kernel"];

function toChange([base, now, margin, verdict, style]) {
  return { base, new: now, change: now - base, margin, verdict, style };
}

/** The profile, and the sums of the samples that the reader has selected. */
export class Model {
  constructor(data) {
    const { comparison, runs } = data;
    this.data = data;
    this.functions = data.functions.map(([forms, lastPart, file, library, line, owner], id) => ({
      id,
      name: forms[0],
      forms,
      lastPart,
      file,
      line,
      library: data.strings[library],
      owner: OWNERS[owner],
      changes: comparison?.changes.map(({ rows }) => toChange(rows[id])),
    }));
    this.functionsByName = this.functions.toSorted((a, b) => (a.name > b.name) - (a.name < b.name));
    this.changedLines = comparison?.lines.map(([id, file, baseLine, line, isInferred, text, change]) => ({
      ...toChange(change),
      id,
      file,
      base_line: baseLine,
      line,
      isInferred,
      text,
    }));
    this.labels = new Labels(data);
    this.stacks = new Stacks(data);
    this.moments = data.moments && new Moments(data);
    [this.values, this.counts] = [0, 0].map(() => new Float64Array(data.samples.node.length));
    const scales = (side) => runs.side.map((own) => (own === side ? 1 / comparison.runs[side] : 0));
    /** A comparison has the base's and the new side's. */
    this.sides = (comparison ? [scales(0), scales(1)] : [runs.side.map(() => 1)]).map(
      (scale) => new Totals(this, scale),
    );
    this.totals = this.sides.at(-1);
  }

  /** `range` is null for all that the page has. Idle threads are hidden as in a report, unless `showsAll`. */
  select({ metric, conditions, range, showsAll }) {
    const { data, labels, moments } = this;
    const isClipped = moments && (data.range[0] > 0 || data.range[1] <= moments.end);
    Object.assign(this, { metric, conditions, range, isFiltered: Boolean(conditions.length || range) });
    this.clip = range ?? (isClipped ? data.range : null);
    this.passes = labels.passing(conditions);
    this.hidesIdle = Boolean(metric.idleSets?.length) && !conditions.length && !showsAll;
    const isShown = this.passes.slice();
    this.isShown = isShown;
    for (const set of this.hidesIdle ? metric.idleSets : []) isShown[set] = 0;
    this.fillValues(data.metrics.indexOf(metric), this.values);
    for (const side of this.sides) side.update(this.values, isShown);
    const sum = (amounts) => labels.group(null, amounts, this.passes)[0];
    [this.total, this.size, this.totalVariance] = ["ofSet", "sizeOfSet", "varianceOfSet"].map((name) =>
      sum(this.totals[name]),
    );
    this.countSamples();
  }

  fillValues(metric, values) {
    const { value } = this.data.values[metric];
    if (this.clip) this.moments.fillWithin(value, this.clip, values);
    else values.set(value);
    return values;
  }

  /** Also finds the amount that shares are relative to, which in a difference is the base's. */
  countSamples() {
    const { data, values, clip, moments, passes, metric } = this;
    const { labels, run } = data.samples;
    const { scaleOfRun } = this.totals;
    const counts = metric.counter >= 0 ? this.fillValues(metric.counter, this.counts) : null;
    const whole = data.values[data.metrics.indexOf(metric)].value;
    let [count, counted, untimed, base] = [0, 0, 0, 0];
    for (let sample = 0; sample < values.length; sample++) {
      if (!values[sample] || !passes[labels[sample]]) continue;
      if (clip) untimed += moments.spreadWithin(sample, whole[sample], clip) * scaleOfRun[run[sample]];
      if (metric.isDifference && !data.runs.side[run[sample]]) base += Math.abs(values[sample]);
      if (!counts || counts[sample] <= 0) continue;
      count += counts[sample];
      counted += Math.abs(values[sample]);
    }
    Object.assign(this, { untimed, denominator: base || this.size });
    this.meanWeight = count && !(metric.isHeap && metric.steps.length) ? counted / count : metric.weight;
    this.sampleCount = !counts && metric.weight ? Math.round(this.size / metric.weight) : count;
  }

  isPresent({ id }) {
    return this.sides.some(({ self, inclusive }) => self[id] || inclusive[id]);
  }

  /** spdiff's tested change, or within a selection the bare difference. `kind` is 0 for self and 1 for inclusive. */
  changeOf({ id, changes }, kind) {
    return this.isFiltered
      ? untested(this.sides.map((side) => (kind ? side.inclusive : side.self)[id]))
      : changes[kind];
  }

  placeOf(file, line, library = "") {
    const name = this.data.strings[file].split("/").pop();
    return name && line > 0 ? `${name}:${line}` : name || library;
  }

  format(value) {
    return formatValue(this.metric, value);
  }

  formatChange(value) {
    return `${value > 0 ? "+" : ""}${this.format(value)}`;
  }

  share(value) {
    return formatShare(value, this.denominator);
  }

  styleFor(value) {
    const percent = (100 * value) / this.denominator;
    return percent >= this.data.hotPercent ? "hot" : percent >= this.data.warmPercent ? "warm" : "";
  }

  /** "1.00 s to 1.25 s, +250 ms ± 20.0 ms: +25.0%". */
  describeChange({ base, new: now, change, margin, verdict }) {
    const test = verdict ? ` ± ${this.format(margin)}: ${verdict}` : "";
    return `${this.format(base)} to ${this.format(now)}, ${this.formatChange(change)}${test}`;
  }
}

export function untested([base, now]) {
  return { base, new: now, change: now - base, margin: NaN, verdict: "" };
}
