// Draws a sheet (tools/views/sheet.h): {blocks, symbols, warnings}. It knows no view in particular.

export function sentence({ kind = "sentence", style = "", text, term }, ...rest) {
  const className = `${kind} ${style}`;
  if (term === undefined) return element("p", { className }, text, ...rest);
  return element("p", { className: `${className} term` }, element("b", {}, term), " ", element("span", {}, text));
}

function symbolColour(symbol) {
  const colour = chartColour(symbol.toUpperCase().charCodeAt(0) - "A".charCodeAt(0));
  return symbol === symbol.toUpperCase() ? colour : `color-mix(in srgb, ${colour} 35%, transparent)`;
}

/** Colours each run of a chart's symbols by the function that it stands for. */
function strip(model, symbols, text) {
  return (text.match(/(.)\1*/g) ?? []).map((run) => {
    const entry = model.functions[symbols[run[0]]];
    if (!entry) return run;
    const span = element("span", { className: "symbol", title: entry.name }, run);
    span.style.background = symbolColour(run[0]);
    return span;
  });
}

const LEVELS = "_.:-=+*#";

/** Draws each character of tools/views/levels.c as a bar of its height. */
function levels(text, startsSeries) {
  return (text.match(/(.)\1*/g) ?? []).map((run) => {
    if (!LEVELS.includes(run[0])) return run;
    const span = element("span", { className: startsSeries ? "level top" : "level" }, run);
    span.style.setProperty("--height", `${(100 * (LEVELS.indexOf(run[0]) + 1)) / LEVELS.length}%`);
    return span;
  });
}

function bar(text) {
  const span = element("span", { className: "bar" }, text);
  span.style.width = `${text.length / 2}em`;
  return span;
}

function table(model, { symbols }, { columns, rows, cutRows, metric }, actions) {
  const decorate = (column, row, text) => {
    if (column.field === "levels") return row.style === "dim" ? [text] : levels(text, row.cells[1].trim() !== "");
    if (column.kind === "strip") return strip(model, symbols, text);
    if (column.field === "key") return [...strip(model, symbols, text[0]), text.slice(1)];
    if (column.field === "bar") return [bar(text)];
    return row.time && column === columns.at(-1) && [link(text, () => actions.zoomTo(row))];
  };
  const linked = rows.map((row) => ({
    ...row,
    entry: model.functions[row.function],
    condition: row.label && findCondition(model, ...row.label),
    ...(columns[0].field === "key" && { style: "" }),
  }));
  const drawn = new Table(model, columns, linked, {
    decorate,
    onChoose: ({ entry, place, condition }) =>
      entry ? actions.select(entry, place, { metric }) : actions.showOnly(condition, metric),
  }).add(linked);

  return [
    drawn.element,
    cutRows ? sentence({ style: "dim", text: `${plural(cutRows, "more row")}; sprep shows them.` }) : "",
  ];
}

/** One element for each section. `actions` has select(entry, place), showOnly(condition), zoomTo(row) and open(link). */
export function sectionsOf(model, sheet, actions) {
  const sections = [
    element(
      "div",
      { className: "part" },
      ...(sheet.warnings ?? []).map(({ text }) => sentence({ kind: "warning", text })),
    ),
  ];
  for (const block of sheet.blocks) {
    if (block.kind === "section") sections.push(element("div", { className: "part" }));
    if (block.kind === "table") sections.at(-1).append(...table(model, sheet, block, actions));
    else if (block.kind !== "section")
      sections
        .at(-1)
        .append(
          sentence(
            block,
            ...(block.link ? [" ", link("Show them", () => actions.open(block.link), { className: "link more" })] : []),
          ),
        );
    else if (block.text)
      sections
        .at(-1)
        .append(element("h2", {}, block.link ? link(block.text, () => actions.open(block.link)) : block.text));
  }
  return sections.filter((section) => section.textContent);
}
