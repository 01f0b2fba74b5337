// The page's files are joined into one module, so they share their names without imports.

const byId = (id) => document.getElementById(id);
const model = new Model(JSON.parse(byId("data").textContent));
const functionTable = new FunctionTable(byId("functions"), model, select);
const flames = new Flames(byId("flames"), model, { onSelect: select, onPoint: showStatus });

function select(entry) {
  flames.selected = entry;
  functionTable.select(entry);
  drawDetails(byId("details"), model, entry, select);
  flames.draw();
}

function showStatus(box) {
  const { compares } = model.data;
  const netLegend = model.metric.base ? "Red has grown and blue has shrunk; a width is all the change below. " : "";
  const legend = compares ? `Red has grown ${compares}, blue has shrunk, and grey is within noise. ` : netLegend;
  const change =
    box?.entry && compares
      ? `; the function's change ${compares}: ${describeChange(model, box.entry)} (${box.entry.verdict})`
      : "";
  byId("status").textContent = box
    ? `${model.format(box.value)} (${model.share(box.value)})  ${box.entry?.name ?? box.label ?? "all"}${change}`
    : `${legend}Click a box to zoom. In the graph, arrow keys move, Enter zooms and Escape resets.`;
}

/** A regular expression, or plain text where it is not one. */
function search() {
  const text = byId("search").value;
  let pattern = null;
  try {
    pattern = new RegExp(text, "i");
  } catch {
    // Half-typed patterns and C++ names land here.
  }
  const matches = text
    ? new Set(
        model.functions.filter((entry) => entry.inclusive && (entry.name.includes(text) || pattern?.test(entry.name))),
      )
    : null;
  flames.matches = functionTable.matches = matches;
  byId("matches").textContent = matches
    ? `${matches.size} matching, on ${model.share(model.matchingValue(matches))} of the stacks`
    : "";
  functionTable.draw();
  flames.draw();
}

function refresh() {
  model.choose(Number(byId("metric").value), Number(byId("thread").value));
  flames.show(model.tree(byId("invert").checked));
  search();
  const entry = flames.selected ?? functionTable.entries()[0];
  if (entry) select(entry);
}

function onKey(event) {
  if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").focus();
  } else if (event.key === "Escape") {
    flames.zoomTo(flames.root);
  }
}

function start() {
  const { title, metrics, metric, threads, warnings } = model.data;
  const { dataset } = document.documentElement;
  dataset.theme = window.matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  document.title = byId("title").textContent = title;
  byId("findings").textContent = model.data.findings.trim();
  byId("warnings").append(...warnings.map((warning) => element("li", {}, warning)));
  byId("metric").append(
    ...metrics.map(({ name }, value) => element("option", { value, selected: value === metric }, name || "(unnamed)")),
  );
  byId("thread").append(element("option", { value: -1 }, "all"));
  for (const [value, name] of threads.entries()) byId("thread").append(element("option", { value }, name || "(none)"));
  byId("thread-choice").hidden = threads.filter(Boolean).length < 2;
  for (const id of ["metric", "thread", "invert"]) byId(id).onchange = refresh;
  byId("search").oninput = search;
  byId("reset").onclick = () => flames.zoomTo(flames.root);
  byId("flames").onfocus = byId("flames").onblur = () => flames.draw();
  byId("theme").onclick = () => {
    dataset.theme = dataset.theme === "dark" ? "light" : "dark";
    flames.draw();
  };
  document.addEventListener("keydown", onKey);
  refresh();
  showStatus(null);
}

start();
