"""A profile as plain values, with every field of proto/profile.proto. It is written and read without the library."""
import dataclasses
import gzip
from collections import namedtuple
from pathlib import Path

from profiles import message, timeline, varint
from reader import fields, integers, one

# A flag is the number of its field: has_functions is 7.
Mapping = namedtuple("Mapping", "file build_id start limit offset flags", defaults=["", 0x1000, 0x2000, 0, ()])
Function = namedtuple("Function", "name system_name file start_line", defaults=["", "", 0])
Line = namedtuple("Line", "function line column", defaults=[0, 0])
Location = namedtuple("Location", "lines mapping address is_folded", defaults=[None, 0, 0])
Label = namedtuple("Label", "key text number unit", defaults=["", 0, ""])
# The stack is innermost first. A moment is (start, duration, weight).
Row = namedtuple("Row", "stack values labels moments", defaults=[(), ()])
HEADER_TEXTS = {"drop_frames": 7, "keep_frames": 8, "default_metric": 14, "doc_url": 15}
HEADER_NUMBERS = {"time": 9, "duration": 10, "period": 12}


def named(*names):
    """A stack of bare names."""
    return tuple(Location((Line(Function(name)),)) for name in names)


def in_order(rows):
    return sorted(rows, key=repr)


@dataclasses.dataclass
class Whole:
    rows: list = dataclasses.field(default_factory=lambda: [Row(named("f"), (1,))])
    metrics: tuple = (("cost", "count"),)
    mappings: tuple = ()
    comments: tuple = ()
    sources: tuple = ()  # of (file, first line, text)
    period_type: tuple = ("", "")
    period: int = 0
    time: int = 0
    duration: int = 0
    default_metric: str = ""
    drop_frames: str = ""
    keep_frames: str = ""
    doc_url: str = ""

    def but(self, **changes):
        return dataclasses.replace(self, **changes)

    def write(self, path, id_of=lambda position: position + 1, extra=()):
        strings = {"": 0}

        def string(text):
            return strings.setdefault(text, len(strings))

        def numbered(entries):
            return {entry: id_of(position) for position, entry in enumerate(dict.fromkeys(entries))}

        def kind(pair):
            return message((1, string(pair[0])), (2, string(pair[1])))

        mappings = numbered(self.mappings)
        locations = numbered(location for row in self.rows for location in row.stack)
        functions = numbered(line.function for location in locations for line in location.lines)
        parts = [(1, kind(metric)) for metric in self.metrics]
        for row in self.rows:
            labels = [(3, message((1, string(key)), (2, string(text)), (3, number), (4, string(unit)))) for key, text, number, unit in row.labels]
            parts.append((2, message(*((1, locations[location]) for location in row.stack), (2, b"".join(map(varint, row.values))), *labels)))
        for (file, build_id, start, limit, offset, flags), number in mappings.items():
            parts.append((3, message((1, number), (2, start), (3, limit), (4, offset), (5, string(file)), (6, string(build_id)), *((flag, 1) for flag in flags))))
        for location, number in locations.items():
            lines = [(4, message((1, functions[function]), (2, line), (3, column))) for function, line, column in location.lines]
            folded = [(5, 1)] * location.is_folded
            parts.append((4, message((1, number), (2, mappings.get(location.mapping, 0)), (3, location.address), *lines, *folded)))
        for (name, system_name, file, start_line), number in functions.items():
            parts.append((5, message((1, number), (2, string(name)), (3, string(system_name)), (4, string(file)), (5, start_line))))
        parts += [(11, kind(self.period_type)), *((13, string(comment)) for comment in self.comments)]
        parts += [(number, string(getattr(self, name))) for name, number in HEADER_TEXTS.items()]
        parts += [(number, getattr(self, name)) for name, number in HEADER_NUMBERS.items()]
        parts += [(1000, message((1, file.encode()), (2, first), (3, text.encode()))) for file, first, text in self.sources]
        moments = [(position, *moment) for position, row in enumerate(self.rows) for moment in row.moments]
        parts += [timeline(len(self.rows), moments)] if moments else []
        Path(path).write_bytes(message(*parts, *extra, *((6, text.encode(errors="surrogateescape")) for text in strings)))
        return path


def top_fields(path):
    return fields(gzip.decompress(Path(path).read_bytes()))


def read_moments(piece):
    """(sample, (start, duration, weight)) for each, by specs/format.md."""
    def unzigzag(code):
        return code >> 1 ^ -(code & 1)

    _, count, *rest = integers([piece[:-4]])
    columns = [rest[column * (count + 1) + 1 :][:count] for column in range(4)]
    unseen = end = duration = 0
    for code, start, longer, heavier in zip(*columns):
        sample, start, duration = code // 2 + code % 2 * unseen, end + unzigzag(start), duration + unzigzag(longer)
        yield sample, (start, duration, duration + unzigzag(heavier))
        unseen, end = max(unseen, sample + 1), start + duration


def read_whole(path):
    top = top_fields(path)

    def text(entry, number):
        return top[6][one(entry, number)].decode(errors="surrogateescape")

    def each(entry, number):
        return map(fields, entry[number])

    mappings = {
        one(entry, 1): Mapping(text(entry, 5), text(entry, 6), one(entry, 2), one(entry, 3), one(entry, 4), tuple(flag for flag in range(7, 11) if one(entry, flag)))
        for entry in each(top, 3)
    }
    functions = {one(entry, 1): Function(text(entry, 2), text(entry, 3), text(entry, 4), one(entry, 5)) for entry in each(top, 5)}
    locations = {
        one(entry, 1): Location(
            tuple(Line(functions[one(line, 1)], one(line, 2), one(line, 3)) for line in each(entry, 4)),
            mappings[one(entry, 2)] if one(entry, 2) else None, one(entry, 3), one(entry, 5))
        for entry in each(top, 4)
    }
    moments = [moment for piece in top[1001] for moment in read_moments(piece)]
    rows = [
        Row(tuple(locations[number] for number in integers(entry[1])), tuple(integers(entry[2])),
            tuple(Label(text(label, 1), text(label, 2), one(label, 3), text(label, 4)) for label in each(entry, 3)),
            tuple(sorted(moment for sample, moment in moments if sample == position)))
        for position, entry in enumerate(each(top, 2))
    ]
    return Whole(
        rows, tuple((text(entry, 1), text(entry, 2)) for entry in each(top, 1)), tuple(mappings.values()),
        tuple(top[6][position].decode(errors="surrogateescape") for position in integers(top[13])),
        tuple((entry[1][0].decode(), one(entry, 2), entry[3][0].decode()) for entry in each(top, 1000)),
        next(((text(entry, 1), text(entry, 2)) for entry in each(top, 11)), ("", "")),
        **{name: text(top, number) for name, number in HEADER_TEXTS.items()}, **{name: one(top, number) for name, number in HEADER_NUMBERS.items()})


def rich_profile(command="prog 1"):
    """Every field has a value, and the entries of each table come in pairs that differ in one field alone."""
    program = Mapping("/missing/prog", "ff01", 0x1000, 0x3000, 0x5000, (7, 8))
    others = [program._replace(offset=0x8000, flags=(7, 9)), program._replace(build_id="aa02", flags=(7, 10))]
    others += [Mapping("/missing/a.so", flags=(7,)), Mapping("/missing/b.so", flags=(7,))]
    function = Function("f", "_Z1f", "a.c", 3)
    line = Line(function, 4, 5)
    lines = [line._replace(line=6), line._replace(column=7)]
    lines += [line._replace(function=function._replace(**{field: value})) for field, value in zip(Function._fields, ["ff", "_Z1g", "b.c", 2])]
    location = Location((line,), program, 0x1010)
    locations = [location._replace(lines=(other,)) for other in lines] + [location._replace(lines=(line, other)) for other in lines]
    locations += [location._replace(mapping=other) for other in [*others, None]]
    locations += [location._replace(address=0x1011), location._replace(is_folded=1), location._replace(lines=())]
    labels = (Label("command", command), Label("run", "r"))
    size = Label("size", "", 8, "bytes")
    last_labels = [size, size._replace(key="span"), size._replace(number=-9), size._replace(unit="kb"), Label("size", "big"), Label("size", "small")]
    keys = [((other,), labels) for other in [location, *locations]] + [((location, locations[0]), labels), ((), labels)]
    keys += [((location,), (*labels, last)) for last in last_labels]
    rows = [Row(stack, (n, 1000 * n), labels, ((-1, 0, n), (100 * n, 10 + n, 7))) for n, (stack, labels) in enumerate(keys, 1)]
    return Whole(
        rows, (("samples", "count"), ("cpu", "nanoseconds")), (program, *others),
        ("sp.format=1", "#sp.source=0123456789abcdef:a.c", "a remark", f"sp.r.command={command}", "sp.r.runs=1"),
        (("a.c", 3, "one\n"), ("a.c", 3, "two\n"), ("a.c", 9, "one\n"), ("b.c", 3, "one\n")),
        period_type=("cpu", "nanoseconds"), period=1000, time=10**18, duration=5 * 10**9,
        default_metric="samples", drop_frames="dropped", keep_frames="kept", doc_url="doc.html")
