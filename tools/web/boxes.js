const NARROWEST_BOX = 1;
const FIRST_OPENED_BOX = 30;
const MOST_ROWS = 2000;
/** A call with less of its caller than this makes a real fork; so does a chain that has lost more of the whole. */
const FORK_SHARE = 0.8;
const CHAIN_SHARE = 0.7;
const NOTABLE_UNSEEN = 0.1;
const VISIBLE_SHARE = 0.05;

/** The nodes that boxes stand for, as linked lists in flat arrays, as there can be millions. Position 0 ends a list. */
const members = {
  node: new Int32Array(1024),
  next: new Int32Array(1024),
  sums: new Float64Array(3 * 1024),
  count: 1,

  clear() {
    if (this.hasSums) this.sums.fill(0, 0, 3 * this.count);
    this.hasSums = false;
    this.count = 1;
  },

  add(node, next) {
    if (this.count === this.node.length)
      for (const name of ["node", "next", "sums"]) {
        const larger = new this[name].constructor(4 * this[name].length);
        larger.set(this[name]);
        this[name] = larger;
      }
    this.node[this.count] = node;
    this.next[this.count] = next;
    return this.count++;
  },

  addSums(at, value, size, waiting) {
    this.hasSums = true;
    this.sums[3 * at] += value;
    this.sums[3 * at + 1] += size;
    this.sums[3 * at + 2] += waiting;
  },
};

/**
 * The call tree by function, from the root or from the innermost frames out. A box stands for some of the model's
 * nodes, and its children are worked out when they are first needed. Only the latest tree can be used.
 */
export class Boxes {
  constructor(model, isInverted) {
    Object.assign(this, { model, isInverted });
    this.root = { depth: 0, ...model.whole };
    this.childOfFunction = new Array(model.functions.length).fill(null);
    members.clear();
  }

  children(box) {
    if (box.children) return box.children;
    box.children = [];
    if (!this.isInverted) this.addCallees(box);
    else if (box.entry) this.addCallers(box);
    else this.addInnermost(box);
    for (const { entry } of box.children) this.childOfFunction[entry.id] = null;
    return box.children.sort((a, b) => b.size - a.size || a.entry.id - b.entry.id);
  }

  addCallees(box) {
    const { stacks, totals } = this.model;
    const { end, firstSample } = stacks;
    const { value, size, waiting } = totals;
    const addBelow = (node) => {
      for (let next = node + 1; next < end[node]; next = end[next]) {
        const from = firstSample[next];
        const to = firstSample[end[next]];
        this.add(box, next, value[to] - value[from], size[to] - size[from], waiting[to] - waiting[from]);
      }
    };
    if (!box.entry) addBelow(0);
    for (let at = box.member; at; at = members.next[at]) addBelow(members.node[at]);
  }

  addInnermost(box) {
    const { value, size, waiting } = this.model.totals;
    const { node } = this.model.data.samples;
    for (let at = 0; at < node.length; at++)
      this.add(box, node[at], value[at + 1] - value[at], size[at + 1] - size[at], waiting[at + 1] - waiting[at]);
  }

  addCallers(box) {
    const { parent } = this.model.stacks;
    for (let at = box.member; at; at = members.next[at]) {
      const { sums } = members;
      this.add(box, parent[members.node[at]], sums[3 * at], sums[3 * at + 1], sums[3 * at + 2]);
    }
  }

  add(parent, node, value, size, waiting) {
    if (!node || !size) return;
    const id = this.model.stacks.functionOf[node];
    let child = this.childOfFunction[id];
    if (!child) {
      const entry = this.model.functions[id];
      child = { entry, parent, depth: parent.depth + 1, value, size, waiting, member: 0, children: null };
      this.childOfFunction[id] = child;
      parent.children.push(child);
    } else {
      child.value += value;
      child.size += size;
      child.waiting += waiting;
    }
    if (!child.member || members.node[child.member] !== node) child.member = members.add(node, child.member);
    if (this.isInverted) members.addSums(child.member, value, size, waiting);
  }

  /** The box at the end of a path of functions, or as far along it as there is one. */
  follow(ids) {
    let box = this.root;
    for (const id of ids) {
      const child = this.children(box).find(({ entry }) => entry.id === id);
      if (!child) break;
      box = child;
    }
    return box;
  }

  pathOf(box) {
    const ids = [];
    for (let at = box; at.entry; at = at.parent) ids.push(at.entry.id);
    return ids.reverse();
  }

  /** The last of the chain of callers that nearly all stacks start with. */
  firstFork() {
    for (let box = this.root, whole = 0; ; ) {
      const real = this.children(box).filter(({ entry }) => entry.owner !== "unseen");
      const size = box.entry ? box.size : real.reduce((sum, child) => sum + child.size, 0);
      whole ||= size;
      // What was not seen has no callers, and would be left above the window.
      if (!box.entry && size < (1 - NOTABLE_UNSEEN) * box.size) return box;
      if (!real.length || real[0].size < FORK_SHARE * size || real[0].size < CHAIN_SHARE * whole) return box;
      box = real[0];
    }
  }

  /** A box to zoom to, in which the function's heaviest place can be seen. */
  surroundingsOf(entry) {
    const { stacks, totals } = this.model;
    const { parent, end, functionOf } = stacks;
    let place = 0;
    for (let node = functionOf.indexOf(entry.id, 1); node > 0; node = functionOf.indexOf(entry.id, node + 1))
      if (stacks.below(totals.size, node) > (place && stacks.below(totals.size, place))) place = node;
    let leaf = place;
    for (let node = place; this.isInverted && place && node < end[place]; node++)
      if (stacks.own(totals.size, node) > stacks.own(totals.size, leaf)) leaf = node;
    const ids = [];
    const [first, stop] = this.isInverted ? [leaf, parent[place]] : [place, 0];
    for (let node = first; node !== stop; node = parent[node]) ids.push(functionOf[node]);
    const target = this.follow(this.isInverted ? ids : ids.reverse());
    let box = target;
    while (box.parent && box.parent.size * VISIBLE_SHARE <= target.size) box = box.parent;
    return box;
  }

  /**
   * Where the boxes go. Calls that are too narrow or too deep to draw share one box, as a gap would look like their
   * caller's own time. With `opened`, the zoomed box shows only its calls from that one on.
   */
  layOut(zoom, opened, fullWidth) {
    const placed = [];
    for (let box = zoom.parent; box; box = box.parent) placed.push({ box, x: 0, width: fullWidth });
    const pending = [{ box: zoom, x: 0, width: fullWidth, scale: fullWidth / zoom.size }];
    while (pending.length) {
      const spot = pending.pop();
      placed.push(spot);
      const children = this.children(spot.box);
      if (children.length && spot.box.depth - zoom.depth === MOST_ROWS) {
        const rest = this.rest(spot.box, 0, "deeper");
        placed.push({ box: rest, x: spot.x, width: rest.size * spot.scale });
        continue;
      }
      const isOpened = spot.box === zoom && opened !== null && opened < children.length;
      let next = isOpened ? opened : 0;
      let { x, scale } = spot;
      let limit = Infinity;
      if (isOpened) {
        const fitting = fullWidth / this.rest(zoom, opened).size;
        scale = Math.max(fitting, FIRST_OPENED_BOX / children[opened].size);
        limit = scale > fitting ? 0.8 * fullWidth : Infinity;
      }
      for (; next < children.length && children[next].size * scale >= NARROWEST_BOX && x < limit; next++) {
        pending.push({ box: children[next], x, width: children[next].size * scale, scale });
        x += children[next].size * scale;
      }
      if (next === children.length) continue;
      const rest = this.rest(spot.box, next);
      const width = Math.min(rest.size * scale, fullWidth - x);
      if (width >= NARROWEST_BOX) placed.push({ box: rest, x, width });
    }
    return placed;
  }

  rest(parent, from, kind = "small") {
    const label = `${parent.children.length - from} ${kind} call${parent.children.length - from > 1 ? "s" : ""}`;
    const box = { label, parent, from, depth: parent.depth + 1, value: 0, size: 0, waiting: 0 };
    for (const child of parent.children.slice(from)) {
      box.value += child.value;
      box.size += child.size;
      box.waiting += child.waiting;
    }
    return box;
  }
}
