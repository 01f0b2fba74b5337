"""sprep's other views, the filters, and source that can be trusted."""
import os
import shutil
from pathlib import Path

import pytest
from harness import *
from profiles import *

GOLDEN = Path(__file__).parent / "golden"
SOURCE = "int main() {\n\tparse();\n\twork();\n}\nvoid work() {\n\tfor (;;) step();\n\twork();\n}\n"
SAMPLES = [
    ("main:3;work:6+step:1", ms(500), {"tid": 11, "comm": "main", "size": 64}),
    ("main:3;work:7;work:6", ms(250), {"tid": 11, "comm": "main", "size": 4096}),
    ("main:2;parse:1;read:1", ms(200), {"tid": 12, "comm": "reader"}),
    ("main:2;parse:1+step:1", ms(50), {"tid": 12, "comm": "reader"}),
]
VIEWS = ["--flat", "--inclusive", "--annotate", "--source work", "--callers work", "--tree", "--tree --invert", "--traces", "--by-label thread", "--info", "--by line", "--by file", "--by library", "--no-inlines"]


@pytest.fixture
def known():
    Path("prog.c").write_text(SOURCE)
    write_profile(PROFILE, SAMPLES, comments=["sp.sum-1.command=./prog input", "sp.sum-1.lost=0"])


@pytest.mark.parametrize("view", VIEWS)
def test_text_views_match_their_golden_files(known, view):
    path = GOLDEN / (view.replace("--", "").replace(" ", "-") + ".txt")
    text = run("sprep", *view.split()).stdout
    if os.environ.get("UPDATE_GOLDEN"):
        path.write_text(text)
    assert text == path.read_text()


def test_every_view_of_a_recording_agrees_on_its_totals():
    flat = record(compiled("templates.cc"))
    for view in ["--tree", "--tree --invert", "--traces", "--by-label run", "--by line", "--by file", "--by library", "--by address", "--no-inlines", "--mine"]:
        report = Report(*view.split())
        assert report.total == flat.total == sum(row["self"] for row in report.rows), view
    name = "containers(double)"
    around = Report("--callers", name).rows
    assert sum(row["inclusive"] for row in around if row["relation"] == "caller") == flat.value(name, "inclusive")
    assert sum(row["inclusive"] for row in around if row["relation"] == "callee") == flat.value(name, "inclusive") - flat.value(name)
    assert Report("--source", name).value(name) == flat.value(name)
    assert Report("--asm", name).value(name) == Report("--no-inlines").value(name)


def test_mine_charges_the_standard_library_to_the_users_line():
    record(compiled("templates.cc"))
    report = Report("--mine", "--by", "line", "--focus", "containers")
    assert report.rows[0]["line"] in (line_of("templates.cc", "fills the map"), line_of("templates.cc", "std::sort"))
    assert all(row["file"].startswith(str(WORKLOADS)) for row in report.rows)


def test_asm_names_call_targets_and_refuses_another_build():
    shutil.copy(compiled("ab.c", "-Wl,--build-id=0xa55e0b1e"), "ab")  # one that is in no cache
    record("./ab")
    call = max(Report("--asm", "^main$").rows, key=lambda row: row["inclusive"])
    assert call["text"].endswith("<a>") and call["line"] == line_of("ab.c", "call of a")
    assert "call of a" in run("sprep", "--asm", "^main$").stdout
    shutil.copy(compiled("ab.c", "-O0"), "ab")
    assert "not the build" in refused("sprep", "--asm", "^main$")


def test_random_traces_are_drawn_by_weight(known):
    firsts = [Report("--traces", "--random", "-n", 1).rows[0]["self"] for _ in range(400)]
    # Either count falls outside its binomial bounds less than once in 100,000 times.
    assert 155 <= firsts.count(500e6) <= 245 and 4 <= firsts.count(50e6) <= 43


def ours_as_pprof(*arguments):
    return {row["name"]: (row["self"], row["inclusive"]) for row in Report(*arguments).rows}


FILTERS = ["focus=parse", "ignore=read", "hide=step", "hide=^(main|parse|read)$", "show=work|main", "focus=step ignore=parse", "focus=prog.c", "tagfocus=comm=read", "tagfocus=comm:main", "tagfocus=tid=12", "tagfocus=size=100:", "tagignore=comm=read,none"]


@pytest.mark.parametrize("flags", FILTERS)
def test_filters_mean_what_they_mean_in_pprof(known, flags):
    assert ours_as_pprof(*(f"--{flag}" for flag in flags.split())) == pprof_top(*(f"-{flag}" for flag in flags.split()), PROFILE)


@pytest.mark.parametrize("extra", [[(7, "parse|step")], [(7, "(?:w|p).*"), (8, "parse")], [(7, "main")]])
def test_a_profiles_own_drop_frames_works_as_in_pprof(extra):
    write_profile(PROFILE, SAMPLES, extra=extra)
    assert ours_as_pprof() == pprof_top(PROFILE)


def test_a_pattern_that_matches_nothing_offers_near_names(known):
    assert "near names: 'parse'" in Report("--focus", "prase").warnings["no-match"]
    assert "near names: 'work'" in refused("sprep", "--callers", "^Work$")
    assert "tid, comm, size" in refused("sprep", "--by-label", "colour")
    assert "not a valid pattern" in refused("sprep", "--hide", "a(")


def build_here(cc="gcc"):
    need(cc)
    for name in ("ab.c", "burn.h"):
        shutil.copy(WORKLOADS / name, name)
    run(cc, "-O2", "-g", "-pthread", "ab.c", "-o", "ab")


@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize("when", ["before recording", "after recording"])
def test_an_edited_source_is_flagged(cc, when):
    build_here(cc)
    record("./ab")
    assert "source-changed" not in Report("--annotate").warnings
    Path("ab.c").write_text("// a new line\n" + Path("ab.c").read_text())
    if when == "before recording":
        record("./ab")
    assert "ab.c has changed" in Report("--annotate").warnings["source-changed"]


def test_embedded_source_needs_no_checkout_and_survives_a_merge():
    build_here()
    assert f"embedded source from {os.getcwd()}/ab.c" in run("sprec", "--embed-source", "-o", "one", "./ab").stderr
    for name in ("ab", "ab.c", "burn.h"):
        os.remove(name)
    run("spmerge", "-o", PROFILE, "one", "one")
    report = Report("--mine", "--focus", "^main$", "--annotate")
    assert "hot line" in report.rows[0]["text"] and not {"source-missing", "source-changed"} & set(report.warnings)
    assert "a" in pprof_top(PROFILE)
