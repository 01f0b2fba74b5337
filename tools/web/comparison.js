/** The changes between the two sides, within the model's selection. Mirrors analysis/diff/changes.c. */
export class Comparison {
  constructor(model) {
    const { comparison, samples, runs } = model.data;
    Object.assign(this, { model, isInclusive: comparison.isInclusive, design: new Design(comparison) });
    this.samplesOfRun = Array.from(runs.side, () => []);
    for (const [sample, run] of samples.run.entries()) this.samplesOfRun[run].push(sample);
    this.linesOfFunction = model.functions.map(() => []);
    for (const [id, baseLine, newLine, isInferred, text] of comparison.lines)
      this.linesOfFunction[id].push({ line: newLine || -baseLine, isInferred, text });
  }

  /** The graph shows one side, as the mean of its runs. */
  scaleOf(side) {
    return side === this.model.side ? 1 / this.design.shapes[side].runs : 0;
  }

  /** `keyOfFrame` is negative for a frame without a key. */
  seriesByKey(count, keyOfFrame, isInclusive) {
    const { values, dispersion, stacks, data, metric } = this.model;
    const { parent, frame } = stacks;
    const series = emptySeries(count);
    const [sums, variances] = [new Float64Array(count), new Float64Array(count)];
    const lastSample = new Int32Array(count).fill(-1);
    for (const [run, samples] of this.samplesOfRun.entries()) {
      const touched = [];
      for (const sample of samples) {
        const value = values[sample];
        const variance = (Math.abs(value) * dispersion[sample] * metric.weight) / DISPERSION_SCALE;
        for (let node = value ? data.samples.node[sample] : 0; node; node = isInclusive ? parent[node] : 0) {
          const key = keyOfFrame[frame[node]];
          if (key < 0 || lastSample[key] === sample) continue;
          if (!sums[key]) touched.push(key);
          lastSample[key] = sample;
          sums[key] += value;
          variances[key] += variance;
        }
      }
      for (const key of touched) {
        this.design.add(series, 2 * key + data.runs.side[run], sums[key], data.runs.count[run], variances[key]);
        sums[key] = variances[key] = 0;
      }
    }
    return series;
  }

  testFunctions() {
    const { functions, data } = this.model;
    const judge = (isInclusive) =>
      this.design.testParts(this.seriesByKey(functions.length, data.frames.function, isInclusive));
    const [self, inclusive] = [judge(false), judge(true)];
    for (const entry of functions) {
      entry.selfChange = self[entry.id];
      entry.inclusiveChange = inclusive[entry.id];
      entry.change = (this.isInclusive ? inclusive : self)[entry.id];
    }
    this.total = this.design.testTotal(this.seriesByKey(1, new Int32Array(data.frames.function.length), false));
  }

  /** A function's lines in source order, each with its inclusive change. */
  testLines(entry) {
    const { frames } = this.model.data;
    const lines = this.linesOfFunction[entry.id];
    const keyOfLine = new Map(lines.map(({ line }, key) => [line, key]));
    const files = [];
    const keyOfFrame = frames.function.map((id, frame) => {
      const key = id === entry.id ? (keyOfLine.get(frames.line[frame]) ?? -1) : -1;
      if (key >= 0) files[key] = frames.file[frame];
      return key;
    });
    const changes = this.design.testParts(this.seriesByKey(lines.length, keyOfFrame, true));
    return lines
      .map((line, key) => ({ ...line, file: files[key], change: changes[key] }))
      .filter(({ change }) => change.size);
  }
}

/** Ranks significant changes above noise, and each group by magnitude. */
export function importanceOf({ verdict, growth }) {
  return verdict === "noise" ? -1 / (1 + Math.abs(growth)) : Math.abs(growth);
}
