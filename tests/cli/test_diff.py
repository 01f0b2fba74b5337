"""spdiff: its basic behaviour and output formats."""
import io
import random

from harness import *
from profiles import *


def diff(*arguments):
    data = json.loads(run("spdiff", "--format", "json", *arguments).stdout)
    data["changed"] = {row["name"]: row["verdict"] for row in data["rows"] if row["verdict"] != "noise"}
    data["codes"] = {warning["code"] for warning in data["warnings"]}
    return data


def write_side(folder, costs, runs=10, **options):
    generator = random.Random(folder)
    os.mkdir(folder)
    for i in range(runs):
        write_profile(f"{folder}/{i}", [(stack, ms(round(generator.gauss(cost, cost / 50))), {"run": f"{folder}{i}"}) for stack, cost in costs.items()], **options)


def test_costs_are_absolute_so_an_unchanged_function_is_not_reported():
    write_profile(f"{PROFILE}.old", [("main;a", ms(750)), ("main;b", ms(250))])
    write_profile(PROFILE, [("main;a", ms(750)), ("main;b", ms(500))])
    data = diff()
    assert data["changed"] == {"b": "increase"} and data["rows"][0]["new"] - data["rows"][0]["base"] == 250e6
    assert "single-run" in data["codes"] and "--repeat" in run("spdiff").stderr
    assert diff("--inclusive")["changed"] == {"b": "increase", "main": "increase"}


def test_names_addresses_lines_and_inlining_make_no_change():
    write_side("base", {"main:5;a:10": 750, "main:6;b:20": 250})
    write_side("new", {"main:9+a:14": 750, "main:10;b:24": 250}, binary="/opt/other", start=0x7000000, file="elsewhere/v2.c")
    assert diff("base", "new")["changed"] == diff("--inclusive", "base", "new")["changed"] == {}
    assert re.search(r"within noise, which could hide a change of up to", run("spdiff", "base", "new").stdout)


def test_static_functions_with_the_same_name_stay_separate():
    for name, second in (("base", 500), ("new", 900)):
        write_profile("x", [("init", ms(500), {"run": name})], file=f"/{name}/x.c")
        write_profile("y", [("init", ms(second))], file=f"/{name}/y.c")
        run("spmerge", "--drop-labels", "-o", name, "x", "y")
    assert [(row["file"], row["verdict"]) for row in diff("base", "new")["rows"]] == [("/new/y.c", "increase"), ("/new/x.c", "noise")]


def test_a_regression_has_its_path_and_added_functions_are_marked():
    write_side("base", {"main;p;a": 500, "main;q;a": 500, "main;gone": 100})
    write_side("new", {"main;p;a": 500, "main;q;a": 700, "main;fresh": 100})
    assert {row["name"]: row["presence"] for row in diff("base", "new")["rows"]} == {"a": "", "gone": "removed", "fresh": "added"}
    assert "main > q > a" in run("spdiff", "base", "new").stdout
    assert re.search(r"^\| .* \| added \| fresh \|", run("spdiff", "--format=markdown", "base", "new").stdout, re.M)
    assert next(csv.DictReader(io.StringIO(run("spdiff", "--format=csv", "base", "new").stdout)))["verdict"] == "increase"
    run("spdiff", "--format=pprof", "-o", "diff", "base", "new")
    (grown,) = [row for row in diff("base", "new")["rows"] if row["name"] == "a"]
    assert Decoded("diff").top()["a"][0] == grown["new"] - grown["base"]
    assert all((sample.values["cpu"] < 0) == ("pprof::base" in sample.labels) for sample in Decoded("diff").samples())


def test_the_gate_needs_a_change_that_is_both_significant_and_large():
    write_side("base", {"a": 900, "b": 100})
    write_side("same", {"a": 900, "b": 100})
    write_side("new", {"a": 900, "b": 150})
    run("spdiff", "--fail-above", 0, "base", "same")
    run("spdiff", "--fail-above", 10, "base", "new")
    run("spdiff", "--fail-above", 1, "new", "base")
    assert "b has grown" in run("spdiff", "--fail-above", "3%", "base", "new", status=1).stderr


def test_summed_runs_count_as_their_mean():
    write_side("runs", {"a": 1000})
    run("spmerge", "-o", "apart", "runs")
    run("spmerge", "--drop-labels", "-o", "folded", "runs")
    for side in ("apart", "folded"):
        data = diff("runs", side)
        assert data["total"]["new"] == data["total"]["base"] and data["runs"]["new"] == 10 and not data["changed"]
    assert diff("runs", "apart")["total"] == diff("runs", "runs")["total"]


def test_exact_counts_need_no_sampling_error():
    for name, calls in (("base", 1000), ("new", 1001)):
        write_profile(name, [("f", [calls]), ("g", [5])], metrics=["calls/count"])
    data = diff("base", "new")
    assert data["changed"] == {"f": "increase"} and data["total"]["low"] == data["total"]["high"] == 1 and not data["codes"]


def test_sides_without_a_common_metric_are_refused():
    write_profile("cpu", [("main", ms(1))])
    write_profile("heap", [("main", [8])], metrics=["inuse_space/bytes"])
    assert "inuse_space" in refused("spdiff", "cpu", "heap")


@pytest.mark.parametrize("path,metric,total", corpus("pprof"))
def test_a_diff_with_itself_is_empty(path, metric, total):
    data = diff("--metric", metric, path, path)
    assert not data["changed"] and data["total"]["verdict"] == "noise" and data["total"]["base"] == total


@pytest.mark.parametrize("has_source", [True, False])
def test_lines_are_matched_though_they_have_shifted(has_source):
    if has_source:
        Path("old.c").write_text("main() {\nparse();\nloop;\nprint();\n")
        Path("new.c").write_text("main() {\ncheck();\n\nparse();\nloop;\nprint();\n")
    write_side("base", {"main:2;parse": 300, "main:3": 500, "main:4;print": 200}, file="old.c")
    write_side("new", {"main:2;check": 100, "main:4;parse": 300, "main:5": 500, "main:6;print": 400}, file="new.c")
    data = diff("--source", "main", "base", "new")
    assert [(row["base_line"], row["line"], row["verdict"]) for row in data["rows"]] == [(0, 2, "increase"), (2, 4, "noise"), (3, 5, "noise"), (4, 6, "increase")]
    assert ("lines-inferred" in data["codes"]) != has_source


def test_many_functions_and_long_ones_are_compared_by_line():
    samples = [(f"f{i}:2", ms(20)) for i in range(3000)]
    write_profile("base", samples + [(f"long:{line};c{line}", ms(20)) for line in range(2, 5002)])
    write_profile("new", samples + [("long:2;first", ms(900))] + [(f"long:{line + 1};c{line}", ms(20)) for line in range(2, 5002)])
    rows = diff("--source", "^(f[0-9]+|long)$", "base", "new")["rows"]
    assert len(rows) == 8001
    assert [(row["base_line"], row["line"]) for row in rows if row["name"] == "long"] == [(0, 2)] + [(line, line + 1) for line in range(2, 5002)]


def test_every_view_of_a_difference_shows_net_change():
    write_profile("base", [("main:2;a:5", ms(600)), ("main:3;b:8", ms(400))], binary="/old/prog", file="/old/p.c", build_id="aa")
    write_profile("new", [("main:4;a:7", ms(900)), ("main:5;b:10", ms(200))], binary="/new/prog", file="/new/p.c", build_id="bb")
    run("spdiff", "--format=pprof", "-o", "diff", "base", "new")
    report = Report("diff")
    assert {row["name"]: (row["self"], row["inclusive"]) for row in report.rows} == Decoded("diff").top() and len(report.rows) == 3
    assert [row["self"] for row in Report("--by=file", "diff").rows] == [10**8]
    assert re.search(r"-200 ms +-20.0%", run("sprep", "diff").stdout)
    for kind in ("svg", "speedscope", "folded"):
        run("spexport", "--to", kind, "-o", kind, "diff")
    boxes = re.findall(r'<title>(\w+) \((.*?),.*? x="(.*?)" .*?width="(.*?)"', Path("svg").read_text())
    assert [(name, net, round(float(x)), round(float(x) + float(width), -1)) for name, net, x, width in boxes] == [("main", "100 ms", 10, 1190), ("a", "300 ms", 10, 720), ("b", "-200 ms", 718, 1190)]
    assert [part["weights"] for part in json.loads(Path("speedscope").read_text())["profiles"]] == [[3 * 10**8], [2 * 10**8]]
    assert Path("folded").read_text() == "main;a 300000000\nmain;b -200000000\n"


def test_a_command_that_fails_ends_the_comparison():
    assert "failed with status 3" in refused("spdiff", "--run", "true", "exit 3")


def test_sides_that_were_recorded_differently_are_compared_by_a_shared_metric_with_warnings():
    write_profile("base", [("main", [*ms(500), 9 * 10**8], {"run": "r"})], metrics=["samples/count", "cpu/nanoseconds", "wall/nanoseconds"], comments=["sp.r.engine=perf"])
    write_profile("new", [("main", ms(700), {"run": "r"})], comments=["sp.r.engine=ptrace"])
    data = diff("base", "new")
    assert (data["metric"], data["total"]["base"], data["total"]["new"]) == ("cpu", 500e6, 700e6) and {"metric", "engines"} <= data["codes"]
    assert not {"metric", "engines"} & diff("base", "base")["codes"]


def test_functions_that_the_linker_folded_are_one_row_on_both_sides():
    write_profile("base", [(["main", "left"], ms(300)), (["main", "right"], ms(200))])
    write_profile("new", [(["main", "left | right"], ms(500))], symbols={"left | right": "left"})
    assert [(row["name"], row["base"], row["new"]) for row in diff("base", "new")["rows"] if row["new"] or row["base"]] == [("left | right", 500e6, 500e6)]
    assert Report("--focus", "^right$", "new").total == 500e6


def test_the_shell_that_waits_for_a_command_is_not_counted():
    run("spdiff", "--run", "--wall", "--repeat=1", "--keep=kept", "sleep 0.1; true", "true")
    assert [row["name"] for row in Report("--by-label=comm", "--tagfocus=state=sleeping", "kept/base").rows if row["name"] in ("sh", "sleep")] == ["sleep"]
