"""perf.data as only other hardware and kernels write it, synthesized here. The program has no file, so its frames are addresses."""
from harness import *
from perf_files import *


def test_a_call_chain_is_the_stack():
    write_recording(sample_of(FRAMES))
    assert folded() == f"{STACK} 1000\n"


def test_callers_are_read_from_the_branch_record():
    calls = [word for callee, caller in zip(FRAMES, FRAMES[1:]) for word in (caller - 1, callee, 0)]
    write_recording(sample_of(FRAMES[:1], len(calls) // 3, *calls), more_fields=BRANCH_STACK, branches=1 | CALL_STACK)
    assert folded() == f"{STACK} 1000\n"


def test_deferred_callers_are_joined_to_their_samples():
    cookie = 77
    write_recording(record_of(SAMPLE, IN_USER, FRAMES[0], THREAD, START, 1000, 2, DEFERRED_CONTEXT, cookie),
                    record_of(DEFERRED_CHAIN, IN_USER, cookie, len(FRAMES), *FRAMES, THREAD, START + 1))
    assert folded() == f"{STACK} 1000\n"


def test_a_guests_samples_get_no_names_of_the_host():
    report = write_recording(sample_of(FRAMES, misc=IN_GUEST))
    assert [row["name"] for row in report.rows] == ["[guest user]"] and "guest" in report.warnings


def test_time_off_the_cpu_has_its_unit_and_its_length():
    bpf_output, name, made_up_time = 10, 2, 2**64 - 2**32
    samples = [sample_of(FRAMES, time=time) for time in (START, START + 10**6, made_up_time + 5)]
    report = write_recording(record_of(EVENT_UPDATE, 0, name, ID, *words_of(b"offcpu-time", 2)), *samples, event=bpf_output)
    assert (report.data["metric"], report.data["unit"], report.total) == ("offcpu-time", "nanoseconds", 3000)
    assert Report("--info", "perf.data").row("elapsed")["number"] < 2 * START


@pytest.mark.parametrize("depth, is_cut", [(203, False), (127, True)])
def test_a_long_chain_is_truncated_only_at_a_limit(depth, is_cut):
    assert write_recording(sample_of([FRAMES[0], *[FRAMES[1]] * (depth - 2), FRAMES[2]])).share("[truncated]") == 100 * is_cut


def test_code_that_the_kernel_generated_has_its_name():
    address = 0xFFFFFFFFA0001000
    symbol = record_of(KSYMBOL, 0, address, 64, *words_of(b"bpf_a", 1), THREAD, START - 1)
    assert write_recording(symbol, record_of(SAMPLE, IN_KERNEL, address + 8, THREAD, START, 1000, 0)).share("bpf_a") == 100


def test_a_record_of_an_unknown_kind_gives_a_warning():
    assert "type 40" in write_recording(sample_of(FRAMES), record_of(40, 0, 1)).warnings["unknown-records"]


def test_a_wait_in_a_raw_payload_has_its_own_thread_length_and_stack():
    payload = struct.pack("<IIQQ", 7, 9, 5000, len(FRAMES) + 1) + packed(USER_CONTEXT, *FRAMES) + bytes(4)
    sample = record_with(SAMPLE, IN_KERNEL, packed(0xFFFFFFFF81000000, 0, START, 1, 0) + struct.pack("<I", len(payload)) + payload)
    write_recording(record_of(EVENT_UPDATE, 0, 2, ID, *words_of(b"offcpu-time", 2)), sample, event=10, more_fields=RAW)
    assert folded() == f"{STACK} 5000\n" and own_values(Report("--by-label=tid", "perf.data")) == {"9": 5000}


def test_deferred_callers_that_never_come_are_counted():
    report = write_recording(record_of(SAMPLE, IN_USER, FRAMES[0], THREAD, START, 1000, 2, DEFERRED_CONTEXT, 77))
    assert report.total == 1000 and report.warnings["deferred"].startswith("1 samples")


def test_a_hardware_trace_is_skipped_and_counted():
    report = write_recording(record_of(AUX_DATA, 0, 24, 0, 0, 0, 0) + b"\xff" * 24, sample_of(FRAMES))
    assert report.total == 1000 and report.warnings["aux"].startswith("24 bytes")


@pytest.mark.parametrize("flag, code, words", [(1 << 22, "partial-stacks", "--kernel-callchains"), (1 << 27, "overwritten", "--overwrite")])
def test_what_an_events_settings_leave_out_is_reported(flag, code, words):
    assert words in write_recording(sample_of(FRAMES), flags=flag).warnings[code]


def test_frame_pointers_on_a_machine_with_a_link_register_give_a_warning():
    for machine, is_warned in ("aarch64", True), ("x86_64", False):
        report = read_back(piped([record_with(FEATURE, 0, packed(ARCH) + string_of(machine) + bytes(4)), sample_of(FRAMES)]))
        assert ("partial-stacks" in report.warnings) == is_warned


def stack_copy(address, frame_pointer, *words):
    """An x86-64 sample with rbp, rsp and rip, whose stack starts at 0x7000."""
    abi = 2
    return record_of(SAMPLE, IN_USER, address, THREAD, START, 1000, 0, abi, frame_pointer, 0x7000, address, 8 * len(words), *words, 8 * len(words))


def unwind_generated_code(perf_map, sample):
    os.makedirs("root/tmp")
    Path("root/tmp/perf-7.map").write_text(perf_map)
    attributes = attributes_of(0, IP_TID_TIME_CHAIN_PERIOD | 3 << 12, registers=7 << 6)
    Path("perf.data").write_bytes(piped([record_with(FEATURE, 0, packed(ARCH) + string_of("x86_64") + bytes(4)), mapping_of("//anon"), sample], [attributes]))
    run("spconv", "--sysroot=root", "perf.data", "-o", PROFILE)
    return next(Decoded(PROFILE).samples()).names


def test_generated_code_is_unwound_by_its_frame_pointers():
    names = unwind_generated_code("1000 20 inner\n1020 10 middle\n1030 10 outer\n", stack_copy(0x1010, 0x7008, 0, 0x7018, 0x1021, 0, 0x1031))
    assert names == ["inner", "middle", "outer", "[truncated]"] and facts()["assumed"] == "1"


@pytest.mark.parametrize("size", ["b", "8"], ids=["plain", "with-frame-pointer"])
def test_a_trampoline_of_pythons_is_unwound_by_its_known_code(size):
    after_the_call = 6
    symbols = f"1000 {size} py::inner:a.py\n1020 {size} py::outer:a.py\n"
    names = unwind_generated_code(symbols, stack_copy(0x1000 + after_the_call, 0, 0, 0x1020 + after_the_call, 0, 0))
    assert names[:2] == ["inner", "outer"] and "assumed" not in facts()
