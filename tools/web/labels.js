/** Friendlier names for the keys that this toolchain records, in the order in which they are offered. */
const KEY_TITLES = new Map([
  ["tid", "thread"],
  ["pid", "process"],
  ["command", "command"],
  ["state", "state"],
  ["comm", "thread name"],
  ["call_time", "own time of the call"],
]);

/** The samples' labels. A sample has a set of them, and sets are few, so filters work on sets. */
export class Labels {
  constructor({ labelKeys, labels, labelSets, phrases, states, comparison, samples, runs }) {
    this.sets = labelSets;
    this.setCount = labelSets.size.length;
    const toValue = (text, short = "", name = "", command = "", shortCommand = "") => ({
      text,
      short: short || text,
      name,
      command,
      shortCommand,
    });
    this.keys = labelKeys.map((name) => ({
      name,
      title: KEY_TITLES.get(name) ?? name,
      values: [{ ...toValue(phrases.noLabel), index: 0 }],
    }));
    this.all = labels.map(([index, ...rest]) => {
      const key = this.keys[index];
      key.values.push({ ...toValue(...rest), key, index: key.values.length });
      return key.values.at(-1);
    });
    if (comparison) this.pairRenamed(samples, runs);
    const rank = ({ name }) => [...KEY_TITLES.keys(), name].indexOf(name);
    this.keys.sort((a, b) => rank(a) - rank(b));
    this.threadKey = this.keyNamed("tid") ?? this.keyNamed("comm") ?? this.keyNamed("thread_name");
    const state = this.keyNamed("state");
    const indexOf = ({ index, text }) => (index ? [...states.slice(0, -1), text].indexOf(text) : 0);
    this.stateOfSet = this.valuesOfSets(state).map((index) => (state ? indexOf(state.values[index]) : 0));
  }

  /** ./old and ./new have other names and commands. If each side has one that the other lacks, they become one value. */
  pairRenamed(samples, runs) {
    const sidesOfSet = new Uint8Array(this.setCount);
    for (let at = 0; at < samples.run.length; at++) sidesOfSet[samples.labels[at]] |= 1 << runs.side[samples.run[at]];
    for (const key of this.keys.filter(({ name }) => name === "comm" || name === "command")) {
      const sides = new Uint8Array(key.values.length);
      for (const [set, index] of this.valuesOfSets(key).entries()) sides[index] |= sidesOfSet[set];
      const [before, after] = [1, 2].map((side) => key.values.filter(({ index }) => index && sides[index] === side));
      if (before.length !== 1 || after.length !== 1) continue;
      after[0].short += ` (was ${before[0].short})`;
      key.ofSet = key.ofSet.map((index) => (index === before[0].index ? after[0].index : index));
    }
  }

  /** As in sprep, "thread" and "process" stand for tid and pid. */
  keyNamed(name) {
    return this.keys.find((key) => key.name === name) ?? this.keys.find((key) => key.title === name);
  }

  /** For each set, the index of its value of the key; 0 if it has none. */
  valuesOfSets(key) {
    if (key?.ofSet) return key.ofSet;
    const ofSet = new Int32Array(this.setCount);
    for (let set = 0, at = 0; key && set < this.setCount; set++)
      for (const end = at + this.sets.size[set]; at < end; at++) {
        const value = this.all[this.sets.label[at]];
        if (value.key === key) ofSet[set] = value.index;
      }
    if (key) key.ofSet = ofSet;
    return ofSet;
  }

  /** For each set, 1 if it meets every condition {key, value, isNegated} but those on `ignoredKey`. */
  passing(conditions, ignoredKey = null) {
    const passes = new Uint8Array(this.setCount).fill(1);
    for (const { key, value, isNegated } of conditions.filter(({ key }) => key !== ignoredKey)) {
      const ofSet = this.valuesOfSets(key);
      const members = value.members ?? new Set([value.index]);
      for (let set = 0; set < passes.length; set++) if (members.has(ofSet[set]) === isNegated) passes[set] = 0;
    }
    return passes;
  }

  /** Sums amounts by set into amounts by the key's value. */
  group(key, amounts, passes) {
    const ofSet = this.valuesOfSets(key);
    const sums = new Float64Array(key?.values.length ?? 1);
    for (let set = 0; set < ofSet.length; set++) sums[ofSet[set]] += passes[set] * amounts[set];
    return sums;
  }
}

/** "worker 123" for a thread or a process, whose main thread goes by its command. */
export function describeLabel({ short, name, shortCommand }) {
  return `${shortCommand || name} ${short}`.trim();
}
