"""pprof's patterns and units, and exports that its strictest readers take."""
import codecs
import gzip
import os
import re
from pathlib import Path

import pytest
from harness import *
from profiles import *

SCHEMA = Path("/usr/share/gocode/src/github.com/google/pprof/proto/profile.proto")
NAMES = ["f1", "fd", "F22", "ns::get_x", "vector<int>::at", "int", "a.b", "a[12]", "App\\Db", "abab", "Été", "w"]


def chosen(pattern):
    return {row["name"] for row in Report("--focus", pattern).rows}


def test_pprofs_patterns_choose_what_pprof_chooses():
    write_profile(PROFILE, [([name], ms(1)) for name in NAMES], file="", binary="")
    for pattern in [r"^f\d$", r"^\w\d+$", r"^[\w:]+_x", r"(?i)^f\d+", r"^(?:f1|w)$", r"\Aa\Q.\Eb\z", r"^\D+\d$", r"\[[^\]]*\]",
                    r"vector\<int\>", r"(?i:éT)é", r"^\p{Lu}", r"^f\x31", r"^(?P<x>ab){2}$", r"^[^\d\s]{2}$", r"^\d*a.+?b$"]:
        theirs = set(pprof_top("-focus", pattern, PROFILE))
        assert theirs and chosen(pattern) == theirs, pattern
    assert "not a valid pattern" in refused("sprep", "--focus", r"(?i)a(")


def test_posix_patterns_keep_their_meaning():
    write_profile(PROFILE, [([name], ms(1)) for name in [*NAMES, b"cut9\xc3"]], file="", binary="")
    for pattern, names in {
        r"\<int\>": {"int", "vector<int>::at"}, r"^(ab)\1$": {"abab"}, r"App[\]D": {"App\\Db"}, r"p[\/]D": {"App\\Db"},
        r"^f[[:digit:]]$": {"f1"}, r"[]]$": {"a[12]"}, r"^\w$": {"w"}, "App\\Db": {"App\\Db"}, r"^fd{,1}$": {"fd"},
    }.items():
        assert chosen(pattern) == names, pattern
    assert Report("--focus", r"^cut\d").total == 1e6


def test_a_profiles_own_pattern_is_pprofs():
    write_profile(PROFILE, [("main;Alloc12;inner", ms(1)), ("main;alloc1", ms(2))], extra=[(7, r"(?i)alloc[\d]{2}")])
    assert {row["name"]: row["self"] for row in Report().rows} == {name: flat for name, (flat, _) in pprof_top(PROFILE).items()} == {"main": 1e6, "alloc1": 2e6}


@pytest.mark.parametrize("unit,finest,factor", [
    ("sec", "ns", 10**9), ("Secs", "ns", 10**9), ("hr", "ns", 3600 * 10**9), ("μs", "ns", 1000),
    ("kbyte", "bytes", 1 << 10), ("MBytes", "bytes", 1 << 20), ("terabytes", "bytes", 1 << 40),
])
def test_pprofs_units_convert(unit, finest, factor):
    files = [write_profile(name, [("f", [2])], metrics=[f"cost/{name}"]) for name in (unit, finest)]
    assert Report(*files).total == 2 * factor + 2


def ingested(path):
    """The types and the time of a file that libprotobuf reads with pprof's schema, and that Pyroscope and Parca take."""
    if not SCHEMA.exists():
        pytest.skip("pprof's schema is not installed (make setup test)")
    done = run("protoc-c", "--decode=perftools.profiles.Profile", f"-I{SCHEMA.parent}", SCHEMA, input=gzip.decompress(Path(path).read_bytes()), text=False)
    text = done.stdout.decode()
    assert not done.stderr and not re.search(r"^ *\d+[: ]", text, re.M), "a field that pprof lacks"
    strings = [codecs.escape_decode(string)[0].decode() for string in re.findall(r'^string_table: "(.*)"$', text, re.M)]
    for table in ("mapping", "location", "function"):
        ids = re.findall(rf"^{table} {{\n  id: (\d+)", text, re.M)
        assert ids == [str(number + 1) for number in range(text.count(f"\n{table} {{"))]
    labels = re.findall(r"^  label {\n(?:    key: (\d+)\n)?(?:    str: (\d+)\n)?", text, re.M)
    assert all(key and len(strings[int(value or 0)].encode()) <= 2048 for key, value in labels)
    types = [f"{strings[int(name)]}:{strings[int(unit)]}" for name, unit in re.findall(r"^(?:sample|period)_type {\n  type: (\d+)\n  unit: (\d+)", text, re.M)]
    assert len(types) == text.count("sample_type {") + 1 and all(re.fullmatch(r"\w+:\w+", kind, re.A) for kind in types)
    return types, int(re.search(r"^time_nanos: (\d+)", text, re.M)[1])


def test_strict_readers_take_an_export_of_anything():
    cut = "потік".encode()[:-1]
    samples = [([b"main", name], [1, 2, 3, 4], {"comm": name, "": "x", "command": "é" * 3000}) for name in (cut, cut[:-1], b"\xed\xa0\x80")]
    write_profile("in", samples, metrics=["page-faults/count", "page_faults/count", "sched:sched_switch/", "/count"], comments=[cut], file=cut, binary=cut)
    os.utime("in", (1e9, 1e9))
    run("spexport", "--metric=page-faults", "-o", "out.pb.gz", "in")
    types = ["page_faults_:count", "page_faults:count", "sched_sched_switch:count", "value:count", "page_faults_:count"]
    assert ingested("out.pb.gz") == (types, 10**18)
    again = Report("out.pb.gz")
    assert (again.data["metric"], again.total, len(again.rows)) == ("page-faults", 3, 4)
    assert Report("--metric=sched:sched_switch", "out.pb.gz").total == 9


def test_strict_readers_take_an_export_of_perf_data():
    started = time.time_ns()
    perf_record("-B", "-e", "cpu-clock,page-faults", compiled("ab.c"), "plain", 0.05)
    run("spexport", "-o", "out.pb.gz", "perf.data")
    types, when = ingested("out.pb.gz")
    assert types[-1] == "cpu:nanoseconds" and "page_faults:count" in types and started - 2e9 < when < time.time_ns()


def test_the_outputs_name_tells_the_kind():
    write_profile(PROFILE, [("main;f", ms(3))])
    for name, kind in {"x.html": "html", "X.SVG": "svg", "x.pb.gz": "pprof", "x.folded": "folded", "x.speedscope.json": "speedscope", "callgrind.out.7": "callgrind"}.items():
        run("spexport", "-o", name)
        assert Path(name).read_bytes() == run("spexport", "--to", kind, "-o", "-", text=False).stdout, name
    run("spexport", "--to=folded", "-o", "x.html")
    assert Path("x.html").read_text() == "main;f 3000000\n" and "--to" in refused("spexport", "-o", "x.json")
