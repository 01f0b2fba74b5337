/** To reveal a call, the graph zooms to a caller of which it is at least this share, and at most this many rows up. */
const VISIBLE_SHARE = 0.1;
const MAX_CALLERS_ABOVE = 8;

/** The call tree by function, top-down or inverted. A box merges some of the model's nodes; its children are lazy. */
export class Boxes {
  constructor(model, totals, isInverted) {
    Object.assign(this, { model, totals, isInverted });
    this.root = { ...totals.whole };
    this.splitter = new (isInverted ? CallerSplitter : CalleeSplitter)(model, totals);
  }

  children(box) {
    box.children ??= this.splitter.split(box).sort((a, b) => b.size - a.size || a.entry.id - b.entry.id);
    return box.children;
  }

  /** The box with the same path as one of another tree, or null. */
  counterpartOf(box) {
    const path = [];
    for (let at = box; at.entry && at.counterpart === undefined; at = at.parent) path.push(at);
    for (const at of path.reverse()) {
      const parent = at.parent.entry ? at.parent.counterpart : this.root;
      if (parent) parent.childOf ??= new Map(this.children(parent).map((child) => [child.entry, child]));
      at.counterpart = parent?.childOf.get(at.entry) ?? null;
    }
    return box.entry ? box.counterpart : this.root;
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

  /** The box to zoom to so that the function's heaviest node is visible. */
  surroundingsOf(entry) {
    const { totals } = this;
    const { stacks } = this.model;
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
    for (let rows = 0; rows < MAX_CALLERS_ABOVE && box.parent?.size * VISIBLE_SHARE <= target.size; rows++)
      box = box.parent;
    return box;
  }
}
