"""Several recorders that are given one output file."""
import contextlib
import os
import subprocess
import time
from pathlib import Path

import pytest
from harness import *
from recorders import *


@pytest.mark.parametrize("order", ["abc", "cba", "bac"])
def test_three_at_once_keep_their_own_files_and_the_earlier_one(order):
    run("sprec", "-o", "out", "true", "earlier")
    with recording("a", "-o", "out") as a, recording("b", "-o", "./out") as b, recording("c", "-o", Path("out").absolute()) as c:
        written = {Path(finish({"a": a, "b": b, "c": c}[name])).name: name for name in order}
    assert written == {"out": "a", "out.2": "b", "out.3": "c"} and owners() == {**written, "out.old": "earlier"}


def test_a_numbered_file_is_never_replaced_and_is_named_even_when_quiet():
    with recording("long", "-o", "out") as long:
        for number in "23":
            assert f"goes to out.{number}" in run("sprec", "-q", "-o", "out", "true", number).stderr
        finish(long)
    assert owners() == {"out": "long", "out.2": "2", "out.3": "3"}


@pytest.mark.parametrize("other", ["link", "out.old", "out.partial"])
def test_other_names_for_the_same_files_are_in_use_too(other):
    os.symlink("out", "link")
    run("sprec", "-o", "out", "true", "earlier")
    with recording("a", "-o", "out") as a, recording("b", "-o", other) as b:
        written = {finish(b): "b", finish(a): "a"}
    assert owners() == {**written, "out.old": "earlier"} and len(written) == 2


def test_many_that_start_together_lose_nothing():
    with contextlib.ExitStack() as stack:
        crowd = [stack.enter_context(background("sprec", "-o", "out", "sh", "-c", "echo; cat", number, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)) for number in range(8)]
        for process in crowd:
            process.stdout.readline()
        written = {finish(process): str(number) for number, process in enumerate(crowd)}
    assert owners() == written and len(written) == 8


def test_one_that_starts_while_another_finishes():
    for turn in range(8):
        with recording("a", "-o", f"out{turn}") as a:
            a.stdin.close()
            a.stdin = None
            time.sleep(turn / 500)
            run("sprec", "-o", f"out{turn}", "true", "b")
            finish(a)
    assert sorted(owners().values()) == ["a"] * 8 + ["b"] * 8


def test_a_file_that_another_tool_wrote_meanwhile_stays():
    run("sprec", "-o", "other", "true", "other")
    run("sprec", "-o", "out", "true", "earlier")
    with recording("a", "-o", "out") as a:
        wait_for(Path("out.old").exists)
        run("spconv", "other", "-o", "out")
        assert finish(a) == "out.2"
    assert owners() == {"other": "other", "out.old": "earlier", "out": "other", "out.2": "a"}


def modes():
    return {path: os.stat(path).st_mode & 0o777 for path in os.listdir()}


def test_a_private_profile_stays_private_under_all_its_names():
    run("sprec", "-o", "out", "true", umask=0o022)
    assert modes() == {"out": 0o644}
    os.chmod("out", 0o600)
    with recording("a", "-o", "out") as a:
        wait_for(Path("out.old").exists)
        run("sprec", "-o", "out", "true", umask=0o022)
        finish(a)
    assert modes() == {"out": 0o600, "out.old": 0o600, "out.2": 0o600}
    with background("sprec", "-o", "out", "--repeat", 100, "sleep", 0.5, umask=0o022):
        wait_for(Path("out.partial").exists)
    run("sprec", "-o", "out", "true", umask=0o022)
    assert modes() == {"out": 0o600, "out.old": 0o600, "out.2": 0o600, "out.partial": 0o600}


@pytest.mark.parametrize("theirs,ours", [(0o600, 0o600), (0o666, 0o644)])
def test_the_mode_of_another_users_file_only_narrows_ours(theirs, ours):
    need_root()
    Path("out").touch()
    os.chmod("out", theirs)
    os.chown("out", 65534, 65534)
    run("sprec", "-o", "out", "true", umask=0o022)
    assert modes()["out"] == ours


def test_a_groups_rights_pass_to_no_other_group():
    need_root()
    for name, user in (("kept", []), ("lost", AS_NOBODY)):
        Path(name).touch(0o640)
        os.chown(name, 65534 if user else 0, 1234)
        run(*user, "sprec", "-o", name, "true")
    assert (modes()["kept"], os.stat("kept").st_gid, modes()["lost"]) == (0o640, 1234, 0o600)
