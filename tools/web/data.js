// The data, as the C files of this folder encode it. Files and libraries are indices into `strings`.
//   views       the catalogue; `columns` and `phrases` define the tables that the page fills itself
//   metrics     each with its heading, warnings and `sheets` (sheet.js); a string is why a view does not apply
//   functions   [name and its shorter forms, last part of the name, file, library, line, owner]
//   labels      [key, text, shortened text, name, command, shortened command]; the last three describe a thread or process
//   excerpts    lines of source; `fileNotes` says why a file's text is missing or doubtful
//   heap        its size in each cell of time, as layers from the bottom up
//   comparison  `conclusions` (blocks), `changes` (self, then inclusive) as [base, new, margin, verdict, style],
//               and `lines`: [function, file, base line, new line, is inferred, text, change]
// The large tables are objects of encoded columns:
//   frames      function, file, line; a comparison and a difference have no lines here
//   nodes       a tree of frames in preorder, whose root is node 0; `rise` counts levels up from the previous node
//   samples     node (delta-encoded), labels (a set), run; sorted by node
//   labelSets   each set's size; then the labels of all sets
//   values      for each metric, each sample's value and dispersion (see tables.c)
//   runs        side, count, length
//   moments     their count for each sample; then start (delta-encoded), duration, and weight minus duration

export const DISPERSION_SCALE = 1000; // as in tables.c
/** Maps a character code to its digit. Digits start at "?", with "!" in place of the backslash. */
const DIGITS = Uint8Array.from({ length: 128 }, (_, code) => (code === 33 ? 92 : code) - 63);

/**
 * A column is its length and a string of varints: five bits per character, low bits first, with the sixth as the
 * continuation bit. Bit 0 of a number indicates that a repeat count follows, and bit 1 is the sign.
 */
function readColumn([length, text], ArrayType) {
  const values = new ArrayType(length);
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

function readTable(table, ArrayType) {
  for (const name of Object.keys(table)) table[name] = readColumn(table[name], ArrayType);
}

function decodeDeltas(deltas) {
  for (let i = 1; i < deltas.length; i++) deltas[i] += deltas[i - 1];
}

export function readData(text) {
  const data = JSON.parse(text);
  for (const table of [data.frames, data.nodes, data.samples, data.labelSets]) readTable(table, Int32Array);
  for (const table of [data.runs, ...data.values, data.moments ?? {}]) readTable(table, Float64Array);
  decodeDeltas(data.samples.node);
  if (data.moments) decodeDeltas(data.moments.start);
  return data;
}
