/** Standard deviations in half of a 95% interval. */
const Z_95 = 1.96;

/** The sums of the selected samples: of a profile, or of one side of a comparison as the mean of its runs. */
export class Totals {
  constructor(model, scaleOfRun) {
    const zeros = () => new Float64Array(model.data.samples.node.length + 1);
    Object.assign(this, { model, scaleOfRun, value: zeros(), size: zeros(), variance: zeros(), waiting: zeros() });
  }

  /** `values` are by sample, within the time range; `isShown` is by label set. */
  update(values, isShown) {
    const { stacks, functions } = this.model;
    this.sumSamples(values, isShown);
    [this.self, this.selfVariance] = stacks.selfSums(this, functions.length);
    [this.inclusive, this.inclusiveVariance] = stacks.inclusiveSums(this, functions.length);
  }

  /** Computes prefix sums over the samples. `size` sums absolute values, so gains and losses do not cancel. */
  sumSamples(values, isShown) {
    const { value, size, variance, waiting, scaleOfRun } = this;
    const {
      data,
      metric,
      labels: { stateOfSet, setCount },
    } = this.model;
    const { labels, run } = data.samples;
    const { dispersion } = data.values[data.metrics.indexOf(metric)];
    const unit = metric.weight / DISPERSION_SCALE;
    const [ofSet, sizeOfSet, varianceOfSet] = [0, 0, 0].map(() => new Float64Array(setCount));
    for (let at = 0; at < values.length; at++) {
      const set = labels[at];
      const scaled = values[at] * scaleOfRun[run[at]];
      const magnitude = Math.abs(scaled);
      const spread = magnitude * dispersion[at] * unit;
      ofSet[set] += scaled;
      sizeOfSet[set] += magnitude;
      varianceOfSet[set] += spread;
      value[at + 1] = value[at] + scaled * isShown[set];
      size[at + 1] = size[at] + magnitude * isShown[set];
      variance[at + 1] = variance[at] + spread * isShown[set];
      waiting[at + 1] = waiting[at] + (stateOfSet[set] ? scaled * isShown[set] : 0);
    }
    Object.assign(this, { ofSet, sizeOfSet, varianceOfSet });
    this.whole = { value: value.at(-1), size: size.at(-1), waiting: waiting.at(-1) };
  }

  /** Half the 95% interval of a share, in points; NaN if it is exact or unknown. Mirrors analysis/select/stacks.c. */
  shareError(value, variance) {
    const { metric, total, meanWeight, totalVariance } = this.model;
    if (!metric.isSampled || !value || !total) return NaN;
    const own = variance + 2 * meanWeight ** 2;
    if (metric.isHeap) return (100 * Z_95 * Math.sqrt(own)) / Math.abs(total);
    const whole = Math.abs(total) + 4 * meanWeight;
    const share = Math.min((Math.abs(value) + 2 * meanWeight) / whole, 1);
    const outside = Math.max(totalVariance - variance, 0) + 2 * meanWeight ** 2;
    return (100 * Z_95 * Math.sqrt((1 - share) ** 2 * own + share ** 2 * outside)) / whole;
  }
}
