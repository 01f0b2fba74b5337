"""spdiff as a gate: its three answers, and what it blames."""
import io

from harness import *
from profiles import *

STEADY = [1, 1.01, 0.99, 1.005, 0.995]
NOISY = [1, 1.17, 0.86, 1.08, 0.92]
WALL = ("samples/count", "cpu/nanoseconds", "wall/nanoseconds")


def write_runs(folder, costs, speeds=STEADY, elapsed=None, max_rss=None, comments=(), width=1, **options):
    """A run for each of `speeds`, which scales all its times. Each cost fills `width` metrics."""
    os.mkdir(folder)
    for i, speed in enumerate(speeds):
        name = f"{folder}{i}"
        known = {"elapsed": elapsed and round(elapsed * speed * 10**6), "max_rss": max_rss and max_rss << 20}
        samples = [(stack, ms(round(cost * speed)) + ms(round(cost * speed))[1:] * (width - 1), {"run": name}) for stack, cost in costs.items()]
        facts = [f"{key}={value}" for key, value in known.items() if value] + list(comments)
        write_profile(f"{folder}/{i}", samples, comments=[f"sp.{name}.{fact}" for fact in facts], bare=r"\[.*", **options)


def gate(*options, limit=5, sides=("base", "new")):
    done = run("spdiff", "--format=json", "--fail-above", limit, *options, *sides, status=None)
    data = json.loads(done.stdout)
    assert done.returncode == (data["gate"] == "fail"), done.stderr
    return {**data, "stderr": done.stderr, "warned": {warning["code"]: warning["message"] for warning in data["warnings"]}}


def test_there_are_three_answers():
    for name, cost, speeds in (("base", 1000, STEADY), ("same", 1000, STEADY), ("noisy", 1000, NOISY), ("new", 1200, STEADY)):
        write_runs(name, {"main;a": cost}, speeds)
    assert [gate(sides=("base", side))["gate"] for side in ("same", "noisy", "new")] == ["pass", "unsure", "fail"]
    for side, status in (("same", 0), ("noisy", 3), ("new", 1)):
        run("spdiff", "--fail-above=5", "--fail-unsure", "base", side, status=status)
    needed = gate(sides=("base", "noisy"))["runs_needed"]
    assert re.search(f"Gate: unsure.* About {needed} runs per side", run("spdiff", "--fail-above=5", "base", "noisy").stdout)
    write_runs("more", {"main;a": 1000}, NOISY * (needed // 5 + 1))
    assert needed < 100 and gate(sides=("base", "more"))["gate"] == "pass"
    assert json.loads(run("spdiff", "--format=json", "base", "new").stdout)["gate"] is None
    assert "--fail-above" in refused("spdiff", "--fail-unsure", "base", "new")
    assert "--run" in refused("spdiff", "--fail-above=5", "--until-sure=1", "base", "new")


def test_one_run_per_side_can_fail_but_not_pass():
    for cost in (10_000, 10_200, 11_000):
        write_profile(str(cost), [("main;a", ms(cost))])
    answers = [gate(sides=(10_000, cost)) for cost in (10_000, 10_200, 11_000)]
    assert [(data["gate"], data["doubt"]) for data in answers] == [("unsure", "single-run")] * 2 + [("fail", None)]
    write_profile("exact", [("main;a", [7])], metrics=["calls/count"])
    assert gate(limit=0, sides=("exact", "exact"))["gate"] == "pass"


def test_cost_that_spreads_over_callees_is_blamed_once_on_its_caller():
    rest = {f"main:2;parse:7;p{i}": 95 for i in range(10)} | {"main:3;emit:20;format:31": 40}
    write_runs("base", rest | {"main:3;emit:20;format:33": 10}, NOISY)
    write_runs("new", rest | {f"main:3;emit:20;format:33;sprintf;inner;s{i}": 9.7 for i in range(30)}, NOISY)
    data = gate(limit=20)
    assert data["total"]["verdict"] == "noise" and "format has grown" in data["stderr"]
    assert [(cause["name"], cause["line"], cause["callee"]) for cause in data["causes"]] == [("format", 33, "sprintf")]
    assert re.search(r"Cause: format, .* prog.c:33, in a new call to sprintf", run("spdiff", "base", "new").stdout)


def test_two_regressions_are_two_causes():
    write_runs("base", {"main;p;a": 300, "main;q;b": 300, "main;c": 400})
    write_runs("new", {"main;p;a": 500, "main;q;b": 450, "main;c": 400})
    assert [cause["name"] for cause in gate()["causes"]] == ["a", "b"]


@pytest.mark.parametrize(
    "changed",
    [{"main;renamed;leaf": 300, "main;renamed": 300}, {"main;other;work;leaf": 300, "main;other;work": 300}, {"main;leaf": 300, "main": 300}, {"main;faster": 200}],
    ids=["renamed", "called-elsewhere", "inlined", "replaced"],
)
def test_cost_that_only_moved_is_not_a_regression(changed):
    write_runs("base", {"main;work;leaf": 300, "main;work": 300, "main;other": 400})
    write_runs("new", changed | {"main;other": 400})
    data = gate()
    assert data["gate"] == "pass" and not data["causes"]


def test_a_new_name_does_not_excuse_growth():
    write_runs("base", {"main;work": 600, "main;other": 400})
    write_runs("new", {"main;renamed": 800, "main;other": 400})
    assert gate()["gate"] == "fail"


@pytest.mark.parametrize("outlier_side", ["base", "new"])
@pytest.mark.parametrize("cost, answer", [(1000, "pass"), (2000, "fail")])
def test_an_outlier_neither_hides_a_regression_nor_makes_one(outlier_side, cost, answer):
    for side, own in (("base", 1000), ("new", cost)):
        write_runs(side, {"main;a": own}, [1, 1.01, 3, 0.99, 1] if side == outlier_side else STEADY)
    data = gate()
    assert data["gate"] == answer and data["runs"] == {"base": 5, "new": 5}
    assert re.match(rf"{outlier_side}: .*run 3 \([36].00 s\)", data["warned"]["odd-run"])
    assert data["total"]["low"] <= cost * 1e6 - 1e9 <= data["total"]["high"]


@pytest.mark.parametrize("rounds, answer", [(2, "unsure"), (8, "fail")])
def test_a_build_that_is_often_slow_does_not_pass(rounds, answer):
    write_runs("base", {"main;a": 1000}, STEADY * rounds)
    write_runs("new", {"main;a": 1000}, [1, 1.01, 3, 0.99, 1] * rounds)
    assert gate()["gate"] == answer


def test_verdicts_and_intervals_agree():
    write_runs("base", {"main;a": 1000}, [1, 1.03, 0.97])
    for cost in range(1000, 1200, 20):
        write_runs(str(cost), {"main;a": cost}, [1, 1.03, 0.97])
        data = gate(sides=("base", cost))
        for change in (data["total"], *data["rows"]):
            assert (change["verdict"] == "noise") == (change["low"] <= 0 <= change["high"])
    assert "not significant (+10.0%; 95% CI +0.0% to" in run("spdiff", "base", 1100).stdout


def test_the_undetected_change_covers_growth_that_is_spread_thin():
    write_runs("base", {f"main;f{i}": 100 for i in range(10)}, NOISY)
    write_runs("new", {f"main;f{i}": 115 for i in range(10)}, NOISY)
    assert float(re.search(r"could hide .*\(([\d.]+)% of the total\)", run("spdiff", "base", "new").stdout)[1]) > 15


@pytest.mark.parametrize("blind", ["[truncated];deep", "[unsampled]", "[kernel]", "main+0x40"])
@pytest.mark.parametrize("option", ["--focus", "--show"])
def test_a_filter_cannot_hide_a_blind_spot(blind, option):
    stack = [blind] if "+" in blind else blind
    os.mkdir("base"), os.mkdir("new")
    for i, speed in enumerate(STEADY):
        seen = ("work;a", ms(round(1000 * speed)))
        write_profile(f"base/{i}", [seen])
        write_profile(f"new/{i}", [seen, (stack, ms(920))], bare=r"\[.*")
    data = gate(option, "^work$")
    assert (data["gate"], data["doubt"]) == ("unsure", "blind-spot")
    assert re.search(r"new: 4[78].*% of the total before filtering", data["stderr"])
    assert gate(option, "^work$", sides=("new", "new"))["gate"] == "pass"
    assert "before filtering" in run("sprep", option, "^work$", "new/0").stderr
    assert "before filtering" in run("spexport", "--to=folded", "-o", "out", option, "^work$", "new/0").stderr


def test_stacks_that_are_no_longer_truncated_are_not_a_regression():
    write_runs("base", {"main;a": 1000, "[truncated];deep": 900})
    write_runs("new", {"main;a": 1000, "main;deep": 900})
    assert gate("--focus", "^main$")["doubt"] == "blind-spot" and gate()["gate"] == "pass"


def test_nothing_passes_on_missing_data():
    write_runs("base", {"main;a": 1000})
    write_runs("new", {"main;b": 1000})
    write_runs("partial", {"main;a": 500}, comments=["warning.partial=a checkpoint"])
    for option in ("--focus=typo", "--show=typo", "--tagfocus=typo", "--ignore=main"):
        assert "nothing to check" in run("spdiff", "--fail-above=5", option, "base", "new", status=2).stderr
    assert gate("--focus=^a$")["doubt"] == "empty" and gate(sides=("base", "partial"))["doubt"] == "incomplete"
    assert "did not record it" in refused("spdiff", "--metric=elapsed", "base", "new")


def test_elapsed_time_and_memory_are_in_every_format():
    write_runs("base", {"main;a": 1000}, elapsed=1000, max_rss=100)
    write_runs("new", {"main;a": 1000}, elapsed=2000, max_rss=50)
    data = gate()
    assert (data["gate"], data["elapsed"]["verdict"], data["max_rss"]["verdict"]) == ("unsure", "increase", "decrease")
    assert "elapsed time has grown" in gate("--metric=elapsed")["stderr"]
    row = next(csv.DictReader(io.StringIO(run("spdiff", "--format=csv", "--fail-above=5", "base", "new").stdout)))
    assert (row["gate"], row["elapsed_new"], row["max_rss_verdict"]) == ("unsure", "2000000000", "decrease")
    run("spdiff", "--format=pprof", "-o", "diff", "base", "new")
    pages = [run("spdiff", "--format", kind, "base", "new").stdout for kind in ("text", "markdown", "html")]
    for page in (*pages, "\n".join(Decoded("diff").comments)):
        assert "Elapsed time per run: 1.00 s to 2.00 s, an increase" in page and "100 MiB to 50.0 MiB, a decrease" in page


def test_work_that_is_spread_over_threads_is_judged_by_elapsed_time():
    write_runs("base", {"main;a": 1000}, elapsed=1000, metrics=WALL, width=2)
    write_runs("new", {"main;join": 500, "worker;a": 1000}, elapsed=500, metrics=WALL, width=2)
    assert gate()["gate"] == "pass" and gate("--metric=wall")["gate"] == "fail"
    assert re.search("\nElapsed time .*decrease.*\nWall time summed over threads", run("spdiff", "base", "new").stdout)


def test_a_recorded_elapsed_metric_is_compared_by_function():
    options = {"metrics": (*WALL, "elapsed/nanoseconds"), "width": 3, "extra": [(14, "wall")]}
    write_runs("base", {"main;a": 500, "main;b": 500}, elapsed=1000, **options)
    write_runs("new", {"main;a": 500, "main;b": 700}, elapsed=1200, **options)
    data = gate("--metric=elapsed")
    assert data["metric"] == "elapsed" and "b has grown" in data["stderr"]
    assert (gate()["metric"], gate()["headline"], gate()["gate"]) == ("wall", "elapsed", "fail")


def test_runs_are_added_until_there_is_an_answer_or_no_time(monkeypatch):
    os.mkdir("scratch")
    monkeypatch.setenv("TMPDIR", "scratch")
    data = gate("--run", "--metric=elapsed", "--repeat=1", "--until-sure=100", limit=1000, sides=("sleep 0.05", "sleep 0.05"))
    assert data["gate"] == "pass" and data["runs"]["new"] > 1
    data = gate("--run", "--metric=elapsed", "--repeat=1", "--until-sure=0.001", sides=("sleep 0.1", "true"))
    assert data["gate"] == "unsure" and data["runs"]["new"] == 1
    assert not list(Path("scratch").iterdir())


@pytest.mark.parametrize("base, new, answer", [
    ("status=0", "signal=11", "fail"), ("status=0", "status=1", "fail"), ("status=0", "stopped=1", "fail"), ("stopped=1", "stopped=1", "unsure"),
    ("signal=6", "signal=6", "unsure"), ("status=1", "status=0", "unsure"), ("status=0", "warning.child-crashed=a child", "unsure"),
    ("status=1", "status=1", "pass")])
def test_a_faster_side_passes_only_if_it_ended_as_the_base_did(base, new, answer):
    write_runs("base", {"main;a": 1000}, comments=[base])
    write_runs("new", {"main;a": 500}, comments=[new])
    data = gate()
    assert data["gate"] == answer and (answer == "pass" or data["doubt"] == "ending")


def test_nothing_passes_while_another_measure_has_grown_past_the_limit():
    for name, memory in ("base", 100), ("little", 104), ("new", 290):
        write_runs(name, {"main;a": 1000}, max_rss=memory)
    assert gate(sides=("base", "little"))["gate"] == "pass" and gate()["gate"] == "unsure"
    assert re.search("Gate: unsure.*Peak memory, which is not gated, has grown by more than 5%", run("spdiff", "--fail-above=5", "base", "new").stdout, re.I)


def test_a_warnings_share_is_that_of_the_whole_side():
    write_runs("base", {"main;a": 1000})
    write_runs("new", {"main;a": 1000})
    write_profile("new/4", [("[truncated];a", ms(1000), {"run": "new4"})], bare=r"\[.*")
    assert re.search(r"new: 20(\.0)?% of the total", gate()["warned"]["truncated"])
