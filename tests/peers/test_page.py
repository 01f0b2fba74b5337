"""The HTML page, in headless Chromium and Firefox."""
import json
import random
import re
from pathlib import Path

import pytest
from harness import *
from profiles import *

webdriver = pytest.importorskip("selenium.webdriver")
import browsers

Keys = webdriver.Keys
ROW = 18
UNITS = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9, "B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
IN_BOTH = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)


@pytest.fixture(scope="module")
def started():
    drivers = {}
    yield drivers
    for driver in drivers.values():
        driver.quit()


@pytest.fixture
def browser(request, started):
    name = getattr(request, "param", "chromium")
    need(*browsers.PROGRAMS[name])
    if name not in started:
        started[name] = browsers.start(name)
    driver = started[name]
    driver.set_window_size(1400, 1000)
    driver.get("about:blank")
    yield driver
    assert name != "chromium" or driver.get_log("browser") == []


class Page:
    def __init__(self, browser, fragment="", path="page.html"):
        self.browser = browser
        browser.get(f"{Path(path).resolve().as_uri()}#{fragment}")
        self.settle()

    def settle(self):
        self.browser.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")

    def __call__(self, selector):
        return self.browser.find_element("css selector", selector)

    def evaluate(self, expression):
        return self.browser.execute_script(f"const $ = (selector) => document.querySelector(selector); return {expression}")

    def rows(self, selector):
        """Includes hidden columns."""
        return self.evaluate(f"[...document.querySelectorAll('{selector} tbody tr')].map((row) => [...row.cells].map((cell) => cell.textContent.trim()))")

    def names(self):
        return self.evaluate("[...document.querySelectorAll('#functions tbody .link')].map((link) => link.title)")

    def pick(self, name):
        self(f'#functions tbody .link[title="{name}"]').click()

    def at(self, selector, x, y, actions=None):
        """Moves the mouse to fraction `x` of an element's width, `y` pixels below its top."""
        box = self.evaluate(f"$('{selector}').getBoundingClientRect()")
        actions = actions or webdriver.ActionChains(self.browser, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(round(box["left"] + x * box["width"]), round(box["top"] + y))
        return actions

    def drag(self, selector, start, end):
        self.at(selector, *end, self.at(selector, *start).click_and_hold()).release().perform()

    def box_at(self, x, row):
        self.at("#flames", x, row * ROW + ROW / 2).perform()
        return self("#status").text

    def everything(self):
        self.settle()
        return self.evaluate("""[document.title, $("[aria-sort]").ariaSort, ...["#title", "#matches", "#functions", "#details", "#lane-names"].map((part) => $(part).textContent),
            ...[...document.querySelectorAll("input, select")].map((control) => control.type === "checkbox" ? control.checked : control.value),
            $("#range").hidden || $("#range").style.cssText, $("#graph").style.height, $("#flames").parentElement.style.height]""")

    def is_in_view(self, selector, frame):
        inner, outer = (self.evaluate(f"$('{part}').getBoundingClientRect()") for part in (selector, frame))
        return outer["top"] <= inner["top"] and inner["bottom"] <= outer["bottom"]


def exported(browser, *arguments, fragment=""):
    run("spexport", "-o", "page.html", *arguments)
    return Page(browser, fragment)


def amounts(text):
    """Each amount in the text, with a tolerance for its rounding."""
    return [pytest.approx(float(number) * UNITS.get(unit, 1), rel=0.0051, abs=0.5) for number, unit in re.findall(r"([-+]?[\d.]+)(?: (\w+))?(?![\d.%])", text)]


def server():
    requests = [("main;serve;parse", 3, "running"), ("main;serve;reply", 1, "running"), ("main;poll", 2, "sleeping")] * 60
    write_timed_profile(PROFILE, {"server": requests + [("main;serve;stall", 280, "running")] + requests,
                                  "logger": [("start;flush;write", 400, "disk"), ("start;flush", 100, "running"), ("start;idle", 500, "sleeping")]},
                        metrics=("samples/count", "wall/nanoseconds"))


def test_graph_table_and_source_are_linked(browser):
    fixed_profile(self_sampled("ab.c"), "threads")
    assert "embedded source from" in run("spexport", "--to=html", "-o", "page.html").stderr
    page = Page(browser)
    assert page("#details h2").text == "a" and "hot line" in page("#details").text
    assert "75.0%" in page("#functions tbody tr").text
    page("#details .callers .link").click()
    assert page("#details h2").text == "thread_a"
    page.pick("b")
    assert page("#details h2").text == "b"
    page("#invert").click()
    page.at("#flames", 0.3, 1.5 * ROW).click().perform()
    assert page("#details h2").text == "a"


@IN_BOTH
def test_back_forward_reload_and_links_restore_the_whole_view(browser):
    server()
    page = exported(browser)
    steps = [
        lambda: page('#thread option[value="100"]').click(),
        lambda: page('#metric option[value="samples"]').click(),
        lambda: page.drag("#track", (0.2, 5), (0.7, 5)),
        lambda: page.pick("parse"),
        lambda: page("#tab-callers").click(),
        lambda: page("#search").send_keys("serv"),
        lambda: page("#sort-self").click(),
        lambda: page("#invert").click(),
        lambda: page.at("#flames", 0.1, 1.5 * ROW).click().perform(),
        lambda: page.drag("#splitter", (0.5, 4), (0.5, 104)),
        lambda: page("#activity option:last-child").click(),
    ]
    views = [(browser.current_url, page.everything())]
    for step in steps:
        step()
        views.append((browser.current_url, page.everything()))
        assert views[-1][1] != views[-2][1], len(views)
    for move, expected in [(browser.back, view) for view in views[-2::-1]] + [(browser.forward, view) for view in views[1:]]:
        move()
        assert (browser.current_url, page.everything()) == expected
    browser.refresh()
    assert page.everything() == views[-1][1]
    browser.get("about:blank")
    browser.get(views[-2][0])
    assert page.everything() == views[-2][1]


def test_invalid_url_state_is_reported(browser):
    server()
    page = exported(browser, fragment="metric=x&thread=7&time=2:1&function=99&zoom=98.x&opened=-1&sort=y&height=z&window=9:&search=(&regex=1")
    assert page("#title").text.startswith("2.00 s of wall time") and len(page("#remarks").text.splitlines()) == 3
    assert "Invalid regular expression" in page("#matches").text and page("#details h2").text == "idle"


def assert_same_values(page, report):
    assert amounts(page("#title").text.partition(": ")[2] or page("#title").text)[0] == report.total
    rows = page.rows("#functions")
    assert len(rows) >= min(len(report.rows), 20)
    for name, cells in zip(page.names(), rows):
        if name.endswith(")"):  # a disambiguated name; JSON uses separate keys instead
            continue
        row = report.row(name)
        for text, key in zip(cells, ["self", "inclusive"]):
            assert bool(text) == bool(row[key])
            if text:
                assert amounts(text)[0] == row[key] and f" {100 * row[key] / report.total:.1f}%" in text, (name, key)
                assert float(text.partition("±")[2]) == pytest.approx(100 * row[f"{key}_error"] / report.total, abs=0.15, rel=0.1)


@IN_BOTH
def test_values_match_sprep_for_ranges_and_threads(browser):
    shutil.copy(FIXTURES / "locks.pb.gz", PROFILE)
    run("spexport", "-o", "page.html")
    tid = 102
    for metric, options, fragment in [
        ("wall", [], ""), ("cpu", ["--time", "50ms:0.2"], "time=50ms:0.2"), ("elapsed", ["--time", "0.1:"], "time=0.1:"),
        ("wall", ["--tagfocus", f"tid={tid}", "--time", ":0.1234"], f"thread={tid}&time=:0.1234"), ("wall", ["--tagignore", "state=running"], "activity=waiting"),
    ]:
        assert_same_values(Page(browser, f"metric={metric}&{fragment}"), Report("--metric", metric, *options))


def test_values_match_sprep_in_a_filtered_page_of_several_runs(browser):
    for seed in (1, 2):
        simulated(seed, shape="pool", width=3, phase=0.4, output=seed)
    run("spmerge", "-o", PROFILE, 1, 2)
    filters = ["--mine", "--time", "0.05:0.25"]
    assert_same_values(page := exported(browser, *filters), Report(*filters))
    assert "exported with --mine --time" in page("#title").text and "the sum of 2 runs" in page("#title").text
    assert_same_values(Page(browser, "time=:0.1"), Report("--mine", "--time", "0.05:0.1"))


@IN_BOTH
def test_dragging_a_range_and_clicking_a_burst_filter_all_below(browser):
    server()
    page = exported(browser)
    assert page("#lane-names").text.split() == "server 100 1.00 s logger 101 1.00 s".split()
    assert page("#lane-keys").text.split("\n") == ["running", "sleeping", "disk wait"]
    page.drag("#track", (0.5, 5), (0.4, 25))
    start, end = map(float, page("#time").get_attribute("value").split(":"))
    assert (start, end) == pytest.approx((0.4, 0.5), abs=0.003) and set(page.names()[:2]) == {"stall", "flush"}
    page.at("#track", 0.9, 5).click().perform()
    assert "from" not in page("#title").text
    page("#bursts .link[title^=stall]").click()
    assert page.names()[0] == "stall" and "100.0%" in page.rows("#functions")[0][0] and "thread server 100; from 0.36 s to 0.64 s" in page("#title").text
    page("#time-zoom").click()
    assert page("#range").size["width"] == pytest.approx(page("#track").size["width"], abs=3)


def test_lanes_are_coloured_by_state_with_the_critical_path(browser):
    samples = [("main;work", [0, 10**9, 10**9], {"tid": 1, "state": "running"}), ("start;idle", [0, 10**9, 0], {"tid": 2, "state": "sleeping"})]
    write_profile(PROFILE, samples, metrics=("samples/count", "wall/nanoseconds", "elapsed/nanoseconds"), extra=[timeline(2, [(0, 0, 10**6, 10**6), (1, 0, 10**6, 10**6)])])
    page = exported(browser)
    column = page.evaluate(f"[...$('#lanes').getContext('2d').getImageData(100, 0, 1, {2 * ROW}).data]")
    colours = {key.text: list(map(int, re.findall(r"\d+", key.get_attribute("style"))[:3])) for key in browser.find_elements("css selector", "#lane-keys .key")}
    for y, colour in [(5, colours["running"]), (15, colours["critical path"]), (ROW + 5, colours["sleeping"]), (ROW + 15, [0, 0, 0])]:
        assert column[4 * y : 4 * y + 3] == pytest.approx(colour, abs=3)


@IN_BOTH
def test_the_graph_opens_on_the_first_fork_and_follows_search_and_selection(browser):
    start, deep = ";".join(f"start{i}" for i in range(15)), ";".join(f"deep{i}" for i in range(60))
    write_profile(PROFILE, [(f"{start};fork;left;{deep};needle", ms(6000)), (f"{start};fork;right", ms(4000)), (f"{start};fork;right;{deep};speck", ms(1))])
    page = exported(browser)

    def shows(name, x=0.3):
        page.settle()
        rows = page("#flames").size["height"] / ROW
        return any(page.box_at(x, rows - above).endswith(f" {name}") for above in range(1, int(rows) + 1))

    assert page.box_at(0.3, 1).endswith(" fork")
    page("#search").send_keys("needle")
    assert shows("needle")
    page("#search").send_keys(Keys.BACKSPACE * 6)
    page("#reset").click()
    assert page.box_at(0.3, 1).endswith(" fork")
    page.pick("speck")
    assert shows("speck")
    page("#invert").click()
    assert page.box_at(0.3, 1).endswith(" needle")


def test_calls_below_the_last_row_are_marked_and_can_be_opened(browser):
    write_profile(PROFILE, [(["main", *["again"] * 2100, "bottom"], ms(300)), ("other", ms(300))])
    page = exported(browser)

    def last_box():
        page("#flames").send_keys(*[Keys.DOWN] * 2010)
        return page("#status").text

    assert last_box().endswith("1 deeper call; click to open them")
    page("#flames").send_keys(Keys.ENTER)
    assert last_box().endswith(" bottom")


def test_small_calls_can_be_opened_and_walked_by_keyboard(browser):
    write_profile(PROFILE, [("main;big", ms(20000))] + [(f"main;small{i}", ms(5)) for i in range(4000)])
    page = exported(browser)
    assert "4000 small calls" in page.box_at(0.75, 2)
    page.at("#flames", 0.75, 2.5 * ROW).click().perform()
    assert page.box_at(0.01, 2).endswith(" small0") and re.search(r"39\d\d small calls", page.box_at(0.95, 2))
    page("#flames").send_keys(Keys.DOWN, Keys.RIGHT, Keys.ENTER)
    assert page("#details h2").text == "small1"


def test_the_hottest_line_is_in_view_and_cold_lines_fold(browser):
    Path("prog.c").write_text("".join(f"line {number}\n" for number in range(1, 400)))
    write_profile(PROFILE, [(f"f:{line}", ms(10)) for line in range(10, 300, 10)] + [("f:350", ms(710))], file=str(Path("prog.c").resolve()))
    browser.set_window_size(1366, 768)
    page = exported(browser, "--source-path=.")
    assert page.evaluate("$('.hottest').getBoundingClientRect().bottom < innerHeight")
    assert page("#hottest").text == "hottest line: prog.c:350, 710 ms (71.0% ±2.8)"
    assert "line 350" in page(".hottest").text and page.is_in_view(".hottest", "#panel") and "line 320" not in page("#panel").text
    page("#panel tr:has(+ tr + tr + tr + .hottest) .link").click()
    assert "line 320" in page.evaluate("$('#panel').textContent")


def test_search_is_literal_unless_asked_and_finds_short_names_and_files(browser):
    long = "std::vector<std::pair<int, long>, std::allocator<int>>::push_back(int)"
    write_profile(PROFILE, [(["main", name], ms(100)) for name in ["[unsampled]", "sum", "a.c", "abc", long]], file="/src/parser.cc")
    run("spexport", "-o", "page.html")
    for fragment, names in [("[unsampled]", ["[unsampled]"]), ("a.c", ["a.c"]), ("^a.c$&regex=1", ["a.c", "abc"]), ("VECTOR<…>::push", [long]), ("std::v...back(int)", [long])]:
        assert Page(browser, f"search={fragment}").names() == names
    assert Page(browser, "search=src/parser")("#matches").text == "6 matching, on 100.0% of the stacks"


def two_builds(runs):
    """`work` has a hot line that stays, and a small one that grows in the second half of one thread. Its lines shift."""
    rng = random.Random(1)
    for side, shift in [("base", 0), ("new", 2)]:
        Path(side).mkdir()
        Path(f"{side}/prog.c").write_text("\n" * shift + "\nsteady();\ngrows();\n" + "old();\n" * (side == "base"))
        for number in range(runs):
            def noisy(length):
                return round(length * rng.gauss(1, 0.03))
            steps = [(f"main;work:{2 + shift}", noisy(300)), (f"main;work:{3 + shift}", noisy(50 + 100 * (side == "new")))]
            steps += [("main;work:4;gone", noisy(80))] * (side == "base")
            write_timed_profile(f"{side}-{number}", {"first": steps, "second": [("main;other", noisy(200))]}, run=f"{side}{number}", file=str(Path(f"{side}/prog.c").resolve()))
        run("spmerge", "-o", f"{side}.pb.gz", *(f"{side}-{number}" for number in range(runs)))
    return ["base.pb.gz", "new.pb.gz"]


def assert_same_change(cells, row):
    assert amounts(" ".join(cells[:4])) == [row["base"], row["new"], row["new"] - row["base"], row["low"], row["high"]], cells


@IN_BOTH
@pytest.mark.parametrize("runs", [1, 5])
def test_a_comparisons_values_match_spdiff(browser, runs):
    files = two_builds(runs)
    run("spdiff", "--format=html", "-o", "page.html", "--source-path=.", *files)
    for options, fragment in [([], ""), (["--time", "0.25:0.42"], "time=0.25:0.42"), (["--tagfocus", "comm=first"], "thread=first")]:
        def answer(*more):
            return json.loads(run("spdiff", "--format=json", *options, *more, *files).stdout)
        page, rows = Page(browser, fragment), {row["name"]: row for row in answer()["rows"]}
        verdicts = page.evaluate("[...document.querySelectorAll('#functions td:nth-child(3)')].map((cell) => cell.classList[1])")
        assert set(page.names()) == {*rows, "main"}
        for name, cells, verdict in zip(page.names(), page.rows("#functions"), verdicts):
            if name != "main":
                assert_same_change(cells, rows[name])
                assert verdict == rows[name]["verdict"]
        page.pick("work")
        lines = {row["text"]: row for row in answer("--source", "^work$")["rows"]}
        shown = {cells[5].partition("→")[0]: cells for cells in page.rows("#panel") if cells[0]}
        assert shown.keys() == lines.keys()
        for text, cells in shown.items():
            assert_same_change(cells, lines[text])


def test_a_comparison_points_at_the_line_that_changed_and_finds_what_was_removed(browser):
    run("spdiff", "--format=html", "-o", "page.html", "--source-path=.", *two_builds(5))
    page = Page(browser)
    assert "CPU time per run" in page("#findings").text and page("#details h2").text == "work"
    assert "grows();" in page(".hottest").text and page("#hottest").text.startswith("largest change: prog.c:5, +")
    assert [row.get_attribute("style") for row in browser.find_elements("css selector", "#panel tr") if "steady" in row.text] == [""]
    page("#search").send_keys("gone")
    assert page.rows("#functions")[0][4] == "goneremoved"
    page("#details .callers .note").click()
    assert page("#details .callers .link").text == "work" and page("#side").get_attribute("value") == "base"


def test_a_comparison_without_source_has_none(browser):
    run("spdiff", "--format=html", "--no-source", "-o", "page.html", *two_builds(1))
    assert "steady" not in Path("page.html").read_text() and "prog.c:5" in Page(browser, "search=work")("#hottest").text


def test_a_difference_is_shown_as_net_change(browser):
    write_profile("base", [("main:2;a", ms(750), {"comm": "one"}), ("main:3;b", ms(250))], binary="/old")
    write_profile("new", [("main:4;a", ms(450), {"comm": "one"}), ("main:5;b", ms(350))], binary="/new")
    run("spdiff", "--format=pprof", "-o", "diff", "base", "new")
    assert exported(browser, "diff").rows("#functions")[0][0] == "-300 ms -30.0%"
    assert Page(browser, "thread=one").rows("#functions")[0][0] == "-300 ms -40.0%"


def test_names_stay_readable_at_every_width(browser):
    for side, count in [("base", 1000), ("new", 2000)]:
        write_profile(side, [("main;a_function_name_of_30_letters_", ms(count), {"state": "sleeping"})], file="/a_long_name_for_a_file.c")
    run("spexport", "-o", "profile.html", "new")
    run("spdiff", "--format=html", "-o", "comparison.html", "base", "new")
    for path in ["profile.html", "comparison.html"]:
        for width in [375, 880, 1024, 1280, 1920]:
            browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": width < 500})
            page = Page(browser, path=path)
            letters = page.evaluate("30 * $('#functions tbody .link').clientWidth / $('#functions tbody .link').scrollWidth")
            assert letters >= 22 and page.evaluate("document.documentElement.scrollWidth") <= width, (path, width)
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


@IN_BOTH
def test_a_long_table_is_one_tab_stop_and_sorts_from_the_top(browser):
    write_profile(PROFILE, [(f"main;f{number:04}", ms(number + 1)) for number in range(3000)])
    page = exported(browser)
    page("#search").click()
    for _ in range(20):
        browser.switch_to.active_element.send_keys(Keys.TAB)
        if page.evaluate("$('#details').contains(document.activeElement)"):
            break
    else:
        pytest.fail("the details are too far away")
    page("#functions .selected .link").send_keys(Keys.END)
    browser.switch_to.active_element.send_keys(Keys.UP)
    assert page("#details h2").text == "f0000" and page.is_in_view("#functions .selected", "#functions") and len(page.names()) < 100
    for direction, first in [("ascending", "f0000"), ("descending", "main")]:
        page("#sort-name").click()
        assert page("[aria-sort]").get_attribute("aria-sort") == direction and page.names()[0] == first
        assert page.evaluate("$('#functions').scrollTop") == 0


def test_colour_indicates_the_code_owner_in_either_theme(browser):
    fixed_profile(self_sampled("ab.c"), "threads")
    page = exported(browser)
    assert [page(f'#functions .link[title="{name}"]').get_attribute("class") for name in ["a", "start_thread"]] == ["link user", "link library"]
    before = page("body").value_of_css_property("background-color")
    page("#theme").click()
    assert page("body").value_of_css_property("background-color") != before


@IN_BOTH
def test_hostile_names_are_shown_as_text(browser):
    write_profile(PROFILE, [([b"main", name], ms(100), {"comm": name}) for name in HOSTILE])
    page = exported(browser)
    assert page.names()[0] == page("#details h2").text == HOSTILE[0].decode()
    assert browser.find_elements("css selector", "img") == []


@pytest.mark.parametrize("path,metric,total", [case for case in corpus("pprof") if not case.id or "large" in case.id or "no-samples" in case.id])
def test_the_largest_and_the_emptiest_profile_open(browser, path, metric, total):
    page = exported(browser, path)
    assert amounts(page("#title").text)[0] == total and bool(page.names()) == (total > 0)
