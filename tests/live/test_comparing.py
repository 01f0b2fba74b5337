"""Comparisons and sums of real recordings."""
from harness import *
from sampling import *

pytestmark = pytest.mark.timed


def spdiff(*arguments):
    return json.loads(run("spdiff", "--format=json", *arguments).stdout)


def test_our_shell_is_in_no_sum():
    data = spdiff("--fail-above=5", "--run", "--wall", "--repeat=3", "--keep=kept", "sleep 0.1; sleep 0.1", "sleep 0.1 & sleep 0.1 & wait")
    assert data["gate"] != "fail" and data["headline"] == "elapsed" and 2e8 <= data["elapsed"]["base"]
    asleep = {row["name"]: row["self"] for row in Report("--by-label=comm", "--tagfocus=state=sleeping", "kept/base").rows}
    assert asleep["sleep"] > 10 * asleep.get("sh", 0)


def test_a_planted_regression_is_caught_at_the_right_function():
    old, new = compiled("ab.c"), compiled("ab.c", "-DB_SHARE=0.75")
    data = spdiff("--run", "--repeat", 6, "--keep", "kept", f"{old} plain 0.2", f"{new} plain 0.2")
    first = data["rows"][0]
    assert (first["name"], first["verdict"], data["total"]["verdict"]) == ("b", "increase", "increase")
    assert spdiff("kept/base", "kept/new")["total"] == pytest.approx(data["total"])


def test_runs_at_different_rates_and_addresses_add_up():
    for rate in (250, 1000):
        run("sprec", "-F", rate, "-o", rate, compiled("ab.c"), "plain", 1)
    run("spmerge", "-o", PROFILE, 250, 1000)
    assert_ab(Report(), seconds=2)
    assert Report().rows == Report(250, 1000).rows
    assert Decoded(PROFILE).files.count(str(compiled("ab.c"))) == 1
