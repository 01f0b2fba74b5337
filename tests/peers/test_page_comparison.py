"""The HTML page of a comparison."""
import random

import pytest
from harness import *
from profiles import *

pytest.importorskip("selenium.webdriver")
from pages import *


def two_builds(runs, *options):
    """`work` has a hot line that stays, and a small one that grows in the second half of one thread. Its lines shift."""
    rng = random.Random(1)
    for side, shift in [("base", 0), ("new", 2)]:
        Path(side).mkdir()
        Path(f"{side}/prog.c").write_text("\n" * shift + "\nsteady();\ngrows();\n" + "old();\n" * (side == "base"))
        for number in range(runs):
            def noisy(length):
                return round(length * rng.gauss(1, 0.03))
            steps = [(f"main;work:{2 + shift}", noisy(300)), (f"main;work:{3 + shift}", noisy(50 + 100 * (side == "new")))]
            steps += [("main;work:4;gone", noisy(80)), ("main;stray", int(number == 0))] * (side == "base")
            others = [("main;other", noisy(200)), (f"main;other;named_{side}", noisy(150))]
            write_timed_profile(f"{side}-{number}", {"first": steps, "second": others}, run=f"{side}{number}", file=str(Path(f"{side}/prog.c").resolve()))
        run("spmerge", "-o", f"{side}.pb.gz", *(f"{side}-{number}" for number in range(runs)))
    files = ["--source-path=.", "base.pb.gz", "new.pb.gz"]
    run("spdiff", "--format=html", "-o", "page.html", *options, *files)
    return files


def words(lines):
    return [line.split() for line in lines if line.strip()]


@IN_BOTH
@pytest.mark.parametrize("runs", [1, 5])
def test_the_page_has_spdiffs_conclusions_functions_and_lines(browser, runs):
    files = two_builds(runs)
    page, printed = Page(browser), words(run("spdiff", *files).stdout.splitlines())
    conclusions, rows = words(page.texts("#answer p")), words(map(" ".join, page.rows("#view")))
    significant = [row for row in rows if "noise" not in row]
    assert sorted(conclusions + significant) == sorted(line for line in printed if "Verdict" not in line)
    assert any("moved" in line for line in conclusions) and any("hide" in line for line in conclusions)
    causes = json.loads(run("spdiff", "--format=json", *files).stdout)["causes"]
    assert page.function == (causes[0]["name"] if causes else page.names()[0])
    page.pick("work")
    assert [row[-3] for row in rows if "stray" in row] == ["noise"]
    listed = words(run("spdiff", "--source=^work$", *files).stdout.partition("Source (inclusive)")[2].splitlines())
    assert [row for row in words(map(" ".join, page.rows("#panel"))) if len(row) > 2] == listed


def test_a_removed_function_shows_the_base_only_while_it_is_selected(browser):
    two_builds(5)
    page = Page(browser)
    assert [text.rpartition(",")[0] for text in page.texts(".notable")] == ["Largest increase: prog.c:5", "Largest decrease: prog.c:4 of the base"]
    page(".notable + .notable .link").click()
    assert "old();" in page("#panel .selected").text and page.is_in_sight("#panel .selected") and page.texts(".callee") == []
    for name, side in [("gone", "base"), ("other", "new")]:
        page.pick(name)
        assert page("#side").get_attribute("value") == side


def test_a_selection_has_spdiffs_means_and_no_verdicts(browser):
    files = two_builds(5)
    for options, fragment in [(["--time", "0.25:0.42"], "time=0.25:0.42"), (["--tagfocus", "comm=first"], "only.comm=first")]:
        page = Page(browser, fragment)
        means = {row["name"]: [row["base"] / 1e6, row["new"] / 1e6] for row in json.loads(run("spdiff", "--format=json", *options, *files).stdout)["rows"]}
        assert "not tested" in page("#remarks").text and "Verdict" not in page("#view").text and set(page.names()) == {*means, "main", "other"} - ({"other"} if "first" in fragment else set())
        for name, cells in zip(page.names(), page.rows("#view")):
            shown = [float(cell.split()[0]) / (1000 if "us" in cell else 1) for cell in cells[:2]]
            assert shown == pytest.approx(means.get(name, [0, 0]), rel=0.006)


def test_a_comparison_without_source_has_none(browser):
    two_builds(1, "--no-source")
    assert "steady" not in Path("page.html").read_text() and "prog.c:5" in Page(browser, "search=work")(".notable").text


def test_a_box_has_the_colour_of_its_own_paths_change_and_a_renamed_program_is_one(browser):
    for side, costs in [("base", (1000, 4000, 3000)), ("new", (6000, 1000, 3000))]:
        write_profile(side, [(f"{caller};spin", ms(cost), {"comm": f"{side}-build"}) for caller, cost in zip(("slower", "faster", "same"), costs)])
    run("spdiff", "--format=html", "-o", "page.html", "base", "new")
    page = Page(browser)
    image = "$('#flames').getContext('2d').getImageData(0, 0, $('#flames').width, $('#flames').height)"
    tints = page.evaluate(f"""((image) => [0.5, 0.8, 0.99].map((x) => [1, 2].map((row) => {{
        const at = 4 * ((row * {ROW} + 9) * image.width + Math.round(x * image.width));
        return Math.sign(Math.trunc((image.data[at] - image.data[at + 2]) / 20)); }})))({image})""")
    assert tints == [[1, 1], [0, 0], [-1, 0]] and "here 4.00 s to 1.00 s, -3.00 s; in all its calls 8.00 s to 10.0 s" in page.statuses(0.99)[2]
    assert Page(browser, "view=by-label").rows("#view") == [["8.00 s", "10.0 s", "+2.00 s", "new-build (was base-build)"]]
