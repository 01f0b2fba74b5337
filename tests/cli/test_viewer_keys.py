"""spview's keys that work on every page: moving, searching, filters, the editor and the command."""
import os
import shlex
from pathlib import Path

import pytest
from harness import *
from profiles import *
from screen import on_screen


@pytest.fixture
def long_list():
    """Functions f00 to f59, of which ten fit on the screen."""
    write_profile(PROFILE, [(f"f{i:02}", ms(1000 - i)) for i in range(60)])
    with on_screen("spview", rows=14) as screen:
        yield screen


@pytest.fixture
def screen():
    write_small_program(PROFILE)
    with on_screen("spview", columns=200) as screen:
        yield screen


def name_at(picture):
    return picture.cursor.split()[-2]


def test_the_cursor_moves_by_rows_and_pages_and_keeps_two_rows_around_it(long_list):
    steps = [("k", 0, 0), ("jjjjjjj", 7, 0), ("Down", 8, 1), ("PgDn", 18, 13), ("kkk", 15, 13), ("Up", 14, 12), ("PgUp", 4, 2),
             ("End", 59, 51), ("PgDn", 59, 51), ("Home", 0, 0), ("\x1b[4~", 59, 51), ("\x1b[1~", 0, 0), ("\x1bOF", 59, 51), ("\x1bOH", 0, 0)]
    for keys, current, top in steps:
        picture = long_list.after(keys)
        assert (name_at(picture), picture.lines[3].split()[-2]) == (f"f{current:02}", f"f{top:02}"), keys
    assert name_at(long_list.after("M", "PgDn")) == "f09"  # the filters take a row


def test_the_headings_stay_above_rows_of_any_depth_and_the_columns_fit_them():
    write_profile(PROFILE, [(f"f{i}" + "_long" * 4 * (i == 700), ms(2000 - i)) for i in range(900)])
    with on_screen("spview", rows=14, columns=120) as screen:
        headings = screen.after().lines[2]
        for keys, first, last in ((["/f203", "Enter"], 198, 207), (["/f700", "Enter"], 695, 704), (["End"], 891, 899)):
            picture = screen.after(*keys)
            rows = [line.lstrip("> ").split() for line in picture.lines if "prog.c" in line]
            assert picture.lines[2] == headings
            assert [(row[0], row[-2]) for row in rows] == [(f"{(2000 - i) / 1000:.2f}", f"f{i}" + "_long" * 4 * (i == 700)) for i in range(first, last + 1)]
            assert len({line.rindex(" ") for line in picture.text.splitlines()[2 : 3 + len(rows)]}) == 1


def test_an_unknown_escape_sequence_is_ignored(long_list):
    assert long_list.after().text == long_list.after("\x1b[1;5H", "\x1bOt").text


def test_a_search_starts_at_the_top_ignores_case_and_wraps_around(long_list):
    steps = [(["End", "Up", "/F0", "Enter"], "f00"), (["n"], "f01"), (["N", "N"], "f09"), (["n"], "f00"),
             (["/f5é", "BSpace", "3", "Enter"], "f53"), (["/f2", "Escape", "n"], "f53"), (["/PROG.C:1", "Enter"], "f00")]
    assert [name_at(long_list.after(*keys)) for keys, _ in steps] == [name for _, name in steps]
    assert long_list.after("/zebra", "Enter").lines[-1] == "no match for 'zebra'"
    assert long_list.after().lines[-1].startswith("? keys")


def test_a_long_prompt_input_scrolls_to_its_end(long_list):
    assert long_list.after("/", "a" * 100, "end").lines[-1] == "a" * 76 + "end"


def test_back_restores_the_previous_page_and_row(screen):
    start = screen.after("jj").text
    assert screen.after("t", "t", "BSpace").text == start
    assert screen.after("c", "c", "BSpace").lines[1].startswith("emit: ")
    assert screen.after("BSpace", "BSpace", "BSpace").text == start
    assert screen.after("?", "Enter").text == start
    assert screen.after("?", "w", "s").lines[1].startswith("emit: ")
    assert screen.after("i").lines[1].startswith("emit: ")
    assert screen.after("BSpace").text == start
    assert screen.after("i", "i").cursor.split()[-2] == "lex"


def test_the_cursor_stays_on_its_function_as_filters_and_metrics_change(screen):
    assert "emit" in screen.after("jj", "r", "0.6:", "Enter").cursor
    assert "emit" not in screen.after("r", "C-u", ":0.5", "Enter").text
    assert "emit" in screen.after("X").cursor
    assert screen.after("m", "k", "Enter").cursor.startswith("150 15.0%")
    assert screen.after("m").cursor == "1,000 samples How often each stack was sampled."


def test_a_prompt_is_prefilled_with_the_function_and_the_current_filter(screen):
    def filters_after(*keys):
        return screen.after(*keys).lines[1].removeprefix("Filters (X clears): ")

    assert filters_after("F", "Enter") == "--focus '^lex$'"
    assert screen.after("/main", "Enter", "F").lines[-1] == "Focus on: ^main$"
    assert filters_after("Escape") == "--focus '^lex$'"
    assert filters_after("F", "C-u", "Enter").startswith("Functions by")
    assert filters_after("Home", "H", "Enter", "Home", "H", "Enter") == "--hide '^lex$|^parse$'"
    assert screen.after("?", "H").lines[-1] == "Hide: ^lex$|^parse$"
    assert screen.after("Enter", "BSpace", "X", "r", "0.1:", "Enter", "r").lines[-1] == "Time range (FROM:TO): 0.1:"
    assert filters_after("C-u", "never", "Enter") == "--time 0.1:"
    assert filters_after("M", "M") == "--time 0.1:"


@pytest.mark.parametrize("name", ["f(char**)", "f(int)", "f.g"])
def test_a_pasted_name_stays_hidden_when_another_function_is_hidden(name):
    write_profile(PROFILE, [(["main", function], ms(cost)) for function, cost in ((name, 400), ("next", 300), ("rest", 200))])
    with on_screen("spview", "--hide", name) as screen:
        picture = screen.after("/next", "Enter", "H", "Enter")
        assert "next" in picture.lines[1] and [line.split()[-2] for line in picture.lines[4:] if "prog.c" in line] == ["main", "rest"]


def test_functions_with_the_same_name_are_hidden_separately():
    write_profile(PROFILE, [(["main", name], ms(cost)) for name, cost in (("f", 400), (b"f", 300), ("g", 200))], places={b"f": ("/bin/prog", "other.c")})
    with on_screen("spview") as screen:
        for keys, pattern in ((["/other", "Enter", "H", "Enter", "End"], r"^\Qf (other.c)\E$|^g$"), (["X", "Home", "jj", "H", "Enter", "/other", "Enter"], r"^g$|^\Qf (other.c)\E$")):
            assert shlex.split(screen.after(*keys, "H", "Enter").lines[1])[-1] == pattern
            assert [(row["name"], row["self"]) for row in Report("--hide", pattern).rows] == [("main", 500e6), ("f", 400e6)]


def test_selecting_a_thread_replaces_the_initial_tagfocus():
    write_small_program(PROFILE)
    with on_screen("spview", "--tagfocus=comm=helper", "--no-inlines") as screen:
        assert screen.after("T").cursor == "--tagfocus comm=helper (selecting another row replaces it)"
        assert screen.after("j", "Enter").lines[0].startswith("750 ms of")
        assert screen.after("T").cursor == "750 ms 75.0% 100 prog"
        assert screen.after("k", "Enter").lines[0].startswith("250 ms of")
        assert screen.after("T", "Home", "Enter").lines[:2] == ["1.00 s of CPU time, 1,000 samples", "Filters (X clears): --no-inlines"]
        assert screen.after("X").lines[1].startswith("Functions by")


def test_each_page_has_its_own_command(screen):
    commands = {"": "", "i": "--inclusive", "jc": "--callers '^flush$'", "g": "--tree", "gi": "--tree --invert", "l": "--timeline",
                "o": "--overview", "b": "--bursts", "IA": "--info -n 0", "v/Stacks\r\r": "--traces", "v/by comm\r\r": "--by-label comm"}
    for keys, options in commands.items():
        assert screen.after(keys, "p").lines[3] == " ".join(f"sprep {options} {PROFILE}".split())
        screen.after("BSpace", "BSpace", "i" * (keys == "i"), "Home")


def test_the_command_repeats_every_option_and_file():
    write_small_program("-a")
    write_small_program("b c")
    for folder in ("debug", "sources", "root"):
        os.mkdir(folder)
    options = ["--metric", "samples", "--ignore", "emit", "--binary", "/bin/sh", "--debug-dir", "debug", "--source-path", "sources", "--sysroot", "root",
               "--max-size", "1000000", "--max-depth", "99", "--", "-a", "b c"]
    with on_screen("spview", *options, columns=200) as screen:
        assert shlex.split(screen.after("p").lines[4]) == ["sprep", *options]


EDITOR = {"EDITOR": "printf '%s\\n' >edited", "VISUAL": "false"}


def edited(screen, *keys):
    screen.after(*keys, "e", repaints=1)
    return Path("edited").read_text().splitlines()


def test_the_editor_opens_a_functions_hottest_line_a_call_or_the_line_under_the_cursor():
    write_small_program(PROFILE)
    source = str(Path("prog.c").resolve())
    with on_screen("spview", **EDITOR) as screen:
        assert edited(screen, "/parse", "Enter") == ["+150", source]
        assert edited(screen, "s", "Down") == ["+151", source]
        assert edited(screen, "c") == ["+5", source]
        assert screen.after("?", "e").lines[-1] == "there is no source line under the cursor"


def test_the_editor_opens_a_file_where_the_source_path_found_it():
    write_profile(PROFILE, [("moved:2", ms(900)), ("lost:2", ms(100))], file="/gone/$(a) b.c", places={"lost": ("/bin/prog", "/gone/lost.c")})
    os.mkdir("+here")
    Path("+here/$(a) b.c").write_text("one\ntwo\n")
    with on_screen("spview", "--source-path=+here", EDITOR="", VISUAL=EDITOR["EDITOR"]) as screen:
        assert edited(screen) == ["+2", "./+here/$(a) b.c"]
        assert screen.after("j", "e").lines[-1] == "lost.c was not found; give its folder with --source-path"


@pytest.mark.parametrize("editor, outcome", [("false", "failed"), ("no-such-editor", "was not found")])
def test_an_editor_that_does_not_work_is_reported(editor, outcome):
    write_small_program(PROFILE)
    with on_screen("spview", EDITOR=editor) as screen:
        assert screen.after("e", repaints=1).lines[-1] == f"the editor {outcome}; check $EDITOR"
