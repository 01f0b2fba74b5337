"""gmon.out and callgrind.out, against gprof and callgrind_annotate."""
import math
from collections import Counter

from checks import *
from harness import *
from peers import *


def profiled(*flags):
    program = compiled("calls.c", "-pg", *flags)
    run(program)
    return program


def gprof_inflation(path):
    """
    gprof credits a function with the whole two-byte units that it has of a bin, divided by the
    mean width of a bin. That is a little under a whole number, so all its times are too long.
    """
    low, high, bins = struct.unpack_from("=xQQI", Path(path).read_bytes(), 20)
    width = (high - low) // 2 / bins
    return math.ceil(width) / width


@pytest.mark.timed
@pytest.mark.parametrize("flags", [("-fPIE", "-pie"), ("-fno-PIE", "-no-pie"), ("-O0",), ("-Os",)], ids=str)
def test_gmon_equals_gprof(flags):
    need("gprof")
    program = profiled(*flags)
    run("gprof", "-s", program, *["gmon.out"] * 20)
    inflation, rounding = gprof_inflation("gmon.out"), 0.005 + 1e-6  # it prints two decimals
    for path, runs in ("gmon.out", 1), ("gmon.sum", 20):
        report = converted(path, "--binary", program)
        primary = r"^\[\d+\] +\S+ +(\S+) +(\S+) +([\d+]*) +(\w+) (?:<cycle \d+> )?\["
        rows = re.findall(primary, run("gprof", "-b", program, path).stdout, re.M)
        assert {row[3] for row in rows} >= set(CALLS)
        for own, children, _, name in rows:
            assert report.value(name) / 1e9 * inflation == pytest.approx(float(own), abs=rounding)
            assert report.value(name, "inclusive") / 1e9 * inflation == pytest.approx(float(own) + float(children), abs=2 * rounding)
        assert_calls(runs)
        assert report.share("shared") > 80
        assert report.value("a", "inclusive") == pytest.approx(0.75 * report.value("shared"), abs=runs * 1e7)
        assert report.value("b", "inclusive") == pytest.approx(0.25 * report.value("shared") + report.value("countdown"), abs=runs * 1e7)
        assert "call counts" in report.warnings["estimate"]


@pytest.mark.timed
def test_gmon_fits_a_program_linked_by_gold():
    need("ld.gold")
    assert converted("gmon.out", "--binary", profiled("-fuse-ld=gold")).share("shared") > 80


@pytest.mark.parametrize("options", [
    (), ("--dump-instr=yes", "--collect-jumps=yes", "--cache-sim=yes"),
    ("--compress-strings=no", "--compress-pos=no"), ("--combine-dumps=yes", "--dump-every-bb=20000")], ids=str)
def test_callgrind_equals_callgrind_annotate(options):
    need("valgrind", "callgrind_annotate")
    command = (compiled("calls.c"), 1000)
    run("valgrind", "--tool=callgrind", "--callgrind-out-file=plain", *command)
    run("valgrind", "--tool=callgrind", "--callgrind-out-file=out", *options, *command)
    report = converted("out")
    assert "unread-lines" not in report.warnings and facts()["exact"] == "1"
    assert report.total == sum(map(int, re.findall(r"^totals: (\d+)", Path("out").read_text(), re.M)))

    def annotated(*arguments):
        text = run("callgrind_annotate", "--threshold=100", "--auto=no", *arguments, "plain").stdout
        return [(name, int(cost.replace(",", ""))) for cost, name in
                re.findall(r"^ *([\d,]+) \(.*?\)  \S*calls\.c:(\S+)", text, re.M)]

    own = Counter()
    for name, cost in annotated():
        own[name.split("'")[0]] += cost
    assert set(own) >= set(CALLS) and {name: report.value(name) for name in own} == own
    inclusive = dict(annotated("--inclusive=yes"))
    for name in "main", "a", "b", "shared", "even", "countdown":
        assert report.value(name, "inclusive") == inclusive[name]
    assert_calls()
    source = run("callgrind_annotate", "--auto=no", "plain", WORKLOADS / "calls.c").stdout
    hot = int(re.search(r"([\d,]+) .*hot line", source)[1].replace(",", ""))
    by_line = pprof_top("-lines", PROFILE)
    assert [flat for name, (flat, _) in by_line.items()
            if name.endswith(f"calls.c:{line_of('calls.c', 'hot line')}")] == [hot]
