"""perf.data files, synthesized from perf's description of its format. The program has no file, so its frames are addresses."""
import struct
from pathlib import Path

from harness import Report, run

USER_CONTEXT, KERNEL_CONTEXT, DEFERRED_CONTEXT = 2**64 - 512, 2**64 - 128, 2**64 - 640
MMAP, LOST, COMM, THROTTLE, FORK, SAMPLE, LOST_SAMPLES, KSYMBOL, DEFERRED_CHAIN = 1, 2, 3, 5, 7, 9, 13, 17, 22
ATTRIBUTES, BUILD_ID, ROUND, AUX_DATA, EVENT_UPDATE, FEATURE, ZSTD, ZSTD_SIZED = 64, 67, 68, 71, 78, 80, 81, 83
IN_KERNEL, IN_USER, IN_GUEST = 1, 2, 5
IP_TID_TIME_CHAIN_PERIOD, READ, SAMPLE_ID, PERIOD, RAW, BRANCH_STACK, IDENTIFIER = 0x127, 1 << 4, 1 << 6, 1 << 8, 1 << 10, 1 << 11, 1 << 16
FREQUENCY, SAMPLE_ID_ALL, CALL_STACK = 1 << 10, 1 << 18, 1 << 11
BUILD_IDS, ARCH, COMMAND_LINE, EVENT_NAMES, IS_FOLDER, CLOCK = 2, 6, 11, 12, 24, 29
THREAD, START, ID = 7 << 32 | 7, 10**9, 1
FRAMES = [0x1010, 0x1021, 0x1031]
STACK = "prog+0x30;prog+0x20;prog+0x10"


def packed(*words):
    return struct.pack(f"<{len(words)}Q", *words)


def record_with(kind, misc, body):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def record_of(kind, misc, *words):
    return record_with(kind, misc, packed(*words))


def words_of(text, count):
    return struct.unpack(f"<{count}Q", text.ljust(8 * count, b"\0"))


def string_of(text):
    return struct.pack("<I64s", 64, text.encode())


def sample_of(frames, *rest, context=USER_CONTEXT, misc=IN_USER, time=START, thread=THREAD):
    return record_of(SAMPLE, misc, frames[0], thread, time, 1000, len(frames) + 1, context, *frames, *rest)


def mapping_of(path, *more_ids, start=0x1000, size=0x1000, offset=0, time=1, misc=IN_USER):
    return record_of(MMAP, misc, THREAD, start, size, offset, *words_of(str(path).encode(), 32), THREAD, time, *more_ids)


def attributes_of(event=0, fields=IP_TID_TIME_CHAIN_PERIOD, flags=0, branches=0, read_format=0, kind=1, registers=0):
    """A software event, unless `kind` says otherwise."""
    return struct.pack("<IIQQQQQ24xQQ", kind, 128, event, 1000, fields, read_format, SAMPLE_ID_ALL | flags, branches, registers).ljust(128, b"\0")


def piped(records, events=(attributes_of(),)):
    """As perf record -o - writes it. The events have the ids 1, 2 and so on."""
    described = (record_with(ATTRIBUTES, 0, event + packed(number)) for number, event in enumerate(events, ID))
    return b"PERFILE2" + packed(16) + b"".join([*described, *records])


def whole_file(records, events=(attributes_of(),), features={}):
    """`features` has the contents of each section, by its number."""
    data, ids_at = b"".join(records), 104
    events_at = ids_at + 8 * len(events)
    listed = b"".join(event + packed(ids_at + 8 * at, 8) for at, event in enumerate(events))
    data_at = events_at + len(listed)
    sections, table = b"", b""
    for _, contents in sorted(features.items()):
        table += packed(data_at + len(data) + 16 * len(features) + len(sections), len(contents))
        sections += contents
    header = b"PERFILE2" + packed(104, 144, events_at, len(listed), data_at, len(data), 0, 0, sum(1 << bit for bit in features), 0, 0, 0)
    return header + packed(*range(ID, ID + len(events))) + listed + data + table + sections


def read_back(contents, *options):
    Path("perf.data").write_bytes(contents)
    return Report(*options, "perf.data")


def write_recording(*records, event=0, more_fields=0, **attributes):
    return read_back(piped([mapping_of("/no/prog"), *records], [attributes_of(event, IP_TID_TIME_CHAIN_PERIOD | more_fields, **attributes)]))


def folded(*options):
    return run("spexport", "--to=folded", "-o", "-", *options, "perf.data").stdout


def own_values(report):
    return {row["name"]: row["self"] for row in report.rows if row["self"]}


def weighed(period, *chain, ip=FRAMES[0], misc=IN_USER, time=START, thread=THREAD, rest=()):
    """A sample that is identified by its period. The chain is given with its contexts."""
    return record_of(SAMPLE, misc, ip, thread, time, period, len(chain), *chain, *rest)


def feature_record(feature, contents):
    return record_with(FEATURE, 0, packed(feature) + contents)
