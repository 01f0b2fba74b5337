"""Reads a profile by pprof's schema, without the library, as an independent check of what the tools write."""
import collections
import gzip
from pathlib import Path


def read_varint(data, at):
    value = shift = 0
    while data[at] & 128:
        value, shift, at = value | (data[at] & 127) << shift, shift + 7, at + 1
    value |= data[at] << shift
    return value - (value >> 63 << 64), at + 1


def fields(data):
    """By field number, its integers or its bytes."""
    found, at = collections.defaultdict(list), 0
    while at < len(data):
        key, at = read_varint(data, at)
        value, at = read_varint(data, at)
        if key & 7 == 2:
            value, at = data[at : at + value], at + value
        found[key >> 3].append(value)
    return found


def integers(values):
    """The values of a repeated field, packed or not."""
    for value in values:
        at = 0
        while isinstance(value, bytes) and at < len(value):
            number, at = read_varint(value, at)
            yield number
        if isinstance(value, int):
            yield value


def one(message, number):
    return (message[number] or [0])[-1]


Sample = collections.namedtuple("Sample", "names values labels frames")
Frame = collections.namedtuple("Frame", "name file line")


class Decoded:
    def __init__(self, path):
        self.fields = fields(gzip.decompress(Path(path).read_bytes()))
        self.strings = [text.decode(errors="replace") for text in self.fields[6]]
        self.comments = [self.strings[index] for index in integers(self.fields[13])]
        self.metrics = [f"{self.strings[one(kind, 1)]}/{self.strings[one(kind, 2)]}" for kind in map(fields, self.fields[1])]
        self.default_metric = self.strings[one(self.fields, 14)]
        self.files = [self.strings[one(mapping, 5)] for mapping in map(fields, self.fields[3])]

    def samples(self):
        """Names and frames are innermost first."""
        functions = {one(function, 1): (self.strings[one(function, 2)], self.strings[one(function, 4)]) for function in map(fields, self.fields[5])}
        places = {one(place, 1): [Frame(*functions[one(line, 1)], one(line, 2)) for line in map(fields, place[4])] for place in map(fields, self.fields[4])}
        for sample in map(fields, self.fields[2]):
            labels = {self.strings[one(label, 1)]: self.strings[one(label, 2)] or one(label, 3) for label in map(fields, sample[3])}
            values = dict(zip((metric.split("/")[0] for metric in self.metrics), integers(sample[2])))
            frames = [frame for place in integers(sample[1]) for frame in places[place]]
            yield Sample([frame.name for frame in frames], values, labels, frames)

    def top(self, metric="cpu"):
        """{name: (self, inclusive)}"""
        own, inclusive = collections.Counter(), collections.Counter()
        for sample in self.samples():
            own.update(dict.fromkeys(sample.names[:1], sample.values[metric]))
            inclusive.update(dict.fromkeys(sample.names, sample.values[metric]))
        return {name: (own[name], inclusive[name]) for name in inclusive if own[name] or inclusive[name]}
