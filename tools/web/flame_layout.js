const MIN_BOX_WIDTH = 1;
/** Each call of an opened group gets room for a name, and the group's rest gets this share of the width. */
const MIN_OPENED_WIDTH = 110;
const REST_SHARE = 0.15;
/** A run of calls that each pass on nearly all their cost folds into one row, if it is this long and wide. */
const CHAIN_SHARE = 0.99;
const MIN_FOLDED_CALLS = 3;
const MIN_FOLDED_WIDTH = 60;

/** A box for a parent's children from an index on. A gap would look like the caller's self time. */
function remainder(parent, from, kind) {
  const box = {
    label: plural(parent.children.length - from, `${kind} call`),
    parent,
    from,
    value: 0,
    size: 0,
    waiting: 0,
  };
  for (const child of parent.children.slice(from)) {
    box.value += child.value;
    box.size += child.size;
    box.waiting += child.waiting;
  }
  return box;
}

function fold(calls) {
  const { value, size, waiting } = calls[0];
  return { label: `⋯ ${calls.length} calls`, isFold: true, value, size, waiting };
}

/**
 * Positions the boxes, as spots {box, x, width, row, above}. The view has `zoom`; `opened`, the first of the zoomed box's
 * children to show, or null; `width`; `maxRows` below the zoomed box; and `mayFold(box)`.
 */
export class FlameLayout {
  constructor(boxes, view) {
    Object.assign(this, view, { boxes, spots: [], rows: 0, isCut: false });
    this.zoomed = this.place(this.zoom, 0, this.width, this.placeCallers());
    // The list grows while it is read, so the boxes are placed breadth first.
    this.pending = [this.zoomed];
    for (const spot of this.pending) this.placeCallees(this.placeChain(spot));
  }

  place(box, x, width, above) {
    const spot = { box, x, width, above, row: above ? above.row + 1 : 0 };
    this.rows = Math.max(this.rows, spot.row + 1);
    this.spots.push(spot);
    return spot;
  }

  /** The zoomed box's callers keep the root and the nearest one. */
  placeCallers() {
    let callers = [];
    for (let box = this.zoom.parent; box; box = box.parent) callers.push(box);
    const between = callers.reverse().slice(1, -1);
    if (between.length >= MIN_FOLDED_CALLS && between.every(this.mayFold))
      callers = [callers[0], fold(between), callers.at(-1)];
    return callers.reduce((above, box) => this.place(box, 0, this.width, above), null);
  }

  /** Returns the spot whose callees come next. */
  placeChain(spot) {
    const { box, x, width } = spot;
    const calls = [];
    const isOpened = spot === this.zoomed && this.opened !== null;
    for (
      let call = box;
      box.entry && !isOpened && width >= MIN_FOLDED_WIDTH && (call === box || this.mayFold(call));
    ) {
      [call] = this.boxes.children(call);
      if (!call || call.size < CHAIN_SHARE * box.size) break;
      calls.push(call);
    }
    if (calls.length <= MIN_FOLDED_CALLS || spot.row + 2 >= this.zoomed.row + this.maxRows) return spot;
    const last = calls.pop();
    return this.place(last, x, (width * last.size) / box.size, this.place(fold(calls), x, width, spot));
  }

  placeCallees(spot) {
    const { box, width } = spot;
    const children = this.boxes.children(box);
    if (spot === this.zoomed && this.opened !== null && this.opened < children.length)
      return this.placeOpened(spot, children);
    const isLastRow = spot.row + 1 >= this.zoomed.row + this.maxRows;
    const scale = width / box.size;
    let [{ x }, next] = [spot, 0];
    for (; !isLastRow && next < children.length && children[next].size * scale >= MIN_BOX_WIDTH; next++) {
      this.pending.push(this.place(children[next], x, children[next].size * scale, spot));
      x += children[next].size * scale;
    }
    const rest = next < children.length && remainder(box, next, isLastRow ? "deeper" : "small");
    if (rest && rest.size * scale >= MIN_BOX_WIDTH) {
      this.place(rest, x, rest.size * scale, spot);
      this.isCut ||= isLastRow;
    }
  }

  /** The calls that fit are to scale among themselves; the rest is not. */
  placeOpened(spot, children) {
    const room = (end) => this.width * (end < children.length ? 1 - REST_SHARE : 1);
    let [end, sum, x] = [this.opened + 1, children[this.opened].size, 0];
    for (
      ;
      end < children.length && (room(end + 1) * children[end].size) / (sum + children[end].size) >= MIN_OPENED_WIDTH;
      end++
    )
      sum += children[end].size;
    for (const child of children.slice(this.opened, end)) {
      this.pending.push(this.place(child, x, (room(end) * child.size) / sum, spot));
      x += (room(end) * child.size) / sum;
    }
    if (end < children.length) this.place(remainder(spot.box, end, "small"), x, this.width - x, spot);
  }

  /** The widest spot whose function satisfies `isWanted`. */
  widest(isWanted) {
    let best = null;
    for (const spot of this.spots)
      if (spot.box.entry && spot.width > (best?.width ?? 0) && isWanted(spot.box.entry)) best = spot;
    return best;
  }
}
