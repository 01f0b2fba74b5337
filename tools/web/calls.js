/**
 * One function's callers, callees and lines, each as {entry, file, line, self, inclusive} by the key of its call site.
 * A stack counts once towards each.
 */
export function callsOf(model, totals, { id }) {
  const {
    stacks,
    functions,
    data: { frames },
  } = model;
  const { parent, end, frame, functionOf } = stacks;
  const groups = { callers: new Map(), callees: new Map(), lines: new Map() };
  const calls = [];
  const count = (group, other, site, node) => {
    if (!stacks.inclusive(totals.size, node)) return;
    const key = site * functions.length + other;
    let row = group.get(key);
    if (!row) {
      const [file, line, caller] = [frames.file[site], frames.line[site], functions[frames.function[site]]];
      row = { entry: functions[other], caller, file, line, self: 0, inclusive: 0, countedUntil: 0 };
      group.set(key, row);
    }
    row.self += stacks.self(totals.value, node);
    if (node < row.countedUntil) return;
    row.countedUntil = end[node];
    row.inclusive += stacks.inclusive(totals.value, node);
  };
  for (let node = functionOf.indexOf(id, 1); node > 0; node = functionOf.indexOf(id, node + 1)) {
    count(groups.lines, id, frame[node], node);
    if (parent[node]) count(groups.callers, functionOf[parent[node]], frame[parent[node]], node);
    for (let next = node + 1; next < end[node]; next = end[next]) calls.push(next);
  }
  // Counting each stack once requires preorder, which recursion breaks.
  for (const node of Int32Array.from(calls).sort()) count(groups.callees, functionOf[node], frame[parent[node]], node);
  return groups;
}

export function byInclusive(group) {
  return [...group.values()].sort((a, b) => Math.abs(b.inclusive) - Math.abs(a.inclusive));
}
