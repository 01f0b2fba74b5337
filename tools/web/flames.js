const ROW_HEIGHT = 18;
const MIN_VISIBLE_WIDTH = 3;
const GREY = [40, 4];
const HUES = { user: [24, 90], library: [150, 32], kernel: [215, 45], unattributed: GREY };
const GROWN = [4, 85];
const SHRUNK = [212, 85];
const MATCH = [290, 80];

/** A flame graph with the root at the top. The canvas covers only the visible part. */
export class Flames {
  /** `listener` has onZoom(box) and onHover(box). */
  constructor(frame, model, listener) {
    const canvas = frame.querySelector("canvas");
    Object.assign(this, { frame, canvas, model, listener, placed: [] });
    canvas.addEventListener("mousemove", (event) => listener.onHover(this.boxAt(event)));
    canvas.addEventListener("mouseleave", () => listener.onHover(null));
    canvas.addEventListener("click", (event) => this.boxAt(event) && listener.onZoom(this.boxAt(event)));
    canvas.addEventListener("keydown", (event) => this.onKey(event));
    canvas.onfocus = canvas.onblur = frame.onscroll = () => this.draw();
  }

  /** The view has `boxes`, `zoom`, `opened`, `matches` and `selected`. */
  show(view) {
    const { boxes, zoom, opened } = view;
    const width = this.frame.clientWidth;
    if (zoom !== this.zoom || opened !== this.opened || width !== this.width) {
      this.placed = boxes.layOut(zoom, opened, width);
      this.rows = this.placed.reduce((max, { box }) => Math.max(max, box.depth + 1), 1);
      this.canvas.parentElement.style.height = `${this.rows * ROW_HEIGHT}px`;
      this.cursor = zoom;
    }
    Object.assign(this, view, { width });
    this.draw();
  }

  get fullHeight() {
    return this.rows * ROW_HEIGHT;
  }

  /** Leaves one caller visible above the box. */
  scrollToTop(box) {
    this.frame.scrollTop = (box.depth - 1) * ROW_HEIGHT;
    this.cursor = box;
    this.draw();
  }

  bringIntoView(box) {
    const { frame } = this;
    const top = box.depth * ROW_HEIGHT;
    if (top < frame.scrollTop || top + ROW_HEIGHT > frame.scrollTop + frame.clientHeight)
      frame.scrollTop = top - frame.clientHeight / 2;
    this.draw();
  }

  /** The widest drawn box whose function satisfies `isWanted`. */
  widest(isWanted) {
    let best = null;
    for (const spot of this.placed)
      if (spot.box.entry && spot.width >= (best?.width ?? MIN_VISIBLE_WIDTH) && isWanted(spot.box.entry)) best = spot;
    return best?.box;
  }

  boxAt(event) {
    const depth = Math.floor((event.offsetY + this.frame.scrollTop) / ROW_HEIGHT);
    return this.placed.find(
      ({ box, x, width }) => box.depth === depth && event.offsetX >= x && event.offsetX < x + width,
    )?.box;
  }

  onKey(event) {
    const { cursor } = this;
    const childrenOf = (parent) =>
      this.placed
        .filter(({ box }) => parent && box.parent === parent)
        .sort((a, b) => a.x - b.x)
        .map(({ box }) => box);
    const siblings = childrenOf(cursor.parent);
    const moves = {
      ArrowUp: cursor.parent,
      ArrowDown: childrenOf(cursor)[0],
      ArrowLeft: siblings[siblings.indexOf(cursor) - 1],
      ArrowRight: siblings[siblings.indexOf(cursor) + 1],
    };
    if (event.key === "Enter") this.listener.onZoom(cursor);
    if (!(event.key in moves) || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.cursor = moves[event.key] ?? cursor;
    this.listener.onHover(this.cursor);
    this.bringIntoView(this.cursor);
  }

  /** Hue and saturation: by code owner in a profile, by verdict in a comparison, by sign in a difference. */
  tint({ entry, value }) {
    if (this.matches?.has(entry)) return MATCH;
    if (!entry || this.matches) return GREY;
    if (entry.change) return { increase: GROWN, decrease: SHRUNK, noise: GREY }[entry.change.verdict];
    if (value < 0 || this.model.metric.isDifference) return value > 0 ? GROWN : value ? SHRUNK : GREY;
    const [hue, saturation] = HUES[entry.owner];
    return [hue + ((entry.id * 7) % 17) - 8, saturation];
  }

  /** Coalesces requests into one paint per animation frame. */
  draw() {
    this.request ||= requestAnimationFrame(() => this.paint());
  }

  paint() {
    const { canvas, frame } = this;
    this.request = 0;
    const ratio = window.devicePixelRatio;
    const height = Math.min(frame.clientHeight, this.fullHeight);
    canvas.style.height = `${height}px`;
    canvas.width = this.width * ratio;
    canvas.height = height * ratio;
    const context = canvas.getContext("2d");
    context.scale(ratio, ratio);
    context.font = "12px ui-monospace, monospace";
    this.isDark = document.documentElement.dataset.theme === "dark";
    this.letterWidth = context.measureText("m").width;
    const top = frame.scrollTop;
    for (const { box, x, width } of this.placed) {
      const y = box.depth * ROW_HEIGHT - top;
      if (y > -ROW_HEIGHT && y < height) this.drawBox(context, box, x, y, width);
    }
  }

  drawBox(context, box, x, y, width) {
    const { isDark } = this;
    const [hue, saturation] = this.tint(box);
    const inner = width > 2 ? width - 1 : width;
    context.globalAlpha = box.depth < this.zoom.depth ? 0.55 : 1;
    context.fillStyle = `hsl(${hue} ${isDark ? saturation * 0.7 : saturation}% ${isDark ? 33 : 76}%)`;
    context.fillRect(x, y, inner, ROW_HEIGHT - 1);
    if (box.waiting > 0) {
      const waiting = inner * Math.min(box.waiting / box.size, 1);
      context.fillStyle = isDark ? "#7aa7e8" : "#3567b3";
      context.fillRect(x + inner - waiting, y, waiting, 2);
    }
    const isCursor = box === this.cursor && document.activeElement === this.canvas;
    context.strokeStyle = context.fillStyle = isDark ? "#f4f4f4" : "#1a1a1a";
    context.lineWidth = isCursor ? 2 : 1;
    if (isCursor || (box.entry && box.entry === this.selected && width >= MIN_VISIBLE_WIDTH))
      context.strokeRect(x + 0.5, y + 0.5, width - 2, ROW_HEIGHT - 2);
    const room = Math.floor((width - 7) / this.letterWidth);
    if (room < 3) return;
    const whole = box.entry ? box.entry.label : `${box.label ?? "all"}: ${this.model.format(box.value)}`;
    const name = box.entry && whole.length > room ? lastPartOf(whole) : whole;
    context.fillText(name.length > room ? `${name.slice(0, room - 1)}…` : name, x + 4, y + 13);
  }
}
