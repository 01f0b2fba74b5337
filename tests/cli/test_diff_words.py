"""How spdiff words its findings, in each format."""
from comparisons import *
from harness import *
from profiles import write_profile

LIMIT = "The limit is 5% of the base total"


@pytest.mark.parametrize("new, sentence, stderr", [
    ({"a": 400, "b": 400}, f"pass. {LIMIT}, and any growth is ruled out.", ""),
    ({"a": 550, "b": 500}, f"pass. {LIMIT}, and growth of more than 50 (5.0%) is ruled out.", ""),
    ({"a": 551, "b": 500}, f"fail. {LIMIT}, and a has grown by 51 (5.1%).", "spdiff: a has grown by more than 5% of the base total\n"),
    ({"a": 530, "b": 530}, f"fail. {LIMIT}, and the total has grown by 60 (6.0%).", "spdiff: the total has grown by more than 5% of the base total\n"),
], ids=["less", "at-the-limit", "past-the-limit", "only-in-sum"])
def test_the_limit_is_a_share_of_the_base_total(new, sentence, stderr):
    write_counts("base", {"a": 500, "b": 500})
    write_counts("new", new)
    done = run("spdiff", "--fail-above=5", "base", "new", status=1 if stderr else 0)
    assert (done.stdout.splitlines()[3], done.stderr) == (f"Gate: {sentence}", stderr)


def test_a_limit_on_elapsed_time_is_a_share_of_the_bases():
    write_labelled_runs("base", [{"a": 100}] * 2, {"elapsed": [2 * 10**9] * 2, "max_rss": [2**30] * 2})
    write_labelled_runs("new", [{"a": 100}] * 2, {"elapsed": [3 * 10**9] * 2, "max_rss": [2**30] * 2})
    lines = report_lines("--metric=elapsed", "--fail-above=40", status=1)
    assert [line.split(" (")[0] for line in lines[2:5]] == [
        "Elapsed time per run: 2.00 s to 3.00 s, an increase", "CPU time per run: 100 ms to 100 ms, within noise", "Peak memory per run: 1.00 GiB to 1.00 GiB, within noise"]
    assert lines[5] == "Gate: fail. The limit is 40% of the base's elapsed time, and elapsed time has grown by 1.00 s (50.0%)."
    assert lines[-1].startswith("1 function is within noise, which could hide a change of up to 8.61 ms (8.6% of the total)")  # 4.303 * 2 ms


STEADY = [{"work": 1000}] * 5
DOUBTS = {
    # 2.776 * 100 ms / sqrt(5), and 5 * (44.7 * 2.8 / 50)^2 + 2 = 33 runs.
    "noise": (STEADY, [{"work": cost} for cost in (900, 900, 1000, 1100, 1100)], {}, "noise could hide growth of up to 124 ms (12.4%). About 40 runs per side would decide it."),
    "odd-runs": (STEADY, STEADY[:3] + [{"work": 3000}] * 2, {}, "About twice the runs would show whether the build causes them."),
    "single-run": (STEADY[:1], STEADY[:1], {}, "(sprec --repeat 10, or spdiff --run)."),
    "empty": (STEADY, [{"other": 1000}] * 5, {}, "inlined or stripped, or the run too short?"),
    "incomplete": (STEADY, STEADY, {"warning.cut": ["cut short"]}, "record it again."),
    # 2.306 * sqrt(2 * 4 / 5) ms.
    "blind-spot": ([{"work": 1000, "[unsampled]": 100}] * 5, [{"work": 1000, "[unsampled]": 300}] * 5, {},
                   "went from 100 ms to 300 ms (+/- 2.92 ms). See the warnings, and compare without any filter."),
}


@pytest.mark.parametrize("doubt", DOUBTS)
def test_an_unsure_gate_gives_the_reason_and_the_next_step(doubt):
    base, new, facts_of_new, ending = DOUBTS[doubt]
    write_labelled_runs("base", base, bare=r"\[.*")
    write_labelled_runs("new", new, facts_of_new, bare=r"\[.*")
    done = run("spdiff", "--format=json", "--fail-above=5", "--focus=work", "base", "new")
    data, message = json.loads(done.stdout), done.stderr.splitlines()[-1]
    assert (data["doubt"], data["runs_needed"]) == (doubt, 40 if doubt == "noise" else None)
    assert message.startswith(f"spdiff: Gate: unsure. {LIMIT}; ") and message.endswith(ending)


def test_an_unsure_gate_is_printed_once():
    write_labelled_runs("base", STEADY)
    shown = run("spdiff", "--fail-above=0", "base", "base")
    assert "even many more runs may not decide it" in shown.stdout and shown.stderr == ""
    written = run("spdiff", "--fail-above=0", "-o", "report", "base", "base")
    assert written.stdout == "" and "Gate: unsure" in written.stderr and Path("report").read_text() == shown.stdout


def test_equal_counts_are_no_change():
    for side in ("base", "new"):
        write_counts(side, {"a": 5, "b": 5})
    assert [line for line in report_lines() if line] == [
        "Base: base (1 run)", "New: new (1 run)", "calls per run: 10 to 10, no change (+0.0%; 95% CI +0.0% to +0.0%)", "No significant change: 2 functions are within noise."]


def test_a_base_of_zero_has_no_percentages():
    write_counts("base", {"main;a": 1})
    write_counts("new", {"main;a": 1, "main": 5})
    assert report_lines("--ignore=^a$")[2] == "calls per run: 0 to 5, an increase"
    assert "0 5 +5 0 from 0 main prog.c:1" in report_lines()


def test_the_undetected_change_covers_callees_and_decreases():
    write_labelled_runs("base", [{"main;a": 200, "main;b": 200, "gone": 600}])
    write_labelled_runs("new", [{"main;a": 190, "main;b": 194}])
    # main has lost 16 ms, +/- 1.96 * sqrt(784).
    assert report_lines()[-1] == "2 other functions are within noise; sampling error alone could hide a change of up to 70.9 ms (7.1% of the total)."


def test_rows_are_sorted_by_significance_then_change_then_cost():
    write_labelled_runs("base", [{"main;small": 100, "main;large": 900, "main;noisy": 90000, "main;up": 10, "main;down": 300}])
    write_labelled_runs("new", [{"main;small": 100, "main;large": 900, "main;noisy": 90300, "main;up": 110, "main;down": 100}], binary="/new/app")
    assert fields_of(compared()["rows"], "name", "library") == [(name, "app") for name in ("down", "up", "noisy", "large", "small")]


def test_text_has_25_rows_and_data_has_all_by_default():
    write_counts("base", {f"f{i}": 100 for i in range(30)})
    write_counts("new", {f"f{i}": 99 - i for i in range(30)})
    for options, count in (((), 25), (["-n3"], 3), (["-n0"], 30)):
        lines = report_lines(*options)
        assert sum(line.startswith("100 ") for line in lines) == count
        assert lines[-1].startswith("100 99 " if count == 30 else f"{30 - count} more changed significantly")
    assert [len(compared(*options)["rows"]) for options in ((), ["-n3"], ["-n0"])] == [30, 3, 30]
    assert "Base New Change +/- Verdict Function (inclusive) Where" in report_lines("--inclusive")


def test_a_terminal_has_growth_in_red_and_savings_in_green():
    write_counts("base", {"up": 100, "down": 500})
    write_counts("new", {"up": 200, "down": 100})
    shown = on_terminal("spdiff", "--fail-above=5", "base", "new", columns=200)
    for words, colour in (("a decrease", 32), ("Gate: fail", 31), (r"\+100.0%", 31), ("-80.0%", 32)):
        assert re.search(rf"\x1b\[(\d;)?{colour}m.*{words}", shown), words


def test_a_page_and_a_profile_carry_the_findings():
    for side, cost in (("base", 100), ("new", 200)):
        Path(f"{side}.c").write_text(f"the {side} source\n")
        write_profile(side, [("a", [cost], {"run": "r"})], metrics=["calls/count"], file=f"{side}.c", comments=["sp.r.warning.custom=take care"])
    findings = ["calls per run: 100 to 200, an increase (+100.0%; 95% CI +100.0% to +100.0%)", f"Gate: fail. {LIMIT}, and a has grown by 100 (100.0%).",
                "Cause: a, self cost +100 (95% CI +100 to +100), largest at new.c:1."]
    run("spdiff", "--fail-above=5", "--format=pprof", "-o", "difference", "base", "new", status=1)
    assert Decoded("difference").comments == [*findings, "Warning: base: take care", "Warning: new: take care"]
    page = run("spdiff", "--fail-above=5", "--format=html", "--source-path=.", "--hide=none", "base", "new", status=1)
    assert all(part in page.stdout for part in (*findings, "new against base", "the new source", "--hide none", "new: take care", '"shown":0'))
    assert "new.c" in page.stderr
    page = run("spdiff", "--format=html", "--source-path=.", "--no-source", "--inclusive", "base", "new").stdout
    assert "the new source" not in page and '"shown":1' in page
