const FEW_SAMPLES = 100;
const SLIGHT_SHARE = 0.01;
const NOTABLE_SHARE = 0.05;

/** The heading and the controls. Both only show the model and the address, and change nothing but the address. */
export class Header {
  constructor(model, address) {
    this.model = model;
    const { metrics, warnings } = model.data;
    const option = (value, text) => element("option", { value }, text);
    byId("warnings").append(...warnings.map((warning) => element("li", {}, warning)));
    byId("warnings").style.setProperty("--scope", `"Of the whole ${CSS.escape(metrics[model.data.metric].title)}: "`);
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
      byId(name).onchange = () => address.change({ [name]: byId(name).value });
    }
    byId("search").oninput = () => address.change({ search: byId("search").value }, "typing");
    byId("regex").onchange = () => address.change({ regex: byId("regex").checked ? 1 : null });
    byId("invert").onchange = () =>
      address.change({ invert: byId("invert").checked ? 1 : null, zoom: null, opened: null });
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

  /** `problems` are about the address. */
  showChoice(problems) {
    const { model } = this;
    const { subject, comparison } = model.data;
    const choice = this.describeChoice();
    document.title = byId("title").textContent = `${subject}${this.describeTotal()}${choice}`;
    byId("findings").textContent = comparison
      ? `${model.isNarrowed ? "Of the whole runs: " : ""}${comparison.findings.trim()}`
      : "";
    byId("remarks").replaceChildren(...[...problems, ...this.remarks()].map((text) => element("li", {}, text)));
    byId("warnings").classList.toggle(
      "of-whole",
      model.isNarrowed || model.metric !== model.data.metrics[model.data.metric],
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
      base && `; it is a difference, and shares are of the base's ${model.format(base)}`,
    ]
      .filter(Boolean)
      .join("");
  }

  describeChoice() {
    const { thread, activity, range, data, moments } = this.model;
    const parts = [
      thread && `thread ${thread.name}`,
      activity && `only ${activity}`,
      range && `from ${range[0] / 1e6} s to ${range[1] > moments.end ? "the end" : `${range[1] / 1e6} s`}`,
      data.filters && `made with${data.filters}`,
    ];
    return parts
      .filter(Boolean)
      .map((part) => `; ${part}`)
      .join("");
  }

  remarks() {
    const { model } = this;
    const { isNarrowed, metric, sampleCount, untimed, runnable, total } = model;
    const shareUnder = (name) => model.functions.find((entry) => entry.name === name)?.inclusive ?? 0;
    const blindSpots = [
      [shareUnder("[unsampled]"), "was seen by no sample ([unsampled])"],
      [shareUnder("[truncated]"), "has lost its outer callers ([truncated])"],
      [runnable, "was spent waiting for a CPU, at places that are partly inferred"],
    ].filter(([value]) => isNarrowed && total > 0 && value / total >= NOTABLE_SHARE);
    return [
      ...blindSpots.map(([value, text]) => `${model.share(value)} of what is chosen ${text}.`),
      isNarrowed && !model.whole.size && "Nothing was recorded in what is chosen.",
      isNarrowed &&
        total &&
        metric.isSampled &&
        sampleCount < FEW_SAMPLES &&
        `What is chosen has only ${plural(sampleCount, "sample")}, too few to trust its shares.`,
      total &&
        untimed / total >= SLIGHT_SHARE &&
        `${model.share(untimed)} of this has no known time, and was spread evenly over its run.`,
    ].filter(Boolean);
  }
}
