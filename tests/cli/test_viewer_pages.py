"""The contents of spview's pages, and their page-specific keys."""
import re
from pathlib import Path

import pytest
from harness import *
from profiles import *
from screen import on_screen
from spans import LIBC, WALL


def test_a_wide_screen_has_amounts_and_locations_and_the_title_ends_with_the_command():
    samples = [("main;f", ms(750), {"run": "r"}), ("main;copy", ms(250), {"run": "r"})]
    write_profile(PROFILE, samples, comments=["sp.r.command=./prog -v"], places={"copy": ("/lib/libc.so.6", "")})
    with on_screen("spview", columns=120) as screen:
        assert screen.after().lines[:6] == [
            "1.00 s of CPU time, 1,000 samples - ./prog -v", "Functions by self cost", "Self share +/- Inclusive share +/- Function Where",
            ">750 ms 75.0% 2.7 750 ms 75.0% 2.7 f prog.c:1", "250 ms 25.0% 2.7 250 ms 25.0% 2.7 copy libc.so.6", "1.00 s 100.0% 0.3 main prog.c:1"]
        assert "copy" in screen.after("/libc.so", "Enter").cursor


def test_exact_counts_have_no_error_and_an_empty_view_is_reported():
    write_profile(PROFILE, [("f", [7])], metrics=["calls/count"])
    with on_screen("spview") as screen:
        assert screen.after().lines[2:4] == ["Self share Inclusive share Function Where", "> 7 100.0% 7 100.0% f prog.c:1"]
        assert "There are no samples to show." in screen.after("F", "C-u", "typo", "Enter").lines
        assert screen.after("c").lines[-1] == "there is no function under the cursor"


def test_functions_with_the_same_name_open_their_own_source():
    write_profile(PROFILE, [(["f"], ms(750)), ([b"f"], ms(250))], places={b"f": ("/bin/prog", "other.c")})
    with on_screen("spview") as screen:
        assert screen.after("j", "Enter").lines[1] == "f (other.c): 250 ms (25.0%) self, 250 ms (25.0%) inclusive"
        assert screen.after("F", "Enter").lines[2] == "f: 250 ms (100.0%) self, 250 ms (100.0%) inclusive"


def test_idle_threads_are_excluded_until_all_rows_are_shown_or_one_is_selected():
    busy, idle = {"tid": 1, "comm": "busy"}, {"tid": 2, "comm": "idle"}
    write_profile(PROFILE, [("work", ms(300), {**busy, "state": "running"}), ("read", ms(100), {**busy, "state": "sleeping"}),
                            ("nap", ms(400), {**idle, "state": "sleeping"}), ("stray", ms(200), {"state": "running"})], metrics=WALL)
    with on_screen("spview") as screen:
        picture = screen.after()
        assert picture.lines[2] == "400 ms (40.0%) is in 1 idle thread (idle), left out here; A shows all." and "nap" not in picture.text
        everything = screen.after("A")
        assert "nap" in everything.text and "left out" not in everything.text and everything.cursor == picture.cursor
        assert screen.after("A").text == picture.text
        assert screen.after("T").lines[1:7] == ["Select a thread", ">all threads", "Total share running sleeping thread Name",
                                                "400 ms 40.0% 75.0% 25.0% 1 busy", "400 ms 40.0% 100.0% 2 idle", "200 ms 20.0% 100.0% [none]"]
        assert screen.after("End", "Enter").cursor.endswith("nap prog.c:1")
        assert screen.after("m").cursor.startswith("400 ms wall ")


def test_callers_and_callees_are_sorted_by_cost_with_a_row_per_call_site():
    write_profile(PROFILE, [("p:3;f:20;x", ms(100)), ("q:9;f:21;y", ms(400)), ("p:4;f:22;f:21;y", ms(200)), ("p:4;f:23", ms(50)), ("p:5;x", ms(250))])
    with on_screen("spview") as screen:
        picture = screen.after("/f", "Enter", "c")
        assert picture.lines[2:11] == ["Inclusive share Called by At", "> 400 ms 40.0% q prog.c:9", "250 ms 25.0% p prog.c:4", "200 ms 20.0% f prog.c:22", "100 ms 10.0% p prog.c:3",
                                       "Inclusive share Calls to At", "600 ms 60.0% y prog.c:21", "200 ms 20.0% f prog.c:22", "100 ms 10.0% x prog.c:20"]
        for keys, row in (("jj", 5), ("j", 6), ("j", 8), ("j", 9), ("kk", 6), ("Home", 3)):
            assert screen.after(keys, "?", "BSpace").lines[row].startswith(">"), keys


def test_a_line_leads_to_its_costliest_call_if_that_has_over_a_tenth_of_it():
    Path("prog.c").write_text("f\nslight\nx\ty\tz, further right\n")
    write_profile(PROFILE, [("f:2", ms(360)), ("f:2;tick", ms(40)), ("f:3", ms(490)), ("f:3;less", ms(40)), ("f:3;more", ms(70))])
    with on_screen("spview") as screen:
        picture = screen.after("Enter")
        assert picture.lines[2] == "prog.c" and " 3  x   y   z, further right  -> more\n" in picture.text
        assert screen.after("Right").cursor == "490 ms 49.0% 600 ms 60.0% 3 z, further right -> more"
        assert screen.after("Right", "Left", "Left", "Left").text == picture.text
        picture = screen.after("Up", "Enter")
        assert picture.cursor == "360 ms 36.0% 400 ms 40.0% 2 slight" and picture.lines[-1].startswith("this line has no significant call")
        assert screen.after("/more", "Enter", "Enter").lines[1].startswith("more: ")


def test_only_kernel_code_leads_into_the_kernel():
    kernel = ("[kernel.kallsyms]", "kernel.c")
    write_profile(PROFILE, [("f:2;fault:5;clear:9", ms(700)), ("f:2;g", ms(300))], places={"fault": kernel, "clear": kernel})
    with on_screen("spview", "--source", "^f$") as screen:
        assert screen.after().cursor.endswith(" 2 -> g")
        assert screen.after("f", "/fault", "Enter", "Enter").cursor.endswith(" 5 -> clear")


@pytest.mark.parametrize("view", ["--annotate", "--by=line", "--overview", "--traces"])
def test_a_row_about_a_line_opens_the_source_at_that_line(view):
    write_profile(PROFILE, [("f:20", ms(700)), ("f:40", ms(300))])
    with on_screen("spview", view) as screen:
        assert screen.after("/prog.c:40", "Enter", "Enter").cursor == "300 ms 30.0% 300 ms 30.0% 40"


def test_stale_or_missing_source_is_explained():
    Path("edited.c").write_text("text\n")
    places = {"edited": ("/bin/prog", "edited.c"), "stripped": ("/bin/prog", "")}
    write_profile(PROFILE, [("edited", ms(500)), ("lost:7", ms(300)), ("lost:0", ms(50)), ("stripped:0", ms(150))], places=places, comments=["#sp.source=0123456789abcdef:edited.c"])
    with on_screen("spview") as screen:
        assert "edited.c (changed since; lines may be off)" in screen.after("Enter").lines
        picture = screen.after("BSpace", "j", "Enter")
        assert "prog.c (not found)" in picture.lines and "--source-path" in picture.text and picture.cursor == "300 ms 30.0% 300 ms 30.0% 7"
        assert "50.0 ms 5.0% 50.0 ms 5.0% ? (code without a line number)" in picture.lines
        assert screen.after("BSpace", "j", "Enter").lines[1:3] == ["stripped", "stripped in /bin/prog has no line numbers; build with -g"]
        picture = screen.after("a")
        assert picture.lines[1] == "stripped" and not picture.lines[-1].startswith("? keys")
        assert screen.after("BSpace").lines[1].startswith("Functions by")


def test_instructions_are_listed_under_their_source_lines():
    fixed_profile(self_sampled("ab.c"))
    with on_screen("spview", rows=100, columns=200) as screen:
        source = screen.after("Enter")
        instructions = screen.after("a")
        number, code = source.cursor.rpartition("% ")[2].split(" ", 1)
        above = instructions.lines[: instructions.lines.index(f">{instructions.cursor}")]
        assert [line for line in above if ".c:" in line or ".h:" in line][-1] == f"ab.c:{number} {code}"
        assert screen.after("p").lines[3].startswith("sprep --asm ")
        assert screen.after("s").text == source.text


def write_forks():
    write_profile(PROFILE, [("main;run;big;leaf", ms(600)), ("main;run;tenth;leaf", ms(100)), ("main;run;less;deep;leaf", ms(99)), ("main;run", ms(1)), ("main;rest", ms(200))])


def outline_of(picture):
    """Each row of the tree without its figures, but with its indentation and its number of folded callees."""
    start = picture.text.splitlines()[2].index("Function")
    return [line[0].strip() + re.sub(r"\b +", " ", line[start:]) for line in picture.text.splitlines()[3:] if "%" in line]


def test_the_tree_expands_nodes_with_a_tenth_and_starts_at_the_first_major_fork():
    write_forks()
    with on_screen("spview") as screen:
        assert outline_of(screen.after("t")) == ["main", ">+ run", "  + big", "    leaf", "  + tenth", "    leaf", "  + less 1", "+ rest"]
        assert outline_of(screen.after("End", "k", "Right"))[6:8] == [">  + less", "    deep 1"]
        assert outline_of(screen.after("Right"))[7] == ">    deep 1"
        assert outline_of(screen.after("Left"))[6] == ">  + less"
        assert outline_of(screen.after("Home", "j", "j", "Space", "M", "X"))[2:] == [">  + big 1", "  + tenth", "    leaf", "  + less", "    deep 1", "+ rest"]


def test_a_search_of_the_tree_visits_matches_by_cost_and_expands_their_callers():
    write_forks()
    with on_screen("spview") as screen:
        costs = [screen.after(*keys).cursor.split()[0] for keys in (["t", "/leaf", "Enter"], "n", "n", "n", "N", "N", ["/leaf", "Enter"])]
        assert costs == ["600", "100", "99.0", "600", "99.0", "100", "600"]
        assert screen.after("/zebra", "Enter").lines[-1] == "no match for 'zebra'"


def test_the_tree_and_the_flame_graph_open_on_the_selected_function():
    write_forks()
    with on_screen("spview") as screen:
        assert screen.after("jk", "t").cursor == "600 ms 60.0% 600 ms 60.0% leaf"
        assert screen.after("End", "g").lines[1] == "200 ms (20.0%): rest"
        assert screen.after("Left", "Down", "Right", "M", "X").lines[1] == "100 ms (10.0%): tenth"


def boxes_of(picture):
    return [line for line in picture.text.splitlines()[2:-1] if line]


def test_the_flame_graph_zooms_automatically_to_a_box_that_is_too_narrow_to_draw():
    write_profile(PROFILE, [("big", ms(950)), ("small;most", ms(40)), ("small;tiny", ms(10))])
    with on_screen("spview", columns=40) as screen:
        whole = screen.after("g")
        assert boxes_of(whole) == ["|all " + "_" * 35, ">big " + "_" * 33 + "|s", " " * 38 + "|m"]
        assert boxes_of(screen.after("Right", "Down", "Right")) == ["|all " + "_" * 35, "|small " + "_" * 33, "|most " + "_" * 26 + ">tiny __"]
        assert boxes_of(screen.after("Space"))[2] == ">tiny " + "_" * 34
        assert screen.after("Home", "Up").lines[1] == "1.00 s (100.0%): all"
        assert screen.after("Down", "Left").text == screen.after("Space", "Space").text == whole.text
        assert screen.after("/tiny", "Enter", "Enter").lines[1].startswith("tiny: ")


def test_a_narrow_box_shows_the_name_without_its_scope():
    names = ["go/printer.(*printer).print", "space::Class::method(a::type)", "space::list<other::type>", "lib.so.long+0x1234", "a.fits"]
    write_profile(PROFILE, [([name], ms(1000 - i)) for i, name in enumerate(names)])
    with on_screen("spview", columns=60) as screen:
        assert boxes_of(screen.after("g"))[1] == ">print _____|method(a::t|list<other:|lib.so.long|a.fits ____"


def test_a_deep_flame_graph_scrolls_to_the_cursor_and_its_callees():
    write_profile(PROFILE, [([f"f{i}" for i in range(1, 41)], ms(1000))])
    with on_screen("spview", rows=13) as screen:
        for keys, first, last in ((["g"], "|f31", ">f40"), (["Home"], ">all", "|f9"), (["Down"] * 5, "|f3", "|f12")):
            names = [line.split()[0] for line in boxes_of(screen.after(*keys))]
            assert (names[0], names[-1]) == (first, last)


@pytest.mark.parametrize("page, shown", [("t", "10.0 ms 1.0% link{}"), ("g", "link{} _")])
def test_the_cursor_finds_and_keeps_a_call_inside_a_long_chain(page, shown):
    write_profile(PROFILE, [("main;hot", ms(990)), (["main", *(f"link{i}" for i in range(100, 400))], ms(10))])
    with on_screen("spview") as screen:
        found = screen.after(page, "/link250", "Enter")
        assert found.cursor.startswith(shown.format(250)) and "link249" in found.text
        assert screen.after("c", "BSpace").text == screen.after("M", "X").text == found.text
        assert screen.after("Right", "Down").cursor.startswith(shown.format(251))
        assert "link251" in screen.after("F", "Enter").cursor


def test_the_timeline_names_and_opens_the_function_under_the_cursor():
    write_timed_profile(PROFILE, {"prog": [("main;first", 100), ("main;second", 380)], "helper": [(None, 240), ("late", 240)]})
    with on_screen("spview", columns=79) as screen:
        assert "A cell is 10.0 ms," in screen.after("jk", "l").text
        assert screen.after("Left", *["Right"] * 10).lines[-1] == "At 0.100 s: second"
        assert screen.after("Left").lines[-1] == "At 0.090 s: first"
        assert screen.after("Enter").lines[1].startswith("first: ")
        assert screen.after("BSpace", "Down").lines[-1] == "At 0.090 s: nothing"
        assert screen.after("Enter").lines[-1] == "there is no function under the cursor"
        assert screen.after(*["Right"] * 60, "Left").lines[-1] == "At 0.460 s: late"
        picture = screen.after(*["Left"] * 22, "[")
        assert picture.lines[1].endswith("--time 0.240:0.480") and picture.cursor.startswith("helper 101")
        assert screen.after("Right").lines[-1] == "At 0.245 s: late"
        assert screen.after("Right", "Right", "]").lines[1].endswith("--time 0.240:0.260")


def test_a_burst_is_zoomed_to_and_the_legend_leads_to_its_functions():
    write_timed_profile(PROFILE, {"prog": [("main;work", 400), ("main;stall", 150), ("main;work", 300), ("main;work", 150, "sleeping")]})
    with on_screen("spview") as screen:
        legend = screen.after("l", "j")
        assert legend.cursor == "A 700 ms 70.0% work prog.c:1" and screen.after("Enter").lines[1].startswith("work: ")
        assert screen.after("BSpace", "Space").text == legend.text
        assert screen.after("b").cursor == "150 ms 0.400 s stall prog 100 --time 0.400:0.550"
        assert screen.after("Enter").lines[1].startswith("stall: ")
        assert screen.after("BSpace", "Space").lines[1].endswith("--time 0.400:0.550")


def test_a_heaps_timeline_names_and_opens_the_function_that_allocated():
    blocks = [("early", 3000, 0), ("late", 1000, 50_000), ("last", 1, 99_999)]
    events, metrics = ("alloc_space", "inuse_space"), ("released_space", "peak_space", "alloc_space", "inuse_space")
    samples = [(name, [size * (event == metric) for metric in metrics], {"event": event, "bytes": size, "rate": 1}) for name, size, _ in blocks for event in events]
    moments = [(at, blocks[at // 2][2], 0, 1) for at in range(len(samples))]
    write_profile(PROFILE, samples, metrics=[f"{metric}/bytes" for metric in metrics], comments=["sp.sum-1.heap.rate=1"], extra=[timeline(len(samples), moments)])
    with on_screen("spview", "--timeline", columns=61) as screen:  # 50 columns of 2 ms
        assert screen.after().cursor == "3.91 KiB " + "B" * 25
        assert screen.after(*["Right"] * 24).lines[-1] == "At 0.048 s: nothing"
        assert screen.after("Right").lines[-1] == "At 0.050 s: late"
        assert screen.after("jjj").lines[-1] == "At 0.050 s: early"
        assert screen.after("Enter").lines[1].startswith("early: ")


def test_a_group_filters_by_exactly_its_value():
    values = ["a,b", "a", "b", "a.c (x|y)+", "abc x", "1:2", "k=v"]
    write_profile(PROFILE, [("f", ms(900 - at), {"job": value}) for at, value in enumerate(values)])
    with on_screen("spview", "--by-label", "job") as screen:
        for at, value in enumerate(values):
            picture = screen.after("X", "Home", "j" * at, "Space")
            assert picture.lines[0].startswith(f"{900 - at} ms of") and picture.cursor == f"{900 - at} ms 100.0% {value}"


def write_contention():
    samples = [("main;fill:11", [600, 600, 600], {"tid": 1, "state": "running"}),
               ("start;get:40;pthread_mutex_lock", [0, 400, 0], {"tid": 2, "state": "sleeping", "lock": "table"})]
    write_profile(PROFILE, [(stack, [600, *(value * 10**6 for value in values)], labels) for stack, values, labels in samples],
                  metrics=("samples/count", "cpu/nanoseconds", "wall/nanoseconds", "elapsed/nanoseconds"), extra=[(14, "cpu")], places={"pthread_mutex_lock": LIBC})


def test_flags_choose_the_first_view_and_its_metric():
    write_contention()
    starts = {"--locks": ("wall", "400 ms 100.0% get prog.c:40"), "--callers fill": ("CPU", "600 ms 100.0% main prog.c:1"),
              "--tree --invert": ("CPU", "600 ms 100.0% main"), "--by file": ("CPU", "600 ms 100.0% 0.5 600 ms 100.0% 0.5 prog.c")}
    for flags, (metric, row) in starts.items():
        with on_screen("spview", *flags.split()) as screen:
            picture = screen.after()
            assert f" of {metric} time" in picture.lines[0] and picture.cursor == row
            assert screen.after("p").lines[3].startswith(f"sprep {flags} ")
            assert "Self share +/- Inclusive share +/- Function Where" in screen.after("f").lines
    assert "choose one view" in refused("spview", "--locks", "--tree")


def test_a_view_that_does_not_apply_gives_the_reason_in_its_place():
    write_contention()
    with on_screen("spview", "--bursts") as screen:
        assert "has no times" in screen.after().lines[2]
        assert screen.after("L").lines[1].startswith("table (mutex): 400 ms")
        assert screen.after("f", "m", "k", "Enter", "BSpace").lines[2].startswith("--locks needs the metric wall")


def test_the_menu_lists_the_views_that_apply_and_a_group_for_each_label():
    write_contention()
    with on_screen("spview", rows=30) as screen:
        menu = screen.after("v").text
        assert " L  Locks " in menu and "Timeline" not in menu and "Bursts" not in menu
        assert screen.after("/by state", "Enter", "Enter").cursor.endswith("running")
        assert screen.after("BSpace").lines[1] == "Functions by self cost"
        assert screen.after("v", "/Callers", "Enter", "Enter").lines[1].startswith("fill: ")


def test_a_heading_of_the_overview_opens_its_view_and_metric():
    write_contention()
    with on_screen("spview", "--overview", "--metric=elapsed") as screen:
        assert screen.after("Home").cursor == "600 ms of elapsed time"
        assert screen.after("Enter", "p").lines[3] == f"sprep --metric elapsed {PROFILE}"
        assert screen.after("BSpace", "BSpace", "/mutex", "Enter", "Enter", "p").lines[3] == f"sprep --locks --metric wall {PROFILE}"
        assert "of elapsed time" in screen.after("BSpace", "o").lines[0] and "of wall time" in screen.after("/mutex", "Enter", "j", "Enter").lines[0]


def test_a_page_that_cannot_be_built_keeps_the_current_one():
    write_forks()
    with on_screen("spview") as screen:
        tree, refusal = screen.after("t"), screen.after("l")
        assert refusal.lines[:-1] == tree.lines[:-1] and "has no times" in refusal.lines[-1]
        assert screen.after("BSpace").lines[1].startswith("Functions by")


def test_the_timeline_reports_the_share_without_timestamps():
    samples = [("timed", ms(750), {"run": "r", "tid": 1}), ("untimed", ms(250), {"run": "r", "tid": 1})]
    write_profile(PROFILE, samples, period_ns=10**6, extra=[timeline(2, [(0, 0, 750_000, 750_000)])])
    with on_screen("spview") as screen:
        assert "25% of the total has no timestamp, and is in no lane." in screen.after("l").lines


def test_the_first_warning_is_in_the_footer_and_all_are_wrapped_on_their_page():
    words = [f"word{i}" for i in range(12)]
    write_profile(PROFILE, [("f", ms(1000), {"run": "r"})], comments=[f"sp.r.warning.a={' '.join(words)}", "sp.r.warning.b=another"])
    with on_screen("spview", columns=40) as screen:
        assert screen.after().lines[-2].startswith("2 warnings (w): word0")
        assert screen.after("w").lines[1:6] == ["Warnings", ">" + " ".join(words[:6]), " ".join(words[6:]), "", "another"]
        assert screen.after("jj").cursor == "another"
    with on_screen("spview", "-q") as screen:
        assert "word0" not in screen.after().text and "--source-path" not in screen.after("s").text
        assert "word0" in screen.after("w").text
