"""perf.data's events, times and minor record types, and files that are large, damaged or out of order."""
import gzip
import os
import struct
from pathlib import Path

import pytest
from conversions import Conversion
from harness import PROFILE, Report, refused, run
from perf_files import *

EXIT, MMAP2, EVENT_TYPE, TRACING_DATA, AUX_ERROR, COUNTER = 4, 10, 65, 66, 72, 76
HARDWARE, SOFTWARE, TRACEPOINT, RAW_EVENT = 0, 1, 2, 4
INHERIT = 1 << 1
PROGRAM, ROUNDS = mapping_of("/no/prog"), record_of(ROUND, 0) * 2
OTHER_THREAD, CHILD = 9 << 32 | 7, 8 << 32 | 8


def identified(number, period):
    return record_of(SAMPLE, IN_USER, number, FRAMES[0], THREAD, START, period, 0)


def events_of(*kinds_and_numbers):
    return [attributes_of(number, IP_TID_TIME_CHAIN_PERIOD | IDENTIFIER, kind=kind) for kind, number in kinds_and_numbers]


def test_unnamed_events_have_the_kernels_names_whichever_is_sampled_first():
    hardware = "cycles instructions cache-references cache-misses branches branch-misses bus-cycles stalled-cycles-frontend stalled-cycles-backend ref-cycles event-0-a"
    software = "cpu task-clock page-faults context-switches cpu-migrations minor-faults major-faults alignment-faults emulation-faults dummy event-1-a"
    names, of_one_core_type = [*hardware.split(), *software.split(), "event-4-1c2"], 8 << 32
    events = events_of((HARDWARE, of_one_core_type), *((HARDWARE, n) for n in range(1, 11)), *((SOFTWARE, n) for n in range(11)), (RAW_EVENT, 0x1C2))
    profile = Conversion(piped([identified(number, number) for number in range(len(events), 0, -1)], events))
    assert profile.totals() == {"samples": len(names), **{name: number for number, name in enumerate(names, 1)}} and profile.default_metric == "cycles"
    assert {metric for metric in profile.metrics if not metric.endswith("/count")} == {"cpu/nanoseconds", "task-clock/nanoseconds"}


def test_an_event_without_samples_has_no_metric():
    profile = Conversion(piped([identified(2, 5)], events_of((SOFTWARE, 0), (SOFTWARE, 1))))
    assert (profile.totals(), profile.default_metric) == ({"samples": 1, "task-clock": 5}, "task-clock") and "alike-events" not in profile.warnings


def test_an_event_keeps_the_first_name_that_any_record_gives_it():
    def update(kind, number, name):
        return record_of(EVENT_UPDATE, 0, kind, number, *words_of(name, 2))

    def described(name, *ids):
        return attributes_of() + struct.pack("<I", len(ids)) + string_of(name) + packed(*ids)

    unit, name = 0, 2
    records = [record_of(EVENT_TYPE, 0, 3, *words_of(b"irq:entry", 2)), update(unit, 3, b"Joules"), update(name, 3, b"energy"), update(name, 3, b"later"),
               feature_record(EVENT_NAMES, struct.pack("<II", 4, 128) + described("by-id", 5) + described("") + described("") + described("by-place")), update(name, 6, b"renamed")]
    events = events_of((SOFTWARE, 3), (TRACEPOINT, 3), (RAW_EVENT, 1), (RAW_EVENT, 2), (RAW_EVENT, 4), (SOFTWARE, 0))
    assert Conversion(piped([*records, *(identified(number, number) for number in range(1, 7))], events)).totals() == {
        "samples": 6, "context-switches": 1, "irq:entry": 2, "energy": 3, "by-place": 4, "by-id": 5, "cpu": 6}


@pytest.mark.parametrize("flags, gains", [(0, [100, 30, 20, 7]), (INHERIT, [100, 130, 50, 7])])
def test_a_groups_counters_run_for_each_thread_if_inherited_and_may_start_over(flags, gains):
    ids_and_group, unknown_id = 4 | 8, 99
    events = [attributes_of(event, IP_TID_TIME_CHAIN_PERIOD | READ | SAMPLE_ID, flags, read_format=ids_and_group) for event in (0, 2)]
    readings = [(THREAD, 100), (OTHER_THREAD, 130), (THREAD, 150), (THREAD, 7)]
    samples = [record_of(SAMPLE, IN_USER, 0x1010 + at, thread, START + at, 1, 1, 3, count, 1, 5000, unknown_id, 2 * count, 2, 2, 0x1010 + at, 0x1021)
               for at, (thread, count) in enumerate(readings)]
    profile = Conversion(piped([mapping_of("/no/prog", 1), *samples], events))
    for metric, factor in ("cpu", 1), ("page-faults", 2):
        assert profile.stacks(metric) == {f"prog+0x20;prog+{0x10 + at:#x}": factor * gain for at, gain in enumerate(gains)}


def test_a_stated_period_holds_at_a_frequency_and_a_fixed_one_needs_no_field():
    assert Conversion(piped([weighed(7)], [attributes_of(flags=FREQUENCY)])).totals()["cpu"] == 7
    profile = Conversion(piped([record_of(SAMPLE, IN_USER, FRAMES[0], THREAD, START, 0)], [attributes_of(2, IP_TID_TIME_CHAIN_PERIOD - PERIOD)]))
    assert profile.totals()["page-faults"] == 1000 and "unweighted" not in profile.warnings


def test_the_run_lasts_from_its_earliest_sample_to_its_latest():
    samples = [weighed(1, ip=0x1000 + at, time=START + at * 10**6) for at in (3, 1, 8, 5)]
    profile = Conversion(piped([PROGRAM, *samples, mapping_of("/no/other", start=0x5000, time=2 * START)], [attributes_of(2)]))
    assert (profile.duration_ns, profile.facts["elapsed"], profile.fields[9], profile.facts.get("throttled")) == (7e6, "7000000", [], None)
    assert [moment[:2] for moment in profile.moments()] == [("prog+0x1", 0), ("prog+0x3", 2000), ("prog+0x5", 4000), ("prog+0x8", 7000)]


def test_sums_of_time_off_the_cpu_outlast_their_process_and_end_at_32_frames():
    """More processes end than a trace remembers."""
    name = record_of(EVENT_UPDATE, 0, 2, ID, *words_of(b"offcpu-time", 2))
    ended = b"".join(record_of(EXIT, 0, pid, pid, START, pid << 32 | pid, START) for pid in range(7, 1000))
    sums = [weighed(depth, USER_CONTEXT, 0x1010, *[0x1021] * (depth - 1), time=2**64 - 2**32) for depth in (31, 32)]
    profile = Conversion(piped([name, name_of(THREAD, b"prog", 1), PROGRAM, ended, *sums], [attributes_of(10, flags=1 << 22)]))
    assert profile.stacks("offcpu-time") == {"prog+0x20;" * 30 + "prog+0x10": 31, "[truncated];" + "prog+0x20;" * 31 + "prog+0x10": 32}
    assert profile.duration_ns == START - 1 and "partial-stacks" not in profile.warnings
    assert not [start for _, start, *_ in profile.moments() if start >= 0]


def test_each_kind_of_loss_has_its_own_count():
    filtered, timed_out, latency, unknown_field = 1 << 15, 1 << 12, 1 << 14, 1 << 25
    unfinished = record_of(MMAP2, IN_USER | timed_out, THREAD, 0x5000, 0x1000, 0, 0, 0, 0, 5, *words_of(b"/no/lib", 1), THREAD, 1)
    records = [weighed(1, rest=[0]), *[weighed(1, rest=[30])] * 2, *[record_of(SAMPLE, IN_USER, 1)] * 3, *[record_of(AUX_ERROR, 0, 0)] * 4, *[record_of(COUNTER, 0, 0)] * 5,
               record_of(LOST_SAMPLES, filtered, 6, THREAD, 0), *[unfinished] * 7, record_of(LOST, 0, ID, 1, THREAD, START), record_of(LOST_SAMPLES, 0, 8, THREAD, 0),
               record_of(84, 0, 0), record_of(85, 0, 0), record_of(23, 0, 0), record_of(TRACING_DATA, 0, 16) + b"\xff" * 16, weighed(1, rest=[0])]
    profile = Conversion(piped(records, [attributes_of(0, IP_TID_TIME_CHAIN_PERIOD | latency | unknown_field, read_format=1 << 5)]))
    counts = {"latency": 2, "damaged": 3, "aux-errors": 4, "counters": 5, "filtered": 6, "maps-timeout": 7, "unknown-records": 2}
    assert {code: int(profile.warnings[code].split()[0]) for code in counts} == counts and not {"aux", "cut"} & set(profile.warnings)
    assert "type 85" in profile.warnings["unknown-records"] and "0x2000020" in profile.warnings["unknown-fields"]
    assert (profile.facts["lost"], profile.totals()["samples"]) == ("8", 4)


def name_of(thread, name, time, misc=0):
    return record_of(COMM, misc, thread, *words_of(name, 1), thread, time)


def late_mapping(path, start, thread=THREAD):
    return record_of(MMAP, IN_USER, thread, start, 0x1000, 0, *words_of(path, 2), thread, 0)


def test_a_late_mapping_holds_from_the_last_change_of_its_address_or_process():
    is_exec = 1 << 13
    records = [PROGRAM, weighed(1, time=START), mapping_of("/no/prog", time=START + 10), weighed(2, time=START + 20), weighed(4, ip=0x5010, time=START),
               record_of(FORK, 0, THREAD, 7 << 32 | 9, START + 30, OTHER_THREAD, START + 30),
               record_of(FORK, 0, 7 << 32 | 8, 7 << 32 | 8, START + 30, CHILD, START + 30), weighed(8, time=START + 40, thread=CHILD),
               name_of(CHILD, b"child", START + 50, is_exec), weighed(16, time=START + 60, thread=CHILD), ROUNDS,
               late_mapping(b"/no/newer", 0x1000), late_mapping(b"/no/lib", 0x5000), late_mapping(b"/no/child", 0x1000, CHILD)]
    profile = Conversion(piped(records))
    assert profile.stacks() == {"prog+0x10": 1, "newer+0x10": 2 + 8, "lib+0x10": 4, "child+0x10": 16} and "late-maps" not in profile.warnings


def test_a_late_name_holds_from_the_last_change_of_its_own_thread():
    records = [name_of(THREAD, b"first", 1), weighed(1), weighed(2, thread=OTHER_THREAD), name_of(THREAD, b"second", START + 10), weighed(4, time=START + 20), ROUNDS,
               name_of(THREAD, b"last", 0), name_of(OTHER_THREAD, b"worker", 0)]
    assert Conversion(piped(records)).by_label("comm") == {"first": 1, "worker": 2, "last": 4}


def test_without_rounds_late_records_serve_even_through_a_pipe():
    profile = Conversion(piped([weighed(1), late_mapping(b"/no/prog", 0x1000)]), piped=True)
    assert profile.stacks() == {"prog+0x10": 1} and "late-maps" not in profile.warnings


def long_recording(lay_out):
    """Longer than is read at once, both in its records and in what is skipped between them."""
    skipped, padding = 1_200_000, record_with(69, 0, bytes(50_000))
    return lay_out([PROGRAM, weighed(1), record_of(AUX_DATA, 0, skipped) + bytes(skipped), *[padding + weighed(10)] * 25])


@pytest.mark.parametrize("lay_out, is_piped", [(piped, True), (whole_file, True), (whole_file, False)])
def test_a_long_recording_is_read_to_its_end(lay_out, is_piped):
    profile = Conversion(long_recording(lay_out), piped=is_piped)
    assert profile.stacks() == {"prog+0x10": 251} and "cut" not in profile.warnings


def test_a_recording_may_be_gzipped_or_start_in_the_middle_of_standard_input():
    contents = whole_file([PROGRAM, record_of(AUX_DATA, 0, 70_000) + bytes(70_000), weighed(7)], features={ARCH: string_of("x86_64")})
    assert Conversion(gzip.compress(contents)).stacks() == {"prog+0x10": 7}
    Path("input").write_bytes(b"other data" + contents)
    with open("input", "rb", buffering=0) as file:
        file.seek(len(b"other data"))
        assert run("spexport", "--to=folded", "-o", "-", "-", stdin=file).stdout == "prog+0x10 7\n"


def packed_chunk(plain, earlier_blocks=b""):
    """A zstd frame that stops after a raw block."""
    return record_with(ZSTD, 0, b"\x28\xb5\x2f\xfd\x00\x58" + earlier_blocks + (len(plain) << 3).to_bytes(3, "little") + plain)


def test_a_chunk_may_decompress_to_more_than_one_step():
    """A run of the byte 0x44 is a series of unknown records of 0x4444 bytes. The sample after them lies across 256 KiB."""
    runs = ((3 * 0x4444 << 3 | 2).to_bytes(3, "little") + b"\x44") * 5
    profile = Conversion(piped([packed_chunk(weighed(7), runs)]))
    assert profile.totals()["cpu"] == 7 and profile.warnings["unknown-records"].startswith("15 records") and "cut" not in profile.warnings


KILLED = whole_file([weighed(7)])[:48] + bytes(8) + whole_file([weighed(7)])[56:]
ENDINGS = {
    "is truncated (was perf killed?)": KILLED,
    f"has a damaged record at byte {len(piped([weighed(7)]))}": piped([weighed(7), bytes(8), weighed(1)]),
    "has a damaged record in the zstd data": piped([packed_chunk(weighed(7) + bytes(8))]),
    "ends inside a record": piped([packed_chunk(weighed(7) + weighed(1)[:20])]),
}


@pytest.mark.parametrize("words", ENDINGS)
def test_an_early_end_is_explained(words):
    profile = Conversion(ENDINGS[words])
    assert profile.totals()["cpu"] == 7 and words in profile.warnings["cut"] and profile.warnings["cut"].endswith("using the 1 complete samples")


@pytest.mark.parametrize("contents, words", [
    (piped([], []), "before any event"), (piped([weighed(1)], []), "a record comes before"), (whole_file([])[:60], "header is truncated")], ids=range(3))
def test_a_recording_without_events_is_refused(contents, words):
    Path("input").write_bytes(contents)
    assert words in refused("spconv", "input", "-o", PROFILE)


@pytest.mark.parametrize("long_size", [4, 8])
def test_a_big_endian_file_has_its_flags_and_features_at_the_other_end(long_size):
    hostname, has_frequency = 3, 1 << 63 - 10
    attributes = struct.pack(">IIQQQQQ", SOFTWARE, 64, 0, 250, 1, 0, has_frequency).ljust(64 + 16, b"\0")
    sample, command = struct.pack(">IHHQ", SAMPLE, IN_USER, 16, 0x1010), struct.pack(">II8s", 1, 8, b"perf")
    features = (1 << hostname | 1 << COMMAND_LINE).to_bytes(long_size, "big").ljust(32, b"\0")
    header = b"2ELIFREP" + struct.pack(">8Q", 104, 80, 104, 80, 184, 16, 0, 0) + features
    profile = Conversion(header + attributes + sample + struct.pack(">4Q", 0, 0, 232, 16) + command)
    assert (profile.totals()["cpu"], profile.facts["command"]) == (4e6, "perf")


def test_build_ids_have_their_stated_size_and_a_guests_or_an_empty_one_is_ignored():
    def listed(path, digits, misc):
        return record_with(BUILD_ID, misc, struct.pack("<i20sI12s", -1, bytes.fromhex(digits), 8, path.encode()))

    has_size = 1 << 15
    files = {"/no/sized": ("ab" * 20, IN_USER | has_size), "/no/plain": ("cd" * 20, IN_USER), "/no/guest": ("ef" * 20, IN_GUEST), "/no/empty": ("00" * 20, IN_USER)}
    records = [record for at, path in enumerate(files, 1) for record in (mapping_of(path, start=0x1000 * at), weighed(1, ip=0x1000 * at))]
    profile = Conversion(whole_file(records, features={BUILD_IDS: b"".join(listed(path, *rest) for path, rest in files.items())}))
    assert {profile.strings[mapping[5][0]]: [profile.strings[at] for at in mapping[6] if at] for mapping in profile.mappings.values()} == {
        "/no/sized": ["ab" * 8], "/no/plain": ["cd" * 20], "/no/guest": [], "/no/empty": []}


def test_recordings_that_differ_in_any_record_are_different_runs():
    first, second = (Conversion(piped([weighed(period), weighed(5)])).by_label("run") for period in (1, 2))
    assert set(first) != set(second)


def test_a_folder_of_whole_recordings_is_a_collection():
    os.mkdir("folder")
    for name, period in ("data", 1), ("data.0", 2):
        Path("folder", name).write_bytes(whole_file([weighed(period)]))
    assert Report("folder").total == 3


def test_the_parts_of_a_folder_are_put_in_order_whatever_their_rounds_say():
    os.mkdir("folder")
    Path("folder/data").write_bytes(whole_file([PROGRAM], features={IS_FOLDER: packed(1)}))
    Path("folder/data.0").write_bytes(b"".join(weighed(1, time=START + at * 10**7) + ROUNDS for at in range(100)))
    Path("folder/data.1").write_bytes(weighed(0, time=START + 52 * 10**7) * 64 + mapping_of("/no/second", time=START + 50 * 10**7 - 1))
    Path("folder/notes.txt").touch()
    assert own_values(Report("folder/")) == {"prog+0x10": 50, "second+0x10": 50}


def test_the_commands_words_stay_apart():
    command = struct.pack("<I", 3) + b"".join(map(string_of, ["/usr/bin/perf", "/bin/sh", "two words"]))
    assert Conversion(piped([feature_record(COMMAND_LINE, command), weighed(1)]), "--whole-commands").facts["command"] == "perf /bin/sh 'two words'"


def test_a_file_without_a_build_id_gives_no_symbols_if_it_is_newer_than_the_recording():
    run("as", "-o", "prog.o", input=".globl f\n.type f, %function\nf: .skip 16\n.size f, 16\n")
    run("ld", "-e", "f", "-Ttext-segment=0x400000", "prog.o", "-o", "prog")
    address, path, status = int(run("nm", "prog").stdout.split(" T f")[0].split()[-1], 16), os.path.abspath("prog"), os.stat("prog")
    mapping = record_of(MMAP2, IN_USER, THREAD, 0x400000, 1 << 20, 0, 0, status.st_ino, 0, 5, *words_of(path.encode(), 32), THREAD, 1)
    Path("perf.data").write_bytes(piped([mapping, weighed(1, ip=address)]))
    Path("gperftools").write_bytes(packed(0, 3, 0, 10000, 0, 1, 1, address, 0, 1, 0) + f"400000-500000 r-xp 0 00:00 {status.st_ino} {path}\n".encode())
    for recording in "perf.data", "gperftools":
        assert Report(recording).value("f")
        os.utime(recording, (status.st_mtime - 10,) * 2)
        assert not Report(recording).value("f")


def test_a_file_through_a_pipe_is_copied_to_the_temporary_folder():
    done = run("sprep", "-", input=whole_file([weighed(1)]), text=False, status=2, env={**os.environ, "TMPDIR": "no/folder"})
    assert b"cannot keep a copy in no/folder" in done.stderr
