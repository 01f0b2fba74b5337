"""How a merge combines each field, and which files its operands expand to."""
import itertools
import os
import re
from pathlib import Path

import pytest
from harness import *
from profiles import timeline
from whole_profiles import *


def merged(*profiles, options=()):
    run("spmerge", "-o", "out", *options, *(profile.write(f"in{n}") for n, profile in enumerate(profiles)))
    return read_whole("out")


def of_run(name, *facts, value=1):
    return Whole([Row(named("f"), (value,), (Label("run", name),))], comments=tuple(f"sp.{name}.{fact}" for fact in facts))


def test_the_header_has_the_earliest_time_and_the_longest_period_in_any_order():
    profiles = [
        Whole(duration=1, period=1_500_000, period_type=("cpu", "ns")),
        Whole(time=9, duration=20, period=2, period_type=("wall", "ms"), drop_frames="a", keep_frames="d", doc_url="e"),
        Whole(time=5, duration=300, period=1900, period_type=("cpu", "us"), drop_frames="b", keep_frames="c", doc_url="f"),
    ]
    for order in itertools.permutations(profiles):
        total = merged(*order)
        assert (total.time, total.duration, total.period, total.period_type) == (5, 321, 2, ("wall", "ms"))
        assert (total.drop_frames, total.keep_frames, total.doc_url) == ("a", "c", "e")
    assert merged(Whole(period_type=("space", "bytes"))).period_type == ("space", "bytes")


def with_metrics(default="", **values):
    return Whole([Row(named("f"), tuple(values.values()))], tuple((name, "count") for name in values), default_metric=default)


def test_the_default_metric_is_the_first_inputs_unless_that_is_left_out():
    assert merged(with_metrics("b", a=1, b=1, c=1), with_metrics("a", c=1, b=1, a=1)).default_metric == "b"
    assert merged(with_metrics(a=1, b=1), with_metrics(b=1, a=1)).default_metric == "b"
    assert merged(with_metrics("a", a=1, b=1, c=1), with_metrics(b=1, c=1)).default_metric == "c"


def test_a_metric_that_one_input_lacks_stays_out_though_a_later_one_has_it():
    inputs = [with_metrics(a=1, b=2), with_metrics(b=20, c=30), with_metrics(a=100, b=200)]
    said = run("spmerge", "-o", "out", *(profile.write(f"in{n}") for n, profile in enumerate(inputs))).stderr
    assert said.splitlines()[:-1] == ["spmerge: warning: dropped 'a', 'c', which some inputs lack"]
    assert (read_whole("out").metrics, read_whole("out").rows[0].values) == ((("b", "count"),), (222,))
    assert "it has a/count, and the profiles before it have b/count\n" in refused("spmerge", "-o", "out", "in0", "in1", with_metrics(a=1).write("last"))


def test_metrics_of_one_name_match_by_their_kind_of_unit_and_then_in_turn():
    first = Whole([Row(named(name), (1, 2, 3, 4, 5)) for name in "fg"], (("x", "ms"), ("x", "ms"), ("x", "kb"), ("y", "apples"), ("z", "s")))
    second = Whole([Row(named("f"), (10, 20, 30, 40, 50))], (("x", "bytes"), ("x", "us"), ("x", "s"), ("y", "pears"), ("z", "bytes")))
    total = merged(first, second)
    assert total.metrics == (("x", "us"), ("x", "ms"), ("x", "bytes"))
    assert [row.values for row in total.rows] == [(1020, 30002, 3082), (1000, 2, 3072)]


def test_a_sum_past_64_bits_is_refused():
    coarse, fine = Whole([Row(named("f"), (2**40,))], (("t", "s"),)), Whole(metrics=(("t", "ns"),))
    apart = [Whole([Row(named(name), (sign * 2**62,))]) for name, sign in (("f", 1), ("g", -1))]
    for first, second in [(coarse, fine), (fine, coarse), apart, [Whole(duration=2**62)] * 2, [of_run("r", f"lost={2**63}")] * 2]:
        assert "overflows 64 bits" in refused("spmerge", "-o", "out", first.write("first"), second.write("second"))


def test_one_binary_at_two_places_is_one_mapping_with_the_flags_that_both_have():
    def profile(mapping):
        return Whole([Row((Location((), mapping, mapping.start + 0x10),), (1,))], mappings=(mapping,))

    low, high = Mapping("/b/prog", "ab", 0x1000, 0x2000, 0x100, (7, 8)), Mapping("/a/prog", "ab", 0x8000, 0xB000, 0x100, (7, 9))
    both = Mapping("/a/prog", "ab", 0x1000, 0x4000, 0x100, (7,))
    for order in ([low, high], [high, low]):
        total = merged(*map(profile, order))
        assert (total.mappings, total.rows) == ((both,), [Row((Location((), both, 0x1010),), (2,))])


def test_a_program_stays_the_first_mapping_though_another_input_lists_it_later():
    library, program, other = Mapping("lib", "aa"), Mapping("prog", "bb"), Mapping("other", "cc")
    assert merged(Whole(mappings=(program, library)), Whole(mappings=(other, program))).mappings == (program, library, other)


def test_labels_match_in_any_order():
    labels = (Label("a", "1"), Label("b", "", 2, "bytes"), Label("c", "3"))
    assert merged(Whole([Row(named("f"), (1,), order) for order in itertools.permutations(labels)])).rows == [Row(named("f"), (6,), labels)]


AMOUNTS = "stopped elapsed user system lost throttled truncated unnamed assumed followed tail_calls inferred path.judged path.agreed".split()
GREATEST = "max_rss heap.rate heap.thinned grain".split()
OTHERS = "command engine status signal stopped.by rate.asked rate.delivered exact of.a.later.release".split()


def test_folded_runs_add_their_amounts_and_keep_the_largest_peak():
    runs = [of_run(f"r{n}", *(f"{key}={n}" for key in AMOUNTS + GREATEST + OTHERS), "agreed=yes", f"warning.cut=text {-n % 5}") for n in (2, 4, 3)]
    total = merged(*runs, options=["--drop-labels"])
    assert facts("out") == {
        **dict.fromkeys(AMOUNTS, "9"), **dict.fromkeys(GREATEST, "4"), **dict.fromkeys(OTHERS, "various"), "agreed": "yes", "warning.cut": "text 1", "runs": "3"}
    assert total.rows == [Row(named("f"), (3,))] and all(re.match(r"sp\.sum-[0-9a-f]{16}\.", comment) for comment in total.comments[1:])


def test_runs_keep_their_own_facts_and_a_foreign_run_label_makes_none():
    total = merged(of_run("a", "lost=1"), of_run("b", "lost=2"), of_run("c.d"), of_run("e=f"), Whole([], comments=("sp.idle.lost=3",)))
    assert total.comments == ("sp.format=1", "sp.a.lost=1", "sp.a.runs=1", "sp.b.lost=2", "sp.b.runs=1", "sp.idle.lost=3", "sp.idle.runs=1")


def test_a_run_that_is_given_again_is_counted_and_the_first_repeat_named():
    for name in "abc":
        of_run(name).write(name)
    said = run("spmerge", "-o", "out", "a", "b", "./b", "c", "a").stderr
    assert "(2 repeats, the first in ./b)" in said and said.endswith("the sum of 5 runs\n")


def test_profiles_without_run_labels_are_repeats_only_if_they_are_equal():
    first = Whole([Row(named("f", "g"), (1,)), Row(named("f"), (1,))])
    others = [first.but(time=1), first.but(comments=("a remark",)), first.but(rows=[first.rows[0], Row(named("f"), (2,))]), first.but(rows=[first.rows[0], Row(named("g"), (1,))])]
    files = [profile.write(f"in{n}") for n, profile in enumerate([first, *others])]
    assert "(1 repeats, the first in ./in0)" in run("spmerge", "-o", "out", *files, "./in0").stderr


def timed(name, start):
    return Whole([Row(named(function), (n,), (Label("run", name),), ((start + n, 5, n),)) for n, function in enumerate("gf", 1)])


def test_each_run_keeps_its_moments_unless_labels_are_dropped():
    runs = [timed("b", 100), timed("a", 200)]
    assert in_order(merged(*runs).rows) == in_order(runs[0].rows + runs[1].rows)
    assert [row.moments for row in merged(*runs, options=["--drop-labels"]).rows] == [(), ()]


@pytest.mark.parametrize("pieces", [
    [timeline(1, [(0, 0, 5, 5), (1, 5, 5, 5)])],
    [timeline(1, [(0, 0, 5, 5)]), timeline(1, [(0, 5, 5, 0)])],
    [timeline(2, [(0, 0, 5, 5)])],
    [(1001, timeline(1, [(0, 0, 5, 5)])[1][:-4] + bytes(4)), timeline(1, [(0, 5, 5, 5)])],
], ids=["no such sample", "no weight", "another count of samples", "checksum"])
def test_a_damaged_timeline_is_left_out_whole_and_costs_no_other_run_its_own(pieces):
    sound, damaged = timed("a", 100), of_run("b")
    run("spmerge", "-o", "out", sound.write("sound"), damaged.write("damaged", extra=pieces))
    total = read_whole("out")
    assert in_order(total.rows) == in_order(sound.rows + damaged.rows)
    assert [comment.partition("=")[0] for comment in total.comments if "warning" in comment] == ["sp.b.warning.timeline"]


def total_of(*arguments, **options):
    run("spmerge", "-o", "out", *arguments, **options)
    return sum(row.values[0] for row in read_whole("out").rows)


def test_operands_and_a_list_add_up_and_may_both_name_folders():
    os.makedirs("runs/inner")
    for power, path in enumerate(["runs/a", "runs/a.older", "runs/inner/b", "c d", "e", "#f", PROFILE]):
        of_run(f"r{power}", value=10**power).write(path)
    os.symlink("../e", "runs/link")
    Path("list").write_text("#f\nruns\n\nc d")
    assert total_of("--files-from", "list") == 11011
    assert total_of("runs/inner", "--files-from", "list", "-", input=Path(PROFILE).read_bytes(), text=False) == 1011111


def test_a_folder_is_read_in_name_order_and_its_faults_are_named():
    os.makedirs("runs/inner")
    of_run("r").write("z")
    assert "runs: the folder has no files" in refused("spmerge", "-o", "out", "z", "runs")
    for name in "dbeacf":
        os.symlink("missing", f"runs/{name}")
    assert refused("spmerge", "-o", "out", "z", "runs/").startswith("spmerge: runs/a: cannot open")
    assert refused("spmerge", "-o", "out", "y", "runs").startswith("spmerge: y: cannot open")
    assert refused("spmerge", "-o", "out", "--files-from", "list").startswith("spmerge: list: cannot open")
    assert refused("spmerge", "-o", "out", "z", "-", input="").startswith("spmerge: standard input: ")


def test_large_inputs_that_are_read_ahead_count_once_and_fail_in_their_turn():
    files = [of_run(f"r{n}", value=10**n).write(f"in{n}", extra=[(2000, bytes(20000))]) for n in range(12)]
    assert total_of(*files) == 111_111_111_111
    Path("junk").write_bytes(b"\7" * 20000)
    os.mkfifo("unwritten")
    assert refused("spmerge", "-o", "out", *files[:7], "junk", "unwritten", "missing", *files[7:], timeout=20).startswith("spmerge: junk: ")


def test_a_heap_keeps_its_samples_and_their_error_without_its_labels():
    run("spmerge", "--drop-labels", "-o", "bare", FIXTURES / "heap.pb.gz")
    before, after = (run("sprep", path).stdout.splitlines() for path in (FIXTURES / "heap.pb.gz", "bare"))
    assert after == before
