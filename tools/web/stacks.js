/**
 * The tree of frames, in preorder. A node's subtree is the nodes [node, end[node]), and its samples are
 * [firstSample[node], firstSample[end[node]]), so any subtree sum is the difference of two prefix sums.
 */
export class Stacks {
  constructor({ nodes: { rise, frame }, frames, samples, functions }) {
    const count = frame.length;
    const [parent, end, functionOf] = [new Int32Array(count), new Int32Array(count).fill(count), new Int32Array(count)];
    const functionOfFrame = frames.function;
    for (let node = 1; node < count; node++) {
      let above = node - 1;
      for (let step = rise[node]; step > 0; step--) {
        end[above] = node;
        above = parent[above];
      }
      parent[node] = above;
      functionOf[node] = functionOfFrame[frame[node]];
    }
    const firstSample = new Int32Array(count + 1);
    const nodeOfSample = samples.node;
    for (let sample = 0; sample < nodeOfSample.length; sample++) firstSample[nodeOfSample[sample] + 1]++;
    for (let node = 1; node <= count; node++) firstSample[node] += firstSample[node - 1];
    const functionOfSample = nodeOfSample.map((node) => functionOf[node]);
    Object.assign(this, { count, parent, end, frame, functionOf, functionOfSample, firstSample });
    this.findOutermost(functions.length);
  }

  /** A recursive function counts once per stack, at its outermost call. */
  findOutermost(functionCount) {
    const { count, end, functionOf, firstSample } = this;
    const countedUntil = new Int32Array(functionCount);
    const found = new Int32Array(3 * count);
    let size = 0;
    for (let node = 1; node < count; node++) {
      if (node < countedUntil[functionOf[node]]) continue;
      countedUntil[functionOf[node]] = end[node];
      found[size++] = functionOf[node];
      found[size++] = firstSample[node];
      found[size++] = firstSample[end[node]];
    }
    this.outermost = found.subarray(0, size);
  }

  /** `totals` are prefix sums over the samples. */
  self(totals, node) {
    return totals[this.firstSample[node + 1]] - totals[this.firstSample[node]];
  }

  inclusive(totals, node) {
    return totals[this.firstSample[this.end[node]]] - totals[this.firstSample[node]];
  }

  /** Each function's value and variance, from the prefix sums of both. */
  inclusiveSums({ value, variance }, functionCount) {
    const { outermost } = this;
    const [values, variances] = [new Float64Array(functionCount), new Float64Array(functionCount)];
    for (let at = 0; at < outermost.length; at += 3) {
      const from = outermost[at + 1];
      const to = outermost[at + 2];
      values[outermost[at]] += value[to] - value[from];
      variances[outermost[at]] += variance[to] - variance[from];
    }
    return [values, variances];
  }

  selfSums({ value, variance }, functionCount) {
    const { functionOfSample } = this;
    const [values, variances] = [new Float64Array(functionCount), new Float64Array(functionCount)];
    for (let at = 0; at < functionOfSample.length; at++) {
      values[functionOfSample[at]] += value[at + 1] - value[at];
      variances[functionOfSample[at]] += variance[at + 1] - variance[at];
    }
    return [values, variances];
  }

  /** For each sample, 1 if its stack has the function. */
  samplesWith(id) {
    const { outermost } = this;
    const flags = new Uint8Array(this.functionOfSample.length);
    for (let at = 0; at < outermost.length; at += 3)
      if (outermost[at] === id) flags.fill(1, outermost[at + 1], outermost[at + 2]);
    return flags;
  }

  /** The sum over the stacks that contain any of these functions. */
  sumWithAny(totals, isWanted) {
    let sum = 0;
    for (let node = 1; node < this.count; ) {
      const isCounted = isWanted[this.functionOf[node]];
      if (isCounted) sum += this.inclusive(totals, node);
      node = isCounted ? this.end[node] : node + 1;
    }
    return sum;
  }
}
