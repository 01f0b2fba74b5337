export const ROW_HEIGHT = 18;
export const MIN_VISIBLE_WIDTH = 3;
const MIN_LETTERS = 3;
const MIN_LETTERS_FOR_BOTH_ENDS = 10;
/** A path whose cost changed by this share has the full colour. */
const FULL_COLOUR_CHANGE = 0.25;
const GREY = [40, 4];
export const TINTS = {
  user: [24, 90],
  library: [150, 32],
  kernel: [215, 45],
  unattributed: GREY,
  hot: [4, 85],
  good: [212, 85],
  match: [290, 80],
};

function cut(name, letters) {
  if (name.length <= letters) return name;
  const end = letters < MIN_LETTERS_FOR_BOTH_ENDS ? 0 : Math.floor(letters / 2);
  return `${name.slice(0, letters - end - 1)}…${name.slice(name.length - end)}`;
}

/** Paints a flame graph with the root at the top, and finds the box under the pointer or the keyboard's cursor. */
export class Flames {
  /** `listener` has onChoose(box), onHover(box) and, in a comparison, changeOf(box). */
  constructor(model, listener) {
    const canvas = byId("flames");
    Object.assign(this, { canvas, model, listener });
    canvas.onpointermove = (event) => listener.onHover(this.spotAt(event)?.box);
    canvas.onpointerleave = () => listener.onHover(null);
    canvas.onclick = (event) => this.spotAt(event) && listener.onChoose(this.spotAt(event).box);
    canvas.onkeydown = (event) => this.onKey(event);
    canvas.onfocus = canvas.onblur = () => this.paint();
  }

  /** The view has `layout`, `rows`, `matches` and `selected`. */
  show(view) {
    Object.assign(this, view, { cursor: view.layout.zoomed });
    this.paint();
  }

  spotAt({ offsetX, offsetY }) {
    const pointed = Math.floor(offsetY / ROW_HEIGHT);
    return this.layout.spots.find(({ row, x, width }) => row === pointed && offsetX >= x && offsetX < x + width);
  }

  onKey(event) {
    const { cursor } = this;
    const below = (spot) => this.layout.spots.filter(({ above }) => above === spot);
    const siblings = below(cursor.above);
    const moves = {
      ArrowUp: cursor.above,
      ArrowDown: below(cursor)[0],
      ArrowLeft: siblings[siblings.indexOf(cursor) - 1],
      ArrowRight: siblings[siblings.indexOf(cursor) + 1],
    };
    if (event.key === "Enter") this.listener.onChoose(cursor.box);
    if (!(event.key in moves) || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.cursor = moves[event.key] ?? cursor;
    this.listener.onHover(this.cursor.box);
    this.paint();
  }

  /** Hue and saturation: by code owner in a profile, by verdict in a comparison, by sign in a difference. */
  tint(box) {
    const { entry, value } = box;
    if (this.matches?.has(entry)) return TINTS.match;
    if (!entry || this.matches) return GREY;
    if (entry.changes) return this.tintOfChange(box);
    if (value < 0 || this.model.metric.isDifference) return value > 0 ? TINTS.hot : value ? TINTS.good : GREY;
    const [hue, saturation] = TINTS[entry.owner];
    return [hue + ((entry.id * 7) % 17) - 8, saturation];
  }

  /** Only functions are tested. So a box is coloured if its function's change is significant, as far as it shares in it. */
  tintOfChange(box) {
    const { base, new: now, change } = this.listener.changeOf(box);
    const style = change > 0 ? "hot" : "good";
    if (!box.entry.changes.some((tested) => tested.style === style)) return GREY;
    const [hue, saturation] = TINTS[style];
    return [hue, saturation * Math.min(Math.abs(change) / (FULL_COLOUR_CHANGE * Math.max(base, now)), 1)];
  }

  paint() {
    const context = startPainting(this.canvas, this.layout.width, this.rows * ROW_HEIGHT);
    context.font = "12px ui-monospace, monospace";
    this.isDark = document.documentElement.dataset.theme === "dark";
    this.letterWidth = context.measureText("m").width;
    for (const spot of this.layout.spots) this.paintBox(context, spot);
  }

  labelOf({ entry, label, value }, letters) {
    if (!entry) return label ?? `all: ${this.model.format(value)}`;
    const name = nameWithin(entry, letters);
    return name.length > letters && entry.lastPart ? entry.lastPart : name;
  }

  paintBox(context, spot) {
    const { isDark } = this;
    const { box, x, width, row } = spot;
    const [hue, saturation] = this.tint(box);
    const [y, inner] = [row * ROW_HEIGHT, width > 2 ? width - 1 : width];
    context.globalAlpha = row < this.layout.zoomed.row || box.isFold ? 0.6 : 1;
    context.fillStyle = `hsl(${hue} ${isDark ? saturation * 0.7 : saturation}% ${isDark ? 33 : 78}%)`;
    context.fillRect(x, y, inner, ROW_HEIGHT - 1);
    if (box.waiting > 0) {
      const waiting = inner * Math.min(box.waiting / box.size, 1);
      context.fillStyle = isDark ? "#7aa7e8" : "#3567b3";
      context.fillRect(x + inner - waiting, y, waiting, 2);
    }
    const isCursor = spot === this.cursor && document.activeElement === this.canvas;
    context.strokeStyle = context.fillStyle = isDark ? "#f4f4f4" : "#1a1a1a";
    context.lineWidth = isCursor ? 2 : 1;
    if (isCursor || (box.entry && box.entry === this.selected && width >= MIN_VISIBLE_WIDTH))
      context.strokeRect(x + 0.5, y + 0.5, width - 2, ROW_HEIGHT - 2);
    const letters = Math.floor((width - 7) / this.letterWidth);
    if (letters >= MIN_LETTERS) context.fillText(cut(this.labelOf(box, letters), letters), x + 4, y + 13);
  }
}
