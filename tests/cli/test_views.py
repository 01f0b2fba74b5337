"""sprep's other views, the filters, and source that can be trusted."""
import os
import re
import shutil
from pathlib import Path

import pytest
from checks import *
from harness import *
from profiles import *

SOURCE = "int main() {\n\tparse();\n\twork();\n}\nvoid work() {\n\tfor (;;) step();\n\twork();\n}\n"
VIEWS = ["--flat", "--inclusive", "--annotate", "--source work", "--callers work", "--tree", "--tree --invert", "--traces", "--by-label thread", "--info", "--by line", "--by file", "--by library", "--no-inlines"]


@pytest.fixture
def known():
    Path("prog.c").write_text(SOURCE)
    write_profile(PROFILE, SMALL_PROGRAM, comments=["sp.sum-1.command=./prog input", "sp.sum-1.lost=0"])


@pytest.mark.parametrize("view", VIEWS)
def test_text_views_match_their_golden_files(known, view):
    assert_golden(view.replace("--", "").replace(" ", "-") + ".txt", run("sprep", *view.split()).stdout)


@x86_only
def test_every_view_of_a_recording_agrees_on_its_totals():
    flat = fixed_profile(self_sampled("templates.cc", "-Wl,-z,now"))
    for view in ["--tree", "--tree --invert", "--traces", "--by-label run", "--by line", "--by file", "--by library", "--by address", "--no-inlines", "--mine"]:
        report = Report(*view.split())
        assert report.total == flat.total == sum(row["self"] for row in report.rows), view
    name = "containers(double)"
    around = Report("--callers", name).rows
    assert sum(row["inclusive"] for row in around if row["relation"] == "caller") == flat.value(name, "inclusive")
    assert sum(row["inclusive"] for row in around if row["relation"] == "callee") == flat.value(name, "inclusive") - flat.value(name)
    assert Report("--source", name).value(name) == flat.value(name)
    assert Report("--asm", name).value(name) == Report("--no-inlines").value(name)


@x86_only
def test_mine_charges_the_standard_library_to_the_users_line():
    fixed_profile(self_sampled("templates.cc", "-Wl,-z,now"))
    report = Report("--mine", "--by", "line", "--focus", "containers")
    assert report.rows[0]["line"] == line_of("templates.cc", "fills the map")
    assert all(row["file"].startswith(str(WORKLOADS)) for row in report.rows)


def test_asm_names_call_targets_and_refuses_another_build():
    shutil.copy(self_sampled("ab.c"), "ab")
    fixed_profile("./ab")
    call = max(Report("--asm", "^main$").rows, key=lambda row: row["inclusive"])
    assert call["text"].endswith("<a>") and call["inclusive"] == 300e6 and call["line"] == line_of("ab.c", "call of a")
    assert "call of a" in run("sprep", "--asm", "^main$").stdout
    shutil.copy(compiled("ab.c", "-O0"), "ab")
    assert "not the build" in refused("sprep", "--asm", "^main$")


@x86_only
def test_asm_lists_each_instruction_once_and_names_only_targets_outside():
    program = self_sampled("ab.c")
    fixed_profile(program)
    rows = Report("--asm", "^main$").rows
    listed = re.findall(r"^ *(\w+):\t(.*)", run("objdump", "--no-show-raw-insn", "--disassemble=main", program).stdout, re.M)
    assert [row["address"] for row in rows] == [f"0x{address}" for address, _ in listed]
    inner_jumps = [row["text"] for row, (_, text) in zip(rows, listed) if text.startswith("j") and "<main+" in text]
    assert inner_jumps and "<" not in "".join(inner_jumps)
    assert "\n1 more function" in run("sprep", "--asm", "^(main|a)$", "-n", 1).stdout


def test_asm_explains_why_it_has_no_code():
    write_profile(PROFILE, [("main;[kernel]", ms(1))], binary="/gone/prog", bare=r"\[.*")
    assert "cannot disassemble: /gone/prog" in refused("sprep", "--asm", "main")
    assert "no addresses of code" in refused("sprep", "--asm", "kernel")


def test_random_traces_differ_and_are_the_profiles_own(known):
    """tests/unit checks their chances. Forty draws all alike would come once in a trillion times."""
    drawn = {Report("--traces", "--random", "-n", 1).rows[0]["self"] for _ in range(40)}
    assert len(drawn) > 1 and drawn <= {500e6, 250e6, 200e6, 50e6}


def test_a_pattern_that_matches_nothing_offers_near_names(known):
    assert "similar names: 'parse'" in Report("--focus", "prase").warnings["no-match"]
    assert "similar names: 'work'" in refused("sprep", "--callers", "^Work$")
    assert "tid, comm, size" in refused("sprep", "--by-label", "colour")
    assert "not a valid pattern" in refused("sprep", "--hide", "a(")


@pytest.mark.parametrize("flags", FILTERED)
def test_each_filter_leaves_what_it_should(known, flags):
    assert {row["name"]: row["self"] / 1e6 for row in Report(*(f"--{flag}" for flag in flags.split())).rows if row["self"]} == FILTERED[flags]


def test_a_profiles_own_patterns_drop_its_frames():
    write_profile(PROFILE, SMALL_PROGRAM, extra=[(7, "(?:w|p).*"), (8, "parse")])
    assert {row["name"]: row["self"] / 1e6 for row in Report().rows if row["self"]} == {"main": 750, "read": 200, "step": 50}


@pytest.mark.parametrize("when", ["before recording", "after recording"])
def test_an_edited_source_is_flagged(when):
    assert_edit_is_flagged("gcc", when)


def test_embedded_source_needs_no_checkout_and_survives_a_merge():
    build_here()
    assert f"embedded source from {os.getcwd()}/ab.c" in run("sprec", "--embed-source", "-o", "one", "./ab", "plain", 0.2).stderr
    for name in ("ab", "ab.c", "burn.h"):
        os.remove(name)
    run("spmerge", "-o", PROFILE, "one", "one")
    report = Report("--source", "^a$")
    assert "hot line" in report.rows[0]["text"] and not {"source-missing", "source-changed"} & set(report.warnings)


def test_markdown_fits_a_comment_on_github_however_long_the_names():
    names = [f"ns::f{number}<{'std::pair<int, é*>, ' * 400}>()" for number in range(60)]
    for side, factor in (("base", 1), ("new", 3)):
        write_profile(side, [(["main", names[at % 7], name], [1000 * factor ** (at % 2), 10**9 * factor ** (at % 2)]) for at, name in enumerate(names)])
    commands = [["sprep", *view, "new"] for view in (["--flat"], ["--callers=f"], ["--annotate"], ["--tree"], ["--overview"])]
    for command in [*commands, ["spdiff", "base", "new"], ["spdiff", "--inclusive", "base", "new"]]:
        text = run(*command, "--format=markdown").stdout
        assert "ns::f" in text and "\ufffd" not in text and len(text) < 65536, command
