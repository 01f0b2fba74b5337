"""pprof's patterns and units, and the names of exports."""
from pathlib import Path

import pytest
from harness import *
from profiles import *


def chosen(pattern):
    return {row["name"] for row in Report("--focus", pattern).rows}


def test_pprofs_patterns_choose_what_pprof_chooses():
    write_profile(PROFILE, [([name], ms(1)) for name in ODD_NAMES], file="", binary="")
    assert {pattern: chosen(pattern) for pattern in CHOSEN} == CHOSEN
    assert "not a valid pattern" in refused("sprep", "--focus", r"(?i)a(")


def test_posix_forms_mean_what_they_mean_in_pprof():
    write_profile(PROFILE, [([name], ms(1)) for name in [*ODD_NAMES, b"cut9\xc3"]], file="", binary="")
    for pattern, names in {
        r"\<int\>": {"vector<int>::at"}, r"\bint\b": {"int", "vector<int>::at"}, r"App[\\]D": {"App\\Db"}, r"p[\/]D": set(),
        r"^f[[:digit:]]$": {"f1"}, r"[]]$": {"a[12]"}, r"^\w$": {"w"}, "App\\Db": {"App\\Db"}, r"^fd{,1}$": set(),
    }.items():
        assert chosen(pattern) == names, pattern
    assert "back reference" in refused("sprep", "--focus", r"^(ab)\1$")
    assert Report("--focus", r"^cut\d").total == 1e6


def test_a_profiles_own_pattern_is_pprofs():
    write_profile(PROFILE, [("main;Alloc12;inner", ms(1)), ("main;alloc1", ms(2))], extra=[(7, r"(?i)alloc[\d]{2}")])
    assert {row["name"]: row["self"] for row in Report().rows} == {"main": 1e6, "alloc1": 2e6}


@pytest.mark.parametrize("unit,finest,factor", [
    ("sec", "ns", 10**9), ("Secs", "ns", 10**9), ("hr", "ns", 3600 * 10**9), ("μs", "ns", 1000),
    ("kbyte", "bytes", 1 << 10), ("MBytes", "bytes", 1 << 20), ("terabytes", "bytes", 1 << 40),
])
def test_pprofs_units_convert(unit, finest, factor):
    files = [write_profile(name, [("f", [2])], metrics=[f"cost/{name}"]) for name in (unit, finest)]
    assert Report(*files).total == 2 * factor + 2


def test_the_outputs_name_implies_the_kind():
    write_profile(PROFILE, [("main;f", ms(3))])
    for kind, names in {
        "html": "x.html x.htm", "svg": "X.SVG", "pprof": "x.pb.gz x.pb x.pprof", "folded": "x.folded x.collapsed",
        "speedscope": "x.speedscope.json", "firefox": "firefox.json", "callgrind": "./callgrind.out.7 callgrind.out x.callgrind",
    }.items():
        expected = run("spexport", "--to", kind, "-o", "-", text=False).stdout
        for name in names.split():
            run("spexport", "-o", name)
            assert Path(name).read_bytes() == expected, name
    run("spexport", "--to=pprof", "-o", "x.svg")
    assert Path("x.svg").read_bytes() == Path("x.pb").read_bytes()
    run("spexport", "--to=folded", "-o", "x.html")
    assert Path("x.html").read_text() == "main;f 3000000\n" and "--to" in refused("spexport", "-o", "x.json")


def test_an_export_for_pprof_has_names_that_any_reader_takes_and_reads_back_the_same():
    write_profile("in", [([b"main", b"cut\xd0"], [1, 2], {"": "x", "command": "é" * 3000})], metrics=["page-faults/count", "sched:sched_switch/"])
    exported = Decoded(export("pprof", "in"))
    (sample,) = exported.samples()
    assert exported.metrics == ["page_faults/count", "sched_sched_switch/count"] and "" not in sample.labels and len(sample.labels["command"].encode()) <= 2048
    assert all(text.decode() is not None for text in exported.fields[6]) and Report("--metric=sched:sched_switch", "pprof").total == 2


def test_a_profile_is_recognized_whichever_field_comes_first():
    body = message((1, b""), (2, message((2, 5))), (6, b""))
    numbers = [(field, 0) for field in (7, 8, 9, 10, 12, 13, 14, 15)]
    Path("numbers").write_bytes(message(*numbers) + body)
    Path("entries").write_bytes(message((11, b""), (13, b"\0"), (1000, b"")) + body)
    Path("source").write_bytes(message((1000, b"")) + body)
    Path("later").write_bytes(body + message((99, 1)))
    assert Report("numbers", "entries", "source", "later").total == 20
    Path("other").write_bytes(message((1, b""), (6, b""), (99, 1)))
    assert "binary data of an unknown kind" in refused("sprep", "other")
