// In the URL, "only.KEY=VALUE" and "not.KEY=VALUE" filter by a label, whose value may be a range, and "time" by a range. With "burst", the thread's
// filter came with the range, and goes with it.

const MAX_OFFERED_VALUES = 200;
const MIN_RELIABLE_SAMPLES = 100;
const MIN_UNTIMED_SHARE = 0.01;
const MIN_BLIND_SPOT_SHARE = 0.05;

/** For "FROM:TO", a value that stands for all of a numeric label's values in that range. */
function rangeOfValues({ data }, key, text) {
  const [from, to] = /^(\d+):(\d+)$/.exec(text)?.slice(1).map(Number) ?? [];
  const members = key.values.filter((value) => Number(value.text) >= from && Number(value.text) <= to);
  const time = key.name === "call_time" && data.metrics.find(({ name }) => name === "wall");
  const short = [from, to].map((bound) => (time ? formatValue(time, bound) : bound)).join(" to ");
  return members.length ? { text, short, name: "", members: new Set(members.map(({ index }) => index)) } : null;
}

export function findCondition(model, name, text, isNegated = false) {
  const key = model.labels.keyNamed(name);
  const value = key?.values.find((value) => value.text === text) ?? (key && rangeOfValues(model, key, text));
  return value && { key, value, isNegated };
}

/** The changes to the URL that set or, with a null value, clear a label's filter. */
export function conditionChanges(key, value, isNegated = false) {
  const cleared = [key.name, key.title].flatMap((name) => [
    [`only.${name}`, null],
    [`not.${name}`, null],
  ]);
  return {
    ...Object.fromEntries(cleared),
    ...(value && { [`${isNegated ? "not" : "only"}.${key.name}`]: value.text }),
  };
}

/** The selection that the URL describes, and what is wrong with it. */
export function readSelection(model, state) {
  const { data, moments } = model;
  const problems = [];
  const metric = data.metrics.find(({ name }) => name === state.metric);
  if (state.metric && !metric) problems.push(`This page has no metric "${state.metric}".`);
  const conditions = Object.entries(state).flatMap(([name, text]) => {
    const [, mode, key] = /^(only|not)\.(.*)$/s.exec(name) ?? [];
    const condition = mode && findCondition(model, key, text, mode === "not");
    if (mode && !condition) problems.push(`No sample has the label ${key}=${text}, so that filter is ignored.`);
    return condition || [];
  });
  const range = moments && state.time ? overlap(parseRange(state.time), data.range) : null;
  if (state.time && !range)
    problems.push(
      `"${state.time}" is not a time range within this profile (such as 1.5:2 or 300ms:), so it is ignored.`,
    );
  return { metric: metric ?? data.metrics[data.metric], conditions, range, showsAll: Boolean(state.all), problems };
}

/** The controls that select samples, a chip for each filter in force, and what to know about the selection. */
export class Filters {
  constructor(model, actions) {
    Object.assign(this, { model, actions });
    const { keys } = model.labels;
    byId("filter-key").append(...keys.map(({ name, title }) => option(name, title)));
    byId("filter-key").parentElement.hidden = byId("filter-value").hidden = !keys.length;
    byId("filter-key").onchange = () => this.offerValues();
    byId("filter-value").onchange = () => actions.setCondition(this.key, this.key.values[byId("filter-value").value]);
    byId("time").parentElement.hidden = !model.moments;
    byId("time").onchange = () => actions.setRange(byId("time").value);
  }

  get key() {
    return this.model.labels.keys[byId("filter-key").selectedIndex];
  }

  offerValues() {
    const { model, key } = this;
    if (!key) return;
    const passes = model.labels.passing(model.conditions, key);
    const sums = model.sides.map(({ ofSet }) => model.labels.group(key, ofSet, passes));
    const sizeOf = ({ index }) => Math.max(...sums.map((amounts) => Math.abs(amounts[index])));
    const values = key.values.filter(sizeOf).sort((a, b) => sizeOf(b) - sizeOf(a));
    const offered = values
      .slice(0, MAX_OFFERED_VALUES)
      .map((value) => option(value.index, `${describeLabel(value)}: ${model.format(sums.at(-1)[value.index])}`));
    const rest = element("option", { disabled: true }, `${values.length - offered.length} more are under Groups`);
    byId("filter-value").replaceChildren(option("", "choose…"), ...offered, values.length > offered.length ? rest : "");
  }

  chip(text, remove, ...rest) {
    return element(
      "span",
      { className: "chip" },
      ...rest,
      element("span", { className: "chip-text", title: text }, text),
      link("×", remove, { className: "link remove", ariaLabel: `Remove the filter ${text}` }),
    );
  }

  chips() {
    const { model, actions } = this;
    const { range, conditions } = model;
    const labels = conditions.map(({ key, value, isNegated }) => {
      const mode = link(isNegated ? "not" : "only", () => actions.setCondition(key, value, !isNegated), {
        title: "Switch between only and not",
      });
      const text = value.command ? `${value.text}: ${value.command}` : describeLabel(value);
      return this.chip(`${key.title} ${text}`, () => actions.setCondition(key, null), mode);
    });
    return [
      ...labels,
      range
        ? this.chip(
            `from ${range[0] / 1e6} s to ${range[1] > model.moments.end ? "the end" : `${range[1] / 1e6} s`}`,
            () => actions.setRange(null),
          )
        : "",
      model.hidesIdle
        ? Object.assign(
            this.chip("without idle threads", () => actions.change({ all: 1 })),
            { id: "idle" },
          )
        : "",
    ];
  }

  describeTotal() {
    const { model } = this;
    const { metric, sides, passes, labels } = model;
    if (sides.length > 1)
      return `per run: ${model.describeChange(untested(sides.map(({ ofSet }) => labels.group(null, ofSet, passes)[0])))}`;
    const idle = model.hidesIdle ? `; ${model.format(model.totals.whole.value)} without idle threads` : "";
    const samples = metric.isSampled && metric.name !== "samples" ? `, ${plural(model.sampleCount, "sample")}` : "";
    return `${model.format(model.total)} ${metric.steps.length ? "of " : ""}${metric.title}${samples}${idle}`;
  }

  show(state, problems, heap) {
    const { model } = this;
    byId("time").value = state.time ?? "";
    this.offerValues();
    byId("chips").replaceChildren(...this.chips());
    byId("selected-total").textContent = model.isFiltered ? `Selected: ${this.describeTotal()}` : "";
    const remarks = [...problems, ...(model.isFiltered ? this.remarks(heap) : [])].filter(Boolean);
    byId("remarks").replaceChildren(...remarks.map((text) => element("li", {}, text)));
  }

  /** The warnings are about the whole recording, and a part of it may be worse. */
  remarks(heap) {
    const { model } = this;
    const { metric, sampleCount, untimed, total, labels, totals, range } = model;
    const under = (name) => totals.inclusive[model.functions.find((entry) => entry.name === name)?.id] ?? 0;
    const isRunnable = model.passes.map(
      (isKept, set) => isKept && model.data.states[labels.stateOfSet[set]] === "runnable",
    );
    const blindSpots = [
      [under("[unsampled]"), "was not sampled ([unsampled])"],
      [under("[truncated]"), "has truncated stacks ([truncated])"],
      [labels.group(null, totals.ofSet, isRunnable)[0], "was spent waiting for a CPU, with partly inferred stacks"],
    ].filter(([value]) => total > 0 && value / total >= MIN_BLIND_SPOT_SHARE);
    const isEmpty = model.sides.every(({ whole }) => !whole.size) && !model.size;
    const held = range && metric.isHeap && heap;
    return [
      model.data.comparison &&
        "Changes within a selection are not tested; spdiff's --time and --tagfocus test one. The conclusions, colours and lines are of the whole runs.",
      !isEmpty &&
        model.sides.length > 1 &&
        model.sides.some(({ whole }) => !whole.size) &&
        "Only one side has samples in this selection.",
      held &&
        `The heap held up to ${heap.heldIn(range)} in this range. The figures below count ${isEmpty ? "nothing, as they cover " : ""}only what happened within it.`,
      ...blindSpots.map(([value, text]) => `${model.share(value)} of the selection ${text}.`),
      isEmpty && !held && "The selection has no samples.",
      total &&
        metric.isSampled &&
        sampleCount < MIN_RELIABLE_SAMPLES &&
        `The selection has only ${plural(sampleCount, "sample")}, too few for reliable shares.`,
      total &&
        untimed / total >= MIN_UNTIMED_SHARE &&
        `${model.share(untimed)} of the selection has no timestamps, and was spread evenly over its run.`,
    ];
  }
}
