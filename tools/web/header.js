/** The title, the warnings, the tabs and the choice of metric. */
export class Header {
  constructor(model, actions) {
    Object.assign(this, { model, actions });
    const { metrics } = model.data;
    byId("metric").append(...metrics.map(({ name, title }) => option(name, title)));
    byId("metric").onchange = () => actions.filter({ metric: byId("metric").value });
    byId("metric-control").hidden = metrics.length < 2;
    byId("theme").onclick = () =>
      actions.change({ theme: document.documentElement.dataset.theme === "dark" ? "light" : "dark" });
  }

  showMetric() {
    const { metric, data } = this.model;
    document.title = metric.heading;
    byId("title").replaceChildren(
      metric.heading,
      data.filters && element("small", {}, ` exported with ${data.filters}`),
    );
    byId("metric").value = metric.name;
    byId("meaning").textContent = metric.notes?.map(({ text }) => text).join(" ") || metric.meaning;
    this.showWarnings(metric.warnings);
  }

  /** They fold into one line, which names the weightiest. */
  showWarnings(warnings) {
    const panel = byId("warnings");
    const major = warnings.filter(({ isMinor }) => !isMinor);
    const count = element(
      "b",
      {},
      major.length ? plural(major.length, "warning") : plural(warnings.length, "minor warning"),
    );
    Object.assign(panel, { hidden: !warnings.length, className: major.length ? "" : "minor" });
    panel
      .querySelector("summary")
      .replaceChildren(count, element("span", { className: "headline" }, major.length ? `: ${major[0].text}` : ""));
    panel
      .querySelector("ul")
      .replaceChildren(
        ...warnings.map(({ text, isMinor }) => element("li", { className: isMinor ? "minor" : "" }, text)),
      );
  }

  showTabs(current) {
    const { model } = this;
    const views = model.data.views.map(({ name }) => findView(model, name)).filter((view) => view && !view.tab);
    const toTab = ({ name, title, help }) => {
      const tab = link(title, () => this.actions.open({ view: name }), {
        id: `view-${name}`,
        className: "tab",
        title: help,
      });
      tab.setAttribute("aria-pressed", name === (current.tab ?? current.name));
      return tab;
    };
    refill(byId("tabs"), ...views.map(toTab));
  }
}
