// The data, as write.c and tables.c lay it out. A table is an object of columns.
//   functions   [name, file, library, line, owner]; files and libraries are positions in `strings`
//   threads     [name, id]; the id is 0 where threads go by their names
//   frames      function, file, line; a line that only the base of a comparison has is negative
//   nodes       a tree of frames in preorder, whose root is node 0; `rise` is how far to climb from the node before
//   samples     node (as differences), thread, state, run; in the order of their nodes
//   values      for each metric, each sample's value and spread
//   runs        side, count, length
//   moments     each sample's count of them; then start (as differences), duration, and weight less the duration
//   bursts      [function, thread, start, end]
//   comparison  how the sides were measured, and `lines`: [function, base line, new line, is inferred, text]

/** The characters from "?" on, with "!" for the backslash. */
const DIGITS = Uint8Array.from({ length: 128 }, (_, code) => (code === 33 ? 92 : code) - 63);

/**
 * A column is its length and a text of numbers, five bits to a character, low bits first; the sixth bit says that more
 * follow. A number's lowest bit says that a count of repeats comes next, and its second bit is the sign.
 */
function readColumn([length, text], Kind) {
  const values = new Kind(length);
  const codes = new TextEncoder().encode(text);
  for (let at = 0, filled = 0, isCount = false; at < codes.length; ) {
    const first = DIGITS[codes[at++]];
    let number = isCount ? first & 31 : (first & 31) >> 2;
    for (let digit = first, scale = isCount ? 32 : 8; digit & 32; scale *= 32) {
      digit = DIGITS[codes[at++]];
      number += (digit & 31) * scale;
    }
    if (isCount) for (const last = filled + number - 1; filled < last; filled++) values[filled] = values[filled - 1];
    else values[filled++] = first & 2 ? -number : number;
    isCount = !isCount && (first & 1) === 1;
  }
  return values;
}

function readTable(table, Kind) {
  for (const name of Object.keys(table)) table[name] = readColumn(table[name], Kind);
}

function addUp(differences) {
  for (let i = 1; i < differences.length; i++) differences[i] += differences[i - 1];
}

export function readData(text) {
  const data = JSON.parse(text);
  for (const table of [data.frames, data.nodes, data.samples]) readTable(table, Int32Array);
  for (const table of [data.runs, ...data.values, data.moments ?? {}]) readTable(table, Float64Array);
  addUp(data.samples.node);
  if (data.moments) addUp(data.moments.start);
  return data;
}
