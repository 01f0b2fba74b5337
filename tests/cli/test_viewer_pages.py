"""The contents of spview's pages, and their page-specific keys."""
from pathlib import Path

from harness import *
from profiles import *
from screen import on_screen

WALL = ("samples/count", "wall/nanoseconds")


def test_a_wide_screen_has_amounts_and_locations_and_the_title_ends_with_the_command():
    samples = [("main;f", ms(750), {"run": "r"}), ("main;copy", ms(250), {"run": "r"})]
    write_profile(PROFILE, samples, comments=["sp.r.command=./prog -v"], places={"copy": ("/lib/libc.so.6", "")})
    with on_screen("spview", columns=120) as screen:
        assert screen.after().lines[:6] == [
            "1.00 s of CPU time, 1,000 samples - ./prog -v", "Functions by self cost", "Self +/- Inclusive Function Where",
            "> 750 ms 75.0% 2.7 750 ms 75.0% f prog.c:1", "250 ms 25.0% 2.7 250 ms 25.0% copy libc.so.6", "1.00 s 100.0% main prog.c:1"]


def test_exact_counts_have_no_error_and_an_empty_view_is_reported():
    write_profile(PROFILE, [("f", [7])], metrics=["calls/count"])
    with on_screen("spview") as screen:
        assert screen.after().lines[2:4] == ["Self Inclusive Function Where", "> 7 100.0% 100.0% f prog.c:1"]
        assert "There are no samples to show." in screen.after("F", "C-u", "typo", "Enter").lines
        assert screen.after("c").lines[-1] == "there is no function under the cursor"


def test_functions_with_the_same_name_open_their_own_source():
    write_profile(PROFILE, [(["f"], ms(750)), ([b"f"], ms(250))], places={b"f": ("/bin/prog", "other.c")})
    with on_screen("spview") as screen:
        assert screen.after("j", "Enter").lines[1] == "Self 25.0%, Inclusive 25.0%: f (other.c)"
        assert screen.after("F", "Enter").lines[2] == "Self 100.0%, Inclusive 100.0%: f"


def test_idle_threads_are_excluded_until_one_is_selected():
    busy, idle = {"tid": 1, "comm": "busy"}, {"tid": 2, "comm": "idle"}
    write_profile(PROFILE, [("work", ms(300), {**busy, "state": "running"}), ("read", ms(100), {**busy, "state": "sleeping"}),
                            ("nap", ms(400), {**idle, "state": "sleeping"}), ("stray", ms(200), {"state": "running"})], metrics=WALL)
    with on_screen("spview") as screen:
        picture = screen.after()
        assert picture.lines[1] == "Functions by self cost, excluding 1 idle thread (40.0%)" and "nap" not in picture.text
        assert screen.after("T").lines[1:6] == ["Select a thread (total, share, running time)", "> 1.00 s all threads",
                                                "400 ms 40.0% 300 ms busy 1", "400 ms 40.0% 0 idle 2", "200 ms 20.0% 200 ms unknown thread"]
        assert screen.after("End", "Enter").cursor.endswith("nap")
        assert screen.after("m").cursor == "400 ms wall"


def test_callers_and_callees_are_sorted_by_cost_with_a_row_per_call_site():
    write_profile(PROFILE, [("p:3;f:20;x", ms(100)), ("q:9;f:21;y", ms(400)), ("p:4;f:22;f:21;y", ms(200)), ("p:4;f:23", ms(50)), ("p:5;x", ms(250))])
    with on_screen("spview") as screen:
        picture = screen.after("/f", "Enter", "c")
        assert picture.lines[3:12] == ["Called by", "> 400 ms 40.0% q prog.c:9", "250 ms 25.0% p prog.c:4", "200 ms 20.0% f prog.c:22", "100 ms 10.0% p prog.c:3",
                                       "Calls to", "600 ms 60.0% y prog.c:21", "200 ms 20.0% f prog.c:22", "100 ms 10.0% x prog.c:20"]
        for keys, row in (("jj", 6), ("j", 7), ("j", 9), ("j", 10), ("kk", 7), ("Home", 4)):
            assert screen.after(keys, "?", "BSpace").lines[row].startswith(">"), keys


def test_a_line_leads_to_its_costliest_call_if_that_has_over_a_tenth_of_it():
    Path("prog.c").write_text("f\nslight\nx\ty\tz, further right\n")
    write_profile(PROFILE, [("f:2", ms(360)), ("f:2;tick", ms(40)), ("f:3", ms(490)), ("f:3;less", ms(40)), ("f:3;more", ms(70))])
    with on_screen("spview") as screen:
        picture = screen.after("Enter")
        assert picture.lines[3] == "prog.c" and " 3  x   y   z, further right  -> more\n" in picture.text
        assert screen.after("Right").cursor == "49.0% 60.0% 3 z, further right -> more"
        assert screen.after("Right", "Left", "Left", "Left").text == picture.text
        picture = screen.after("Up", "Enter")
        assert picture.cursor == "36.0% 40.0% 2 slight" and picture.lines[-1].startswith("this line has no significant call")
        assert screen.after("Down", "Enter").lines[1].endswith(": more")


def test_stale_or_missing_source_is_explained():
    Path("edited.c").write_text("text\n")
    places = {"edited": ("/bin/prog", "edited.c"), "stripped": ("/bin/prog", "")}
    write_profile(PROFILE, [("edited", ms(500)), ("lost:7", ms(300)), ("lost:0", ms(50)), ("stripped:0", ms(150))], places=places, comments=["#sp.source=0123456789abcdef:edited.c"])
    with on_screen("spview") as screen:
        assert screen.after("Enter").lines[3] == "(modified since recording; lines may be off) edited.c"
        picture = screen.after("BSpace", "j", "Enter")
        assert picture.lines[3] == "(not found; see --source-path) prog.c" and picture.cursor == "30.0% 30.0% 7"
        assert "5.0% 5.0% ? (no line information)" in picture.lines
        assert screen.after("BSpace", "j", "Enter").lines[3].startswith("No line numbers")
        picture = screen.after("a")
        assert picture.lines[1].endswith(": stripped") and not picture.lines[-1].startswith("? keys")
        assert screen.after("BSpace").lines[1].startswith("Functions by")


def test_instructions_are_listed_under_their_source_lines():
    fixed_profile(self_sampled("ab.c"))
    with on_screen("spview", rows=100, columns=200) as screen:
        source = screen.after("Enter")
        instructions = screen.after("a")
        number, code = source.cursor.rpartition("% ")[2].split(" ", 1)
        above = instructions.lines[: instructions.lines.index(f"> {instructions.cursor}")]
        assert [line for line in above if ".c:" in line or ".h:" in line][-1] == f"ab.c:{number} {code}"
        assert screen.after("p").lines[3].startswith("sprep --asm ")
        assert screen.after("s").text == source.text


def write_forks():
    write_profile(PROFILE, [("main;run;big;leaf", ms(600)), ("main;run;tenth;leaf", ms(100)), ("main;run;less;deep;leaf", ms(99)), ("main;run", ms(1)), ("main;rest", ms(200))])


def outline_of(picture):
    """Each row of the tree without its figures, but with its mark and indentation."""
    start = picture.text.splitlines()[2].index("Function") - 3
    return [line[0].strip() + line[start:] for line in picture.text.splitlines()[3:-1] if line]


def test_the_tree_expands_nodes_with_a_tenth_and_starts_at_the_first_major_fork():
    write_forks()
    with on_screen("spview") as screen:
        assert outline_of(screen.after("t")) == ["-  main", ">-   run", "-    big", "     leaf", "-    tenth", "     leaf", "+    less", "    rest"]
        assert outline_of(screen.after("End", "k", "Right"))[6:8] == [">-    less", "+    deep"]
        assert outline_of(screen.after("Right"))[7] == ">+    deep"
        assert outline_of(screen.after("Left"))[6] == ">-    less"
        assert outline_of(screen.after("Home", "j", "j", "Space", "M", "X"))[2:] == [">+    big", "-    tenth", "     leaf", "-    less", "+    deep", "    rest"]


def test_a_search_of_the_tree_visits_matches_by_cost_and_expands_their_callers():
    write_forks()
    with on_screen("spview") as screen:
        costs = [screen.after(*keys).cursor.split()[0] for keys in (["t", "/leaf", "Enter"], "n", "n", "n", "N", "N", ["/leaf", "Enter"])]
        assert costs == ["600", "100", "99.0", "600", "99.0", "100", "600"]
        assert screen.after("/zebra", "Enter").lines[-1] == "no match for 'zebra'"


def test_the_tree_and_the_flame_graph_open_on_the_selected_function():
    write_forks()
    with on_screen("spview") as screen:
        assert screen.after("jk", "t").cursor == "600 ms 60.0% 60.0% leaf"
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
        assert screen.after("/tiny", "Enter", "Enter").lines[1].endswith(": tiny")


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


def test_the_timeline_names_and_opens_the_function_under_the_cursor():
    write_timed_profile(PROFILE, {"prog": [("main;first", 100), ("main;second", 380)], "helper": [(None, 240), ("late", 240)]})
    with on_screen("spview") as screen:
        assert screen.after("l").lines[1] == "Timeline; 10.0 ms per cell"
        assert screen.after("Left", *["Right"] * 10).lines[-1] == "At 0.100 s: second"
        assert screen.after("Left").lines[-1] == "At 0.090 s: first"
        assert screen.after("Enter").lines[1].endswith(": first")
        assert screen.after("BSpace", "Down").lines[-1] == "At 0.090 s: nothing"
        assert screen.after(*["Right"] * 60, "Left").lines[-1] == "At 0.460 s: late"
        picture = screen.after(*["Left"] * 22, "[")
        assert picture.lines[1].endswith("--time 0.240:0.480") and picture.cursor.startswith("helper 101")
        assert screen.after("Right").lines[-1] == "At 0.245 s: late"
        assert screen.after("Right", "Right", "]").lines[1].endswith("--time 0.240:0.260")


def test_a_burst_is_zoomed_to_and_the_legend_leads_to_its_functions():
    write_timed_profile(PROFILE, {"prog": [("main;work", 400), ("main;stall", 150), ("main;work", 300), ("main;work", 150, "sleeping")]})
    with on_screen("spview") as screen:
        assert screen.after("l", "j").cursor == "150 ms at 0.400 s, prog 100: stall"
        assert screen.after("Enter").lines[1].endswith(": stall")
        legend = screen.after("BSpace", "j")
        assert legend.cursor == "A 700 ms 70.0% work" and screen.after("Enter").lines[1].endswith(": work")
        assert screen.after("BSpace", "Space").text == legend.text
        assert screen.after("k", "Space").lines[1].endswith("--time 0.400:0.550")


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
        assert "25% of the total has no timestamps and is not shown." in screen.after("l").lines


def test_the_first_warning_is_in_the_footer_and_all_are_wrapped_on_their_page():
    words = [f"word{i}" for i in range(12)]
    write_profile(PROFILE, [("f", ms(1000), {"run": "r"})], comments=[f"sp.r.warning.a={' '.join(words)}", "sp.r.warning.b=another"])
    with on_screen("spview", columns=40) as screen:
        assert screen.after().lines[-2].startswith("2 warnings (w): word0")
        assert screen.after("w").lines[1:6] == ["Warnings", ">" + " ".join(words[:6]), " ".join(words[6:]), "", "another"]
        assert screen.after("jj").cursor == "another"
