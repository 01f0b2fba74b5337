// The guide's JavaScript program: most of its time is in a loop of its own.
function inner(turns) {
  let hash = 0;
  for (let turn = 0; turn < turns; turn++) hash = (Math.imul(hash, 31) + turn) | 0; // hot line
  return hash;
}

for (let round = 0; round < 100; round++) inner(3000000);
