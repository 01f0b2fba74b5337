"""spview and its terminal: styles, size, encoding and signals; and the live view."""
import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import *
from profiles import *
from screen import on_screen


def write_owners():
    samples = [("main;chosen", ms(400)), ("main;copy", ms(300)), ("main;[kernel]", ms(150)), ("main;[unsampled]", ms(150))]
    write_profile(PROFILE, samples, places={"copy": ("/lib/libc.so.6", "")}, bare=r"\[.*")


def test_styles_mark_the_cursor_matches_heat_and_code_owner():
    write_owners()
    with on_screen("spview", columns=100, TERM="styled") as screen:
        picture = screen.after()
        assert [picture.look_of(words) for words in ("chosen", "copy", "main", "? keys")] == ["reversed", "bold red", "", "dim"]
        picture = screen.after("g", "Down")
        assert [picture.look_of(words) for words in (">chosen", "|main", "|copy", "|[kernel]", "|[unsampled]", "|all")] == [
            "bold reversed", "black on yellow", "black on green", "black on cyan", "black on white", "black on white"]
        assert screen.after("/main", "Enter", "Down").look_of("|main") == "bold underlined red"
        assert screen.after("BSpace").look_of("main") == "underlined"


def test_no_color_leaves_the_other_styles():
    write_owners()
    with on_screen("spview", TERM="styled", NO_COLOR="1") as screen:
        assert screen.after().look_of("copy") == "bold"


def test_the_timeline_marks_one_cell():
    write_small_program(PROFILE)
    with on_screen("spview", TERM="styled") as screen:
        looks = screen.after("l", "Right", "Right").looks
        assert [[cell for cell, look in enumerate(lane[31:]) if "reversed" in look] for lane in looks[3:5]] == [[2], []]


@pytest.mark.parametrize("ending", ["q", "SIGTERM", "SIGINT", "SIGHUP"])
def test_the_terminal_is_restored_on_any_exit(ending):
    write_owners()
    with on_screen("env", "--default-signal", "spview", TERM="styled") as screen:
        screen.after()
        assert screen.is_second_screen and not screen.echoes()
        if ending == "q":
            screen.quit()
        else:
            screen.program.send_signal(signal.Signals[ending])
            assert screen.read_to_end() == -signal.Signals[ending]
        assert screen.echoes() and not screen.is_second_screen


def test_a_page_is_laid_out_again_for_a_new_width():
    write_small_program(PROFILE)
    with on_screen("spview") as screen:
        assert "A cell is 15.3 ms," in screen.after("l", "j").text
        screen.resize(115)  # 75 cells
        screen.press("C-l", until=r"^>helper 101[\s\S]*A cell is 10.0 ms,")


@pytest.mark.parametrize("locale, shown", [("C.UTF-8", "é漢"), ("C", "???")])
def test_a_name_is_drawn_as_the_terminal_can_show_it(locale, shown):
    write_profile(PROFILE, [(["é漢"], ms(600)), (["a\x1b[Jb"], ms(400))])
    with on_screen("spview", columns=120, LC_ALL=locale) as screen:
        picture = screen.after()
        assert picture.cursor.endswith(f" {shown} prog.c:1") and picture.cells[3][95:] == picture.cells[4][95:]
        assert "[Jb" in picture.lines[4] and "^[" not in picture.lines[4]


def test_a_profile_on_standard_input_leaves_the_keys_to_the_terminal():
    write_small_program(PROFILE)
    with on_screen("sh", "-c", f"exec spview - <{PROFILE}") as screen:
        assert screen.after("p").lines[3] == "sprep -"
        assert screen.after("S").lines[-1] == "that key requires a live view: spview -p PID"


@pytest.mark.parametrize("options", ["--wall", "--descendants", "-F9", "--engine=ptrace", "-p1 file"])
def test_live_options_require_a_pid_and_no_file(options):
    assert "-p PID" in refused("spview", *options.split())


def test_a_live_view_is_paused_saved_and_reset_until_the_process_ends():
    os.mkdir("scratch")
    Path("taken").write_text("precious")
    with background("sh", "-c", "echo; read line", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        with on_screen("spview", "--engine=ptrace", "--wall", "-F250", "-p", target.pid, TMPDIR="scratch") as screen:
            assert [screen.after(key).lines[0].split()[0] for key in ("", "P", "P", "P")] == ["Live:", "Paused:", "Live:", "Paused:"]
            assert screen.after("S", "C-u", "taken", "Enter", "n", "Enter").lines[-1] == "not saved" and Path("taken").read_text() == "precious"
            assert screen.after("S", "C-u", "-", "Enter").lines[-1].startswith("not saved: standard output")
            assert screen.after("S", "C-u", "taken", "Enter", "y", "Enter").lines[-1].startswith("wrote taken")
            assert screen.after("S").lines[-1] == "Save as: taken"
            assert screen.after("Escape", "Z").lines[0].startswith("Live:")
            target.communicate(b"\n")
            screen.shows(r"\AEnded:")
            assert screen.after("P").lines[-1] == "the recording has ended"
            assert screen.after("S", "C-u", "later", "Enter", "p").lines[3] == "sprep later"
            screen.quit()
    assert not os.listdir("scratch")
    earlier, later = Decoded("taken"), Decoded("later")
    assert "wall/nanoseconds" in earlier.metrics and (facts("taken")["engine"], facts("taken")["rate.asked"]) == ("ptrace", "250")
    assert later.fields[9] > earlier.fields[9]  # the start times
