// Significance tests for any selected thread and range. Mirrors analysis/diff/statistics.c and student.c, which explain
// the constants; the tests check the results against spdiff.

const WHOLE_ALPHA = 0.01;
const PARTS_ALPHA = 0.035;
const INTERVAL_ALPHA = 0.05;
const ALPHA_SPENT_PER_TEST = 0.25;
const NEGLIGIBLE_ERROR = 1e-4;
const MIN_SAMPLES = 10;
/** The critical value of a 95% interval for the normal distribution, and a lower bound for Student's t. */
export const Z_95 = 1.959963984540054;
/** At this many degrees of freedom, Student's t is effectively normal. */
const NORMAL_DF = 1e6;

/** Stirling's series, after shifting x up to where the series is accurate. */
function logGamma(x) {
  if (x < 12) return logGamma(x + 1) - Math.log(x);
  return (
    (x - 0.5) * Math.log(x) - x + Math.log(2 * Math.PI) / 2 + 1 / (12 * x) - 1 / (360 * x ** 3) + 1 / (1260 * x ** 5)
  );
}

function betaFraction(a, b, x) {
  let [value, upper, lower] = [1, 1, 0];
  for (let i = 1; i < 2000; i++) {
    const m = Math.floor(i / 2);
    const term =
      i % 2
        ? (-(a + m) * (a + b + m) * x) / ((a + 2 * m) * (a + 2 * m + 1))
        : (m * (b - m) * x) / ((a + 2 * m - 1) * (a + 2 * m));
    lower = 1 / (1 + term * lower);
    upper = 1 + term / upper;
    value *= upper * lower;
    if (Math.abs(upper * lower - 1) < 1e-12) break;
  }
  return 1 / value;
}

function studentP(t, df) {
  const [a, b, x, rest] = [df / 2, 0.5, df / (df + t * t), (t * t) / (df + t * t)];
  const front = Math.exp(logGamma(a + b) - logGamma(a) - logGamma(b) + a * Math.log(x) + b * Math.log(rest));
  return x < (a + 1) / (a + b + 2) ? (front * betaFraction(a, b, x)) / a : 1 - (front * betaFraction(b, a, rest)) / b;
}

function studentT(p, df) {
  const scale = Math.exp(logGamma((df + 1) / 2) - logGamma(df / 2)) / Math.sqrt(df * Math.PI);
  let t = Z_95;
  for (let step = 1; step > 1e-7 * t; t += step)
    step = (studentP(t, df) - p) / (2 * scale * (1 + (t * t) / df) ** (-(df + 1) / 2));
  return t;
}

/** A quantity for each key, over each side's runs. A column has key k's base at 2k, and its new side at 2k + 1. */
export function emptySeries(count) {
  const zeros = () => new Float64Array(2 * count);
  return { count, sum: zeros(), squares: zeros(), logSum: zeros(), logSquares: zeros(), samplingVariance: zeros() };
}

/** The change in the mean per run. The interval is computed lazily, because inverting Student's t is slow. */
class Change {
  constructor(design, base, now, error, df, isTested) {
    this.design = design;
    this.base = base;
    this.now = now;
    this.growth = now - base;
    this.size = Math.abs(base) + Math.abs(now);
    this.error = error;
    this.df = df;
    this.isTested = isTested && this.size > 0;
    this.p = 1;
    this.verdict = "noise";
  }

  get margin() {
    return this.error && this.error * this.design.criticalValue(this.df);
  }

  /** The interval contains every value not rejected. Rejecting 0 takes the stricter, corrected test. */
  get low() {
    const floor = this.base >= 0 && this.now >= 0 ? -this.base : -Infinity;
    return Math.min(Math.max(this.growth - this.margin, floor), this.verdict === "noise" ? 0 : Infinity);
  }

  get high() {
    return Math.max(this.growth + this.margin, this.verdict === "noise" ? 0 : -Infinity);
  }

  markSignificant() {
    this.verdict = this.growth > 0 ? "increase" : "decrease";
  }
}

/** The experiment's design: each side's runs and sample weight, and the share of alpha this test may spend. */
export class Design {
  constructor({ shapes, testNumber }) {
    this.shapes = shapes;
    this.alphaShare = testNumber ? ALPHA_SPENT_PER_TEST * (1 - ALPHA_SPENT_PER_TEST) ** (testNumber - 1) : 1;
    this.hasLogarithms = shapes.every(({ groups, runs }) => groups === runs && runs > 1);
    this.knee = MIN_SAMPLES * Math.max(shapes[0].weight, shapes[1].weight, 1);
    this.criticalValues = new Map();
  }

  criticalValue(df) {
    if (!this.criticalValues.has(df)) this.criticalValues.set(df, studentT(this.alphaShare * INTERVAL_ALPHA, df));
    return this.criticalValues.get(df);
  }

  add(series, at, value, runs, samplingVariance) {
    const logarithm = this.hasLogarithms ? Math.asinh(value / this.knee) : 0;
    series.sum[at] += value;
    series.squares[at] += (value * value) / runs;
    series.logSum[at] += logarithm;
    series.logSquares[at] += logarithm * logarithm;
    series.samplingVariance[at] += samplingVariance;
  }

  varianceFloor(series, at) {
    const { weight, runs } = this.shapes[at & 1];
    return Math.min(Math.max(series.samplingVariance[at] / runs, (weight * weight) / 4), 4 * weight * weight);
  }

  runVariance(series, at) {
    const { runs, groups } = this.shapes[at & 1];
    return Math.max(
      (series.squares[at] - (series.sum[at] * series.sum[at]) / runs) / (groups - 1),
      this.varianceFloor(series, at),
    );
  }

  varianceOfMean(series, at) {
    const { runs, groups, weight } = this.shapes[at & 1];
    if (groups > 1) return this.runVariance(series, at) / runs;
    const sampling = Math.max(series.samplingVariance[at], weight * weight) / runs;
    return (
      (this.shapes[(at & 1) ^ 1].groups > 1 ? Math.max(sampling, this.runVariance(series, at ^ 1)) : sampling) / runs
    );
  }

  welchDf(baseVariance, newVariance) {
    const base = this.shapes[0].groups - 1;
    const now = this.shapes[1].groups - 1;
    if (!base || !now) return base + now || NORMAL_DF;
    return (
      (baseVariance + newVariance) ** 2 / ((baseVariance * baseVariance) / base + (newVariance * newVariance) / now)
    );
  }

  pOfLogarithms(series, key, growth) {
    const [base, now] = this.shapes.map(({ runs }, side) => {
      const at = 2 * key + side;
      const mean = series.logSum[at] / runs;
      const variance = (series.logSquares[at] - series.logSum[at] * mean) / (runs - 1);
      const floor = this.varianceFloor(series, at) / (this.knee ** 2 + (series.sum[at] / runs) ** 2);
      return { mean, variance: Math.max(variance, floor) / runs };
    });
    const [difference, error] = [now.mean - base.mean, Math.sqrt(base.variance + now.variance)];
    return difference * growth > 0 && error > 0
      ? studentP(difference / error, this.welchDf(base.variance, now.variance))
      : 1;
  }

  samplesIn(series, at) {
    const { weight } = this.shapes[at & 1];
    return weight > 0 ? Math.abs(series.sum[at]) / weight : Infinity;
  }

  estimate(series, key) {
    const baseVariance = this.varianceOfMean(series, 2 * key);
    const newVariance = this.varianceOfMean(series, 2 * key + 1);
    const change = new Change(
      this,
      series.sum[2 * key] / this.shapes[0].runs,
      series.sum[2 * key + 1] / this.shapes[1].runs,
      Math.sqrt(baseVariance + newVariance),
      this.welchDf(baseVariance, newVariance),
      this.samplesIn(series, 2 * key) + this.samplesIn(series, 2 * key + 1) >= MIN_SAMPLES,
    );
    const { growth, error } = change;
    if (!error) change.p = growth ? 0 : 1;
    else if (change.isTested && Math.abs(growth) > Z_95 * error && Math.abs(growth) > change.margin)
      change.p =
        this.hasLogarithms && error > NEGLIGIBLE_ERROR * change.size
          ? this.pOfLogarithms(series, key, growth)
          : studentP(growth / error, change.df);
    return change;
  }

  testTotal(series) {
    const change = this.estimate(series, 0);
    if (change.p < this.alphaShare * WHOLE_ALPHA) change.markSignificant();
    return change;
  }

  /** Weighted Holm correction: half of alpha is shared equally, and half in proportion to size. */
  testParts(series) {
    const alpha = this.alphaShare * PARTS_ALPHA;
    const changes = [];
    for (let key = 0; key < series.count; key++) changes.push(this.estimate(series, key));
    const tested = changes.filter((change) => change.isTested);
    const size = tested.reduce((sum, change) => sum + change.size, 0);
    const weightOf = (change) => (1 / tested.length + change.size / size) / 2;
    let weightLeft = 1;
    for (const change of tested.filter(({ p }) => p < alpha).sort((a, b) => a.p / weightOf(a) - b.p / weightOf(b))) {
      if (change.p * weightLeft >= alpha * weightOf(change)) break;
      change.markSignificant();
      weightLeft -= weightOf(change);
    }
    return changes;
  }
}
