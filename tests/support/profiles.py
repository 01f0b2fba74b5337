"""Small profiles with known contents, written from specs/format.md without the library."""
import gzip
import re
import zlib
from pathlib import Path

HOSTILE = [b"</script><img src=x onerror=alert(1)>", b"=1+1", b"\x1b[2J\x1b]0;title\x07", b"bad\xff\xc3", b"a;b\nfn=c 5", b"]]><!--", b"@SCRIPT@"]
TWO_THREADS = {"server": [("main;parse:7", 30), ("main;wait", 50, "sleeping"), ("main;parse:8", 10)], "helper": [(None, 20), ("start;copy", 5)]}


def varint(value):
    value &= (1 << 64) - 1
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def message(*fields):
    """Each field is (number, an int or bytes)."""
    return b"".join(
        varint(number << 3) + varint(value) if isinstance(value, int) else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields
    )


def write_profile(path, samples, metrics=("samples/count", "cpu/nanoseconds"), comments=(), binary="/bin/prog", start=0x1000, build_id="", file="prog.c", extra=(), bare=None, period_ns=0, places={}, symbols={}):
    """
    A sample is (stack, values) or (stack, values, labels). A stack is "main;f:12;g+h:3", root
    first: ":12" is a line, and "g+h" is h inlined into g. A list holds plain names instead.
    A name that matches `bare` lies in no mapping. `places` gives a name another (library, file), and `symbols` its linkage name.
    """
    strings, functions, locations, fields = {b"": 0}, {}, {}, []

    def string(text):
        return strings.setdefault(text if isinstance(text, bytes) else text.encode(), len(strings))

    libraries = [*dict.fromkeys([binary, *(library for library, _ in places.values())])]

    def place_of(name):
        return places.get(name, (binary, file))

    def location(frames):
        if frames not in locations:
            locations[frames] = len(locations) + 1
            lines = []
            for name, line in reversed(frames):
                if name not in functions:
                    functions[name] = len(functions) + 1
                    fields.append((5, message((1, functions[name]), (2, string(name)), (3, string(symbols.get(name, ""))), (4, string(place_of(name)[1])), (5, 1))))
                lines.append((4, message((1, functions[name]), (2, line))))
            mapping = libraries.index(place_of(frames[0][0])[0])
            address = start + 65536 * mapping + int.from_bytes(repr(frames).encode(), "big") % 65521
            fields.append((4, message((1, locations[frames]), (2, 0 if bare and re.fullmatch(bare, frames[0][0]) else mapping + 1), (3, address), *lines)))
        return locations[frames]

    def parse(text):
        return tuple((part.partition(":")[0], int(part.partition(":")[2] or 1)) for part in text.split("+"))

    for metric in metrics:
        name, unit = metric.split("/")
        fields.append((1, message((1, string(name)), (2, string(unit)))))
    for at, library in enumerate(libraries):
        first = start + 65536 * at
        fields.append((3, message((1, at + 1), (2, first), (3, first + 65536), (5, string(library)), (6, string("" if at else build_id)), (7, 1))))
    for stack, values, *labels in samples:
        frames = [parse(text) for text in stack.split(";") if text] if isinstance(stack, str) else [((name, 1),) for name in stack]
        ids = b"".join(varint(location(frame)) for frame in reversed(frames))
        pairs = [(3, message((1, string(key)), (3, value) if isinstance(value, int) else (2, string(value)))) for key, value in (labels[0] if labels else {}).items()]
        fields.append((2, message((1, ids), (2, b"".join(map(varint, values))), *pairs)))
    if period_ns:
        fields += [(11, message((1, string("cpu")), (2, string("nanoseconds")))), (12, period_ns)]
    fields += [(13, string(comment)) for comment in comments]
    fields += [(number, string(value) if isinstance(value, str) else value) for number, value in extra]
    Path(path).write_bytes(gzip.compress(message(*fields, *((6, text) for text in strings)), mtime=0))
    return path


def ms(count):
    """The values of `count` samples at 1 kHz."""
    return [count, count * 1_000_000]


def timeline(sample_count, moments):
    """A field for `extra`. A moment is (sample, start, duration, weight), in microseconds."""
    columns, last_end, last_duration = [b""] * 4, 0, 0
    for sample, start, duration, weight in moments:
        differences = (start - last_end, duration - last_duration, weight - duration)
        codes = (2 * sample, *(2 * number if number >= 0 else -2 * number - 1 for number in differences))
        columns = [column + varint(code) for column, code in zip(columns, codes)]
        last_end, last_duration = start + duration, duration
    body = varint(sample_count) + varint(len(moments)) + b"".join(varint(len(column)) + column for column in columns)
    return 1001, body + zlib.crc32(body).to_bytes(4, "little")


def write_timed_profile(path, threads, run="r", **options):
    """For each thread's name, its (stack, milliseconds) or (stack, milliseconds, state) in turn; a stack of None is a gap."""
    samples, moments, longest = {}, [], 0
    for tid, (name, steps) in enumerate(threads.items(), 100):
        now = 0
        for stack, length, *state in steps:
            if stack:
                entry = samples.setdefault((stack, tid, name, *state), [len(samples), 0])
                entry[1] += length
                moments += [(entry[0], 1000 * start, 1000, 1000) for start in range(now, now + length)]
            now += length
        longest = max(longest, now)
    listed = [
        (stack, ms(count), {"run": run, "pid": 100, "tid": tid, "comm": name.partition("#")[0], **dict(zip(["state"], state))})
        for (stack, tid, name, *state), (_, count) in samples.items()
    ]
    comments = ["sp.format=1", f"sp.{run}.elapsed={longest}000000"]
    return write_profile(path, listed, comments=comments, period_ns=10**6, extra=[timeline(len(listed), moments)], **options)


SMALL_PROGRAM = [
    ("main:3;work:6+step:1", ms(500), {"tid": 11, "comm": "main", "size": 64}),
    ("main:3;work:7;work:6", ms(250), {"tid": 11, "comm": "main", "size": 4096}),
    ("main:2;parse:1;read:1", ms(200), {"tid": 12, "comm": "reader"}),
    ("main:2;parse:1+step:1", ms(50), {"tid": 12, "comm": "reader"}),
]


# pprof's filters on that, and each function's self time in milliseconds after them.
FILTERED = {
    "focus=parse": {"read": 200, "step": 50},
    "ignore=read": {"step": 550, "work": 250},
    "hide=step": {"work": 750, "read": 200, "parse": 50},
    "hide=^(main|parse|read)$": {"step": 550, "work": 250},
    "show=work|main": {"work": 750, "main": 250},
    "focus=step ignore=parse": {"step": 500},
    "focus=prog.c": {"step": 550, "work": 250, "read": 200},
    "tagfocus=comm=read": {"read": 200, "step": 50},
    "tagfocus=comm:main": {"step": 500, "work": 250},
    "tagfocus=tid=12": {"read": 200, "step": 50},
    "tagfocus=size=100:": {"work": 250},
    "tagignore=comm=read,none": {"step": 500, "work": 250},
}


ODD_NAMES = ["f1", "fd", "F22", "ns::get_x", "vector<int>::at", "int", "a.b", "a[12]", "App\\Db", "abab", "Été", "w"]


# Patterns in pprof's dialect, and which of those they choose.
CHOSEN = {
    r"^f\d$": {"f1"}, r"^\w\d+$": {"f1", "F22"}, r"^[\w:]+_x": {"ns::get_x"}, r"(?i)^f\d+": {"f1", "F22"}, r"^(?:f1|w)$": {"f1", "w"},
    r"\Aa\Q.\Eb\z": {"a.b"}, r"^\D+\d$": {"f1"}, r"\[[^\]]*\]": {"a[12]"}, r"vector\<int\>": {"vector<int>::at"}, r"(?i:éT)é": {"Été"},
    r"^\p{Lu}": {"F22", "App\\Db", "Été"}, r"^f\x31": {"f1"}, r"^(?P<x>ab){2}$": {"abab"}, r"^[^\d\s]{2}$": {"fd"}, r"^\d*a.+?b$": {"a.b", "abab"},
    r"get[\-_]x": {"ns::get_x"}, r"^f.+?$": {"f1", "fd"}, r"int\>": {"vector<int>::at"}, r"^a[\w-.]b": {"a.b"},
}


def write_small_program(path):
    Path("prog.c").write_text("".join(f"\ttext of line {number}\n" for number in range(1, 200)))
    steps = [("main:5;parse:60", 100), ("main:5;parse:150;lex:170", 500), ("main:6;emit:180", 150)]
    write_timed_profile(path, {"prog": steps, "helper": [(None, 500), ("start:190;flush:195", 250)]}, file=str(Path("prog.c").resolve()))
