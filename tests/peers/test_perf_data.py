"""What the real perf and gperftools write, beside their own reports."""
from harness import *
from peers import *
from sampling import *
from timing import *

DWARF = ["--call-graph", "dwarf"]


def test_perfs_command_line_is_masked():
    secret = "k3Xq9Zr7Lm2Vb8Nw"
    perf_record("-N", compiled("ab.c"), "plain", 0.05, "--token", secret)
    for flags in [], ["--whole-commands"]:
        run("spconv", *flags, "perf.data", "-o", PROFILE)
        assert (secret in facts()["command"]) == bool(flags) and "--token" in facts()["command"]


def test_any_text_of_perf_script_agrees_with_perf_report():
    need("perf")
    program = compiled("ab.c", "-fno-omit-frame-pointer")
    run("perf", "record", "-N", "-e", "cpu-clock", "-g", "-o", "perf.data", program)
    listing = run("perf", "report", "-i", "perf.data", "--stdio", "--no-demangle", "--no-children", "-g", "none", "-F", "sample,period,sym").stdout
    rows = re.findall(r"^ *(\d+) +(\d+) +\[\.\] (a|b)\b", listing, re.M)
    assert len(rows) == 2
    for options in [
        "", "-G", "-F+pid,+misc", "-F+srcline", "-G -F+srcline", "--ns --header", "-F-time", "-F-comm,-tid", "-Fip,sym",
        "-G -Fcomm,ip,sym,dso", "-G -Fip,sym,dso", "-Fcomm,period,ip,sym", "-G -Fevent,period,ip,sym",
        "--show-mmap-events --show-task-events",
    ]:
        Path("script").write_text(run("perf", "script", "--no-demangle", "-i", "perf.data", *options.split()).stdout)
        report, counts = Report("script"), Report("--metric=samples", "script")
        assert "unread-lines" not in report.warnings, options
        for samples, period, name in rows:
            assert counts.value(name) == int(samples), options
            has_period = "sym" not in options or "period" in options
            assert report.value(name) == int(period if has_period else samples), options


@pytest.mark.timed
def test_perfs_files_keep_their_times():
    perf_record("sh", "-c", f"exec {compiled('stall.c')} 1.5 0.5 200 >truth")
    truth = timed_parts(Path("truth").read_text())
    Path("script.txt").write_text(run("perf", "script").stdout)
    margin = 0.03 + stolen() / 1e9
    stall = f"{max(truth['start'] - margin, 0):f}:{truth['start'] + truth['length'] + margin:f}"
    for file in ("perf.data", "script.txt"):
        assert Report("--time", stall, file).value("move_entries") == Report(file).value("move_entries") > 0
        # Stolen time leaves gaps between the samples, and with much of that no one call is shown.
        if stolen() < 0.1 * truth["length"] * 1e9:
            first = Report("--bursts", file).rows[0]
            assert first["name"] == "move_entries" and first["start"] == near(truth["start"] * 1e9, abs=0.03e9)


@pytest.mark.parametrize("flags", [DWARF, [*DWARF, "-z"], ["-g"], [*DWARF, "--buildid-mmap"]], ids=" ".join)
def test_values_equal_perfs_own_report(flags):
    perf_record(*flags, compiled("ab.c", *(["-fno-omit-frame-pointer"] if flags == ["-g"] else [])), "fork")
    theirs = run("perf", "report", "--stdio", "--no-demangle", "--no-children", "-g", "none", "-F", "sample,period,sym").stdout
    samples, cpu = Report("--no-inlines", "--metric=samples", "perf.data"), Report("--no-inlines", "perf.data")
    for name in "ab":
        count, period = re.search(rf"^ *(\d+) +(\d+) +\[\.\] {name}\b", theirs, re.M).groups()
        assert (samples.value(name), cpu.value(name)) == (int(count), int(period))
    assert cpu.share("main") > 94 and Report("--annotate", "perf.data").rows[0]["line"] == line_of("ab.c", "hot line")


@pytest.mark.timed
def test_pipe_mode_is_read_from_standard_input():
    need("perf")
    run("sh", "-c", f"perf record --no-bpf-event -e cpu-clock --call-graph dwarf -o - {compiled('ab.c')} | spconv - -o {PROFILE}")
    assert_split(Report(), a=75, b=25)


@pytest.mark.parametrize("events", ["cpu-clock:u,page-faults/period=1/u", "{cpu-clock,page-faults}:S"])
def test_each_event_is_a_metric(events):
    perf_record("-e", events, compiled("stress.c"), "faults", 20000)
    assert Report("perf.data").data["metric"] == "cpu"
    assert Report("--metric=page-faults", "perf.data").total == pytest.approx(20000, rel=0.15)


def test_kernel_names_come_only_from_the_matching_kernel():
    need_root()
    perf_record("-g", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=5000")
    assert Report("perf.data").share("vfs_read") > 50
    build_id = bytes.fromhex(run("perf", "buildid-list", "-k").stdout.strip())
    Path("other.data").write_bytes(Path("perf.data").read_bytes().replace(build_id, build_id[::-1]))
    assert Report("other.data").value("vfs_read", "inclusive") == 0 and "kernel" in Report("other.data").warnings["unnamed"]


@pytest.mark.timed
@pytest.mark.parametrize("link", [[], ["-Wl,--build-id=none"]])
def test_a_rebuilt_binary_never_lends_its_names(link):
    shutil.copy(compiled("ab.c", *link), "ab")
    perf_record("-N", *DWARF, "./ab")
    total = Report("perf.data").total
    os.makedirs(f"root{os.getcwd()}")
    os.rename("ab", f"root{os.getcwd()}/ab")
    shutil.copy(compiled("ab.c", "-Da=wrong", "-Db=wrong_too", *link), "ab")
    report = Report("perf.data")
    assert report.total == total and report.rows[0]["name"].startswith("ab+0x") and "not the build" in report.warnings["binary"]
    for way in (["--sysroot", "root"], ["--binary", f"root{os.getcwd()}/ab"]):
        assert_split(Report(*way, "perf.data"), a=75, b=25)


@pytest.mark.timed
def test_perfs_cache_stands_in_for_a_deleted_binary():
    shutil.copy(compiled("ab.c"), "ab")
    need("perf")
    run("perf", "--buildid-dir", os.environ["PERF_BUILDID_DIR"], "record", "--no-bpf-event", "-o", "perf.data", "-e", "cpu-clock", "./ab")
    os.remove("ab")
    assert_split(Report("perf.data"), a=75, b=25)


def test_a_file_that_was_cut_yields_its_whole_records():
    whole = Path(perf_record(*DWARF, compiled("ab.c"))).read_bytes()
    Path("cut").write_bytes(whole[:48] + bytes(8) + whole[56 : len(whole) // 2 + 3])
    report = Report("cut")
    assert "was perf killed?" in report.warnings["cut"] and report.share("a") > 90
    assert report.total == pytest.approx(Report("perf.data").total / 2, rel=0.1)


def test_spdiff_takes_perf_data():
    for name, share in (("old", 0.25), ("new", 0.9)):
        perf_record(compiled("ab.c", f"-DB_SHARE={share}"), output=name)
    assert "b has grown" in run("spdiff", "--fail-above=20", "old", "new", status=1).stderr


@pytest.mark.timed
def test_gperftools_values_equal_pprofs():
    program = compiled("ab.c", "-Wl,--no-as-needed", "-lprofiler", "-D_exit=exit")
    run(program, "plain", 1, env={"CPUPROFILE": "cpu.prof"})
    report = Report("cpu.prof")
    theirs = pprof_top("-symbolize=local", program, "cpu.prof")
    for name in "ab":
        # Now and then pprof gives a callee's sample to its caller.
        assert (report.value(name), report.value(name, "inclusive")) == (pytest.approx(theirs[name][0], abs=2e7), theirs[name][1])
    # On a busy machine gperftools gets too few samples to say more.
    assert report.share("main") > 80 and "period" not in report.warnings
    run(program, env={"CPUPROFILE": "fast.prof", "CPUPROFILE_FREQUENCY": "1000"})
    assert "kernel tick" in Report("fast.prof").warnings["period"]
