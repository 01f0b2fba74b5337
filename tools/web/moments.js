const NO_TIME = -1;

function shareBefore(start, duration, time) {
  if (time <= start) return 0;
  return time - start >= duration ? 1 : (time - start) / duration;
}

/** When the samples' values came about, in microseconds from each run's start. It follows analysis/select/time_range.c. */
export class Moments {
  constructor({ moments: { count, start, duration, weight }, samples, runs }) {
    const first = new Int32Array(count.length + 1);
    const [all, untimed] = [new Float64Array(count.length), new Float64Array(count.length)];
    for (let sample = 0; sample < count.length; sample++) {
      first[sample + 1] = first[sample] + count[sample];
      for (let i = first[sample]; i < first[sample + 1]; i++) {
        weight[i] += duration[i];
        all[sample] += weight[i];
        if (start[i] === NO_TIME) untimed[sample] += weight[i];
      }
      if (!all[sample]) all[sample] = untimed[sample] = 1;
    }
    Object.assign(this, {
      first,
      start,
      duration,
      weight,
      all,
      untimed,
      runOfSample: samples.run,
      lengths: runs.length,
    });
    this.end = runs.length.reduce((longest, length) => Math.max(longest, length), 1);
    this.known = new Map();
  }

  hasTime(sample) {
    return this.all[sample] > this.untimed[sample];
  }

  /** For each sample, the share of its values that came before a time. What has no time is spread over its run. */
  sharesBefore(time) {
    if (this.known.has(time)) return this.known.get(time);
    const { first, start, duration, weight, all, untimed, runOfSample, lengths } = this;
    const shares = new Float64Array(all.length);
    if (time > this.end) shares.fill(1);
    for (let sample = 0; time > 0 && time <= this.end && sample < shares.length; sample++) {
      const length = lengths[runOfSample[sample]];
      let before = 0;
      for (let i = first[sample]; i < first[sample + 1]; i++)
        if (start[i] !== NO_TIME) before += weight[i] * shareBefore(start[i], duration[i], time);
      const spread = (untimed[sample] * shareBefore(0, length, time)) / all[sample];
      shares[sample] = time > length ? 1 : before / all[sample] + spread;
    }
    if (this.known.size > 2) this.known.delete(this.known.keys().next().value);
    this.known.set(time, shares);
    return shares;
  }

  /** The part of each value that falls in a range. */
  fillWithin(values, [from, to], within) {
    const [early, late] = [this.sharesBefore(from), this.sharesBefore(to)];
    for (let i = 0; i < within.length; i++)
      within[i] = Math.floor(values[i] * late[i] + 0.5) - Math.floor(values[i] * early[i] + 0.5);
  }

  /** How much of a sample's value is in a range only because what has no time is spread evenly. */
  spreadWithin(sample, value, range) {
    if (!this.untimed[sample]) return 0;
    const length = this.lengths[this.runOfSample[sample]];
    const share = shareBefore(0, length, range[1]) - shareBefore(0, length, range[0]);
    return (value * share * this.untimed[sample]) / this.all[sample];
  }

  /** Sums values into `rowCount` rows of `width` cells over a range. A sample's row is negative to leave it out. */
  cells(values, rowOfSample, rowCount, width, [from, to]) {
    const { first, start, duration, weight, all } = this;
    const sums = new Float64Array(rowCount * width);
    const scale = width / (to - from);
    for (let sample = 0; sample < values.length; sample++) {
      const row = rowOfSample[sample] * width;
      const worth = values[sample] / all[sample];
      for (let i = first[sample]; worth && row >= 0 && i < first[sample + 1]; i++) {
        if (start[i] === NO_TIME) continue;
        const value = worth * weight[i];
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
