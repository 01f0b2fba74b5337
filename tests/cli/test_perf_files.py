"""The ways in which perf lays out a recording: several events, its header's features, compression, folders, and records out of order."""
from checks import *
from harness import *
from perf_files import *

PAGE_FAULTS = 2
PROGRAM = mapping_of("/no/prog")


def event_names(*names):
    listed = (attributes_of() + struct.pack("<I", 1) + string_of(name) + packed(number) for number, name in enumerate(names, ID))
    return struct.pack("<II", len(names), 128) + b"".join(listed)


def build_id_record(path, digits, misc=IN_USER):
    return record_with(BUILD_ID, misc | 1 << 15, struct.pack("<i20sI100s", -1, bytes.fromhex(digits), len(digits) // 2, str(path).encode()))


@pytest.mark.parametrize("field", [IDENTIFIER, SAMPLE_ID])
def test_each_sample_goes_to_the_event_whose_id_it_has(field):
    def sample(event_id, period):
        words = [FRAMES[0], THREAD, START, period, 0]
        words.insert(0 if field == IDENTIFIER else 3, event_id)
        return record_of(SAMPLE, IN_USER, *words)

    events = [attributes_of(event, IP_TID_TIME_CHAIN_PERIOD | field) for event in (0, PAGE_FAULTS)]
    report = read_back(whole_file([mapping_of("/no/prog", 2), sample(1, 1000), sample(2, 7), sample(2, 4), sample(99, 500)], events))
    assert own_values(Report("--metric=cpu", "perf.data")) == {"prog+0x10": 1500} and report.warnings["strays"].startswith("1 samples")
    assert own_values(Report("--metric=page-faults", "perf.data")) == {"prog+0x10": 11}


def test_each_member_of_a_group_gets_what_it_gained_since_the_last_sample():
    times_ids_and_group = 1 | 2 | 4 | 8
    events = [attributes_of(event, IP_TID_TIME_CHAIN_PERIOD | READ | SAMPLE_ID, read_format=times_ids_and_group) for event in (0, PAGE_FAULTS)]
    samples = [record_of(SAMPLE, IN_USER, address, THREAD, START + address, 1, 1000, 2, 5, 5, clock, 1, faults, 2, 0)
               for address, clock, faults in [(0x1010, 900, 3), (0x1020, 2000, 50)]]
    read_back(whole_file([mapping_of("/no/prog", 1), *samples], events))
    assert own_values(Report("--metric=cpu", "perf.data")) == {"prog+0x10": 900, "prog+0x20": 1100}
    assert own_values(Report("--metric=page-faults", "perf.data")) == {"prog+0x10": 3, "prog+0x20": 47}
    assert Report("--metric=samples", "perf.data").total == 2


@pytest.mark.parametrize("event, total, is_warned", [(0, 10**6, False), (PAGE_FAULTS, 1, True)])
def test_without_periods_only_a_clock_has_a_known_weight(event, total, is_warned):
    attributes = attributes_of(event, IP_TID_TIME_CHAIN_PERIOD - PERIOD, FREQUENCY)
    report = read_back(piped([record_of(SAMPLE, IN_USER, FRAMES[0], THREAD, START, 0)], [attributes]))
    assert (report.total, "unweighted" in report.warnings) == (total, is_warned)


@pytest.mark.parametrize("names, metrics, are_alike", [
    (["cycles:ppp", "sched:sched_switch"], ["cycles", "sched:sched_switch"], False),
    (["cycles/period=9/u", "cpu/branches/u"], ["cycles", "cpu/branches/"], False),
    (["cpu_core/cycles:ppp/", "cpu_atom/cycles/"], ["cpu_core/cycles/", "cpu_atom/cycles/"], True),
    (["cycles:u", "cycles:k"], ["cycles", "cycles:k"], True),
    (["cycles", "cycles"], ["cycles", "cycles#2"], True),
])
def test_an_events_name_becomes_its_metrics(names, metrics, are_alike):
    events = [attributes_of(0, IP_TID_TIME_CHAIN_PERIOD | IDENTIFIER, kind=4)] * 2
    samples = [record_of(SAMPLE, IN_USER, number, FRAMES[0], THREAD, START, 10 * number, 0) for number in (1, 2)]
    report = read_back(whole_file(samples, events, {EVENT_NAMES: event_names(*names)}))
    assert [Report("--metric", metric, "perf.data").total for metric in metrics] == [10, 20] and ("alike-events" in report.warnings) == are_alike


def test_the_header_gives_the_command_and_the_time_of_day_also_through_a_pipe():
    command = struct.pack("<I", 3) + b"".join(map(string_of, ["/usr/bin/perf", "record", "./prog"]))
    contents = whole_file([PROGRAM, sample_of(FRAMES)], features={COMMAND_LINE: command, CLOCK: struct.pack("<IIQQ", 1, 1, 1700 * 10**15, START - 5)})
    run("spconv", "-", "-o", PROFILE, input=contents, text=False)
    assert facts()["command"] == "perf record ./prog" and Decoded(PROFILE).fields[9] == [1700 * 10**15 + 5] and "cut" not in Report().warnings
    assert "is truncated" in read_back(contents[:-4]).warnings["cut"] and Report("perf.data").total == 1000


def test_the_headers_build_ids_select_the_file_for_symbols():
    program = compiled("ab.c", "-no-pie")
    address = int(re.search(r"^(\w+) [tT] main$", run("nm", program).stdout, re.M)[1], 16)
    records = [mapping_of(program, start=0x400000, size=1 << 20), sample_of([address])]
    assert own_values(read_back(whole_file(records, features={BUILD_IDS: build_id_record(program, build_id_of(program))}))) == {"main": 1000}
    for contents in whole_file(records, features={BUILD_IDS: build_id_record(program, "ab" * 20)}), piped([build_id_record(program, "ab" * 20), *records]):
        assert "not the build" in read_back(contents).warnings["binary"] and not Report("perf.data").value("main")


def test_a_kernel_that_has_moved_is_named_from_its_file():
    Path("kernel.c").write_text("void _text(void) {}\nvoid schedule(void) { _text(); }\n")
    run("gcc", "-nostdlib", "-static", "-Wl,--build-id,-e,_text", "kernel.c", "-o", "vmlinux")
    linked = {name: int(address, 16) for address, name in re.findall(r"^(\w+) T (\w+)$", run("nm", "vmlinux").stdout, re.M)}
    loaded = 0xFFFFFFFF9A000000
    mapping = mapping_of("[kernel.kallsyms]_text", start=loaded, size=1 << 20, offset=loaded, misc=IN_KERNEL)
    sample = sample_of([loaded + linked["schedule"] - linked["_text"] + 1], context=KERNEL_CONTEXT, misc=IN_KERNEL)
    contents = whole_file([mapping, sample], features={BUILD_IDS: build_id_record("[kernel.kallsyms]", build_id_of("vmlinux"), IN_KERNEL)})
    assert own_values(read_back(contents, "--binary", "vmlinux")) == {"schedule": 1000} and "vmlinux" in Report("perf.data").warnings["unnamed"]


def test_lost_and_throttled_samples_are_counted_once():
    in_the_ring, in_perfs_tally = record_of(LOST, 0, ID, 5, THREAD, START), record_of(LOST_SAMPLES, 0, 5, THREAD, 0)
    write_recording(sample_of(FRAMES), in_the_ring, record_of(THROTTLE, 0, START, ID, ID, THREAD, START), in_perfs_tally)
    run("spconv", "perf.data", "-o", PROFILE)
    assert (facts()["lost"], facts()["throttled"]) == ("5", "1") and Report().warnings["lost"].startswith("5 samples")


def test_records_are_put_in_order_across_one_round():
    rounds = [sample_of(FRAMES[:1], time=START + 30), record_of(ROUND, 0), mapping_of("/no/second", time=START + 20), sample_of(FRAMES[:1], time=START + 10),
              record_of(ROUND, 0), record_of(ROUND, 0), sample_of(FRAMES[:1], time=START + 40)]
    assert own_values(write_recording(*rounds)) == {"prog+0x10": 1000, "second+0x10": 2000}


def test_a_child_keeps_its_parents_mappings_until_it_executes():
    child, is_exec = 8 << 32 | 8, 1 << 13
    records = [record_of(FORK, 0, 7 << 32 | 8, 7 << 32 | 8, START, child, START), sample_of(FRAMES[:1], time=START + 1, thread=child),
               record_of(COMM, is_exec, child, *words_of(b"other", 1), child, START + 2), sample_of(FRAMES[:1], time=START + 3, thread=child)]
    assert write_recording(*records).value("prog+0x10") == Report("--tagfocus=comm=other", "perf.data").total == 1000


def test_mappings_that_perf_lists_at_the_end_hold_from_the_start_unless_it_is_piped():
    contents = piped([sample_of(FRAMES), *[record_of(ROUND, 0)] * 2, mapping_of("/no/prog", time=0)])
    assert own_values(read_back(contents)) == {"prog+0x10": 1000}
    assert b"came after the samples" in run("sprep", "-", input=contents, text=False).stderr


@pytest.mark.parametrize("kind", [ZSTD, ZSTD_SIZED])
def test_a_record_may_span_two_compressed_chunks(kind):
    def chunk(data):
        return record_with(kind, 0, data if kind == ZSTD else packed(len(data)) + data + bytes(3))

    plain = sample_of(FRAMES) * 3
    frame = b"\x28\xb5\x2f\xfd\x00\x58" + (len(plain) << 3).to_bytes(3, "little") + plain  # one raw block, and no end
    write_recording(chunk(frame[:100]), chunk(frame[100:]))
    assert folded() == f"{STACK} 3000\n"
    report = write_recording(sample_of(FRAMES), chunk(b"not zstd at all"))
    assert report.total == 1000 and "damaged zstd data" in report.warnings["cut"]


def test_the_parts_of_a_folder_are_one_recording():
    os.mkdir("folder")
    Path("folder/data").write_bytes(whole_file([PROGRAM], features={IS_FOLDER: packed(1)}))
    Path("folder/data.0").write_bytes(sample_of(FRAMES[:1], time=START + 30) + sample_of(FRAMES[:1], time=START + 10**9))
    Path("folder/data.1").write_bytes(sample_of(FRAMES[:1], time=START + 10) + mapping_of("/no/second", time=START + 20))
    assert own_values(Report("folder")) == own_values(Report("folder/data")) == {"prog+0x10": 1000, "second+0x10": 2000}
    assert "pass the folder" in refused("sprep", shutil.copy("folder/data", "alone"))
    os.remove("folder/data.0")
    assert "data.0" in refused("sprep", "folder")


def test_generated_code_is_named_from_the_map_of_its_own_process_or_of_its_parent():
    os.makedirs("root/tmp")
    Path("root/tmp/perf-7.map").write_text("1000 20 JS:*first a.js:1\n1020 20 second\n")
    Path("root/tmp/perf-8.map").write_text("0x1020 0x20 of the child\n")
    child = 8 << 32 | 8
    samples = [sample_of([address], time=START + 1, thread=thread) for thread in (THREAD, child) for address in (0x101F, 0x1020)]
    contents = piped([mapping_of("//anon"), record_of(FORK, 0, 7 << 32 | 8, 7 << 32 | 8, START, child, START), *samples])
    assert own_values(read_back(contents, "--sysroot=root")) == {"JS:*first a.js:1": 2000, "second": 1000, "of the child": 1000}


@pytest.mark.parametrize("count, rest", [(4, []), (6, ["and 2 more files"])])
def test_binaries_that_are_missing_are_listed_up_to_a_limit(count, rest):
    mappings = [mapping_of(f"/no/lib{at}", start=0x1000 * (at + 1)) for at in range(count)]
    samples = [sample_of([0x1000 * (at + 1)]) for at in range(count)]
    assert read_back(piped([*mappings, *samples])).warnings["binary"].split("; ")[4:] == rest
