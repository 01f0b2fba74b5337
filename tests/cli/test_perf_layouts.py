"""perf.data as only other hardware and kernels write it, made up here. The program has no file, so its frames are addresses."""
from harness import *

USER_CONTEXT, DEFERRED_CONTEXT = 2**64 - 512, 2**64 - 640
MMAP, SAMPLE, KSYMBOL, DEFERRED_CHAIN, ATTRIBUTES, EVENT_UPDATE = 1, 9, 17, 22, 64, 78
IN_KERNEL, IN_USER, IN_GUEST = 1, 2, 5
IP_TID_TIME_CHAIN_PERIOD, BRANCH_STACK, SAMPLE_ID_ALL, CALL_STACK = 0x127, 1 << 11, 1 << 18, 1 << 11
THREAD, START, ID = 7 << 32 | 7, 10**9, 1
FRAMES = [0x1010, 0x1021, 0x1031]
STACK = "prog+0x30;prog+0x20;prog+0x10"


def record_of(kind, misc, *words):
    return struct.pack(f"<IHH{len(words)}Q", kind, misc, 8 + 8 * len(words), *words)


def words_of(text, count):
    return struct.unpack(f"<{count}Q", text.ljust(8 * count, b"\0"))


def sample_of(frames, *rest, context=USER_CONTEXT, misc=IN_USER, time=START):
    return record_of(SAMPLE, misc, frames[0], THREAD, time, 1000, len(frames) + 1, context, *frames, *rest)


def write_recording(*records, event=0, more_fields=0, branches=0):
    """In pipe mode, of a software event."""
    attributes = struct.pack("<IIQQQQQ24xQ", 1, 128, event, 1000, IP_TID_TIME_CHAIN_PERIOD | more_fields, 0, SAMPLE_ID_ALL, branches)
    mapping = record_of(MMAP, IN_USER, THREAD, 0x1000, 0x1000, 0, *words_of(b"/no/prog", 2), THREAD, 1)
    Path("perf.data").write_bytes(b"PERFILE2" + struct.pack("<Q", 16) + record_of(ATTRIBUTES, 0, *words_of(attributes, 16), ID) + b"".join([mapping, *records]))
    return Report("perf.data")


def folded():
    return run("spexport", "--to=folded", "-o", "-", "perf.data").stdout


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
def test_a_long_chain_is_cut_only_at_a_limit(depth, is_cut):
    assert write_recording(sample_of([FRAMES[0], *[FRAMES[1]] * (depth - 2), FRAMES[2]])).share("[truncated]") == 100 * is_cut


def test_code_that_the_kernel_generated_has_its_name():
    address = 0xFFFFFFFFA0001000
    symbol = record_of(KSYMBOL, 0, address, 64, *words_of(b"bpf_a", 1), THREAD, START - 1)
    assert write_recording(symbol, record_of(SAMPLE, IN_KERNEL, address + 8, THREAD, START, 1000, 0)).share("bpf_a") == 100


def test_a_record_of_an_unknown_kind_is_warned_of():
    assert "type 40" in write_recording(sample_of(FRAMES), record_of(40, 0, 1)).warnings["unknown-records"]
