const NO_TIME = -1;

function shareBefore(start, duration, time) {
  if (time <= start) return 0;
  return time - start >= duration ? 1 : (time - start) / duration;
}

/** When each sample's value accrued, in microseconds from its run's start. Mirrors analysis/select/time_range.c. */
export class Moments {
  constructor({ moments: { count, start, duration, weight }, samples, runs }) {
    const first = new Int32Array(count.length + 1);
    const [totalWeight, untimed] = [new Float64Array(count.length), new Float64Array(count.length)];
    for (let sample = 0; sample < count.length; sample++) {
      first[sample + 1] = first[sample] + count[sample];
      for (let i = first[sample]; i < first[sample + 1]; i++) {
        weight[i] += duration[i];
        totalWeight[sample] += weight[i];
        if (start[i] <= NO_TIME) untimed[sample] += weight[i];
      }
      if (!totalWeight[sample]) totalWeight[sample] = untimed[sample] = 1;
    }
    Object.assign(this, { first, start, duration, weight, totalWeight, untimed });
    this.runOfSample = samples.run;
    this.lengths = runs.length;
    this.end = runs.length.reduce((max, length) => Math.max(max, length), 1);
    this.cache = new Map();
  }

  hasTime(sample) {
    return this.totalWeight[sample] > this.untimed[sample];
  }

  /** The untimed weight before `time`. It is spread evenly over its interval, or else over its run. */
  untimedBefore(sample, time) {
    const { first, start, duration, weight } = this;
    let [before, overRun] = [0, this.untimed[sample]];
    for (let i = first[sample]; overRun && i < first[sample + 1]; i++)
      if (start[i] < NO_TIME) {
        before += weight[i] * shareBefore(NO_TIME - 1 - start[i], duration[i], time);
        overRun -= weight[i];
      }
    return before + overRun * shareBefore(0, this.lengths[this.runOfSample[sample]], time);
  }

  /** For each sample, the share of its value accrued before `time`. */
  sharesBefore(time) {
    if (this.cache.has(time)) return this.cache.get(time);
    const { first, start, duration, weight, totalWeight, runOfSample, lengths } = this;
    const shares = new Float64Array(totalWeight.length);
    if (time > this.end) shares.fill(1);
    for (let sample = 0; time > 0 && time <= this.end && sample < shares.length; sample++) {
      let before = this.untimedBefore(sample, time);
      for (let i = first[sample]; i < first[sample + 1]; i++)
        if (start[i] > NO_TIME) before += weight[i] * shareBefore(start[i], duration[i], time);
      shares[sample] = time > lengths[runOfSample[sample]] ? 1 : before / totalWeight[sample];
    }
    if (this.cache.size > 2) this.cache.delete(this.cache.keys().next().value);
    this.cache.set(time, shares);
    return shares;
  }

  /** The part of each value that falls in a range. */
  fillWithin(values, [from, to], within) {
    const [early, late] = [this.sharesBefore(from), this.sharesBefore(to)];
    for (let i = 0; i < within.length; i++)
      within[i] = Math.floor(values[i] * late[i] + 0.5) - Math.floor(values[i] * early[i] + 0.5);
  }

  /** The part of a sample's untimed value that even spreading assigns to a range. */
  spreadWithin(sample, value, range) {
    const weight = this.untimedBefore(sample, range[1]) - this.untimedBefore(sample, range[0]);
    return (value * weight) / this.totalWeight[sample];
  }

  /** Sums values into `rowCount` rows of `width` cells over a range. Samples with a negative row are skipped. */
  cells(values, rowOfSample, rowCount, width, [from, to]) {
    const { first, start, duration, weight, totalWeight } = this;
    const sums = new Float64Array(rowCount * width);
    const scale = width / (to - from);
    for (let sample = 0; sample < values.length; sample++) {
      const row = rowOfSample[sample] * width;
      const valuePerWeight = values[sample] / totalWeight[sample];
      for (let i = first[sample]; valuePerWeight && row >= 0 && i < first[sample + 1]; i++) {
        if (start[i] <= NO_TIME) continue;
        const value = valuePerWeight * weight[i];
        const left = (start[i] - from) * scale;
        const right = left + duration[i] * scale;
        if (right < 0 || left >= width) continue;
        const cell = left > 0 ? left | 0 : 0;
        if (left >= 0 && right <= cell + 1) sums[row + cell] += value;
        else
          for (let x = cell; x < right && x < width; x++)
            sums[row + x] += (value * (Math.min(right, x + 1) - Math.max(left, x))) / (right - left);
      }
    }
    return sums;
  }
}
