// The two ways to split a box of the flame graph into its children, by function. A box may merge millions of nodes, so
// those are kept in typed arrays.

/** Top-down. A box's nodes are a linked list from its `member`, which index 0 ends. */
export class CalleeSplitter {
  constructor(model, totals) {
    Object.assign(this, { model, totals, nodes: new Int32Array(1024), next: new Int32Array(1024), count: 1 });
    this.childOfFunction = new Array(model.functions.length).fill(null);
  }

  link(node, next) {
    if (this.count === this.nodes.length)
      for (const name of ["nodes", "next"]) {
        const larger = new Int32Array(4 * this.count);
        larger.set(this[name]);
        this[name] = larger;
      }
    this.nodes[this.count] = node;
    this.next[this.count] = next;
    return this.count++;
  }

  split(box) {
    const children = [];
    if (!box.entry) this.addCallees(box, 0, children);
    for (let at = box.member; at; at = this.next[at]) this.addCallees(box, this.nodes[at], children);
    for (const { entry } of children) this.childOfFunction[entry.id] = null;
    return children;
  }

  addCallees(parent, node, children) {
    const { end, firstSample, functionOf } = this.model.stacks;
    const { value, size, waiting } = this.totals;
    for (let callee = node + 1; callee < end[node]; callee = end[callee]) {
      const from = firstSample[callee];
      const to = firstSample[end[callee]];
      if (size[to] === size[from]) continue;
      let child = this.childOfFunction[functionOf[callee]];
      if (!child) {
        const entry = this.model.functions[functionOf[callee]];
        child = { entry, parent, value: 0, size: 0, waiting: 0, member: 0, children: null };
        this.childOfFunction[entry.id] = child;
        children.push(child);
      }
      child.value += value[to] - value[from];
      child.size += size[to] - size[from];
      child.waiting += waiting[to] - waiting[from];
      child.member = this.link(callee, child.member);
    }
  }
}

/** The columns of some members: a node, its function, and the sums of the samples that reach it from the box's path. */
function memberColumns(length) {
  const [node, id] = [new Int32Array(length), new Int32Array(length)];
  return {
    node,
    id,
    value: new Float64Array(length),
    size: new Float64Array(length),
    waiting: new Float64Array(length),
  };
}

/**
 * Inverted. A box owns the members from `first` up to `end`, in one of two buffers. Splitting moves each member to its
 * caller, and groups them by function in the same range of the other buffer. So depth takes no more memory.
 */
export class CallerSplitter {
  constructor(model, totals) {
    const { length } = model.data.samples.node;
    Object.assign(this, { model, totals, next: new Int32Array(model.functions.length) });
    // A side has one graph at a time, and fresh memory costs more than the work in it.
    totals.buffers ??= [memberColumns(length), memberColumns(length)];
  }

  split(box) {
    const [members, first] = box.entry ? [box.members, box.first] : [this.totals.buffers[0], 0];
    const end = box.entry ? this.moveToCallers(members, first, box.end) : this.listLeaves(members);
    const children = this.countByFunction(box, members, first, end);
    if (children.length > 1) this.partition(children, members, first, end);
    for (const child of children) {
      this.next[child.entry.id] = 0;
      this.sum(child);
    }
    return children;
  }

  /** Returns the members' end, like the next method. */
  listLeaves({ node, id, value, size, waiting }) {
    const { totals } = this;
    const { functionOfSample } = this.model.stacks;
    const leaves = this.model.data.samples.node;
    let end = 0;
    for (let from = 0, to = 0; from < leaves.length; from = to) {
      while (to < leaves.length && leaves[to] === leaves[from]) to++;
      node[end] = leaves[from];
      id[end] = functionOfSample[from];
      value[end] = totals.value[to] - totals.value[from];
      size[end] = totals.size[to] - totals.size[from];
      waiting[end] = totals.waiting[to] - totals.waiting[from];
      if (size[end]) end++;
    }
    return end;
  }

  /** Neighbours with one caller merge, so each row has fewer members. */
  moveToCallers({ node, id, value, size, waiting }, first, oldEnd) {
    const { parent, functionOf } = this.model.stacks;
    // Loops without branches let the processor overlap their cache misses.
    for (let at = first; at < oldEnd; at++) node[at] = parent[node[at]];
    let end = first;
    for (let at = first; at < oldEnd; at++) {
      if (end > first && node[end - 1] === node[at]) {
        value[end - 1] += value[at];
        size[end - 1] += size[at];
        waiting[end - 1] += waiting[at];
      } else if (node[at]) {
        node[end] = node[at];
        value[end] = value[at];
        size[end] = size[at];
        waiting[end++] = waiting[at];
      }
    }
    for (let at = first; at < end; at++) id[at] = functionOf[node[at]];
    return end;
  }

  countByFunction(parent, members, first, end) {
    const { next: counts } = this;
    const { id } = members;
    const children = [];
    for (let at = first; at < end; at++)
      if (!counts[id[at]]++) {
        const entry = this.model.functions[id[at]];
        children.push({ entry, parent, value: 0, size: 0, waiting: 0, members, first, end, children: null });
      }
    return children;
  }

  /** Stable, so that nodes stay in preorder. */
  partition(children, from, first, end) {
    const { next } = this;
    const to = this.totals.buffers[from === this.totals.buffers[0] ? 1 : 0];
    let start = first;
    for (const child of children) {
      child.members = to;
      child.first = start;
      child.end = start + next[child.entry.id];
      next[child.entry.id] = start;
      start = child.end;
    }
    for (let at = first; at < end; at++) {
      const place = next[from.id[at]]++;
      to.node[place] = from.node[at];
      to.value[place] = from.value[at];
      to.size[place] = from.size[at];
      to.waiting[place] = from.waiting[at];
    }
  }

  sum(box) {
    const { members, first, end } = box;
    let [value, size, waiting] = [0, 0, 0];
    for (let at = first; at < end; at++) {
      value += members.value[at];
      size += members.size[at];
      waiting += members.waiting[at];
    }
    box.value = value;
    box.size = size;
    box.waiting = waiting;
  }
}
