// The data, as write.c lays it out:
//   functions  [name, file, library, line], and in a comparison [..., verdict, base, new]
//   frames     function, file, line, ...
//   nodes      parent, frame, ...; a tree of frames, whose root is node 0
//   samples    node, thread, a value for each metric, ...
// Files and libraries are positions in `strings`.

/** A C++ name without its template arguments, for places with little room. */
function shorten(name) {
  let depth = 0;
  return name
    .replace(/^<|operator[<>=-]+|[<>]|[^<>]+?(?=operator|[<>]|$)/g, (part, at) => {
      if (part === "<" && at) return depth++ ? "" : "<…";
      if (part === ">" && depth) depth--;
      return depth ? "" : part;
    })
    .replaceAll("(anonymous namespace)::", "");
}

export class Model {
  constructor(data) {
    this.data = data;
    this.nodeCount = data.nodes.length / 2;
    this.functions = data.functions.map(([name, file, library, line, verdict, base, now], id) => ({
      id,
      name,
      file,
      line,
      base,
      now,
      label: name.length > 30 ? shorten(name) : name,
      library: data.strings[library],
      verdict: ["noise", "increase", "decrease"][verdict],
      self: 0,
      inclusive: 0,
    }));
  }

  /** Chooses the metric and the thread (-1 for all) that everything else is about. */
  choose(metric, thread) {
    const { samples, metrics } = this.data;
    this.metric = metrics[metric];
    this.weights = new Float64Array(this.nodeCount);
    this.total = 0;
    for (let at = 0; at < samples.length; at += 2 + metrics.length) {
      if (thread >= 0 && samples[at + 1] !== thread) continue;
      this.weights[samples[at]] += samples[at + 2 + metric];
      this.total += samples[at + 2 + metric];
    }
    const counted = new Int32Array(this.functions.length).fill(-1);
    for (const entry of this.functions) entry.self = entry.inclusive = 0;
    this.eachStack((frames, value, stack) => {
      this.functionAt(frames[0]).self += value;
      for (const frame of frames) {
        const entry = this.functionAt(frame);
        if (counted[entry.id] !== stack) entry.inclusive += value;
        counted[entry.id] = stack;
      }
    });
  }

  functionAt(frame) {
    return this.functions[this.data.frames[3 * frame]];
  }

  /** Visits each stack that has a value; its frames come innermost first. */
  eachStack(visit) {
    const { nodes } = this.data;
    for (let stack = 1; stack < this.nodeCount; stack++) {
      if (!this.weights[stack]) continue;
      const frames = [];
      for (let node = stack; node; node = nodes[2 * node]) frames.push(nodes[2 * node + 1]);
      visit(frames, this.weights[stack], stack);
    }
  }

  /**
   * The root of the call tree. A box's children are worked out when it is first drawn. Its size differs from its value
   * where values can be negative.
   */
  tree(inverted) {
    const root = { entry: null, parent: null, depth: 0, value: this.total, size: 0, stacks: [] };
    this.eachStack((frames, value) => {
      root.stacks.push({ frames: inverted ? frames : frames.reverse(), value });
      root.size += Math.abs(value);
    });
    return root;
  }

  children(box) {
    if (box.children) return box.children;
    const found = new Map();
    for (const stack of box.stacks) {
      if (stack.frames.length <= box.depth) continue;
      const entry = this.functionAt(stack.frames[box.depth]);
      if (!found.has(entry))
        found.set(entry, { entry, parent: box, depth: box.depth + 1, value: 0, size: 0, stacks: [] });
      found.get(entry).value += stack.value;
      found.get(entry).size += Math.abs(stack.value);
      found.get(entry).stacks.push(stack);
    }
    box.children = [...found.values()].sort((a, b) => b.size - a.size);
    return box.children;
  }

  /** One function's callers, callees and lines. A stack counts once towards each. */
  details(entry) {
    const { frames: table } = this.data;
    const groups = { callers: new Map(), callees: new Map(), lines: new Map() };
    this.eachStack((frames, value, stack) => {
      const count = (group, other, place) => {
        const [file, line] = [table[3 * place + 1], table[3 * place + 2]];
        const key = `${other.id} ${file} ${line}`;
        if (!group.has(key)) group.set(key, { entry: other, file, line, self: 0, inclusive: 0 });
        const row = group.get(key);
        if (row.stack !== stack) row.inclusive += value;
        row.stack = stack;
        return row;
      };
      frames.forEach((frame, at) => {
        if (this.functionAt(frame) !== entry) return;
        count(groups.lines, entry, frame).self += at ? 0 : value;
        if (at) count(groups.callees, this.functionAt(frames[at - 1]), frame);
        if (at + 1 < frames.length) count(groups.callers, this.functionAt(frames[at + 1]), frames[at + 1]);
      });
    });
    const ranked = (group) => [...group.values()].sort((a, b) => b.inclusive - a.inclusive);
    return { callers: ranked(groups.callers), callees: ranked(groups.callees), lines: ranked(groups.lines) };
  }

  matchingValue(matches) {
    let sum = 0;
    this.eachStack((frames, value) => {
      if (frames.some((frame) => matches.has(this.functionAt(frame)))) sum += value;
    });
    return sum;
  }

  place(file, line, library) {
    const name = this.data.strings[file].split("/").pop();
    return name && line ? `${name}:${line}` : name || library;
  }

  format(raw) {
    const { kind, factor } = this.metric;
    if (kind === "count") return raw.toLocaleString("en-US", { maximumFractionDigits: 1 });
    const [names, step] = kind === "time" ? [["ns", "µs", "ms", "s"], 1000] : [["B", "KiB", "MiB", "GiB", "TiB"], 1024];
    let value = raw * factor;
    let level = 0;
    for (; level + 1 < names.length && Math.abs(value) >= 999.5; level++) value /= step;
    return raw ? `${Math.abs(value) < 100 ? value.toPrecision(3) : Math.round(value)} ${names[level]}` : "0";
  }

  share(value) {
    const whole = this.metric.base || this.total;
    return `${(whole ? (100 * value) / whole : 0).toFixed(1)}%`;
  }
}
