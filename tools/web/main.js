// Every user action changes the URL state, and render() draws the page from that state.

const MIN_GRAPH_HEIGHT = 54;
const HEIGHT_STEP = 36;
/** The graph's default share of the viewport below its top edge. */
const GRAPH_SHARE = 0.4;
const ROOM_BELOW_GRAPH = 350;

const model = new Model(readData(byId("data").textContent));
byId("data").remove();
const urlState = new UrlState(render);
const header = new Header(model, urlState);
const flames = new Flames(byId("graph"), model, { onZoom: zoomTo, onHover: showBox });
const functionTable = new FunctionTable(byId("functions"), model, {
  onSelect: select,
  onSort: (sort) => urlState.change({ sort }),
});
const details = new Details(byId("details"), model, {
  onSelect: select,
  onPanel: (panel) => urlState.change({ panel }),
});
const timeline =
  model.moments &&
  new Timeline(model, {
    onRange: (range, thread) => urlState.change({ time: range && formatRange(range), thread: thread?.key ?? null }),
    onThread: (thread) => urlState.change({ thread: thread?.key ?? null }),
    onHover: showStatus,
  });

/** The previous render, so that only what changed is recomputed. */
const drawn = { state: null, boxes: null, matches: null, selected: null };

function zoomChanges(box) {
  return { zoom: drawn.boxes.pathOf(box.label ? box.parent : box).join("."), opened: box.from ?? null };
}

function zoomTo(box) {
  urlState.change({ ...zoomChanges(box), ...(box.entry ? { function: box.entry.id } : {}) });
}

function resetZoom() {
  urlState.change({ zoom: null, opened: null });
  flames.scrollToTop(drawn.boxes.firstFork());
}

/** Selects a function and makes it visible in the graph, by switching sides or zooming if necessary. */
function select(entry, gesture) {
  const change = entry.inclusiveChange;
  if (change?.size && !(model.side ? change.now : change.base))
    return urlState.change({ function: entry.id, side: model.side ? "base" : null, zoom: null, opened: null }, gesture);
  const isVisible = flames.widest((shown) => shown === entry);
  const zoom = isVisible ? {} : zoomChanges(drawn.boxes.surroundingsOf(entry));
  urlState.change({ function: entry.id, ...zoom }, gesture);
}

function showStatus(text) {
  byId("status").textContent =
    text || "Click a box to zoom. In the graph, arrow keys move, Enter zooms and Escape resets.";
}

function showBox(box) {
  if (!box) return showStatus("");
  const { entry, value, waiting, label } = box;
  const change = entry?.change
    ? `; function's ${model.comparison.isInclusive ? "Inclusive" : "Self"}: ${model.describeChange(entry.change)}`
    : "";
  const name = entry?.name ?? (label ? `${label}; click to open them` : "all");
  showStatus(
    `${model.format(value)} (${model.share(value)})${waiting ? `, ${model.format(waiting)} waiting` : ""}  ${name}${change}`,
  );
}

function showLegend() {
  const keys =
    model.comparison || model.metric.isDifference
      ? [
          ["grown", model.comparison?.isInclusive === 0 ? "increased (Self)" : "increased"],
          ["shrunk", "decreased"],
          ["unattributed", model.comparison ? "within noise" : "no change"],
        ]
      : [
          ["user", "your code"],
          ["library", "libraries"],
          ["kernel", "kernel"],
          ["unattributed", "unattributed"],
        ];
  if (model.whole.waiting) keys.push(["waits", "waiting"]);
  byId("graph-keys").replaceChildren(
    ...keys.map(([kind, text]) => element("span", { className: `key ${kind}` }, text)),
  );
}

/** Clips a range to the page's data; null if nothing remains. */
function clipToData(range) {
  const [from, to] = model.data.range;
  const ends = range && [Math.max(range[0], from), Math.min(range[1], to)];
  return ends && ends[0] < ends[1] ? ends : null;
}

function applyFilters(state) {
  const { data, threads, moments } = model;
  const metric = data.metrics.findIndex(({ name }) => name === state.metric);
  const thread = threads.find(({ key }) => key === state.thread) ?? null;
  const range = moments && state.time ? clipToData(parseRange(state.time)) : null;
  const activity = ["running", "waiting"].includes(state.activity) ? state.activity : "";
  const isClipped = moments && (data.range[0] > 0 || data.range[1] <= moments.end);
  model.applyFilters({
    metric: metric < 0 ? data.metric : metric,
    thread,
    activity,
    range: range ?? (isClipped ? data.range : null),
    side: state.side === "base" ? 0 : 1,
    isFiltered: Boolean(thread || activity || range),
  });
  header.showSelection(
    [
      state.metric && metric < 0 && `This page has no metric "${state.metric}".`,
      state.thread && !thread && `This page has no thread "${state.thread}", so all are shown.`,
      state.time &&
        !range &&
        `"${state.time}" is not a time range within this profile (such as 1.5:2 or 300ms:), so it is ignored.`,
    ].filter(Boolean),
  );
  showLegend();
}

function search({ search: text, regex }) {
  byId("matches").textContent = "";
  if (!text?.trim()) return null;
  try {
    const isMatch = matcherFor(text, regex);
    const matches = new Set(model.functions.filter((entry) => model.isPresent(entry) && isMatch(entry)));
    byId("matches").textContent =
      `${matches.size} matching, on ${model.share(model.matchingValue(matches))} of the ${model.comparison ? `${model.side ? "new side" : "base"}'s ` : ""}stacks`;
    return matches;
  } catch {
    byId("matches").textContent = "Invalid regular expression.";
    return null;
  }
}

function showTimeline(state) {
  const whole = clipToData([0, model.moments.end]) ?? [0, model.moments.end];
  const zoomed = clipToData(parseRange(state.window ?? ""));
  timeline.show(zoomed && zoomed[0] < whole[1] ? [zoomed[0], Math.min(zoomed[1], whole[1])] : whole);
  byId("time-zoom").hidden = !state.time || state.window === state.time;
  byId("time-whole").hidden = !state.time && !state.window;
}

function showGraph(state, hasChanged) {
  const { boxes, matches, selected } = drawn;
  const zoom = boxes.follow(state.zoom ? state.zoom.split(".").map(Number) : []);
  const opened = /^\d+$/.test(state.opened ?? "") ? Number(state.opened) : null;
  const hasMoved = zoom !== flames.zoom || opened !== flames.opened;
  flames.show({ boxes, zoom, opened, matches, selected });
  const room = window.innerHeight - byId("graph").offsetTop;
  drawn.defaultHeight ??= Math.round(
    Math.max(Math.min(flames.fullHeight + 2, GRAPH_SHARE * room, room - ROOM_BELOW_GRAPH), 2 * MIN_GRAPH_HEIGHT),
  );
  const height = Math.max(Number(state.height) || drawn.defaultHeight, MIN_GRAPH_HEIGHT);
  byId("graph").style.height = `${height}px`;
  byId("splitter").setAttribute("aria-valuenow", height);
  flames.draw();
  if (hasMoved) flames.scrollToTop(zoom.entry || opened !== null ? zoom : boxes.firstFork());
  const wanted =
    (matches &&
      (hasChanged("search", "regex") || (hasMoved && !zoom.entry)) &&
      flames.widest((entry) => matches.has(entry))) ||
    (state.function &&
      hasChanged("function") &&
      zoom.entry !== selected &&
      flames.widest((entry) => entry === selected));
  if (wanted) flames.bringIntoView(wanted);
}

function render() {
  const [before, state] = [drawn.state, urlState.read()];
  const hasChanged = (...names) => !before || names.some((name) => before[name] !== state[name]);
  const isNewFilter = hasChanged("metric", "thread", "activity", "time", "side");
  const prefersDark = window.matchMedia("(prefers-color-scheme: dark)").matches;
  drawn.state = state;
  document.documentElement.dataset.theme = state.theme ?? (prefersDark ? "dark" : "light");
  if (isNewFilter) applyFilters(state);
  header.showControls(state);
  if (isNewFilter || hasChanged("invert")) drawn.boxes = new Boxes(model, Boolean(state.invert));
  if (isNewFilter || hasChanged("search", "regex")) drawn.matches = search(state);
  if (isNewFilter || hasChanged("search", "regex", "sort")) functionTable.arrange(state.sort ?? "", drawn.matches);
  const selected = (/^\d+$/.test(state.function ?? "") && model.functions[state.function]) || functionTable.entries[0];
  const isNewSelection = selected !== drawn.selected;
  drawn.selected = selected;
  if (timeline) showTimeline(state);
  showGraph(state, hasChanged);
  functionTable.select(selected, isNewSelection);
  if (isNewFilter || isNewSelection || hasChanged("panel")) details.show(selected, state.panel);
  if (isNewFilter) showStatus("");
}

function onKey(event) {
  const isTyping = event.target.matches("input[type=search], input[type=text]");
  if (event.key === "/" && !isTyping) {
    event.preventDefault();
    byId("search").focus();
  } else if (event.key === "Escape" && !isTyping) {
    resetZoom();
  }
}

function attachSplitter(splitter) {
  const resize = (height) => urlState.change({ height: Math.max(Math.round(height), MIN_GRAPH_HEIGHT) }, "resizing");
  const heightAt = (event) => event.clientY - byId("graph").getBoundingClientRect().top - splitter.offsetHeight / 2;
  splitter.onpointerdown = (event) => splitter.setPointerCapture(event.pointerId);
  // Browsers rate-limit history updates, so the URL changes only when the drag ends.
  splitter.onpointermove = (event) => {
    if (!splitter.hasPointerCapture(event.pointerId)) return;
    byId("graph").style.height = `${Math.max(heightAt(event), MIN_GRAPH_HEIGHT)}px`;
    flames.draw();
  };
  splitter.onpointerup = () => resize(byId("graph").offsetHeight);
  splitter.onkeydown = (event) => {
    const step = { ArrowUp: -HEIGHT_STEP, ArrowDown: HEIGHT_STEP }[event.key];
    if (!step) return;
    event.preventDefault();
    resize(byId("graph").offsetHeight + step);
  };
}

byId("timeline").hidden = !timeline;
byId("reset").onclick = resetZoom;
byId("time-zoom").onclick = () => urlState.change({ window: drawn.state.time });
byId("time-whole").onclick = () => urlState.change({ time: null, window: null });
byId("theme").onclick = () =>
  urlState.change({ theme: document.documentElement.dataset.theme === "dark" ? "light" : "dark" });
document.addEventListener("keydown", onKey);
attachSplitter(byId("splitter"));
render();
window.addEventListener("resize", render);
