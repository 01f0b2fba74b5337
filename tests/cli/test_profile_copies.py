"""Each step that copies a profile changes what it is meant to, and keeps every other field."""
import gzip
import os
import re
from pathlib import Path

import pytest
from harness import *
from profiles import message, timeline
from reader import fields, one
from whole_profiles import *


def converted(profile, *options, **how):
    run("spconv", profile.write("in", **how), "-o", "out", *options)
    return read_whole("out")


def exported(profile, *options):
    return read_whole(export("pprof", profile.write("in"), *options))


def untimed(profile):
    return profile.but(rows=[row._replace(moments=()) for row in profile.rows])


IDS = {
    "in order": lambda position: position + 1,
    "in swapped pairs": lambda position: (position ^ 1) + 1,
    "in order at first": lambda position: position + 1 if position < 2 else (position ^ 1) + 1,
    "far apart": lambda position: (position + 1) << 32,
}


@pytest.mark.parametrize("ids", IDS)
def test_reading_and_writing_keeps_every_field_and_id(ids):
    assert converted(rich_profile(), id_of=IDS[ids], extra=[(2000, b"later"), (2001, 7)]) == rich_profile()
    top = top_fields("out")
    assert (top[2000], top[2001]) == ([b"later"], [7])
    for table in (3, 4, 5):
        assert [one(fields(entry), 1) for entry in top[table]] == [*map(IDS[ids], range(len(top[table])))]


def test_masking_changes_the_command_lines_alone():
    assert converted(rich_profile("prog --token abc")) == rich_profile("prog --token ***")


def test_masking_keeps_a_function_that_no_location_uses():
    converted(Whole(comments=("sp.r.command=prog --token abc",)), extra=[(5, message((1, 99), (5, 1234)))])
    assert 1234 in [one(fields(entry), 5) for entry in top_fields("out")[5]]


@pytest.mark.parametrize("place", ["label", "comment"])
def test_a_secret_in_one_place_is_masked_beside_harmless_commands(place):
    def profile(command):
        commands = ["make", command, "make all"]
        if place == "comment":
            return Whole(comments=(*(f"sp.r{n}.command={text}" for n, text in enumerate(commands)), "sp.r0.engine=Other Text"))
        return Whole([Row(named("f"), (1,), (Label("comm", "a --token b"), Label("command", text))) for text in commands])

    assert converted(profile("prog --token abc")) == profile("prog --token ***")


@pytest.mark.parametrize("labels,run_name", [((Label("run", "r"),), "r"), ((), "sum-0")])
def test_a_copy_reports_that_it_lost_a_damaged_timeline(labels, run_name):
    profile = Whole([Row(named("f"), (1,), (Label("command", "prog --token abc"), *labels))])
    copy = converted(profile, extra=[timeline(1, [(0, 0, 5, 5), (1, 5, 5, 5)])])
    assert copy.rows[0].moments == () and [comment.partition("=")[0] for comment in copy.comments] == [f"sp.{run_name}.warning.timeline"]


def test_a_merge_of_one_profile_only_sorts_it():
    profile = rich_profile()
    backwards = profile.but(rows=profile.rows[::-1], mappings=profile.mappings[:1] + profile.mappings[:0:-1], comments=profile.comments[::-1], sources=profile.sources[::-1])
    run("spmerge", profile.write("in"), "-o", "out")
    run("spmerge", backwards.write("backwards"), "-o", "again")
    merged = read_whole("out")
    assert Path("out").read_bytes() == Path("again").read_bytes()
    assert in_order(merged.rows) == in_order(profile.rows)
    assert merged.mappings[0] == profile.mappings[0] and in_order(merged.mappings) == in_order(profile.mappings)
    assert merged.but(rows=profile.rows, mappings=profile.mappings) == profile


def test_an_export_for_pprof_loses_the_source_and_the_timeline_alone():
    def figures(profile):
        return [(row.values, row.labels, [place._replace(lines=[line[1:] + line.function[1:] for line in place.lines]) for place in row.stack]) for row in profile.rows]

    profile = rich_profile()
    plain = exported(profile)
    # The names aside, as those of same-named functions change.
    assert figures(plain) == figures(profile) and not top_fields("pprof")[1001]
    assert plain.but(rows=profile.rows) == profile.but(sources=())


def test_an_export_distinguishes_same_named_functions_and_can_leave_out_inlined_calls():
    outer, first, second = Function("outer", "outer", "a.c", 1), Function("f", "f", "a.c", 2), Function("f", "f", "b.c", 3)
    profile = Whole([Row((Location((Line(inner, 5), Line(outer, 6)), address=n),), (n,)) for n, inner in enumerate([first, second], 1)])
    assert [[line.function.name for line in row.stack[0].lines] for row in exported(profile).rows] == [["f (a.c)", "outer"], ["f (b.c)", "outer"]]
    assert [row.stack[0].lines for row in exported(profile, "--no-inlines").rows] == [(Line(outer, 6),)] * 2


@pytest.mark.parametrize("stretch,start,length", [("1:3", 1, 2), (":3", 0, 3), ("2:", 2, 3), ("2:9", 2, 3)])
def test_an_exported_range_has_its_own_start_and_duration(stretch, start, length):
    profile = Whole([Row(named("f"), (50,), moments=((0, 5 * 10**6, 1),))], time=10**18, duration=5 * 10**9)
    plain = exported(profile, "--time", stretch)
    assert (plain.time, plain.duration) == (10**18 + start * 10**9, length * 10**9)


def test_an_export_supplies_the_time_and_period_that_profile_stores_need():
    Whole([Row(named("f"), (4, 100, 9))], (("samples", "count"), ("cpu", "nanoseconds"), ("other", "bytes")), duration=3 * 10**9).write(PROFILE)
    os.utime(PROFILE, (5, 1000))
    plain = read_whole(export("pprof", "--metric=cpu"))
    assert (plain.time, plain.default_metric, plain.period_type, plain.period) == (997 * 10**9, "cpu", ("cpu", "nanoseconds"), 25)
    os.rename(PROFILE, "named")
    assert read_whole(export("pprof", "named")).time == 997 * 10**9


def test_every_string_of_an_export_is_utf8():
    def profile(odd):
        mapping = Mapping(f"file{odd}", f"id{odd}")
        location = Location((Line(Function(f"é{odd}name", f"symbol{odd}", f"source{odd}")),), mapping, 0x1000)
        labels = (Label(f"key{odd}", f"text{odd}"), Label("size", "", 1, f"unit{odd}"))
        return Whole([Row((location,), (1,), labels)], (("cost", f"n*{odd}"),), (mapping,), (f"remark{odd}",), period_type=("cost", f"m*{odd}"), time=1,
                     default_metric="cost", drop_frames=f"drop{odd}", keep_frames=f"keep{odd}", doc_url=f"doc{odd}")

    assert exported(profile("\udcff")) == profile("\\xff")


def test_an_exported_label_is_cut_only_past_2048_bytes():
    whole, cut = exported(Whole([Row(named("f"), (1,), (Label("a", "x" * 2048), Label("b", "x" * 2049)))])).rows[0].labels
    assert whole.text == "x" * 2048 and re.fullmatch(r"x{2000,2045}\.\.\.", cut.text)


def test_metrics_get_distinct_identifiers_in_an_export_and_their_names_back_on_reading():
    metrics = (("a-b", "count"), ("a:b", "x:y"), ("a_b", "count"), ("", "count"))
    profile = Whole([Row(named("f"), (1, 2, 3, 4))], metrics, comments=("a remark",), period_type=("a-b", "count"), period=7, time=1, default_metric="a:b")
    plain = exported(profile)
    assert plain.metrics == (("a_b_", "count"), ("a_b__", "x_y"), ("a_b", "count"), ("value", "count"))
    assert (plain.period_type, plain.default_metric) == (("a_b_", "count"), "a_b__")
    assert converted(plain) == profile.but(metrics=(metrics[0], ("a:b", "x_y"), *metrics[2:]))


def test_restoring_a_metrics_name_keeps_the_code_and_the_source():
    profile = untimed(rich_profile())
    renamed = profile.but(comments=(*profile.comments, "#sp.renamed=samples:sam-ples"))
    assert converted(renamed) == profile.but(metrics=(("sam-ples", "count"), profile.metrics[1]), default_metric="sam-ples")


def test_an_exported_difference_has_the_cost_of_one_run_and_a_negative_base():
    def side(name, runs, values):
        return Whole([Row(named(f"f{n}"), (value,)) for n, value in enumerate(values)], comments=(f"sp.sum-1.runs={runs}",)).write(name)

    run("spdiff", "--format=pprof", "-o", "out", side("base", 3, [1, 1, 1, 30]), side("new", 2, [0, 0, 0, 50]))
    difference = read_whole("out")
    # Three thirds make one, though each alone would round to 0.
    assert {row.stack[0].lines[0].function.name: row.values for row in difference.rows if row.labels == (Label("pprof::base", "true"),) and row.values[0]} == {"f1": (-1,), "f3": (-10,)}
    assert [row.values for row in difference.rows if not row.labels and row.values[0]] == [(25,)]
    assert (difference.metrics, difference.default_metric, difference.period_type) == ((("cost", "count"),), "cost", ("cost", "count"))


@pytest.fixture
def unnamed():
    """A mapping of a real program, and a location without a name at the start of its function `a`."""
    program = self_sampled("ab.c")
    listing = run("readelf", "-Wlsn", program).stdout
    offset, address = (int(number, 16) for number in re.search(r"LOAD +(\S+) (\S+) .* R E", listing).groups())
    start = 0x7000_0000
    mapping = Mapping(str(program), re.search(r"Build ID: (\w+)", listing)[1], start, start + 0x100000, offset)
    return Location((), mapping, start + int(re.search(r": (\w+) .* FUNC .* a$", listing, re.M)[1], 16) - address)


def profile_at(*locations, **others):
    return Whole([Row((location,), (n,), (Label("run", "r"),), ((n, 2, 3),)) for n, location in enumerate(locations, 1)], mappings=(locations[0].mapping,), **others)


def test_naming_fills_in_what_lacks_lines_and_drops_only_the_warnings_about_names(unnamed):
    given = Line(Function("given"))
    outside = unnamed._replace(address=unnamed.mapping.limit - 1)
    profile = profile_at(unnamed, unnamed._replace(lines=(given,), address=unnamed.address + 1), unnamed._replace(lines=(given._replace(line=7),)), outside,
                         comments=("a remark", "sp.r.lost=2", "sp.r.warning.cut=short"), sources=(("x.c", 1, "x\n"),), time=5, doc_url="doc.html")
    result = converted(profile.but(comments=(*profile.comments, "sp.r.unnamed=1", "sp.r.warning.binary=missing", "sp.r.warning.debuginfod=slow")))
    assert [[line.function.name for line in row.stack[0].lines[-1:]] for row in result.rows] == [["a"], ["a"], ["given"], []]
    assert [(row.stack[0].address, *row[1:]) for row in result.rows] == [(row.stack[0].address, *row[1:]) for row in profile.rows]
    assert result.mappings == (unnamed.mapping._replace(flags=(7, 8, 9, 10)),)
    assert tuple(comment for comment in result.comments if not comment.startswith("#sp.source=")) == profile.comments
    assert result.but(rows=profile.rows, mappings=profile.mappings, comments=profile.comments) == profile


def test_a_report_names_addresses_only_when_told_where_to_look(unnamed):
    profile_at(unnamed).write(PROFILE)
    assert Report().value("a") == 0
    for option in (f"--binary={unnamed.mapping.file}", "--sysroot=/", "--debug-dir=."):
        report = Report(option)
        assert report.value("a") == 1 and "binary-unused" not in report.warnings, option


def test_a_binary_of_another_build_is_refused_by_spconv_and_a_warning_elsewhere(unnamed):
    program = unnamed.mapping.file
    profile_at(unnamed._replace(mapping=unnamed.mapping._replace(build_id="ab" * 20))).write(PROFILE)
    assert "not the build that was recorded" in refused("spconv", "--binary", program, PROFILE, "-o", "out")
    assert Report("--binary", program).warnings["binary-unused"].startswith(f"--binary {program} matches no mapping")
    assert "matches no mapping" in run("spmerge", "--binary", program, PROFILE, "-o", "out").stderr
    profile_at(unnamed).write("fitting")
    for sides in (["fitting", PROFILE], [PROFILE, "fitting"]):
        assert "matches no mapping" not in run("spdiff", "--binary", program, *sides).stderr


def test_a_mapping_that_spans_everything_names_nothing(unnamed):
    offset = unnamed.address - unnamed.mapping.start + unnamed.mapping.offset
    for limit in (0, 2**63 - 1):
        profile = profile_at(Location((), unnamed.mapping._replace(start=0, limit=limit, offset=0), offset))
        assert converted(profile) == profile


def test_a_profile_may_come_in_several_gzip_members_and_on_standard_input():
    data = Path(rich_profile().write("in")).read_bytes()
    half = len(data) // 2
    done = run("spconv", "-", "-o", "-", input=gzip.compress(data[:half]) + gzip.compress(data[half : 2 * half]) + gzip.compress(data[2 * half :]), text=False)
    Path("out").write_bytes(done.stdout)
    assert read_whole("out") == rich_profile() and b"wrote standard output: " in done.stderr
