"""Folded stacks and the text of perf script."""
import gzip
import re
from pathlib import Path

import pytest
from conversions import Conversion
from harness import *

FOLDED = "main;f(int, char) [clone] 5000000000\nmain;<[u8; 32] as Ord>::cmp 7\nmain 1\n"
SCRIPT = """\
[w 1]  10/11  [002]  5.000001:  100 cpu-clock:u:
\t            1010 _Z4betav+0x10 (inlined)
\t            1010 ns::f(void (*)(int)) const+0x10 (/my dir/app (deleted))
\t            2000 main+0x8 (/my dir/app (deleted))

tmux: server  10/12  [002]  5.000002:  5000000000 cycles:ppp:
\t            3000 [unknown] (/lib/libz.so)
\t            2000 main+0x8 (/my dir/app (deleted))

"""


def convert(text, *options, encoding="utf-8"):
    Path("input").write_bytes(text.encode(encoding))
    run("spconv", "input", *options, "-o", PROFILE)
    return Report()


def refusal(text, *options):
    Path("input").write_text(text)
    return refused("spconv", "input", *options, "-o", PROFILE)


def self_values(metric):
    return {name: own for name, (own, _) in Decoded(PROFILE).top(metric).items() if own}


@pytest.mark.parametrize("path, metric, total", corpus("folded", "perfscript"))
def test_public_file_keeps_its_total(path, metric, total):
    run("spconv", path, "-o", PROFILE)
    assert sum(sample.values[metric] for sample in Decoded(PROFILE).samples()) == total
    assert "unread-lines" not in Report().warnings


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\n\n"])
def test_names_and_counts_survive_any_way_of_saving(encoding, ending):
    report = convert(("# run 42\n" + FOLDED).replace("\n", ending), encoding=encoding)
    assert report.value("f(int, char) [clone]") == 5000000000
    assert report.value("<[u8; 32] as Ord>::cmp") == 7
    assert report.value("main", "inclusive") == report.total == 5000000008
    assert not report.warnings
    report = convert(SCRIPT.replace("\n", ending), encoding=encoding)
    assert report.value("ns::f(void (*)(int)) const", "inclusive") == report.value("main", "inclusive") == 100
    assert "unread-lines" not in report.warnings


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_a_bom_is_refused(encoding):
    Path("input").write_bytes(FOLDED.encode(encoding))
    assert "binary data" in refused("spconv", "input", "-o", PROFILE)


@pytest.mark.parametrize("count", ["-3", "1,234", "1.2.3", "9" * 20, ""])
def test_doubtful_count_is_reported_with_its_line(count):
    report = convert(f"a;b 2\na;c {count}\na;d 3.0\n")
    assert report.total == 5
    assert re.search(r"1 unreadable line; line 2 .*'a;c", report.warnings["unread-lines"])


@pytest.mark.parametrize("counts, values", [(["1.5", "20.25", "3"], [1.5, 20.25, 3]), (["1.250", "2.500"], [1.25, 2.5]), (["1.250", "2.5e-05", "1e3"], [1.25, 0.000025, 1000])])
def test_fractions_are_kept_to_a_millionth(counts, values):
    report = convert("".join(f"main;f{at} {count}\n" for at, count in enumerate(counts)))
    assert [report.value(f"f{at}") for at in range(len(counts))] == [round(value * 1e6) for value in values] and not report.warnings
    assert run("sprep").stdout.startswith(f"{sum(values):.{1 if sum(values) > 100 else 2}f} of weight")
    assert Report(export("folded")).total == report.total


def test_a_point_that_may_separate_thousands_is_never_read_silently():
    assert "decimal-point" in convert("a;b 1.000\na;c 3\n").warnings and "decimal-point" in convert("a;b 1.250\na;c 3\n").warnings
    assert "below a millionth" in convert("a;b 1e-7\na;c 3\n").warnings["unread-lines"]


def test_two_numbers_are_never_read_silently():
    assert "differential" in refusal("a;b 1 2\na;c 3 4\n")
    assert "two-numbers" in convert("a;b 1 2\n", "--from", "folded").warnings
    assert "line 2" in convert("a;b 1\na;c 3 400\n").warnings["two-numbers"]


def test_cut_file_is_reported():
    assert "unended-line" in convert("a;b 10\na;c 2").warnings
    report = convert(SCRIPT[:SCRIPT.index("main") + 2])
    assert "line 4 is cut" in report.warnings["unread-lines"]
    assert report.value("[truncated]", "inclusive") == 100


@pytest.mark.parametrize("text", [
    "It was late; we left at 10\nand came back in 2020\n",
    "int main(void)\n{\n    for (i=0;i<n;i++) x += 1\n    return 0;\n}\n",
    "name,count\na, 1\nb, 2\n",
    "name;when\na;2024-01-01 10\n",
    '{\n  "a;b": 1\n}\n',
])
def test_other_text_is_not_taken_for_a_profile(text):
    assert "not a supported profile" in refusal(text)


@pytest.mark.parametrize("name, text", [("folded", FOLDED), ("perf-script", SCRIPT)])
def test_unreadable_or_too_deep_input_is_refused(name, text):
    assert "line 1" in refusal("some words\n", "--from", name)
    assert "line" in refusal(text, "--max-depth", "1")


def test_script_keeps_events_labels_and_libraries():
    convert(SCRIPT)
    assert self_values("cpu") == {"beta()": 100}
    assert Report("--metric=cycles", "--by=library").value("libz.so") == 5000000000
    profile = Decoded(PROFILE)
    assert {(sample.labels["comm"], sample.labels["pid"], sample.labels["tid"]) for sample in profile.samples()} == {("[w 1]", 10, 11), ("tmux: server", 10, 12)}
    assert "/my dir/app (deleted)" in profile.files and "_Z4betav" in profile.strings


def test_tracepoint_payload_is_not_a_frame():
    convert("  cc1 7 [000] 1.000001: sched:sched_switch: prev_comm=cc1 (x) ==> 12 ffffffff81000000 schedule ([kernel.kallsyms])\n")
    assert self_values("samples") == {"schedule": 1}


@pytest.mark.parametrize("library", ["./x", "../my dir/x", "build/x", "x"])
@pytest.mark.parametrize("offset", ["+0x1f", ""])
def test_a_relative_library_path_is_no_part_of_a_name(library, offset):
    report = convert(f"x 7 1.000001: 100 cpu-clock:\n\t    11f0 main{offset} ({library})\n\nx 7 1.000002: 5 cpu-clock:\n\t    1200 run (lib/a.js:12)\n\n")
    assert {row["name"]: row["self"] for row in report.rows} == {"main": 100, "run (lib/a.js:12)": 5}


def test_frames_may_each_end_in_a_semicolon():
    """As heaptrack_print writes them."""
    report = convert("_start;main (h.cc);grow(std::vector<>&) (h.cc); 1000\n0x7f305c4a57b9; 1\n_start;main (h.cc); 0\n")
    assert {row["name"]: row["self"] for row in report.rows if row["self"]} == {"grow(std::vector<>&) (h.cc)": 1000, "0x7f305c4a57b9": 1}
    assert convert("main; 3\n").value("main") == 3


def test_script_with_source_lines_keeps_them():
    frames = "\t    11f0 step+0x1 (/x)\n  step.h:12 (inlined)\n\t    11f0 work+0x1 (/x)\n  a.c:34 (discriminator 2)\n\t    1200 main+0x5 (/x)\n  ??:0\n"
    convert(f"x 7 1.000001: 100 cpu-clock:\n{frames}\n")
    assert {row["name"]: (row["file"], row["line"], row["self"]) for row in Report("--by=line", "--inclusive").rows} == {
        "step": ("step.h", 12, 100), "work": ("a.c", 34, 0), "main": ("", 0, 0)}
    assert Report("--no-inlines").value("work") == 100


def test_a_stray_line_in_a_script_is_reported_and_costs_no_sample():
    report = convert("x 7 1.000001: 100 cpu-clock:\n\t    11f0 main (/x)\n\nWarning: something\n\nx 7 1.000002: 5 cpu-clock:\n\t    11f0 main (/x)\n\n")
    assert report.value("main") == 105 and "line 4" in " ".join(report.warnings.values())


def test_folded_names_are_demangled():
    assert convert("main;_Z4betav 3\n").value("beta()") == 3


FOLDED_LINES = {
    "a; b ;;c\t+1": "a;b;c",
    "#private;d 2.00": "#private;d",
    "  e;[T; N_1];f  3": "e;[T; N_1];f",
    "g; 32;h 4": "g;32;h",
    " 5": "[unknown]",
    "Thread 2;w;x;y;z 6": "Thread 2;w;x;y;z",
    'process 12:"prog 1;2";run 7': 'process 12:"prog ***";run',
    "_Z4betav;_Zebra 8": "beta();_Zebra",
}


def test_folded_lines_are_split_into_frames():
    comments = "# a;b 100\n#total 100\n#a;b c\n \t\n"
    profile = Conversion(comments + "\n".join(FOLDED_LINES) + "\n# the end", "--from=folded")
    assert profile.stacks("samples") == {stack: count for count, stack in enumerate(FOLDED_LINES.values(), 1)}
    assert "_Z4betav" in profile.strings and profile.facts["engine"] == "folded" and not profile.warnings


def test_a_semicolon_in_a_command_ends_no_frame():
    (stack,) = Conversion('process 12:"a;b";process 13:"c;d" 7\n', "--whole-commands").samples()
    assert stack.names == ['process 13:"c;d"', 'process 12:"a;b"']


@pytest.mark.parametrize("line, words", [
    ("a;c -3", "has a negative count: 'a;c -3'"),
    (f"a;c {2**63}", "has a count that exceeds 63 bits"),
    ("a;c 1,05", "not a plain number"),
    ("7", "is not a stack and a count"),
    ("a;c 3\0", "contains a NUL byte"),
    (f"  a\tb\x1b{'é' * 77}", f"does not end in a count: 'a b?{'é' * 76}...'"),
], ids=range(6))
def test_the_first_unread_line_is_quoted_with_its_cause(line, words):
    warning = Conversion(f"a;b 2\n{line}\nlater x\n", "--from=folded").warnings["unread-lines"]
    assert warning.startswith("skipped 2 unreadable lines; line 2 ") and words in warning


@pytest.mark.parametrize("text, warning", [
    ("a;b 1 2\na;c 3 4\na;d 5\n", "2 of 3 lines"), ("a;b 1234 567\na;c 1 23\na;d 5\na;e 6\n", ""), ("a;b 1\na;c 123 456\na;d 1 234\n123 456\n", "line 2 ends")])
def test_two_numbers_give_a_warning_on_most_lines_or_where_they_look_like_thousands(text, warning):
    assert Conversion(text).warnings.get("two-numbers", "")[:len(warning) or None] == warning


@pytest.mark.parametrize("text, total", [
    ("main 1\nf(int) const [clone] 2\n", 3), ("A title\na;b 1\n", 1), (";".join(["frame"] * 12000) + " 4\n", 4), ("a;b 1\nlong title\na;c", 1), ("a;b 2\r", 2),
], ids=["single frames", "a title", "one long line", "cut", "an old Mac's"])
def test_folded_stacks_are_recognized_on_little_evidence(text, total):
    profile = Conversion(text)
    assert profile.totals() == {"samples": total} and "unended-line" not in profile.warnings


@pytest.mark.parametrize("text, words", [
    ("", "is empty"), ("a;b 1\nsome\nwords\n", "text of an unknown kind"), ("a;b: 1\n", "text of"), ('a;"b" 1\n', "text of"), ("two words 1\n", "text of"), ("main\t1\n", "text of"),
    ("\1\0\2", "binary data of"), ("go1.7 heap dump", "Go heap dump"), ("[{}]", "JSON"),
])
def test_a_refusal_names_the_file_type(text, words):
    assert words in refusal(text)


def test_a_run_is_named_by_its_content_whether_compressed_or_not():
    long = "a;b 1\n" * 12000
    profiles = [Conversion(contents) for contents in (long + "a;c 1\n", gzip.compress(f"{long}a;c 1\n".encode(), 0), long + "a;c 2\n")]
    plain, packed, other = (profile.by_label("run", "samples") for profile in profiles)
    assert plain == packed and list(plain.values()) == [12001] and set(plain) != set(other)
