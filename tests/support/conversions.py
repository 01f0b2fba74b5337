"""All that spconv makes of an input, in one run, read back by specs/format.md without the library."""
import collections
import os
from pathlib import Path

from harness import PROFILE, facts, run
from reader import Decoded, fields, integers, one, read_varint

PLACE = "{library}/{file}/{name}:{line}"


class Conversion(Decoded):
    def __init__(self, contents, *options, name="input", piped=False):
        contents = contents.encode() if isinstance(contents, str) else contents
        Path(name).write_bytes(contents)
        run("spconv", *options, "-" if piped else name, "-o", PROFILE, input=contents if piped else b"", text=False)
        super().__init__(PROFILE)
        self.facts = facts()
        self.warnings = {key.partition(".")[2]: text for key, text in self.facts.items() if key.startswith("warning.")}
        self.duration_ns, self.period = one(self.fields, 10), one(self.fields, 12)
        self.mappings, self.locations, self.functions = ({one(entry, 1): entry for entry in map(fields, self.fields[number])} for number in (3, 4, 5))

    def location_text(self, location_id, form):
        location = self.locations[location_id]
        mapping = self.mappings.get(one(location, 2), fields(b""))
        library, address = os.path.basename(self.strings[one(mapping, 5)]), one(location, 3)
        unnamed = {"name": f"{library}+{address - one(mapping, 2) + one(mapping, 4):#x}", "symbol": "", "file": "", "line": 0}
        frames = []
        for line in map(fields, reversed(location[4])):
            name, symbol, file = (self.strings[one(self.functions[one(line, 1)], number)] for number in (2, 3, 4))
            frames.append({"name": name, "symbol": symbol, "file": file, "line": one(line, 2)})
        return " > ".join(form.format(library=library, address=address, **frame) for frame in frames or [unnamed])

    def stack_texts(self, form="{name}"):
        """Each sample's stack, root first. "f > g" is g inlined into f."""
        stacks = (list(integers(sample[1])) for sample in map(fields, self.fields[2]))
        texts = {location_id: self.location_text(location_id, form) for location_id in self.locations}
        return [";".join(texts[location_id] for location_id in reversed(stack)) for stack in stacks]

    def sums(self, metric, keys):
        sums = collections.Counter()
        for key, sample in zip(keys, self.samples()):
            sums[key] += sample.values[metric]
        return {key: value for key, value in sums.items() if value}

    def stacks(self, metric="cpu", form="{name}"):
        return self.sums(metric, self.stack_texts(form))

    def by_label(self, label, metric="cpu"):
        return self.sums(metric, [sample.labels.get(label) for sample in self.samples()])

    def totals(self):
        samples = list(self.samples())
        return {metric: sum(sample.values[metric] for sample in samples) for metric in samples[0].values}

    def moments(self):
        """(stack, start, duration, weight), in microseconds."""
        stacks, moments = self.stack_texts(), []
        for piece in self.fields[1001]:
            columns, at = [], read_varint(piece, read_varint(piece, 0)[1])[1]
            for _ in range(4):
                size, at = read_varint(piece, at)
                columns.append(list(integers([piece[at : at + size]])))
                at += size
            highest, end, duration = -1, 0, 0
            for sample, *codes in zip(*columns):
                gap, growth, surplus = (code >> 1 ^ -(code & 1) for code in codes)
                sample = highest + 1 + sample // 2 if sample % 2 else sample // 2
                highest, start, duration = max(highest, sample), end + gap, duration + growth
                end = start + duration
                moments.append((stacks[sample], start, duration, duration + surplus))
        return sorted(moments, key=lambda moment: moment[1:])
