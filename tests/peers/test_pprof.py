"""The real pprof reads what the tools write, and agrees with their figures."""
import codecs
import gzip
import socket
import urllib.request

from checks import *
from harness import *
from peers import *
from profiles import *


def rows_of(*arguments):
    return {row["name"]: (row["self"], row["inclusive"]) for row in Report(*arguments).rows}


def test_each_reads_the_others_difference():
    write_profile("base", [("main:2;a:5", ms(600)), ("main:3;b:8", ms(400))], binary="/old/prog", file="/old/p.c", build_id="aa")
    write_profile("new", [("main:4;a:7", ms(900)), ("main:5;b:10", ms(200))], binary="/new/prog", file="/new/p.c", build_id="bb")
    run("spdiff", "--format=pprof", "-o", "ours", "base", "new")
    pprof("-proto", "-output=theirs", "-diff_base=base", "new")
    assert rows_of("theirs") == pprof_top("theirs") == pprof_top("ours") == {"main": (0, 100e6), "a": (300e6, 300e6), "b": (-200e6, -200e6)}
    assert re.search(r"-200 ms +-20.0%", run("sprep", "theirs").stdout)


@pytest.mark.parametrize("path,metric,total", corpus("pprof"))
def test_merged_values_equal_pprofs(path, metric, total):
    assert "more than once" in run("spmerge", "-o", "ours", path, path).stderr
    pprof("-proto", "-output=theirs", path, path)
    ours, theirs = Report("--metric", metric, "ours"), Report("--metric", metric, "theirs")
    assert theirs.total - theirs.value("[no stack]") == ours.total - ours.value("[no stack]")  # older releases drop those
    assert ours.total == 2 * total and ours.data["runs"] == 2
    assert pprof_top(f"-sample_index={metric}", "ours") == pprof_top(f"-sample_index={metric}", "theirs")


@pytest.mark.parametrize("flags", FILTERED)
def test_filters_mean_what_they_mean_in_pprof(flags):
    write_profile(PROFILE, SMALL_PROGRAM)
    assert rows_of(*(f"--{flag}" for flag in flags.split())) == pprof_top(*(f"-{flag}" for flag in flags.split()), PROFILE)


@pytest.mark.parametrize("extra", [[(7, "parse|step")], [(7, "(?:w|p).*"), (8, "parse")], [(7, "main")]])
def test_a_profiles_own_drop_frames_works_as_in_pprof(extra):
    write_profile(PROFILE, SMALL_PROGRAM, extra=extra)
    assert rows_of() == pprof_top(PROFILE)


def test_pprofs_web_interface_shows_the_export():
    need("dot")
    fixed_profile(shutil.copy(self_sampled("ab.c"), "./ab"))
    os.remove("ab")  # Go 1.19's pprof lists no source for a C program that it can open
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def listens():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with background(pprof_program(), "-no_browser", f"-http=127.0.0.1:{port}", export("pprof")):
        wait_for(listens)
        for page, expected in (("flamegraph", '"main"'), ("top", '"Name":"a"'), ("source?f=^a$", "hot line")):
            assert expected in direct.open(f"http://127.0.0.1:{port}/ui/{page}").read().decode(), page
    assert ">main</text>" in pprof("-svg", "pprof")


def test_pprof_chooses_what_the_other_tests_say_that_it_does():
    write_profile(PROFILE, [([name], ms(1)) for name in ODD_NAMES], file="", binary="")
    assert {pattern: set(pprof_top("-focus", pattern, PROFILE)) for pattern in CHOSEN} == CHOSEN


SCHEMA = Path("/usr/share/gocode/src/github.com/google/pprof/proto/profile.proto")


def ingested(path):
    """The types and the time of a file that libprotobuf reads with pprof's schema, and that Pyroscope and Parca take."""
    if not SCHEMA.exists():
        pytest.skip("pprof's schema is not installed (make setup test-peers)")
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


@pytest.mark.parametrize("path,metric,total", corpus("perf", "legacy", "folded", "perfscript", "gmon"))
def test_converted_public_files_open_with_their_totals(path, metric, total):
    run("spconv", path, "-o", PROFILE)
    assert sum(flat for flat, _ in pprof_top(f"-sample_index={metric}", PROFILE).values()) == total


def test_pprof_agrees_on_self_and_inclusive_values():
    report = fixed_profile(self_sampled("ab.c"), "recursion")
    theirs = pprof_top(PROFILE)
    names = [row["name"] for row in report.rows]  # pprof joins two libraries' functions of one name
    named = {row["name"]: (row["self"], row["inclusive"]) for row in report.rows if "+0x" not in row["name"] and names.count(row["name"]) == 1}
    assert len(named) > 5 and named == {name: theirs[name] for name in named}
    build_id = build_id_of(self_sampled("ab.c"))
    assert f"Build ID: {build_id}" in pprof("-top", PROFILE)


@pytest.mark.parametrize("settings", [{"wall": 1}, {"heap_rate": 1, "shape": "heap"}], ids=["wall", "heap"])
def test_pprof_agrees_on_every_metric_of_a_recording(settings):
    simulated(1, **settings)
    for metric in (metric.split("/")[0] for metric in Decoded(PROFILE).metrics):
        assert pprof_top(f"-sample_index={metric}", "-unit=B" if "space" in metric else "-unit=ns", PROFILE) == rows_of("--metric", metric), metric
