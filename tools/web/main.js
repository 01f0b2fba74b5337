// Whatever the reader does changes the address, and render() draws the whole page from that.

const LOWEST_GRAPH = 54;
const HEIGHT_STEP = 36;
/** Of the window below its top, until the reader resizes it. */
const GRAPH_SHARE = 0.4;
const ROOM_BELOW_GRAPH = 350;

const model = new Model(readData(byId("data").textContent));
byId("data").remove();
const address = new Address(render);
const header = new Header(model, address);
const flames = new Flames(byId("graph"), model, { onZoom: zoomTo, onPoint: showBox });
const functionTable = new FunctionTable(byId("functions"), model, {
  onSelect: select,
  onSort: (sort) => address.change({ sort }),
});
const details = new Details(byId("details"), model, {
  onSelect: select,
  onPanel: (panel) => address.change({ panel }),
});
const timeline =
  model.moments &&
  new Timeline(model, {
    onRange: (range, thread) => address.change({ time: range && formatRange(range), thread: thread?.key ?? null }),
    onThread: (thread) => address.change({ thread: thread?.key ?? null }),
    onPoint: showStatus,
  });

/** What was drawn last, so that only what has changed is worked out again. */
const drawn = { state: null, boxes: null, matches: null, selected: null };

function zoomChanges(box) {
  return { zoom: drawn.boxes.pathOf(box.label ? box.parent : box).join("."), opened: box.from ?? null };
}

function zoomTo(box) {
  address.change({ ...zoomChanges(box), ...(box.entry ? { function: box.entry.id } : {}) });
}

function resetZoom() {
  address.change({ zoom: null, opened: null });
  flames.scrollToTop(drawn.boxes.firstFork());
}

/** The graph goes where the function can be seen: to the other side of a comparison, or to another zoom. */
function select(entry, gesture) {
  const change = entry.inclusiveChange;
  if (change?.size && !(model.side ? change.now : change.base))
    return address.change({ function: entry.id, side: model.side ? "base" : null, zoom: null, opened: null }, gesture);
  const isVisible = flames.widest((shown) => shown === entry);
  address.change({ function: entry.id, ...(isVisible ? {} : zoomChanges(drawn.boxes.surroundingsOf(entry))) }, gesture);
}

function showStatus(text) {
  byId("status").textContent =
    text || "Click a box to zoom. In the graph, arrow keys move, Enter zooms and Escape resets.";
}

function showBox(box) {
  if (!box) return showStatus("");
  const { entry, value, waiting, label } = box;
  const change = entry?.change
    ? `; the function ${model.comparison.isInclusive ? "with callees" : "in itself"}: ${model.describeChange(entry.change)}`
    : "";
  const name = entry?.name ?? (label ? `${label}; click to open them` : "all");
  showStatus(
    `${model.format(value)} (${model.share(value)})${waiting ? `, ${model.format(waiting)} of it waiting` : ""}  ${name}${change}`,
  );
}

function showKeys() {
  const keys =
    model.comparison || model.metric.isDifference
      ? [
          ["grown", model.comparison?.isInclusive === 0 ? "has grown in itself" : "has grown"],
          ["shrunk", "has shrunk"],
          ["unseen", model.comparison ? "within noise" : "no change"],
        ]
      : [
          ["user", "your code"],
          ["library", "libraries"],
          ["kernel", "kernel"],
          ["unseen", "not seen"],
        ];
  if (model.whole.waiting) keys.push(["waits", "waiting"]);
  byId("graph-keys").replaceChildren(
    ...keys.map(([kind, text]) => element("span", { className: `key ${kind}` }, text)),
  );
}

/** The part of a range that the page has data for; null if there is none. */
function withinPage(range) {
  const [from, to] = model.data.range;
  const ends = range && [Math.max(range[0], from), Math.min(range[1], to)];
  return ends && ends[0] < ends[1] ? ends : null;
}

function choose(state) {
  const { data, threads, moments } = model;
  const metric = data.metrics.findIndex(({ name }) => name === state.metric);
  const thread = threads.find(({ key }) => key === state.thread) ?? null;
  const range = moments && state.time ? withinPage(parseRange(state.time)) : null;
  const activity = ["running", "waiting"].includes(state.activity) ? state.activity : "";
  const isCut = moments && (data.range[0] > 0 || data.range[1] <= moments.end);
  model.choose({
    metric: metric < 0 ? data.metric : metric,
    thread,
    activity,
    range: range ?? (isCut ? data.range : null),
    side: state.side === "base" ? 0 : 1,
    isNarrowed: Boolean(thread || activity || range),
  });
  header.showChoice(
    [
      state.metric && metric < 0 && `This page has no metric "${state.metric}".`,
      state.thread && !thread && `This page has no thread "${state.thread}", so all are shown.`,
      state.time &&
        !range &&
        `"${state.time}" is no range of this page's time, such as 1.5:2 or 300ms:, so all of it is shown.`,
    ].filter(Boolean),
  );
  showKeys();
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
    byId("matches").textContent = "That is no regular expression.";
    return null;
  }
}

function showTimeline(state) {
  const whole = withinPage([0, model.moments.end]) ?? [0, model.moments.end];
  const zoomed = withinPage(parseRange(state.window ?? ""));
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
  drawn.usualHeight ??= Math.round(
    Math.max(Math.min(flames.fullHeight + 2, GRAPH_SHARE * room, room - ROOM_BELOW_GRAPH), 2 * LOWEST_GRAPH),
  );
  const height = Math.max(Number(state.height) || drawn.usualHeight, LOWEST_GRAPH);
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
  const [before, state] = [drawn.state, address.read()];
  const hasChanged = (...names) => !before || names.some((name) => before[name] !== state[name]);
  const isNewChoice = hasChanged("metric", "thread", "activity", "time", "side");
  const prefersDark = window.matchMedia("(prefers-color-scheme: dark)").matches;
  drawn.state = state;
  document.documentElement.dataset.theme = state.theme ?? (prefersDark ? "dark" : "light");
  if (isNewChoice) choose(state);
  header.showControls(state);
  if (isNewChoice || hasChanged("invert")) drawn.boxes = new Boxes(model, Boolean(state.invert));
  if (isNewChoice || hasChanged("search", "regex")) drawn.matches = search(state);
  if (isNewChoice || hasChanged("search", "regex", "sort")) functionTable.arrange(state.sort ?? "", drawn.matches);
  const selected = (/^\d+$/.test(state.function ?? "") && model.functions[state.function]) || functionTable.entries[0];
  const isNewSelection = selected !== drawn.selected;
  drawn.selected = selected;
  if (timeline) showTimeline(state);
  showGraph(state, hasChanged);
  functionTable.select(selected, isNewSelection);
  if (isNewChoice || isNewSelection || hasChanged("panel")) details.show(selected, state.panel);
  if (isNewChoice) showStatus("");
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
  const resize = (height) => address.change({ height: Math.max(Math.round(height), LOWEST_GRAPH) }, "resizing");
  const heightAt = (event) => event.clientY - byId("graph").getBoundingClientRect().top - splitter.offsetHeight / 2;
  splitter.onpointerdown = (event) => splitter.setPointerCapture(event.pointerId);
  // Browsers limit how often the address may change, so it waits for the end of the drag.
  splitter.onpointermove = (event) => {
    if (!splitter.hasPointerCapture(event.pointerId)) return;
    byId("graph").style.height = `${Math.max(heightAt(event), LOWEST_GRAPH)}px`;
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
byId("time-zoom").onclick = () => address.change({ window: drawn.state.time });
byId("time-whole").onclick = () => address.change({ time: null, window: null });
byId("theme").onclick = () =>
  address.change({ theme: document.documentElement.dataset.theme === "dark" ? "light" : "dark" });
document.addEventListener("keydown", onKey);
attachSplitter(byId("splitter"));
render();
window.addEventListener("resize", render);
