"""Intervals lie end to end on one clock, in every tool."""
import gzip
import itertools

from harness import *
from histories import *

MS = 10**6


@pytest.fixture(autouse=True)
def utc(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")


def write_minutes(folder="a", start=NOON, count=4, **options):
    """In minute i, only the function mI runs, for a tenth of the time."""
    return [write_interval(folder, start + 60 * SECOND * i, {f"main;m{i}": 100}, **options) for i in range(count)]


def names(*arguments):
    return sorted(row["name"] for row in Report(*arguments).rows if row["self"])


def test_the_intervals_of_a_recording_are_one_run_on_one_axis():
    write_minutes()
    report = Report("--timeline", "a")
    assert report.data["runs"] == 1 and "repeated-run" not in report.warnings
    assert {row["name"]: round(row["start"] / 60e9) for row in report.rows} == {"m0": 0, "m1": 1, "m2": 2, "m3": 3}
    assert names("a", "--time", "60:180") == ["m1", "m2"]
    assert "repeated-run" in Report("a", "a").warnings


def test_restarts_and_hosts_line_up_by_the_clock_and_repeats_stay_overlaid():
    write_minutes(count=2)
    write_minutes(start=NOON + 600 * SECOND, count=2, run="restarted")
    write_minutes("b", start=NOON + 60 * SECOND, count=1, run="other")
    write_timed_profile("plain", {"prog": [("main;plain", 50)]}, run="plain")
    assert Report("a", "b").data["runs"] == 3
    assert [names("a", "b", "--time", span) for span in ("60:120", "120:600", "660:")] == [["m0", "m1"], [], ["m1"]]
    assert names("a", "plain", "--time", ":1") == ["m0", "plain"]
    assert "each of these runs counts from its own start" in refused("sprep", "a", "plain", "--time", "12:00..12:01")
    assert {row["name"]: row["comm"] for row in Report("a", "b", "--by-label", "run").rows}["other"] == "b/2027-01-15T12-01-00.000Z.pb.gz"


@pytest.mark.parametrize("zone, span, expected", [
    ("UTC", "12:01..12:03", "12"), ("UTC", "12:02:00..", "23"), ("UTC", "..12:01", "0"), ("UTC", "12:01-12:02", "1"), ("UTC", "12:01:12:02", "1"),
    ("UTC", "11:00..12:01", "0"), ("UTC", "..15:00", "0123"), ("UTC", "2027-01-15", "0123"), ("UTC", "2027-01-14", ""), ("UTC", "2027-01-16..", ""),
    ("UTC", "2027-01-15T12:03..2027-01-15", "3"), ("UTC", "2027-01-15 12:01..12:02", "1"), ("UTC", "2027-01-15T13:01+01:00..2027-01-15T12-02-00.000Z", "1"),
    ("EST5", "07:01..07:02", "1"), ("EST5", "12:01Z..12:02Z", "1"), ("NZT-13", "2027-01-16", "0123"),
])
def test_a_range_on_the_clock(monkeypatch, zone, span, expected):
    write_minutes()
    run("spmerge", "-o", "sum", "a")
    monkeypatch.setenv("TZ", zone)
    assert names("a", "--time", span) == names("sum", "--time", span) == [f"m{digit}" for digit in expected]


def test_a_time_of_day_is_on_the_last_day_that_has_it():
    write_interval("a", NOON, {"first": 100})
    write_interval("a", NOON + 60 * SECOND, {"only": 100})
    write_interval("a", NOON + 86400 * SECOND, {"second": 100})
    assert names("a", "--time", "12:00..12:01") == ["second"]
    assert names("a", "--time", "13:00..12:01") == ["second"]


@pytest.mark.parametrize("span", ["12:00", "25:00..26:00", "12:00:00:12:05", "2027-13-01", "12:00..soon", ".."])
def test_a_bad_range_is_refused(span):
    write_minutes()
    assert span in refused("sprep", "a", "--time", span)


def test_a_range_reads_only_its_own_files_and_keeps_the_axis():
    files = write_minutes(count=6)
    for file in (*files[:2], *files[4:]):
        file.write_text("damaged")
    for span in ("121:240", "12:02:01..12:04"):
        assert {row["name"]: round(row["start"] / 60e9) for row in Report("a", "--timeline", "--time", span).rows} == {"m2": 2, "m3": 3}
        assert Report("a", "--history", "--time", span).total == 12 * SECOND
    assert files[0].name in refused("sprep", "a")


def test_two_recorders_may_share_a_folder():
    write_minutes(count=2)
    write_interval("a", NOON + SECOND, {"other": 100}, run="other")
    assert names("a", "--time", "1.1:2") == ["m0", "other"]


def test_time_without_a_timestamp_stays_in_its_interval():
    write_interval("a", NOON, {"f": 100}, untimed=500)
    write_interval("a", NOON + 60 * SECOND, {"f": 100}, untimed=500)
    write_interval("a", NOON + 600 * SECOND, {"f": 100})
    run("spmerge", "-o", "sum", "a")
    whole, half = Report("sum", "--time", "60:120"), Report("sum", "--time", "90:")
    assert (whole.value("[kernel]"), half.value("[kernel]")) == (30 * SECOND, 15 * SECOND)
    assert "untimed" in half.warnings and "untimed" not in whole.warnings


@pytest.mark.parametrize("flags", [[], ["--drop-labels"]])
def test_a_merge_of_intervals_is_associative(flags):
    files = write_minutes(start=NOON + 123_456, untimed=5, comments=[memory_comment(NOON, 9)]) + write_minutes("b", start=NOON - 90 * SECOND, run="b")
    run("spmerge", *flags, "-o", "all", *files)
    run("spmerge", "-o", "late", *files[2:4])
    run("spmerge", *flags, "-o", "rest", *files[:2], *files[4:])
    run("spmerge", *flags, "-o", "both", "late", "rest")
    assert Path("all").read_bytes() == Path("both").read_bytes()


def test_a_large_merge_has_the_same_bytes_on_any_number_of_cpus():
    draw = random.Random(1)
    for name in "ab":
        stacks = [";".join(f"f{draw.randrange(3)}" for _ in range(draw.randrange(1, 24))) for _ in range(6000)]
        write_profile(name, [(stack, ms(1), {"run": name}) for stack in stacks])
    run("spmerge", "-o", "many", "a", "b")
    run("taskset", "-c", min(os.sched_getaffinity(0)), "spmerge", "-o", "one", "b", "a")
    assert Path("one").read_bytes() == Path("many").read_bytes() and Path("one").read_bytes().count(b"\x1f\x8b\x08") > 2
    samples = [(tuple(reversed(sample.names)), sample.labels["run"]) for sample in Decoded("many").samples()]
    callers = [stack[:3] for stack, _ in samples]
    assert len(samples) == len(set(samples)) and len([*itertools.groupby(callers)]) == len(set(callers))
    assert Report("many").rows == Report("a", "b").rows and Report("many").total == 12000 * MS


def test_the_folders_of_release_1_1_0_lie_end_to_end_too():
    for i in range(3):
        Path("a").mkdir(exist_ok=True)
        write_profile(Path("a", name_of(NOON + i * SECOND)), [(f"m{i}", ms(9), {"run": f"r{i}"})], extra=[(9, NOON + i * SECOND), (10, SECOND)])
    assert names("a", "--time", "1:2") == ["m1"]


def test_spdiff_takes_each_side_as_one_run_of_the_same_length():
    write_history("monday", count=6)
    write_history("tuesday", count=2, start=NOON + 86400 * SECOND, costs=changing(0, {"main:3;expire:41": 450}))
    write_history("tuesday", count=1, start=NOON + 90000 * SECOND, costs=changing(0, {"main:3;expire:41": 450}), options=lambda minute: {"run": "again"})
    for arguments in (["monday", "tuesday"], ["--base-time", "2027-01-15", "--time", "2027-01-16", "monday", "tuesday"]):
        data = json.loads(run("spdiff", "--format=json", *arguments).stdout)
        assert data["runs"] == {"base": 1, "new": 1} and data["total"]["base"] == pytest.approx(180e9, rel=0.02)
        assert [cause["name"] for cause in data["causes"]] == ["expire"]


def test_an_export_of_a_range_has_its_time():
    write_minutes()
    header = Decoded(export("pprof", "a", "--time", "12:01..12:03")).fields
    assert (header[9], header[10]) == ([NOON + 60 * SECOND], [120 * SECOND])


def test_an_export_for_pyroscope_fits_its_limits_and_keeps_the_total():
    draw = random.Random(2)
    samples = [(f"main;hot;{draw.randrange(200)};{draw.randrange(200)}", ms(1), {"tid": tid}) for tid in range(24000)] + [("main;large", ms(9000))]
    write_profile(PROFILE, samples)
    assert "--to pyroscope" in run("spexport", "-o", "plain.pb.gz").stderr
    assert "[small calls]" in run("spexport", "--to", "pyroscope", "-o", "fitted").stderr
    fitted = Decoded("fitted")
    assert len(fitted.fields[2]) <= 16000 and len(gzip.decompress(Path("fitted").read_bytes())) <= 2 << 20
    assert not any(sample.labels for sample in fitted.samples())
    assert {name: fitted.top()[name] for name in ("main", "hot", "large")} == {"main": (0, 33000 * MS), "hot": (0, 24000 * MS), "large": (9000 * MS, 9000 * MS)}
