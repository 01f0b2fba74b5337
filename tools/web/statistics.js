// Telling a change from noise, for any thread and range that a reader chooses. It follows analysis/diff/statistics.c and
// student.c, and the tests hold it to spdiff's answers.

const WHOLE_ALPHA = 0.01;
const PARTS_ALPHA = 0.035;
const INTERVAL_ALPHA = 0.05;
const SPENT_PER_LOOK = 0.25;
const SLIGHT_ERROR = 1e-4;
const FEWEST_SAMPLES = 10;
/** That of a 95% interval, for the normal distribution. */
const LEAST_T = 1.959963984540054;
/** Student's distribution is as good as normal here. */
const NORMAL_FREEDOM = 1e6;

/** Stirling's series, from where it is exact enough. */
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

function studentP(t, freedom) {
  const [a, b, x, rest] = [freedom / 2, 0.5, freedom / (freedom + t * t), (t * t) / (freedom + t * t)];
  const front = Math.exp(logGamma(a + b) - logGamma(a) - logGamma(b) + a * Math.log(x) + b * Math.log(rest));
  return x < (a + 1) / (a + b + 2) ? (front * betaFraction(a, b, x)) / a : 1 - (front * betaFraction(b, a, rest)) / b;
}

function studentT(p, freedom) {
  const scale = Math.exp(logGamma((freedom + 1) / 2) - logGamma(freedom / 2)) / Math.sqrt(freedom * Math.PI);
  let t = LEAST_T;
  for (let step = 1; step > 1e-7 * t; t += step)
    step = (studentP(t, freedom) - p) / (2 * scale * (1 + (t * t) / freedom) ** (-(freedom + 1) / 2));
  return t;
}

/** A quantity for each key, over each side's runs. A column has key k's base at 2k, and its new side at 2k + 1. */
export function emptySeries(count) {
  const zeros = () => new Float64Array(2 * count);
  return { count, sum: zeros(), squares: zeros(), logSum: zeros(), logSquares: zeros(), samplingVariance: zeros() };
}

/** Means per run. Its interval is worked out only when it is needed, as finding a t is slow. */
class Change {
  constructor(design, base, now, error, freedom, isTested) {
    this.design = design;
    this.base = base;
    this.now = now;
    this.growth = now - base;
    this.size = Math.abs(base) + Math.abs(now);
    this.error = error;
    this.freedom = freedom;
    this.isTested = isTested && this.size > 0;
    this.p = 1;
    this.verdict = "noise";
  }

  get reach() {
    return this.error && this.error * this.design.tOf(this.freedom);
  }

  /** An interval holds every value that was not ruled out, and 0 takes more to rule out. */
  get low() {
    const least = this.base >= 0 && this.now >= 0 ? -this.base : -Infinity;
    return Math.min(Math.max(this.growth - this.reach, least), this.verdict === "noise" ? 0 : Infinity);
  }

  get high() {
    return Math.max(this.growth + this.reach, this.verdict === "noise" ? 0 : -Infinity);
  }

  accept() {
    this.verdict = this.growth > 0 ? "increase" : "decrease";
  }
}

/** How the sides were measured. */
export class Design {
  constructor({ shapes, look }) {
    this.shapes = shapes;
    this.allowance = look ? SPENT_PER_LOOK * (1 - SPENT_PER_LOOK) ** (look - 1) : 1;
    this.hasLogarithms = shapes.every(({ groups, runs }) => groups === runs && runs > 1);
    this.knee = FEWEST_SAMPLES * Math.max(shapes[0].weight, shapes[1].weight, 1);
    this.knownTs = new Map();
  }

  tOf(freedom) {
    if (!this.knownTs.has(freedom)) this.knownTs.set(freedom, studentT(this.allowance * INTERVAL_ALPHA, freedom));
    return this.knownTs.get(freedom);
  }

  add(series, at, value, runs, samplingVariance) {
    const logarithm = this.hasLogarithms ? Math.asinh(value / this.knee) : 0;
    series.sum[at] += value;
    series.squares[at] += (value * value) / runs;
    series.logSum[at] += logarithm;
    series.logSquares[at] += logarithm * logarithm;
    series.samplingVariance[at] += samplingVariance;
  }

  coarseness(series, at) {
    const { weight, runs } = this.shapes[at & 1];
    return Math.min(Math.max(series.samplingVariance[at] / runs, (weight * weight) / 4), 4 * weight * weight);
  }

  spreadOf(series, at) {
    const { runs, groups } = this.shapes[at & 1];
    return Math.max(
      (series.squares[at] - (series.sum[at] * series.sum[at]) / runs) / (groups - 1),
      this.coarseness(series, at),
    );
  }

  varianceOfMean(series, at) {
    const { runs, groups, weight } = this.shapes[at & 1];
    if (groups > 1) return this.spreadOf(series, at) / runs;
    const sampling = Math.max(series.samplingVariance[at], weight * weight) / runs;
    return (this.shapes[(at & 1) ^ 1].groups > 1 ? Math.max(sampling, this.spreadOf(series, at ^ 1)) : sampling) / runs;
  }

  freedomOf(ofBase, ofNew) {
    const base = this.shapes[0].groups - 1;
    const now = this.shapes[1].groups - 1;
    if (!base || !now) return base + now || NORMAL_FREEDOM;
    return (ofBase + ofNew) ** 2 / ((ofBase * ofBase) / base + (ofNew * ofNew) / now);
  }

  pOfLogarithms(series, key, growth) {
    const [base, now] = this.shapes.map(({ runs }, side) => {
      const at = 2 * key + side;
      const mean = series.logSum[at] / runs;
      const variance = (series.logSquares[at] - series.logSum[at] * mean) / (runs - 1);
      const least = this.coarseness(series, at) / (this.knee ** 2 + (series.sum[at] / runs) ** 2);
      return { mean, variance: Math.max(variance, least) / runs };
    });
    const [difference, error] = [now.mean - base.mean, Math.sqrt(base.variance + now.variance)];
    return difference * growth > 0 && error > 0
      ? studentP(difference / error, this.freedomOf(base.variance, now.variance))
      : 1;
  }

  samplesIn(series, at) {
    const { weight } = this.shapes[at & 1];
    return weight > 0 ? Math.abs(series.sum[at]) / weight : Infinity;
  }

  estimate(series, key) {
    const ofBase = this.varianceOfMean(series, 2 * key);
    const ofNew = this.varianceOfMean(series, 2 * key + 1);
    const change = new Change(
      this,
      series.sum[2 * key] / this.shapes[0].runs,
      series.sum[2 * key + 1] / this.shapes[1].runs,
      Math.sqrt(ofBase + ofNew),
      this.freedomOf(ofBase, ofNew),
      this.samplesIn(series, 2 * key) + this.samplesIn(series, 2 * key + 1) >= FEWEST_SAMPLES,
    );
    const { growth, error } = change;
    if (!error) change.p = growth ? 0 : 1;
    else if (change.isTested && Math.abs(growth) > LEAST_T * error && Math.abs(growth) > change.reach)
      change.p =
        this.hasLogarithms && error > SLIGHT_ERROR * change.size
          ? this.pOfLogarithms(series, key, growth)
          : studentP(growth / error, change.freedom);
    return change;
  }

  judgeWhole(series) {
    const change = this.estimate(series, 0);
    if (change.p < this.allowance * WHOLE_ALPHA) change.accept();
    return change;
  }

  /** Holm's correction, with half the allowance shared equally and half by size. */
  judgeParts(series) {
    const alpha = this.allowance * PARTS_ALPHA;
    const changes = [];
    for (let key = 0; key < series.count; key++) changes.push(this.estimate(series, key));
    const tested = changes.filter((change) => change.isTested);
    const size = tested.reduce((sum, change) => sum + change.size, 0);
    const weightOf = (change) => (1 / tested.length + change.size / size) / 2;
    let weightLeft = 1;
    for (const change of tested.filter(({ p }) => p < alpha).sort((a, b) => a.p / weightOf(a) - b.p / weightOf(b))) {
      if (change.p * weightLeft >= alpha * weightOf(change)) break;
      change.accept();
      weightLeft -= weightOf(change);
    }
    return changes;
  }
}
