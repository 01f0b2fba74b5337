const MIN_BOX_WIDTH = 1;
/** Opening a group of small calls makes the first at least this many pixels wide. */
const MIN_OPENED_WIDTH = 30;
const MAX_ROWS = 2000;
/** The initial chain of callers ends where a callee has under FORK_SHARE of its caller or CHAIN_SHARE of the total. */
const FORK_SHARE = 0.8;
const CHAIN_SHARE = 0.7;
const MAX_HIDDEN_SHARE = 0.1;
const VISIBLE_SHARE = 0.05;

/** Each box's nodes, as linked lists in typed arrays because there can be millions. Index 0 ends a list. */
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
 * The call tree by function, top-down or inverted. A box merges some of the model's nodes, and its children are
 * computed lazily. All trees share `members`, so only the most recent one is valid.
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
    else this.addLeaves(box);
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

  addLeaves(box) {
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

  /** The box at the end of a path of function ids, or the deepest one that exists along it. */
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

  /** The last box of the chain of callers that nearly all stacks share. */
  firstFork() {
    for (let box = this.root, whole = 0; ; ) {
      const attributed = this.children(box).filter(({ entry }) => entry.owner !== "unattributed");
      const size = box.entry ? box.size : attributed.reduce((sum, child) => sum + child.size, 0);
      whole ||= size;
      // Unattributed cost hangs off the root, and would be scrolled out of view.
      if (!box.entry && size < (1 - MAX_HIDDEN_SHARE) * box.size) return box;
      if (!attributed.length || attributed[0].size < FORK_SHARE * size || attributed[0].size < CHAIN_SHARE * whole)
        return box;
      box = attributed[0];
    }
  }

  /** The box to zoom to so that the function's heaviest node is visible. */
  surroundingsOf(entry) {
    const { stacks, totals } = this.model;
    const { parent, end, functionOf } = stacks;
    let heaviest = 0;
    for (let node = functionOf.indexOf(entry.id, 1); node > 0; node = functionOf.indexOf(entry.id, node + 1))
      if (stacks.inclusive(totals.size, node) > (heaviest && stacks.inclusive(totals.size, heaviest))) heaviest = node;
    let leaf = heaviest;
    for (let node = heaviest; this.isInverted && heaviest && node < end[heaviest]; node++)
      if (stacks.self(totals.size, node) > stacks.self(totals.size, leaf)) leaf = node;
    const ids = [];
    const [first, stop] = this.isInverted ? [leaf, parent[heaviest]] : [heaviest, 0];
    for (let node = first; node !== stop; node = parent[node]) ids.push(functionOf[node]);
    const target = this.follow(this.isInverted ? ids : ids.reverse());
    let box = target;
    while (box.parent && box.parent.size * VISIBLE_SHARE <= target.size) box = box.parent;
    return box;
  }

  /**
   * Positions the boxes. Calls too narrow or too deep to draw share one box, because a gap would look like the caller's
   * self time. With `opened`, the zoomed box shows only its children from that index on.
   */
  layOut(zoom, opened, fullWidth) {
    const placed = [];
    for (let box = zoom.parent; box; box = box.parent) placed.push({ box, x: 0, width: fullWidth });
    const pending = [{ box: zoom, x: 0, width: fullWidth, scale: fullWidth / zoom.size }];
    while (pending.length) {
      const placement = pending.pop();
      placed.push(placement);
      const children = this.children(placement.box);
      if (children.length && placement.box.depth - zoom.depth === MAX_ROWS) {
        const remainder = this.remainder(placement.box, 0, "deeper");
        placed.push({ box: remainder, x: placement.x, width: remainder.size * placement.scale });
        continue;
      }
      const isOpened = placement.box === zoom && opened !== null && opened < children.length;
      let next = isOpened ? opened : 0;
      let { x, scale } = placement;
      let limit = Infinity;
      if (isOpened) {
        const fitting = fullWidth / this.remainder(zoom, opened).size;
        scale = Math.max(fitting, MIN_OPENED_WIDTH / children[opened].size);
        limit = scale > fitting ? 0.8 * fullWidth : Infinity;
      }
      for (; next < children.length && children[next].size * scale >= MIN_BOX_WIDTH && x < limit; next++) {
        pending.push({ box: children[next], x, width: children[next].size * scale, scale });
        x += children[next].size * scale;
      }
      if (next === children.length) continue;
      const remainder = this.remainder(placement.box, next);
      const width = Math.min(remainder.size * scale, fullWidth - x);
      if (width >= MIN_BOX_WIDTH) placed.push({ box: remainder, x, width });
    }
    return placed;
  }

  remainder(parent, from, kind = "small") {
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
