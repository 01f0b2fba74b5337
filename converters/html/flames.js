const ROW_HEIGHT = 18;
const NARROWEST_BOX = 0.6;
const MOST_ROWS = 800;

/** A flame graph on a canvas, with the root at the top. */
export class Flames {
  /** `listener` has onSelect(entry) and onPoint(box). */
  constructor(canvas, model, listener) {
    Object.assign(this, { canvas, model, listener, matches: null, selected: null, drawn: [] });
    canvas.addEventListener("mousemove", (event) => listener.onPoint(this.boxAt(event)));
    canvas.addEventListener("mouseleave", () => listener.onPoint(null));
    canvas.addEventListener("click", (event) => this.zoomTo(this.boxAt(event)));
    canvas.addEventListener("keydown", (event) => this.onKey(event));
    window.addEventListener("resize", () => this.draw());
  }

  show(root) {
    this.root = root;
    this.zoomTo(root);
  }

  zoomTo(box) {
    if (!box?.stacks) return;
    this.zoom = this.cursor = box;
    if (box.entry) this.listener.onSelect(box.entry);
    this.draw();
  }

  boxAt(event) {
    const depth = Math.floor(event.offsetY / ROW_HEIGHT);
    return this.drawn.find(
      ({ box, x, width }) => box.depth === depth && event.offsetX >= x && event.offsetX < x + width,
    )?.box;
  }

  onKey(event) {
    const { cursor } = this;
    const siblings = cursor.parent ? this.model.children(cursor.parent) : [];
    const moves = {
      ArrowUp: cursor.parent,
      ArrowDown: this.model.children(cursor)[0],
      ArrowLeft: siblings[siblings.indexOf(cursor) - 1],
      ArrowRight: siblings[siblings.indexOf(cursor) + 1],
    };
    if (event.key === "Enter") this.zoomTo(cursor);
    if (!(event.key in moves)) return;
    event.preventDefault();
    this.cursor = moves[event.key] ?? cursor;
    if (!this.drawn.some(({ box }) => box === this.cursor)) this.zoom = this.cursor;
    const view = this.canvas.parentElement;
    view.scrollTop = Math.max(
      Math.min(view.scrollTop, this.cursor.depth * ROW_HEIGHT),
      (this.cursor.depth + 2) * ROW_HEIGHT - view.clientHeight,
    );
    this.listener.onPoint(this.cursor);
    this.draw();
  }

  layOut(fullWidth) {
    const boxes = [];
    for (let box = this.zoom.parent; box; box = box.parent) boxes.push({ box, x: 0, width: fullWidth });
    const pending = [{ box: this.zoom, x: 0, width: fullWidth }];
    while (pending.length) {
      const placed = pending.pop();
      boxes.push(placed);
      let { x } = placed;
      const rest = { label: "many small calls", depth: placed.box.depth + 1, value: 0, size: 0 };
      for (const box of placed.box.depth < MOST_ROWS ? this.model.children(placed.box) : []) {
        const width = (fullWidth * box.size) / this.zoom.size;
        if (width >= NARROWEST_BOX) {
          pending.push({ box, x, width });
          x += width;
        } else {
          rest.value += box.value;
          rest.size += box.size;
        }
      }
      // Left blank, this would look like the parent's own time.
      const restWidth = (fullWidth * rest.size) / this.zoom.size;
      if (restWidth >= NARROWEST_BOX) boxes.push({ box: rest, x, width: restWidth });
    }
    return boxes;
  }

  /** Hue and saturation: by library in a profile, by verdict in a comparison, by sign in a difference. */
  tint({ entry, value }) {
    if (this.matches?.has(entry)) return [285, 75];
    if (!entry || this.matches || entry.verdict === "noise" || entry.name.startsWith("[")) return [40, 4];
    if (entry.verdict) return [entry.verdict === "increase" ? 4 : 212, 85];
    if (value < 0 || this.model.metric.base) return [value > 0 ? 4 : 212, value ? 85 : 4];
    let hash = 0;
    for (const letter of entry.name.slice(0, 40)) hash = (hash * 31 + letter.charCodeAt(0)) % 9973;
    if (entry.library.startsWith("[")) return [190 + (hash % 20), 45];
    return /\.so/.test(entry.library) ? [38 + (hash % 16), 72] : [12 + (hash % 22), 88];
  }

  draw() {
    const { canvas } = this;
    const ratio = window.devicePixelRatio;
    const rowsIn = (boxes) => boxes.reduce((most, { box }) => Math.max(most, box.depth + 1), 1);
    // The height can bring a scroll bar, which takes from the width.
    canvas.style.height = `${rowsIn(this.layOut(canvas.clientWidth)) * ROW_HEIGHT}px`;
    this.drawn = this.layOut(canvas.clientWidth);
    canvas.width = canvas.clientWidth * ratio;
    canvas.height = canvas.clientHeight * ratio;
    const dark = document.documentElement.dataset.theme === "dark";
    const pen = canvas.getContext("2d");
    pen.scale(ratio, ratio);
    pen.font = "12px ui-monospace, monospace";
    pen.strokeStyle = dark ? "#fff" : "#000";
    const letterWidth = pen.measureText("m").width;
    for (const { box, x, width } of this.drawn) {
      const [hue, saturation] = this.tint(box);
      const y = box.depth * ROW_HEIGHT;
      pen.globalAlpha = box.depth < this.zoom.depth ? 0.5 : 1;
      pen.fillStyle = `hsl(${hue} ${dark ? saturation * 0.7 : saturation}% ${dark ? 33 : 76}%)`;
      pen.fillRect(x, y, width > 2 ? width - 1 : width, ROW_HEIGHT - 1);
      const marked = box === this.cursor && document.activeElement === canvas;
      pen.lineWidth = marked ? 2 : 1;
      if (marked || (box.entry && box.entry === this.selected && width > 3))
        pen.strokeRect(x + 0.5, y + 0.5, width - 2, ROW_HEIGHT - 2);
      const name = box.entry ? box.entry.label : (box.label ?? `all: ${this.model.format(box.value)}`);
      const room = Math.floor((width - 7) / letterWidth);
      pen.fillStyle = dark ? "#f4f4f4" : "#1a1a1a";
      if (room > 2) pen.fillText(name.length > room ? `${name.slice(0, room - 1)}…` : name, x + 4, y + 13);
    }
  }
}
