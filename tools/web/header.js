const MIN_RELIABLE_SAMPLES = 100;
const MIN_UNTIMED_SHARE = 0.01;
const MIN_BLIND_SPOT_SHARE = 0.05;

/** The title and controls. They display the model and the URL state, and modify only the URL state. */
export class Header {
  constructor(model, urlState) {
    this.model = model;
    const { metrics, warnings } = model.data;
    const option = (value, text) => element("option", { value }, text);
    byId("warnings").append(...warnings.map((warning) => element("li", {}, warning)));
    byId("warnings").style.setProperty("--scope", `"For all ${CSS.escape(metrics[model.data.metric].title)}: "`);
    byId("metric").append(...metrics.map(({ name }) => option(name, name || "(unnamed)")));
    const isOffered = {
      metric: !model.comparison,
      side: model.comparison,
      thread: model.threads.length > 1,
      activity: model.hasWaits,
      time: model.moments,
    };
    for (const [name, offered] of Object.entries(isOffered)) {
      byId(name).parentElement.hidden = !offered;
      byId(name).onchange = () => urlState.change({ [name]: byId(name).value });
    }
    byId("search").oninput = () => urlState.change({ search: byId("search").value }, "typing");
    byId("regex").onchange = () => urlState.change({ regex: byId("regex").checked ? 1 : null });
    byId("invert").onchange = () =>
      urlState.change({ invert: byId("invert").checked ? 1 : null, zoom: null, opened: null });
  }

  showControls(state) {
    const { model } = this;
    for (const name of ["search", "time"])
      if (byId(name).value !== (state[name] ?? "")) byId(name).value = state[name] ?? "";
    for (const name of ["regex", "invert"]) byId(name).checked = Boolean(state[name]);
    byId("metric").value = model.metric.name;
    byId("side").value = model.side ? "" : "base";
    byId("activity").value = model.activity;
  }

  /** `problems` describe invalid values in the URL. */
  showSelection(problems) {
    const { model } = this;
    const { subject, comparison } = model.data;
    const selection = this.describeSelection();
    document.title = byId("title").textContent = `${subject}${this.describeTotal()}${selection}`;
    byId("findings").textContent = comparison
      ? `${model.isFiltered ? "For the whole runs: " : ""}${comparison.findings.trim()}`
      : "";
    byId("remarks").replaceChildren(...[...problems, ...this.remarks()].map((text) => element("li", {}, text)));
    byId("warnings").classList.toggle(
      "of-whole",
      model.isFiltered || model.metric !== model.data.metrics[model.data.metric],
    );
    const toOption = ({ key, name, total, waiting }) =>
      element(
        "option",
        { value: key },
        `${name}: ${model.format(total)}${waiting ? `, ${model.format(total - waiting)} running` : ""}`,
      );
    const threads = model.threads.filter((thread) => thread.total || thread === model.thread || model.comparison);
    threads.sort((a, b) => b.total - b.waiting - (a.total - a.waiting) || b.total - a.total);
    byId("thread").replaceChildren(element("option", { value: "" }, "all"), ...threads.map(toOption));
    byId("thread").value = model.thread?.key ?? "";
  }

  describeTotal() {
    const { model } = this;
    const { kind, title, unit, name, isSampled, isHeap } = model.metric;
    const { base } = model;
    if (model.comparison) return `${title} per run, ${model.describeChange(model.comparison.total)}`;
    const runs = model.data.runs.count.reduce((sum, count) => sum + count, 0);
    return [
      `${model.format(model.total)} ${kind === "count" ? "" : "of "}${title}`,
      kind === "count" && unit && unit !== "count" && ` (${unit})`,
      isHeap && isSampled && ` (±${model.format(model.sumError(model.whole.variance))})`,
      isSampled && name !== "samples" && `, ${plural(model.sampleCount, "sample")}`,
      runs > 1 && `, the sum of ${runs} runs`,
      base && `; a difference, with shares relative to the base's ${model.format(base)}`,
    ]
      .filter(Boolean)
      .join("");
  }

  describeSelection() {
    const { thread, activity, range, data, moments } = this.model;
    const parts = [
      thread && `thread ${thread.name}`,
      activity && `only ${activity}`,
      range && `from ${range[0] / 1e6} s to ${range[1] > moments.end ? "the end" : `${range[1] / 1e6} s`}`,
      data.filters && `exported with${data.filters}`,
    ];
    return parts
      .filter(Boolean)
      .map((part) => `; ${part}`)
      .join("");
  }

  remarks() {
    const { model } = this;
    const { isFiltered, metric, sampleCount, untimed, runnable, total } = model;
    const shareUnder = (name) => model.functions.find((entry) => entry.name === name)?.inclusive ?? 0;
    const blindSpots = [
      [shareUnder("[unsampled]"), "was not sampled ([unsampled])"],
      [shareUnder("[truncated]"), "has truncated stacks ([truncated])"],
      [runnable, "was spent waiting for a CPU, with partly inferred stacks"],
    ].filter(([value]) => isFiltered && total > 0 && value / total >= MIN_BLIND_SPOT_SHARE);
    return [
      ...blindSpots.map(([value, text]) => `${model.share(value)} of the selection ${text}.`),
      isFiltered && !model.whole.size && "The selection has no samples.",
      isFiltered &&
        total &&
        metric.isSampled &&
        sampleCount < MIN_RELIABLE_SAMPLES &&
        `The selection has only ${plural(sampleCount, "sample")}, too few for reliable shares.`,
      total &&
        untimed / total >= MIN_UNTIMED_SHARE &&
        `${model.share(untimed)} of the selection has no timestamps, and was spread evenly over its run.`,
    ].filter(Boolean);
  }
}
