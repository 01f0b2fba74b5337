"""The HTML page of a profile, in headless Chromium and Firefox."""
import random
import re
from pathlib import Path

import pytest
from harness import *
from heap_blocks import write_blocks
from profiles import *
from spans import WALL

pytest.importorskip("selenium.webdriver")
import browsers
from pages import *

KERNEL = ("[kernel.kallsyms]", "")


def server(**more):
    requests = [("main;serve;parse", 3, "running"), ("main;serve;reply", 1, "running"), ("main;poll", 2, "sleeping")] * 60
    write_timed_profile(PROFILE, {"server": requests + [("main;serve;stall", 280, "running")] + requests,
                                  "logger": [("start;flush;write", 400, "disk"), ("start;flush", 100, "running"), ("start;idle", 500, "sleeping")], **more}, metrics=WALL)


def test_the_answer_the_graph_the_table_and_the_source_are_linked(browser):
    fixed_profile(self_sampled("ab.c"), "threads")
    assert "embedded source from" in run("spexport", "--to=html", "-o", "page.html").stderr
    page = Page(browser)
    assert "hot line" in page.rows("#answer")[0][-1] and page.function == "a" and page.rows("#view")[0][1] == "75.0%"
    page("#answer tbody tr:nth-child(2) .function").click()
    assert page.function == "b" and page.is_in_sight("#panel .selected") and "25.0%" in page("#panel .selected").text
    page("#tab-callers").click()
    page("#panel .function").click()
    assert page.function == "main"
    page("#invert").click()
    page("#reset").click()
    page.click_box(0.3, 1)
    assert page.function == "a"


@IN_BOTH
@pytest.mark.parametrize("pointer", ["mouse", "touch"])
def test_back_forward_reload_and_links_restore_the_whole_view_on_a_desktop_and_a_phone(browser, pointer):
    if pointer == "touch":
        as_phone(browser)
    server()
    page = exported(browser)
    assert page.evaluate("innerWidth") == (390 if pointer == "touch" else 1400)

    def tap(selector):
        page.gesture(selector, (0.5, 8), kind=pointer)

    steps = [
        lambda: tap(".lane"),
        lambda: page.choose("#metric", "samples"),
        lambda: page.gesture("#track", (0.2, 5), (0.5, 5), (0.7, 5), kind=pointer),
        lambda: tap('#view .function[title="parse"]'),
        lambda: tap("#tab-callers"),
        lambda: page("#search").send_keys("serv"),
        lambda: tap("#view th.name .link"),
        lambda: tap("#invert"),
        lambda: page.click_box(0.1, 1, pointer),
        lambda: tap("#view-tree"),
        lambda: tap(".chip .remove"),
    ]
    views = [(browser.current_url, page.everything())]
    for step in steps:
        step()
        views.append((browser.current_url, page.everything()))
        assert views[-1][1] != views[-2][1], len(views)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    for move, expected in [(browser.back, view) for view in views[-2::-1]] + [(browser.forward, view) for view in views[1:-2]]:
        move()
        assert (browser.current_url, page.everything()) == expected
    browser.refresh()
    assert page.everything() == views[-3][1]
    assert Page(browser, views[-1][0].partition("#")[2]).everything() == views[-1][1]


def test_invalid_url_state_is_reported(browser):
    server()
    page = exported(browser, fragment="view=asm&metric=x&only.thread=7&time=2:1&function=99&zoom=98.x&opened=-1&sort=y&rows=z&lanes=-1&window=9:&search=(&regex=1")
    assert page("#title").text.startswith("2.00 s of wall time") and len(page.texts("#remarks li")) == 4
    assert "spexport --asm includes it" in page("#remarks").text and "Invalid regular expression" in page("#matches").text and page.function == "idle"


def assert_same_values(page, *options):
    """The function table's cells, as sprep prints them. A sample that a range cuts counts in part here, so errors are close."""
    printed = [line.split() for line in run("sprep", "--flat", *options).stdout.splitlines() if re.match(r"[ \d].*% +[\d.]+  ", line)]
    shown = [" ".join(cells).split() for cells in page.rows("#view")]
    assert len(shown) == len(printed) > 2
    for ours, theirs in zip(shown, printed):
        errors = [at + 1 for at, word in enumerate(theirs) if word.endswith("%")]
        assert [word for at, word in enumerate(ours) if at not in errors] == [word for at, word in enumerate(theirs) if at not in errors]
        assert [float(ours[at]) for at in errors] == pytest.approx([float(theirs[at]) for at in errors], abs=0.15, rel=0.1)


@IN_BOTH
def test_values_match_sprep_for_ranges_and_labels(browser):
    shutil.copy(FIXTURES / "locks.pb.gz", PROFILE)
    run("spexport", "-o", "page.html")
    for metric, options, fragment in [
        ("wall", [], ""), ("cpu", ["--time", "50ms:0.2"], "time=50ms:0.2"), ("elapsed", ["--time", "0.1:"], "time=0.1:"),
        ("wall", ["--tagfocus", "tid=102", "--time", ":0.1234"], "only.thread=102&time=:0.1234"), ("wall", ["--tagignore", "state=running"], "not.state=running"),
        ("wall", ["--tagfocus", "lock=objects", "--tagignore", "tid=101"], "only.lock=objects&not.tid=101"),
    ]:
        assert_same_values(Page(browser, f"metric={metric}&{fragment}"), "--metric", metric, *options)


def test_values_match_sprep_in_a_filtered_page_of_several_runs(browser):
    for seed in (1, 2):
        simulated(seed, shape="pool", width=3, phase=0.4, output=seed)
    run("spmerge", "-o", PROFILE, 1, 2)
    filters = ["--mine", "--time", "0.05:0.25"]
    assert_same_values(page := exported(browser, *filters), *filters)
    assert "exported with --mine --time" in page("#title").text and "the sum of 2 runs" in page("#title").text
    assert_same_values(Page(browser, "time=:0.1"), "--mine", "--time", "0.05:0.1")


def test_any_label_groups_and_filters(browser):
    write_profile(PROFILE, [("main;get", ms(600), {"route": "/a, b"}), ("main;put", ms(300), {"route": "/c", "size": 7}), ("main;idle", ms(100))])
    page = exported(browser, fragment="view=by-label")
    assert page.rows("#view") == [["600 ms", "60.0%", "/a, b"], ["300 ms", "30.0%", "/c"], ["100 ms", "10.0%", "[none]"]]
    page("#view tbody .link").click()
    assert page.chips == ["route /a, b"] and page.names() == ["get", "main"] and page("#selected-total").text == "Selected: 600 ms of CPU time, 600 samples"
    page(".chip .link").click()
    page.choose("#filter-key", "size")
    page.choose("#filter-value", "[none]")
    assert page.names() == ["idle", "main"]
    page("#view-tree").click()
    assert "covers the whole recording, not the selection" in page("#view").text


@IN_BOTH
def test_a_bursts_thread_goes_with_its_range(browser):
    server()
    page = exported(browser)
    assert page("#lane-names").text.split() == "server 100 1.00 s logger 101 1.00 s".split()
    assert page.texts("#lane-keys .key") == ["running", "sleeping", "disk wait", "burst"]
    for leave in (lambda: page("#time-whole").click(), lambda: page.gesture("#track", (0.5, 5), (0.4, LANE + 5))):
        page.gesture(".burst", (0.5, 5))
        assert page.chips == ["thread server 100", "from 0.36 s to 0.64 s"] and page.function == "stall" and page.rows("#view")[0][1] == "100.0%"
        leave()
        assert not any("thread" in chip for chip in page.chips)
    assert [*map(float, page("#time").get_attribute("value").split(":"))] == pytest.approx([0.4, 0.5], abs=0.003) and set(page.names()[:2]) == {"stall", "flush"}
    page("#time-zoom").click()
    assert page("#range").size["width"] == pytest.approx(page("#track").size["width"], abs=3)
    page("#view-bursts").click()
    page("#view tbody td:last-child .link").click()
    assert page.chips == ["thread server 100", "from 0.36 s to 0.64 s"] and page("#graph").is_displayed()


def test_the_lanes_and_the_details_follow_the_selection(browser):
    write_timed_profile(PROFILE, {f"w{at}": [(None, 20 * at), (f"main;job{at}", 20 - at // 10)] for at in range(101)})
    page = exported(browser)
    page.pick("job3")
    assert page.texts(".lane :first-child")[-1] == "95 more threads…" and "w90 190" not in page("#lane-names").text
    page.choose("#filter-value", "w90")
    assert page.texts(".lane.selected :first-child") == ["w90 190"] and page.function == "job90"
    page(".lane.selected").click()
    page("#time").send_keys("1.6:1.62", Keys.ENTER)
    assert page.texts(".lane :first-child")[0] == "w80 180" and page.function == "job80"
    page(".lane:last-child").click()
    assert len(page.texts(".lane")) == 25
    assert page.evaluate("$$('*').filter((node) => node.scrollHeight > node.clientHeight + 1 && /auto|scroll/.test(getComputedStyle(node).overflowY)).length") == 0


def test_the_critical_path_has_its_own_lanes_words_and_warnings(browser):
    jobs = [("long", 900, 0), ("critical", 600, 600), ("short", 400, 400)]
    samples = [(f"main;{name}", [0, wall * 10**6, path * 10**6], {"pid": at, "tid": at, "comm": "cc1", "command": f"cc1 -quiet -MD build/objects/{name}.d -Wall source/{name}.c -O2",
                                                                 "state": "running", **({"path": "guessed"} if path else {})})
               for at, (name, wall, path) in enumerate(jobs, 1)]
    moments = [(0, 0, 900_000, 1), (1, 0, 600_000, 1), (2, 600_000, 400_000, 1)]
    write_profile(PROFILE, samples, metrics=(*WALL, "elapsed/nanoseconds"), extra=[timeline(3, moments), (14, "wall")])
    page = exported(browser)
    assert page("#title").text.startswith("1.00 s of elapsed time") and page.texts("#answer h2") == ["The commands that the run waited for", "1.00 s of elapsed time"] and "critical.c" in page.rows("#answer")[0][2]
    page.choose("#metric", "wall")
    assert "long.c" in page(".lane").text and "guessed" not in page("#warnings").text
    page.choose("#metric", "elapsed")
    assert "critical.c" in page(".lane").text and "100% of it is guessed" in page("#meaning").text and "guessed" in page("#warnings summary").text
    column = page.evaluate(f"[...$('#lanes').getContext('2d').getImageData(100, 0, 1, {3 * LANE}).data]")
    colours = dict(zip(page.texts("#lane-keys .key"), page.evaluate("$$('#lane-keys .key').map((key) => key.style.cssText.match(/\\d+/g).slice(0, 3).map(Number))")))
    for y, colour in [(8, colours["running"]), (17, colours["critical path"]), (2 * LANE + 8, colours["running"]), (2 * LANE + 17, [0, 0, 0])]:
        assert column[4 * y : 4 * y + 3] == pytest.approx(colour, abs=3)
    page(".lane").click()
    assert page.chips == [f"thread 2: {samples[1][2]['command']}"]
    page(".remove").click()
    page("#answer td.command .link").click()
    assert page.names() == ["critical", "main"]


def test_a_page_with_locks_leads_with_the_top_one(browser):
    page = exported(browser, FIXTURES / "locks.pb.gz")
    assert "objects (mutex): 1.14 s (31.1%) lost by 3 threads" in page.texts("#answer h2") and page.is_in_sight("#answer")
    page("#answer .card:last-child .function").click()
    assert "of wall time" in page("#title").text and page("#details h2").text.startswith("f2: 0 (0.0%) self, 1.14 s")
    page("#answer .card:last-child h2 .link").click()
    assert "view=locks" in browser.current_url and "Holder was in" in page("#view").text
    assert "Holder was in" in exported(browser, "--locks", FIXTURES / "locks.pb.gz")("#view").text
    as_phone(browser)
    page = Page(browser, "view=by-label")
    assert page("#view tbody tr").size["height"] < 30 and page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_heaps_page_has_its_size_through_time_and_says_what_a_range_held(browser):
    write_blocks(("cache", 26 << 20, 10_000, "exit"), ("scratch", 13 << 20, 20_000, 30_000))
    page = exported(browser, "--metric=inuse_space", fragment="time=0.06:0.08")
    assert "26.0 MiB of memory never freed" in page("#title").text and "leaks, but also caches" in page("#meaning").text
    assert page.texts(".levels span") == ["39.0 MiB", "19.5 MiB", "0"] and "largest at 0.020 s" in page("#lane-keys").text
    assert "The heap held up to 26.0 MiB in this range" in page("#remarks").text
    heights = page.evaluate("""((image) => [0.05, 0.25, 0.7].map((x) => image.data.filter((byte, at) => byte && at % (4 * image.width) === 4 * Math.round(x * image.width) + 3).length))
        ($("#lanes").getContext("2d").getImageData(0, 0, $("#lanes").width, $("#lanes").height))""")
    assert heights == pytest.approx([0, 126, 84], abs=1)


@IN_BOTH
def test_the_graph_folds_chains_and_shows_what_is_searched_or_selected(browser):
    start, deep = ";".join(f"start{i}" for i in range(15)), ";".join(f"deep{i}" for i in range(60))
    write_profile(PROFILE, [(f"{start};fork;left;{deep};needle", ms(6000)), (f"{start};fork;right", ms(4000)), (f"{start};fork;right;{deep};speck:538", ms(1))])
    page = exported(browser)
    assert page.boxes(0.3) == ["all", "start0", "⋯ 14 calls", "fork", "left", "⋯ 60 calls", "needle"]
    for text, name in [("deep30", "deep30"), ("spec", "speck"), ("prog.c:538", "speck")]:
        page = Page(browser, f"search={text}")
        assert name in page.boxes(0.3) and page.function == name
    assert page.rows("#panel")[0][4] == "538" and "538" in page("#panel .selected").text
    page("#reset").click()
    assert "speck" not in page.boxes(0.3)
    page = Page(browser, "view=overview&sort=name")
    page("#view .more").click()
    page.pick("speck")
    assert "speck" in page.boxes(0.3)


@pytest.mark.parametrize("inverted", [False, True])
def test_every_box_has_the_cost_of_its_node_in_spreps_tree(browser, inverted):
    rng = random.Random(1)
    write_profile(PROFILE, [(";".join(f"{rng.choice('aabc')}:{rng.randint(1, 2)}" for _ in range(rng.randint(1, 7))), ms(rng.randint(1, 3))) for _ in range(400)])
    path, costs = [], {}
    for row in Report("--tree", *["--invert"] * inverted).rows:
        path[row["depth"]:] = [row["name"]]
        costs[tuple(path)] = row["inclusive"] / 1e6
    page, seen = exported(browser, fragment="unfold=1" + "&invert=1" * inverted), set()
    for x in range(1, 60):
        path = ()
        for amount, name in re.findall(r"^([\d.]+) ms .* · (\w)$", "\n".join(page.statuses(x / 60)), re.M):
            seen.add(path := (*path, name))
            assert float(amount) == costs[path]
    assert len(seen) > 100


def test_rows_below_the_last_are_marked_and_can_be_opened(browser):
    write_profile(PROFILE, [(["main", *["again"] * 100, "bottom"], ms(300)), ("other", ms(300))])
    page = exported(browser)
    page.click_box(0.2, 2)
    column = page.boxes(0.2)
    assert column[-1] == "1 deeper call" and len(column) == 26
    page("#more-rows").click()
    assert len(page.boxes(0.2)) == 51
    for _ in range(2):
        page.click_box(0.2, page.boxes(0.2).index("1 deeper call"))
    assert "bottom" in page.boxes(0.2)


def test_opened_small_calls_have_room_for_names_and_can_be_walked_by_keyboard(browser):
    write_profile(PROFILE, [("main;big", ms(20000))] + [(f"main;small{i}", ms(5)) for i in range(4000)])
    page = exported(browser)
    assert "4,000 small calls" in page.box_at(0.75, 2)
    page.click_box(0.75, 2)
    assert [page.boxes(x)[2] for x in (0.01, 0.08, 0.09, 0.95)] == ["small0", "small0", "small1", "3,990 small calls"]
    page("#flames").send_keys(Keys.DOWN, Keys.RIGHT, Keys.ENTER)
    assert page.function == "small1"


@IN_BOTH
def test_each_view_has_its_own_figure_and_each_search_its_own_step_back(browser):
    write_profile(PROFILE, [("main;left", ms(700)), ("main;right", ms(300))])
    page = exported(browser)
    for undo in (browser.back, lambda: page("body").send_keys(Keys.ESCAPE)):
        page.click_box(0.9, 2)
        assert page("#status").text == "300 ms (30.0%) · right"
        undo()
        assert page("#status").text.startswith("1.00 s (100.0%) · all")
    page("#search").send_keys("left", Keys.BACKSPACE * 4, "right")
    browser.back()
    assert page("#search").get_attribute("value") == "left" and page.names() == ["left"]


def test_a_functions_notable_lines_say_which_cost_they_have_and_cold_lines_fold(browser):
    Path("prog.c").write_text("".join(f"line {number}\n" for number in range(1, 400)))
    samples = [(f"f:{line}", ms(5)) for line in range(10, 300, 10)] + [("f:350", ms(455)), ("f:360;callee", ms(460)), ("f:20;interrupt", ms(4))]
    write_profile(PROFILE, samples, file=str(Path("prog.c").resolve()), places={"interrupt": KERNEL})
    page = exported(browser, "--source-path=.")
    assert page.texts(".notable") == ["Most self cost: prog.c:350, 455 ms (42.8%)", "Most cost with callees: prog.c:360, 460 ms (43.2%)"]
    page(".notable .link").click()
    assert "line 350" in page("#panel .selected").text and page.is_in_sight("#panel .selected") and "line 320" not in page("#panel").text
    page("#panel .fold .link").click()
    assert "line 320" in page("#panel").text and page.texts(".callee") == ["→ callee"]


@IN_BOTH
def test_search_is_literal_unless_asked_and_a_runaway_pattern_is_stopped(browser):
    long = "std::vector<std::pair<int, long>, std::allocator<int>>::push_back(int)"
    write_profile(PROFILE, [(["main", name], ms(100)) for name in ["[unsampled]", "sum", "a.c", "abc", long]], file="/src/parser.cc")
    run("spexport", "-o", "page.html")
    for fragment, names in [("[unsampled]", ["[unsampled]"]), ("a.c", ["a.c"]), ("^a.c$&regex=1", ["a.c", "abc"]), ("VECTOR<...>::push", [long]), ("std::v…back(int)", [long])]:
        page = Page(browser, f"search={fragment}")
        wait_for(lambda: page("#matches").text != "Searching…")
        assert page.names() == names
    assert Page(browser, "search=src/parser")("#matches").text == "6 matching, in 100.0% of the total"
    page = Page(browser, "search=^(.*)*(.*)*!$&regex=1")
    page.pick("sum")
    assert page.function == "sum"
    wait_for(lambda: page("#matches").text != "Searching…")
    assert page("#matches").text in ("That pattern takes too long; simplify it.", "0 matching")


def test_warnings_fold_into_one_line_by_weight_and_system_sources_are_none(browser):
    samples = [("main;copy", ms(600)), ("[unsampled]", ms(400))]
    write_profile(PROFILE, samples, bare=r"\[.*", file="/gone/prog.c", places={"copy": ("/lib/libc.so.6", "./string/copy.c")})
    page = exported(browser)
    assert page("#warnings").size["height"] < 25 and page("#warnings summary").text.startswith("2 warnings: 40% of the total")
    page("#warnings summary").click()
    assert page.texts("#warnings li")[1].startswith("/gone/prog.c was not found")


def test_a_difference_is_shown_as_net_change(browser):
    write_profile("base", [("main:2;a", ms(750), {"comm": "one"}), ("main:3;b", ms(250))], binary="/old")
    write_profile("new", [("main:4;a", ms(450), {"comm": "one"}), ("main:5;b", ms(350))], binary="/new")
    run("spdiff", "--format=pprof", "-o", "diff", "base", "new")
    assert exported(browser, "diff").rows("#view")[0][:2] == ["-300 ms", "-30.0%"]
    assert Page(browser, "only.comm=one").rows("#view")[0][:2] == ["-300 ms", "-40.0%"]


def test_long_names_stay_apart_and_whole_at_every_width(browser):
    names = [f"project::detail::Registry<project::Key{at}, std::allocator<char>, project::Hash>::find_or_insert(Key const&)" for at in range(40)]
    write_profile(PROFILE, [(["main", name, "leaf"], ms(100 + at)) for at, name in enumerate(names)], file="/a_long_name_for_a_file.c")
    run("spexport", "-o", "page.html")
    for width in (390, 900, 1400):
        browsers.resize(browser, width, 900)
        page = Page(browser, "view=callers")
        page("#panel .more").click()
        shown = page.evaluate("$$('#panel .function').map((name) => name.scrollWidth <= name.clientWidth && name.textContent)")
        assert len(set(shown)) == 40 and all(shown) and page.evaluate("document.documentElement.scrollWidth") <= width, width


@IN_BOTH
def test_a_long_table_is_one_tab_stop_and_sorts(browser):
    write_profile(PROFILE, [(f"main;f{number:04}", ms(number + 1)) for number in range(3000)])
    page = exported(browser, fragment="view=flat")
    page("#view .selected .function").send_keys(Keys.END)
    browser.switch_to.active_element.send_keys(Keys.UP)
    assert page.function == "f2976" and len(page.names()) == 25 and page.evaluate("$$('#view tbody [tabindex=\"0\"]').length") == 1
    for direction, first in [("ascending", "f0000"), ("descending", "main")]:
        page("#view th.name .link").click()
        assert page("[aria-sort]").get_attribute("aria-sort") == direction and page.names()[0] == first


def test_colour_indicates_the_code_owner_in_either_theme(browser):
    fixed_profile(self_sampled("ab.c"), "threads")
    page = exported(browser)
    assert [page(f'#view .function[title="{name}"]').get_attribute("class").split()[-1] for name in ["a", "start_thread"]] == ["user", "library"]
    before = page("body").value_of_css_property("background-color")
    page("#theme").click()
    assert page("body").value_of_css_property("background-color") != before


@IN_BOTH
def test_hostile_names_are_shown_as_text_in_every_view(browser):
    write_profile(PROFILE, [([b"main", name], ms(100), {"comm": name, "__proto__": "x"}) for name in HOSTILE], comments=[HOSTILE[0]])
    page = exported(browser)
    assert page.names()[0] == page.function == HOSTILE[0].decode()
    for tab in page.evaluate("$$('#tabs .tab').map((tab) => tab.id)"):
        page(f"#{tab}").click()
        assert page("#view").text and page.evaluate("$$('img').length") == 0


@pytest.mark.parametrize("path,metric,total", [case for case in corpus("pprof") if not case.id or "large" in case.id or "no-samples" in case.id])
def test_the_largest_and_the_emptiest_profile_open(browser, path, metric, total):
    page = exported(browser, path)
    assert page("#title").text == run("sprep", path).stdout.splitlines()[0] and bool(page.names()) == (total > 0)
