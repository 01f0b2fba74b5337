"""perf's many ways to record, each beside perf's own report; and layouts that only other hardware writes."""
import collections
import itertools
import random
import re
import struct
from pathlib import Path

import pytest
from harness import *

STACKS = [["-g"], ["--call-graph", "dwarf"], ["-g", "--user-callchains"], []]
STORAGE = [[], ["-z"], ["--overwrite", "-m", "1024"], ["--tail-synthesize"], ["--threads"], ["--aio"]]
FIELDS = [[], ["-d", "--sample-cpu"], ["-W", "-T"], ["--buildid-mmap"], ["-k", "monotonic"], ["-s", "--switch-events"], ["--all-user"], ["--namespaces", "--all-cgroups"]]
USER_CONTEXT, DEFERRED_CONTEXT = 2**64 - 512, 2**64 - 640
SAMPLE, DEFERRED_CHAIN, KSYMBOL = 9, 22, 17


def framed():
    return compiled("ab.c", "-fno-omit-frame-pointer")


def combinations():
    """Each way to store, with each kind of stack; the rest is drawn."""
    dice = random.Random(1)
    return [[*stacks, *storage, *dice.choice(FIELDS)] for stacks, storage in itertools.product(STACKS, STORAGE) if stacks or not storage]


def perfs_counts():
    text = run("perf", "report", "--stdio", "--no-demangle", "--no-children", "--no-inline", "-g", "none", "-F", "sample,sym").stdout
    counts = collections.Counter()
    for count, name in re.findall(r"^ *(\d+) +\[.\] (\S+)", text, re.M):
        counts[name] += int(count)
    return counts


def assert_equal_to_perf():
    theirs, ours = perfs_counts(), Report("--no-inlines", "--metric=samples", "perf.data")
    assert ours.total == sum(theirs.values()) and theirs["a"] > 20
    assert (ours.value("a"), ours.value("b")) == (theirs["a"], theirs["b"])
    return ours


@pytest.mark.parametrize("flags", combinations(), ids=" ".join)
def test_any_flags_give_perfs_own_figures(flags):
    perf_record(*flags, framed(), "fork", 0.1)
    ours = assert_equal_to_perf()
    assert not {"cut", "damaged", "unknown-records", "unknown-fields", "late-maps"} & set(ours.warnings)
    if {"-g", "dwarf"} & set(flags):
        assert ours.value("main", "inclusive") >= ours.value("a") + ours.value("b")
    else:
        assert "no-stacks" in ours.warnings


@pytest.mark.parametrize("flag", ["--overwrite", "--tail-synthesize"])
def test_mappings_that_come_last_still_name_the_samples(flag):
    with background(framed(), "plain", 100) as target:
        perf_record("-g", flag, "-p", target.pid, "--", "sleep", 0.4)
    theirs, ours = perfs_counts(), Report("--no-inlines", "--metric=samples", "perf.data")
    # perf itself cannot name the samples of a round that ends before the mappings come.
    unnamed = sum(count for name, count in theirs.items() if name.startswith("0x"))
    assert ours.total == sum(theirs.values()) and 20 < theirs["a"] <= ours.value("a") <= theirs["a"] + unnamed
    assert ours.share("main") > 90


def test_without_the_kernels_callers_the_leaf_is_still_the_kernels():
    need_root()
    perf_record("-g", "--user-callchains", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=3000")
    (name, count), ours = perfs_counts().most_common(1)[0], Report("--metric=samples", "perf.data")
    assert ours.value(name) == count and "partial-stacks" in ours.warnings


def test_a_folder_without_its_parts_is_refused():
    perf_record("--threads", framed(), "plain", 0.1)
    run("spconv", "perf.data", "-o", PROFILE)
    assert Report().total == Report("perf.data").total > 0
    Path("perf.data/data").rename("alone")
    assert "give the folder" in refused("sprep", "alone")


def test_two_clocks_are_not_summed():
    perf_record("-e", "cpu-clock,cpu-clock", framed(), "plain", 0.3)
    report = Report("perf.data")
    assert report.total == pytest.approx(0.3e9, rel=0.25) and "alike-events" in report.warnings


def record_of(kind, misc, *words):
    return struct.pack(f"<IHH{len(words)}Q", kind, misc, 8 + 8 * len(words), *words)


def rewritten(change, attributes=None, event=None):
    """
    A recording by frame pointers, each of whose user samples `change` turns into records.
    `attributes` has bits to set in words of the event's description, by their offset.
    """
    data = bytearray(Path(perf_record("-g", "--all-user", framed(), "plain", 0.2)).read_bytes())
    described, _, start, size = struct.unpack_from("<4Q", data, 24)
    assert struct.unpack_from("<Q", data, described + 24) == (0x127,), "ip, tid, time, chain and period"
    for offset, bits in (attributes or {}).items():
        struct.pack_into("<Q", data, described + offset, struct.unpack_from("<Q", data, described + offset)[0] | bits)
    records, at = b"", start
    while at < start + size:
        kind, _, length = struct.unpack_from("<IHH", data, at)
        if kind == SAMPLE:
            *head, _, _, leaf = struct.unpack_from("<7Q", data, at + 8)
            records += change(head, [leaf, *struct.unpack_from(f"<{length // 8 - 8}Q", data, at + 64)])
        else:
            records += data[at : at + length]
        at += length
    features = data[start + size :]
    for i in range(int.from_bytes(data[72:104], "little").bit_count()):
        struct.pack_into("<Q", features, 16 * i, struct.unpack_from("<Q", features, 16 * i)[0] + len(records) - size)
    struct.pack_into("<Q", data, 48, len(records))
    if event:
        features = re.sub(rb"cpu-clock[^\0]*\0{4}", lambda old: event.ljust(len(old[0]), b"\0"), features)
    Path("other.data").write_bytes(data[:start] + records + features)
    return Report("other.data")


def sample_of(head, frames, *rest, misc=2):
    return record_of(SAMPLE, misc, *head, len(frames) + 1, USER_CONTEXT, *frames, *rest)


def folded(path):
    return run("spexport", "--to=folded", "-o", "-", path).stdout


def test_callers_are_read_from_the_branch_record():
    def change(head, frames):
        calls = [word for callee, caller in zip(frames, frames[1:]) for word in (max(caller - 1, 1), callee, 0)]
        return sample_of(head, frames[:1], len(calls) // 3, *calls)

    assert rewritten(change, {24: 1 << 11, 72: 1 | 1 << 11}).share("main") > 90
    # A sample with no caller has an empty branch record, and is rightly marked as cut.
    def with_callers(path):
        return [line for line in folded(path).splitlines() if not re.fullmatch(r"(\[truncated\];)?[^;]*", line)]

    assert with_callers("other.data") == with_callers("perf.data") != []


def test_deferred_callers_are_joined_to_their_samples():
    def change(head, frames):
        _, tid, cookie, _ = head
        return record_of(SAMPLE, 2, *head, 2, DEFERRED_CONTEXT, cookie) + record_of(DEFERRED_CHAIN, 2, cookie, len(frames), *frames, tid, cookie + 1)

    assert rewritten(change).share("main") > 90
    assert folded("other.data") == folded("perf.data")


def test_a_guests_samples_get_no_names_of_the_host():
    report = rewritten(lambda head, frames: sample_of(head, frames, misc=5))
    assert [row["name"] for row in report.rows] == ["[guest user]"] and "guest" in report.warnings


def test_time_off_the_cpu_has_its_unit_and_its_length():
    numbers = itertools.count()

    def change(head, frames):
        number = next(numbers)
        return sample_of([*head[:2], head[2] if number < 10 else 2**64 - 2**32 + number, head[3]], frames)

    report = rewritten(change, {8: 10}, event=b"offcpu-time")
    assert (report.data["metric"], report.data["unit"]) == ("offcpu-time", "nanoseconds") and report.share("main") > 90
    assert all(row["number"] < 60e9 for row in Report("--info", "other.data").rows if row["name"] == "elapsed")


@pytest.mark.parametrize("depth, is_cut", [(203, False), (127, True)])
def test_a_long_chain_is_cut_only_at_a_limit(depth, is_cut):
    def change(head, frames):
        padding = frames[1:2] * (depth - len(frames))
        return sample_of(head, frames[:2] + padding + frames[1:2] * len(frames[2:]) if is_cut else frames[:1] + padding + frames[1:])

    assert (rewritten(change).share("[truncated]") > 90) == is_cut


def test_code_that_the_kernel_generated_has_its_name():
    address = 0xFFFFFFFFA0001000

    def change(head, _):
        name = int.from_bytes(b"bpf_a\0\0\0", "little")
        return record_of(KSYMBOL, 0, address, 64, name, head[1], head[2] - 1) + record_of(SAMPLE, 1, address + 8, *head[1:], 0)

    assert rewritten(change).share("bpf_a") == 100


def test_a_record_of_an_unknown_kind_is_warned_of():
    assert "type 40" in rewritten(lambda head, frames: sample_of(head, frames) + record_of(40, 0, 1)).warnings["unknown-records"]
