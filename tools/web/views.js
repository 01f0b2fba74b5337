// Which views the page has. Most are sheets, filled at export. These follow the selection, so the page fills their rows:
// each names the table that it shows, and any panel of the selected function.
const LIVE_VIEWS = {
  overview: { table: "flat" },
  flat: { table: "flat" },
  inclusive: { table: "inclusive" },
  source: { table: "flat", panel: "source", tab: "flat" },
  callers: { table: "flat", panel: "callers", tab: "flat" },
  "by-label": { table: "groups" },
};
const COMPARED_VIEWS = ["overview", "flat", "inclusive", "source", "callers", "by-label"];

/** A view's sheet and its metric: the given one's, or else the first other's that has one. */
export function findSheet({ data }, metric, name) {
  const owner = [metric, data.metrics[data.metric], ...data.metrics].find(({ sheets }) => sheets?.[name]?.blocks);
  return owner && { sheet: owner.sheets[name], metric: owner };
}

/** {name, title, help} and either `table`, or `sheet` and `metric`; null if the page lacks the view. */
export function findView(model, name) {
  const { data, metric, labels } = model;
  const kind = data.views.find((view) => view.name === name);
  const requested = name === data.firstView && findSheet(model, metric, "requested");
  if (!kind || (data.comparison && !COMPARED_VIEWS.includes(name))) return null;
  if (requested && name !== "overview") return { ...kind, ...requested, title: `${kind.title} (${data.firstFlags})` };
  if (Object.hasOwn(LIVE_VIEWS, name))
    return name === "by-label" && !labels.keys.length ? null : { ...kind, ...LIVE_VIEWS[name] };
  const found = findSheet(model, metric, name);
  return found ? { ...kind, ...found } : null;
}

export function explainMissingView({ data }, name) {
  const reason = data.metrics[data.metric].sheets?.[name];
  const isKnown = !data.comparison && data.views.some((view) => view.name === name);
  return `This page has no view "${name}"${typeof reason === "string" ? `: ${reason}` : isKnown ? `; spexport --${name} includes it` : ""}.`;
}

/** Says so if a sheet is not of the metric or the selection that the reader has chosen. */
export function describeScope(model, { metric, coversAllMetrics }) {
  const parts = [
    metric !== model.metric && !coversAllMetrics && `shows ${metric.title}`,
    model.isFiltered && "covers the whole recording, not the selection",
  ].filter(Boolean);
  return parts.length ? sentence({ kind: "warning", text: `This view ${parts.join(", and ")}.` }) : "";
}
