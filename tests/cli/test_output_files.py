"""The command lines of the converting tools: where -o writes, and what they print."""
import os
from pathlib import Path

import pytest
from harness import *
from profiles import ms, write_profile

FOLDED = "main;f 3000000\n"
EXPORT = ["spexport", "--to=folded", "-o"]


@pytest.fixture(autouse=True)
def profile(work):
    write_profile(PROFILE, [("main;f", ms(3))])


@pytest.mark.parametrize("links,target", [
    ({"out/latest": "a"}, "out/a"),
    ({"out/latest": "runs/a"}, "out/runs/a"),
    ({"out/latest": "../runs/a"}, "runs/a"),
    ({"out/latest": "{work}/runs/a"}, "runs/a"),
    ({"out/latest": "runs/next", "out/runs/next": "a"}, "out/runs/a"),
    ({"out/latest": "runs/new"}, "out/runs/new"),
])
def test_a_link_is_followed_from_its_own_folder_and_stays_a_link(work, links, target):
    os.makedirs("out/runs")
    os.mkdir("runs")
    earlier = dict.fromkeys(["a", "out/a", "runs/a", "out/runs/a"], "earlier")
    for path, text in earlier.items():
        Path(path).write_text(text)
    for link, text in links.items():
        os.symlink(text.format(work=work), link)
    run(*EXPORT, "out/latest")
    assert {path: Path(path).read_text() for path in [*earlier, target]} == {**earlier, target: FOLDED}
    assert all(map(os.path.islink, links))


@pytest.mark.parametrize("tool", [["spmerge"], ["spconv"], ["spexport", "--to=pprof"], ["spexport", "--to=svg"]], ids=" ".join)
def test_an_output_that_cannot_be_written_is_refused_before_any_input_is_read(tool):
    assert "cannot write missing/out: No such file" in refused(*tool, "-o", "missing/out", "no-input")


def test_each_kind_of_unusable_name_has_its_reason():
    os.symlink("loop", "loop")
    for name, reason in {"": "name is empty", ".": "Is a directory", "loop": "Too many levels", "x" * 300: "too long", "x/" * 3000: "cannot write x/"}.items():
        assert reason in refused(*EXPORT, name, "no-input")


def test_a_new_file_follows_the_umask_and_a_replaced_one_keeps_its_mode():
    run(*EXPORT, "out", umask=0o007)
    assert os.stat("out").st_mode & 0o777 == 0o660
    os.chmod("out", 0o754)
    os.symlink("out", "link")
    run(*EXPORT, "link", umask=0o077)
    assert os.stat("out").st_mode & 0o777 == 0o754 and sorted(os.listdir()) == ["link", "out", PROFILE]


def test_an_open_descriptor_is_appended_to():
    with open("log", "w") as log:
        print("earlier", file=log, flush=True)
        for folder in ("/dev/fd", "/proc/self/fd"):
            run(*EXPORT, f"{folder}/{log.fileno()}", pass_fds=[log.fileno()])
    assert Path("log").read_text() == "earlier\n" + 2 * FOLDED


def test_a_fifo_is_written_in_place():
    os.mkfifo("fifo")
    with open(os.open("fifo", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        run(*EXPORT, "fifo")
        assert reader.read() == FOLDED and Path("fifo").is_fifo()


def test_a_user_may_write_through_their_own_link_and_roots():
    need_root()
    os.symlink("theirs", "roots")
    run(*AS_NOBODY, "ln", "-s", "out", "theirs")
    os.chmod(PROFILE, 0o644)
    run(*AS_NOBODY, *EXPORT, "roots")
    assert Path("out").read_text() == FOLDED and "another user" in refused(*EXPORT, "roots")


def test_only_text_goes_to_a_terminal():
    for tool in (["spmerge"], ["spconv"], ["spexport", "--to=pprof"]):
        assert "standard output is a terminal" in on_terminal(*tool, "-o", "-", PROFILE)
    assert on_terminal(*EXPORT, "-").startswith(FOLDED)
    assert "wrote out: " in on_terminal("spmerge", "-o", "out", PROFILE)


def test_quiet_drops_the_warnings_and_the_summary():
    write_profile(PROFILE, [("main;f", ms(3))], comments=["sp.r.warning.cut=cut short"])
    *warnings, pointer, written = run("spconv", PROFILE, "-o", "out").stderr.splitlines()
    assert written.startswith("spconv: wrote out: 3.00 ms of CPU time")
    assert len(warnings) == 2 and "cut short" in warnings[0] and "too few samples" in warnings[1]
    assert pointer == "spconv: for advice, run: sprep --info out"
    assert run("spconv", "-q", PROFILE, "-o", "out").stderr == ""


def test_a_missing_or_surplus_operand_is_refused():
    assert "one input" in refused("spconv", PROFILE, PROFILE, "-o", "out")
    assert "at least one input" in refused("spmerge", "-o", "out")
    assert "give -o OUT" in refused("spexport", "--to=svg")


@pytest.mark.parametrize("option", ["--binary", "--debug-dir", "--source-path", "--sysroot"])
def test_a_path_to_search_must_exist(option):
    assert refused(*EXPORT, "out", option, "missing").startswith(f"spexport: {option} missing: ")


def test_from_names_the_format_even_where_the_content_suggests_another():
    Path("stacks").write_text("main;f 3\n")
    assert "pprof" in refused("spconv", "--from=pprof", "stacks", "-o", "out")
    run("spconv", "--from=folded", "stacks", "-o", "out")
    assert facts("out")["engine"] == "folded"


def test_the_limits_hold_for_a_profile_as_for_other_formats():
    assert "limit of 1 frames; --max-depth" in refused(*EXPORT, "out", "--max-depth=1")
    assert "limit of 50 bytes; --max-size" in refused(*EXPORT, "out", "--max-size=50")
    run(*EXPORT, "out", "--max-depth=2", "--max-size=1K")


def test_source_is_searched_for_under_the_sysroot():
    os.makedirs("root/missing")
    Path("root/missing/a.c").write_text("the copy\n")
    write_profile(PROFILE, [("f", ms(3))], file="/missing/a.c")
    assert "the copy" in run("sprep", "--source=f", "--sysroot=root").stdout
