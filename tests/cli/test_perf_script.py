"""The text of perf script, with each choice of fields."""
from pathlib import Path

import pytest
from conversions import Conversion
from harness import PROFILE, refused

HEADING = "prog 7 1.000001: 5 cycles:"


def frame(text, address="10"):
    return f"\t{address:>16} {text}\n"


def sample(heading, *frames):
    return f"{heading}\n{''.join(frames)}\n"


# A heading, and its comm, pid, tid and cycles.
HEADINGS = {
    "prog 7 1.000001: 5 cycles:": ("prog", None, 7, 5),
    "  my prog 2  7/8  [003] 1.000001: 5 cycles:": ("my prog 2", 7, 8, 5),
    "swapper 0/0 [000] 1.000001: 5 cycles:": ("swapper", 0, 0, 5),
    ":-1 -1/-1 [-01] 1.000001: 5 cycles:": (":-1", -1, -1, 5),
    "prog 7 [001] U 1.000001: 5 cycles:": ("prog", None, 7, 5),
    "prog 7/8 K 1.000001: 5 cycles:": ("prog", 7, 8, 5),
    "prog K 1.000001: 5 cycles:": ("prog K", None, None, 5),
    "prog [1] 1.000001: 5 cycles:": ("prog [1]", None, None, 5),
    "prog 7x 1.000001: 5 cycles:": ("prog 7x", None, None, 5),
    "prog 7 [001] 2024-01-02 03:04:05.678901 1.000001: 5 cycles:": ("prog", None, 7, 5),
    "prog 7 1,001: 5 cycles:": ("prog", None, 7, 5),
    "v 1.25: 7 1.000000001: 5 cycles:": ("v 1.25:", None, 7, 5),
    "#worker 7 1.000001: 5 cycles:": ("#worker", None, 7, 5),
    "prog 7 1.000001: 5000000000000000 cycles:": ("prog", None, 7, 5 * 10**15),
    "prog 7 1.000001: cycles:": ("prog", None, 7, 0),
    "7/8 1.000001: 5 cycles:": (None, 7, 8, 5),
    "prog 7         5 cycles:": ("prog", None, 7, 5),
    "prog 7 [001] 5 cycles:": ("prog", None, 7, 5),
    "prog       7 cycles:": ("prog", None, 7, 0),
    "a:b: server 7 cycles:": ("a:b: server", None, 7, 0),
    "tmux: server cycles:": ("tmux: server", None, None, 0),
    "prog sched:sched_switch: prev=x": ("prog", None, None, 0),
    "prog 7/8": ("prog", 7, 8, 0),
    "prog": ("prog", None, None, 0),
}


def test_a_heading_may_lack_any_field():
    headings = list(HEADINGS)
    profile = Conversion("".join(sample(heading, frame(f"f{at} (/x)")) for at, heading in enumerate(headings)))
    found = {headings[int(entry.names[0][1:])]: (*map(entry.labels.get, ["comm", "pid", "tid"]), entry.values["cycles"]) for entry in profile.samples()}
    assert found == HEADINGS and not profile.warnings and "id" in profile.strings
    assert profile.totals()["samples"] == len(HEADINGS) and profile.default_metric == "cycles"


# What follows a frame's address, and its name and library.
FRAMES = {
    "main+0x1f (/bin/x)": "main in x",
    "face (/bin/x+0x1f)": "face in x",
    "operator+0x (/x)": "operator+0x in x",
    "f(int)": "f(int) in ",
    "f(int) const+0x1": "f(int) const in ",
    "schedule ([kernel.kallsyms])": "schedule in [kernel.kallsyms]",
    "g ([unknown])": "g in ",
    "h (unknown)": "h in ",
    "[unknown] (/x)": "x+0x10 in x",
    "(/y)": "y+0x10 in y",
    "i (/odd(/x)": "i in x",
    "j (./odd)/x)": "j in x",
    "k ([vdso]) more": "k in [vdso]",
    "l (/a:b c/x)": "l in x",
    "m (a b/c)": "m (a b/c) in ",
}


def test_a_frame_is_split_into_its_symbol_and_its_library():
    (stack,) = Conversion(sample(HEADING, *map(frame, FRAMES))).stack_texts("{name} in {library}")
    assert stack.split(";")[::-1] == list(FRAMES.values())


def test_inlined_frames_join_only_a_caller_at_their_own_address():
    joined = [frame("a (inlined)"), frame("b (inlined)"), frame("c (/x)"), frame("c (/x)"), frame("d (inlined)", "20"), frame("e (/x)", "30")]
    profile = Conversion(sample(HEADING, *joined) + sample(HEADING, joined[0], frame("f (/y)")) + sample(HEADING, joined[0]))
    assert profile.stack_texts("{library}/{name}@{address:x}") == ["x/e@30;/d@20;x/c@10;x/c@10 > x/b@10 > x/a@10", "y/f@10 > y/a@10", "/a@10"]


def test_one_frame_may_have_different_source_lines_or_none():
    sources = ["", "  a.c:1\n", "  a.c:2\n", "  b.c:2\n", "  a.c:1\n", "  x[10]\n", "  f+16\n", "  a.c:?\n", "  ??:0\n"]
    profile = Conversion("".join(sample(HEADING, frame("f (/x)"), source) for source in sources))
    assert profile.stacks("samples", "{file}:{line}") == {":0": 5, "a.c:1": 2, "a.c:2": 1, "b.c:2": 1} and not profile.warnings


def test_without_chains_the_frame_is_the_headings_last_padded_address():
    lines = [f"{HEADING}  {'10':>16} a (/x)", "  a.c:3", f"{HEADING}  {'7ffc0':>16} {'10':>16} b (/x)", f"{HEADING} 10 squeezed (/x)",
             f"{HEADING}  {'10':>16} c (/x) ABI:2 {'ff':>16}", f"prog 7 1.000001: {'10':>16} d (/x)", f"prog 7 {'10':>16} e (/x)", HEADING]
    profile = Conversion("\n".join(lines) + "\n")
    assert profile.stack_texts("{name}:{line}") == ["a:3", "b:0", "squeezed:0", "c:0", "d:0", "e:0", "[unknown]:0"]
    assert profile.totals() == {"samples": 7, "cycles": 25} and profile.by_label("tid", "samples") == {7: 7} and not profile.warnings


CHAIN = frame("leaf (/x)") + frame("main (/x)", "20")
TWO_SAMPLES = {
    "a data address in the heading": 2 * sample(f"{HEADING} {'7ffc0':>16}", CHAIN),
    "no blank lines": 2 * f"{HEADING}\n{CHAIN}",
    "spaces for tabs": 2 * sample(HEADING, CHAIN.replace("\t", "    ")),
    "no padding": 2 * sample("prog 7 1.000001:", "\t10 leaf (/x)\n\t20 main (/x)\n"),
    "no headings": 2 * f"\n{CHAIN}",
    "comments": f"# ========\n# event 7 1.000001: x\n{2 * sample(HEADING, CHAIN)}",
    "records": 2 * f"prog 7 1.000001: PERF_RECORD_NAMESPACES 7/7\n\t\t[0/net: 4/0x1]\n{frame('no frame')}{sample(HEADING, CHAIN)}",
    "many records first": 2000 * "prog 7 0.000000: PERF_RECORD_COMM: prog:7/7\n" + 2 * sample(HEADING, CHAIN),
    "a long header": "# perf version : 6.1\n" + 70 * f"# {'x' * 1000}\n" + 2 * sample(HEADING, CHAIN),
    "no last line ending": (2 * sample(HEADING, CHAIN)).rstrip(),
}


@pytest.mark.parametrize("layout", TWO_SAMPLES)
def test_chains_are_recognized_and_read_in_any_layout(layout):
    profile = Conversion(TWO_SAMPLES[layout])
    assert profile.stacks("samples") == {"main;leaf": 2} and not profile.warnings


def test_stray_lines_neither_split_a_chain_nor_join_one():
    profile = Conversion(sample(HEADING, "stray\n", frame("leaf (/x)"), "stray\n", frame("main (/x)"), "\0\n") + frame("orphan (/x)"), "--from=perf-script")
    assert profile.stacks("cycles") == {"main;leaf": 5} and profile.totals()["samples"] == 1
    assert profile.warnings["unread-lines"].startswith("skipped 4 unreadable lines; line 2 is neither")


def test_a_file_truncated_outside_a_frame_has_whole_stacks():
    profile = Conversion(f"{HEADING}\n{CHAIN}prog 7 1.0")
    assert profile.stacks("samples") == {"main;leaf": 1} and "line 4 is cut off" in profile.warnings["unread-lines"]
    profile = Conversion(f"{HEADING}\n{frame('leaf')}{frame('mai')}".rstrip())
    assert profile.stacks("samples") == {"mai;leaf": 1} and profile.warnings["unended-line"].startswith("line 3,")


def timed(*samples):
    return Conversion("".join(sample(f"prog 7 {time}: {period} {event}:", frame(f"{name} (/x)")) for name, time, period, event in samples))


def test_a_clocks_sample_ends_at_its_time_which_counts_from_the_earliest():
    profile = timed(("b", "5.002", 10**6, "cpu-clock"), ("a", "4.999500999", 10**6, "cpu-clock"), ("c", "5.010250", 250_000, "cpu-clock"))
    assert profile.moments() == [("a", 0, 0, 1000), ("b", 1500, 1000, 1000), ("c", 10500, 250, 250)] and profile.duration_ns == 10_750_000


def test_moments_of_a_counter_weigh_its_period_unless_there_are_several_events():
    samples = [("a", "5.000", 3000, "cycles"), ("a", "5.001", 7000, "cycles")]
    assert timed(*samples).moments() == [("a", 0, 0, 3000), ("a", 1000, 0, 7000)]
    assert timed(*samples, ("a", "5.002", 9, "faults")).moments() == [("a", 0, 0, 1), ("a", 1000, 0, 1), ("a", 2000, 0, 1)]


METRICS = {
    "instructions:uppp": "instructions/count", "task-clock/x=1/": "cpu/nanoseconds", "cpu-clock:u": "cpu-clock/nanoseconds", "cpu-clock:k": "cpu-clock:k/nanoseconds",
    "branches/freq=99/": "branches/count", "faults/call-graph=no/k": "faults/count", "msr/tsc/:u": "msr/tsc//count",
    "probe:f": "probe:f/count", "offcpu-time": "offcpu-time/nanoseconds", "samples": "events/count", "cpu:u": "cpu:u/count",
}


def test_each_event_has_a_metric_and_cpu_is_the_default():
    profile = timed(*(("f", "1.000", period, event) for period, event in enumerate(METRICS, 1)))
    assert profile.metrics == ["samples/count", *METRICS.values()] and profile.default_metric == "cpu"
    assert "task-clock/x=1/ and cpu-clock:u" in profile.warnings["alike-events"]


def test_the_limit_is_127_events():
    lines = [f"prog 7 1.000: 5 event{number}:\n" for number in range(128)]
    assert len(Conversion("".join(lines[:127])).metrics) == 1 + 127
    Path("input").write_text("".join(lines))
    assert "more than 127" in refused("spconv", "input", "-o", PROFILE)


@pytest.mark.parametrize("line", [f"{'10':>16} main (/x)", f"prog 7 1.000001: {'10':>16} main", f"prog 7 {5:>10} cycles:"])
def test_one_sparse_line_is_enough_to_detect_the_format(line):
    profile = Conversion(f"{line}\n")
    assert (profile.facts["engine"], profile.totals()["samples"]) == ("perf-script", 1)


@pytest.mark.parametrize("fields", [" ABI:2    AX:0x1    BX:0x7ffd50a1e530 ", " ilen: 2 insn: 48 3d", " insn: 48 3d", " N/A 4K", " 2M", " ABI:2    AX:0x1  insn: c3 4K"])
def test_fields_after_the_frames_are_not_part_of_a_name(fields):
    code = "|20           x = f(y); /* 1.000001: 5 cycles: */\n"
    chained = f"{HEADING}\n{frame('f+0x1')}{frame('main+0x1')}{fields}\n{code}"
    flat = f"{HEADING} {'10':>16} f+0x1{fields}\n{code}{HEADING} {'10':>16} f+0x1\n  a.c:20{fields}\n"
    for text, stack in ((2 * chained, "main;f"), (flat, "f")):
        profile = Conversion(text)
        assert (profile.stacks("samples"), profile.warnings) == ({stack: 2}, {})
