const PATTERN_TIMEOUT_MS = 2000;

/** Runs in a worker, which can be stopped: a pattern may take exponential time. */
function matchPattern({ data: { pattern, fields } }) {
  const expression = new RegExp(pattern, "i");
  postMessage(fields.map((texts) => texts.some((text) => expression.test(text))));
}

/** Whether the text has all the parts, in order. */
function hasParts(text, parts) {
  let at = 0;
  for (const part of parts) {
    at = text.indexOf(part, at);
    if (at < 0) return false;
    at += part.length;
  }
  return true;
}

/** Finds functions by name, file or library, or by a sampled line such as "parse.c:12". */
export class Search {
  /** A pattern's result comes later, and then `onResult` is called. */
  constructor(model, onResult) {
    Object.assign(this, { model, onResult });
  }

  /** Returns null without a search, or else {matches, places, problem}; `places` maps a function to its matching line. */
  resultFor(text, isPattern) {
    const query = text.trim() && `${isPattern} ${text}`;
    if (query === this.query) return this.result;
    this.query = query;
    this.stop();
    const { functions, data } = this.model;
    if (query)
      this.fields ??= functions.map(({ forms, file, library }) =>
        [...forms, data.strings[file], library].filter(Boolean),
      );
    this.result = !query ? null : isPattern ? this.startPattern(text) : this.findText(text.trim().toLowerCase());
    return this.result;
  }

  /** A shortened name can be pasted, as "..." stands for anything. */
  findText(text) {
    const parts = text.split(/…|\.\.\./);
    const places = this.findLine(...(/^(.+):(\d+)$/.exec(text) ?? []).slice(1));
    const isMatch = (entry) =>
      places.has(entry) || this.fields[entry.id].some((field) => hasParts(field.toLowerCase(), parts));
    return { matches: new Set(this.model.functions.filter(isMatch)), places };
  }

  findLine(name, number) {
    const {
      functions,
      changedLines,
      data: { strings, frames },
    } = this.model;
    const places = new Map();
    const check = (id, file, line) => {
      if (line === Number(number) && strings[file].toLowerCase().endsWith(name))
        places.set(functions[id], `${file}:${line}`);
    };
    if (!name) return places;
    for (const { id, file, line } of [...functions, ...(changedLines ?? [])]) check(id, file, line);
    for (let frame = 0; frame < frames.line.length; frame++)
      check(frames.function[frame], frames.file[frame], frames.line[frame]);
    return places;
  }

  startPattern(pattern) {
    const finish = (result) => {
      this.stop();
      this.result = result;
      this.onResult();
    };
    try {
      RegExp(pattern);
    } catch {
      return { problem: "Invalid regular expression." };
    }
    this.script ??= URL.createObjectURL(new Blob([`onmessage = ${matchPattern}`], { type: "text/javascript" }));
    this.worker = new Worker(this.script);
    this.worker.onmessage = ({ data }) =>
      finish({ matches: new Set(this.model.functions.filter(({ id }) => data[id])) });
    this.worker.postMessage({ pattern, fields: this.fields });
    this.timer = setTimeout(() => finish({ problem: "That pattern takes too long; simplify it." }), PATTERN_TIMEOUT_MS);
    return { problem: "Searching…" };
  }

  stop() {
    this.worker?.terminate();
    clearTimeout(this.timer);
  }
}
