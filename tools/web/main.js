// Every action of the reader changes the URL state, and render() draws the page from that state.

const model = new Model(readData(byId("data").textContent));
byId("data").remove();
const urlState = new UrlState(render);

const actions = {
  change: (changes, gesture) => urlState.change(changes, gesture),

  /** Another selection has other answers, so the function and the zoom follow it. */
  filter: (changes) => urlState.change({ ...changes, function: null, place: null, zoom: null, opened: null }),

  setRange(time, changes = {}) {
    const thread = urlState.read().burst ? conditionChanges(model.labels.threadKey, null) : {};
    actions.filter({ ...thread, time, burst: null, ...changes });
  },

  setCondition(key, value, isNegated) {
    const ownsThread = key === model.labels.threadKey ? { burst: null } : {};
    actions.filter({ ...conditionChanges(key, value, isNegated), ...ownsThread });
  },

  showOnly: ({ key, value }, metric) =>
    actions.filter({ ...conditionChanges(key, value), ...(metric && { metric }), view: "overview", sort: null }),

  /** To a row with a time range, and perhaps a thread. */
  zoomTo({ time, label }) {
    const condition = label && findCondition(model, ...label);
    const thread = condition ? { ...conditionChanges(condition.key, condition.value), burst: 1 } : {};
    actions.filter({ ...thread, time, view: "overview" });
  },

  open: ({ view, key, metric }) =>
    urlState.change({ view, sort: null, panel: null, ...(key && { key }), ...(metric && { metric }) }),

  /** `place` is a line to show, and `metric` that of the row. A `gesture` such as stepping through rows does not scroll. */
  select(entry, place = null, { metric, gesture } = {}) {
    const zoom =
      metric && metric !== model.metric.name ? { metric, zoom: null, opened: null } : graph.changesToShow(entry);
    urlState.change({ function: entry.id, place, ...(place && { panel: "source" }), ...zoom }, gesture);
    if (!gesture && !byId("details").hidden) details.reveal();
  },
};

const header = new Header(model, actions);
const filters = new Filters(model, actions);
const timeline = model.moments && new Timeline(model, actions);
const graph = new Graph(model, actions);
const details = new Details(model, actions);
const search = new Search(model, render);

/** What each part was last drawn from, so that only what has changed is drawn again. */
const drawn = { inputs: new Map(), selection: null, list: null };

function hasChanged(part, ...inputs) {
  const before = drawn.inputs.get(part);
  drawn.inputs.set(part, inputs);
  return !before || inputs.some((input, at) => input !== before[at]);
}

function applySelection(state) {
  const filtering = Object.entries(state).filter(([name]) => /^(metric|time|all|only\..*|not\..*)$/s.test(name));
  if (!hasChanged("selection", JSON.stringify(filtering.sort()))) return;
  drawn.selection = readSelection(model, state);
  model.select(drawn.selection);
  header.showMetric();
}

/** The recording's answer: a comparison's conclusions, or the overview of a profile. */
function showAnswer() {
  const { comparison } = model.data;
  const sheet = comparison
    ? { blocks: comparison.conclusions }
    : (
        (model.data.firstView === "overview" && findSheet(model, model.metric, "requested")) ||
        findSheet(model, model.metric, "overview")
      )?.sheet;
  byId("answer").replaceChildren(...(sheet ? sectionsOf(model, sheet, actions) : []));
  for (const part of byId("answer").children) part.classList.add("card");
  fitNames(byId("answer"));
}

function showMatches(state) {
  const result = search.resultFor(state.search ?? "", Boolean(state.regex));
  if (byId("search").value !== (state.search ?? "")) byId("search").value = state.search ?? "";
  byId("regex").checked = Boolean(state.regex);
  if (!hasChanged("matches", result, drawn.selection)) return result;
  const found = [...(result?.matches ?? [])].filter((entry) => model.isPresent(entry));
  const isMatch = new Uint8Array(model.functions.length);
  for (const { id } of found) isMatch[id] = 1;
  const share = found.length
    ? `, in ${model.share(model.stacks.sumWithAny(model.totals.value, isMatch))} of the ${model.data.comparison ? "new side" : "total"}`
    : "";
  byId("matches").textContent = result ? (result.problem ?? `${found.length} matching${share}`) : "";
  return result;
}

function viewContents(view, state, matches) {
  drawn.list = null;
  if (view.sheet) return [describeScope(model, view), ...sectionsOf(model, view.sheet, actions)];
  if (view.table === "groups")
    return groupElements(model, model.labels.keyNamed(state.key) ?? model.labels.keys[0], state, actions);
  drawn.list = new FunctionList(model, view.table, state, matches, actions);
  return drawn.list.elements();
}

function arrange(view, hasDetails) {
  const isOverview = view.name === "overview";
  const hasFunctions = Boolean(view.table) && view.table !== "groups";
  const isShown = {
    answer: isOverview,
    graph: isOverview,
    "graph-controls": isOverview,
    finder: hasFunctions,
    filters: view.table,
    timeline: timeline && (view.table || view.name === "timeline"),
    details: hasDetails,
  };
  for (const [id, shows] of Object.entries(isShown)) byId(id).hidden = !shows;
  byId("idle")?.toggleAttribute("hidden", !hasFunctions);
}

function render() {
  const state = urlState.read();
  const prefersDark = window.matchMedia("(prefers-color-scheme: dark)").matches;
  document.documentElement.dataset.theme = state.theme ?? (prefersDark ? "dark" : "light");
  applySelection(state);
  const name = state.view ?? model.data.firstView;
  const view = findView(model, name) ?? findView(model, "overview");
  const { selection } = drawn;
  const { matches, places } = showMatches(state) ?? {};
  const chosen = /^\d+$/.test(state.function) ? model.functions[state.function] : undefined;
  const width = document.documentElement.clientWidth;
  header.showTabs(view);
  if (hasChanged("filters", selection, name))
    filters.show(state, [...selection.problems, view.name !== name && explainMissingView(model, name)], timeline?.heap);
  if (hasChanged("view", view.name, selection, matches, state.sort, state.key))
    refill(byId("view"), ...viewContents(view, state, matches));
  const cause = !matches && !model.isFiltered && drawn.list && model.functions[model.data.comparison?.cause];
  const selected = view.table === "groups" ? undefined : (chosen ?? (cause || drawn.list?.rows[0]?.entry));
  arrange(view, selected);
  drawn.list?.mark(selected);
  if (view.name === "overview" && hasChanged("answer", width)) showAnswer();
  if (!byId("timeline").hidden) timeline.show(state, chosen);
  if (view.name === "overview")
    graph.show(state, { chosen, selected, matches, isStale: hasChanged("graph", selection) });
  const [panel, place] = [state.panel ?? view.panel, state.place ?? places?.get(selected)];
  if (selected && hasChanged("details", selected, selection, panel, place, width)) details.show(selected, panel, place);
  fitNames(byId("view"));
}

/** Typing on makes one entry of the history, until the text is cut back or replaced. */
function onSearchInput() {
  const [before, text] = [urlState.read().search ?? "", byId("search").value];
  const isGrowing = text.startsWith(before);
  if (!isGrowing && drawn.wasGrowing) urlState.endGesture();
  drawn.wasGrowing = isGrowing;
  urlState.change({ search: text, function: null, place: null, zoom: null, opened: null }, "typing");
}

function onKey(event) {
  if (event.target.matches("input[type=search], input[type=text]") || event.ctrlKey || event.metaKey) return;
  if (event.key === "/") {
    event.preventDefault();
    byId("search").focus();
  } else if (event.key === "Escape" && !byId("graph").hidden) {
    graph.reset();
  }
}

document.body.classList.toggle("compared", Boolean(model.data.comparison));
byId("search").oninput = onSearchInput;
byId("regex").onchange = () => urlState.change({ regex: byId("regex").checked ? 1 : null });
document.addEventListener("keydown", onKey);
render();
// A link to a function's callers or to a line opens there.
if (!byId("details").hidden && (["source", "callers"].includes(urlState.read().view) || urlState.read().place))
  details.reveal();
window.addEventListener("resize", render);
