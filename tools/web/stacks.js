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
    Object.assign(this, { count, parent, end, frame, functionOf, firstSample });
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

  inclusiveSums(totals, functionCount) {
    const { outermost } = this;
    const sums = new Float64Array(functionCount);
    for (let at = 0; at < outermost.length; at += 3)
      sums[outermost[at]] += totals[outermost[at + 2]] - totals[outermost[at + 1]];
    return sums;
  }

  selfSums(totals, functionCount, nodeOfSample) {
    const { functionOf } = this;
    const sums = new Float64Array(functionCount);
    for (let at = 0; at < nodeOfSample.length; at++) sums[functionOf[nodeOfSample[at]]] += totals[at + 1] - totals[at];
    return sums;
  }
}
