"""The heap library does no harm to the program that it is loaded into, and the program none to the recorder."""
import platform
import statistics

import pytest
from harness import *

MB, MIB = 10**6, 2**20
engines = pytest.mark.parametrize("engine", ["perf", "ptrace"])


def guest():
    return compiled("heap_guest.c")


def record_guest(*arguments, engine="perf", options=()):
    """Gives the program's output. Under -q, all that stderr could hold is the program's or its loader's."""
    done = run(*AS_NOBODY, "sprec", "-q", "--heap", "--engine", engine, *options, guest(), *arguments)
    assert done.stdout.endswith("ok\n") and done.stderr == ""
    return done.stdout


def value(metric, name, key="self"):
    return Report("--metric", metric).value(name, key)


def about(size):
    """A block of 1 MB is sampled all but surely, and weighs up to 0.05% more."""
    return pytest.approx(size, rel=0.001)


EXACT = ["--heap-rate", 1]


@engines
@pytest.mark.parametrize("shape, size", [("fibers", 300 * MB), ("fiber_below_thread", 10 * MB), ("carved", 10 * MB), ("signal_stack", 10 * MB)])
def test_a_stack_of_unknown_size_is_whole_and_its_neighbour_is_not_read(engine, shape, size):
    record_guest(shape, engine=engine, options=EXACT)
    assert value("inuse_space", "on_other_stack", "inclusive") == size


@engines
def test_only_foreign_stacks_are_cut_where_the_recorder_may_not_read(engine):
    record_guest("undumpable", engine=engine, options=EXACT)
    report = Report("--metric", "inuse_space")
    assert (report.value("leak"), report.value("[truncated]", "inclusive")) == (30 * MB, 10 * MB)
    assert report.value("run_deep_frame", "inclusive") == 10 * MB and "coroutine's or signal stack" in report.warnings["truncated"]


@engines
@pytest.mark.parametrize("by_prctl", [0, 1])
def test_strict_seccomp_is_profiled(engine, by_prctl):
    if "Seccomp:\t0" not in Path("/proc/self/status").read_text():
        pytest.skip("strict mode cannot follow a filter")
    record_guest("strict", by_prctl, engine=engine, options=EXACT)
    assert (value("inuse_space", "leak"), value("inuse_space", "churn"), value("alloc_objects", "churn")) == (10 * MB, 0, 20001)


@engines
@pytest.mark.parametrize("options", [[], EXACT], ids=["sampled", "exact"])
def test_a_filter_that_kills_for_any_other_call_is_profiled(engine, options):
    record_guest("filtered", engine=engine, options=options)
    assert value("inuse_space", "on_other_stack", "inclusive") == about(10 * MB) and value("inuse_space", "in_child") == about(5 * MB)


@engines
@pytest.mark.parametrize("through_libc", [0, 1])
def test_a_program_that_starts_under_a_filter_runs_and_is_named(engine, through_libc):
    need("strace")
    run("strace", "-n", "-o", "calls", guest(), "plain")
    calls = set(re.findall(r"^\[ *(\d+)\]", Path("calls").read_text(), re.M))
    if not through_libc:  # the loader then looks for the library, and reads its own path for that
        calls.add({"x86_64": "89", "aarch64": "78"}[platform.machine()])
    child = shutil.copy(guest(), "child")
    record_guest("launch", through_libc, ",".join(calls), child, "plain", engine=engine)
    assert re.search("child did not reach the recorder.*seccomp", Report().warnings["heap-unseen"])


def bytes_by_process(name):
    rows = Report("--metric", "inuse_space", "--focus", f"^{name}$", "--by-label", "pid").rows
    return {row["name"]: row["self"] for row in rows}


@engines
def test_a_child_of_a_raw_clone_is_a_process_of_its_own(engine):
    record_guest("raw_clone", engine=engine, options=EXACT)
    parent, child = bytes_by_process("leak"), bytes_by_process("in_child")
    assert (list(parent.values()), list(child.values())) == ([MB], [3 * MB]) and parent.keys() != child.keys()


@engines
def test_short_lived_processes_of_a_pid_namespace_are_told_apart(engine):
    if "denied" in record_guest("brief_namespace", engine=engine, options=EXACT):
        pytest.skip("user namespaces are denied")
    children = bytes_by_process("in_child")
    assert sorted(children.values()) == [MB, 2 * MB, 3 * MB, 4 * MB] and not children.keys() & bytes_by_process("in_thread").keys()
    assert value("inuse_space", "in_thread") == 2 * MB


@pytest.mark.parametrize("start", [[], ["env"]], ids=["command", "child"])
def test_a_musl_program_runs_without_the_library_and_is_named(start):
    need("musl-gcc")
    Path("maps.c").write_text('#include <stdio.h>\nint main(void) { FILE *f = fopen("/proc/self/maps", "r"); for (int c; (c = getc(f)) != EOF;) putchar(c); }')
    run("musl-gcc", "maps.c", "-o", "maps")
    done = run("sprec", "-q", "--heap", *start, "./maps")
    assert "musl" in done.stdout and "libsample-heap" not in done.stdout and done.stderr == ""
    assert "maps is linked to musl" in Report().warnings["heap-unseen"]


def test_a_32_bit_child_gets_no_error_from_its_loader():
    program = Path("/lib32/libc.so.6")  # it prints its version
    if not program.exists():
        pytest.skip("there is no 32-bit C library")
    done = run("sprec", "-q", "--heap", "env", program)
    assert (done.stdout, done.stderr) == (run(program).stdout, "") and "32-bit" in Report().warnings["heap-unseen"]


def test_the_library_needs_no_symbol_version_that_an_old_glibc_lacks():
    (library,) = (BUILD / "lib").glob("libsample-heap*")
    versions = set(re.findall(r"Name: (\S+) +Flags", run("readelf", "-V", library).stdout))
    assert versions and versions <= {"GLIBC_2.2.5", "GLIBC_2.3.2", "GLIBC_2.4", "GLIBC_2.17"}


@engines
def test_stray_writes_cost_only_samples_and_are_said(engine):
    for seed in range(8):
        record_guest("scribble", seed, engine=engine, options=EXACT if seed % 2 else [])
        report = Report("--metric", "alloc_space")
        assert "wrote over" in report.warnings["heap-lost"], seed
        assert {row["name"] for row in Report("--metric", "alloc_space", "--mine").rows if row["self"]} <= {"churn", "find_shared", "scribble"}, seed
        assert not report.value("[truncated]", "inclusive"), seed


@pytest.mark.parametrize("seed", [0, 1], ids=["constant", "random"])
def test_endless_stray_writes_do_not_hang_the_program(seed):
    record_guest("scribble_forever", seed, options=EXACT)
    assert "wrote over" in Report().warnings["heap-lost"]


@pytest.mark.slow
def test_the_program_waits_only_once_for_a_recorder_that_stands_still():
    script = f"kill -STOP $PPID; {guest()} fibers; kill -CONT $PPID"
    run("sprec", "--engine", "perf", *EXACT, "sh", "-c", script, timeout=60)
    report = Report("--metric", "inuse_space")
    assert report.value("leak") == report.value("[truncated]", "inclusive") == 300 * MB


def test_a_loop_of_large_blocks_is_thinned_without_bias_and_spares_the_rest():
    turns, scores = 200000, []
    for _ in range(12):
        record_guest("scratch", turns, MIB)
        report = Report("--metric", "alloc_space")
        assert report.data["samples"] < turns / 10
        scores.append((report.value("churn") - turns * MIB) / (report.value("churn", "self_error") / 1.96))
        assert report.value("leak") == about(40 * MIB) and report.value("leak", "self_error") < MIB
    assert abs(statistics.mean(scores)) < 4.5 / math.sqrt(len(scores)) and 0.3 < statistics.stdev(scores) < 2, scores
    assert Report().total == about(40 * MIB) and Report().data["total_error"] < MIB
    sizes = collections.Counter()
    for row in Report("--timeline").rows:
        sizes[row["start"]] += row["self"]
    assert max(sizes.values()) == about(40 * MIB)


def test_the_error_of_what_is_in_use_covers_a_leak_within_a_thinned_loop():
    record_guest("leaky_scratch", 1000000, 20000)
    for metric in "inuse_space", "peak_space":
        report = Report("--metric", metric)
        assert abs(report.total - 50 * MIB) < report.data["total_error"]


def test_a_brief_peak_shows_though_its_wrapper_has_been_thinned():
    record_guest("spike_after_scratch")
    # Its 600 samples have a standard error of 4%.
    assert Report("--metric", "peak_space").value("spike", "inclusive") == pytest.approx(20000 * 4096, rel=0.2)


def test_a_rate_that_is_asked_for_is_not_thinned():
    record_guest("scratch", 3000, 8 * MIB, options=["--heap-rate", "128K"])
    assert value("alloc_objects", "churn") == 3000


@engines
def test_the_librarys_cost_has_a_row_of_its_own(engine):
    record_guest("scratch", 60000, 100, engine=engine, options=EXACT)
    for view in [], ["--mine"]:
        report = Report("--metric", "cpu", *view)
        assert report.value("[heap profiler]") > 0 and not [row for row in report.rows if "libsample-heap" in row["library"]]


ALLOCATORS = {"libjemalloc.so.2": {"use_jemalloc": 6}, "libtcmalloc_minimal.so.4": {"use_tcmalloc": 5}, "libmimalloc.so.2": {"use_mimalloc": 9},
              "small": {"use_sized_frees": 3}, "": {}}


def blocks_by_function(metric):
    rows = Report("--metric", metric).rows
    return {row["name"]: row["inclusive"] for row in rows if row["name"].startswith("use_")}


@pytest.mark.parametrize("allocator, flags", [*((name, flags) for name in ALLOCATORS for flags in ([], ["-DBY_DLSYM"])),
                                              ("libjemalloc.so.2", ["-DLINKED", "-l:libjemalloc.so.2", "-Wl,-z,lazy"])])
def test_an_allocators_own_functions_count_once_and_exist_only_with_it(allocator, flags):
    program = compiled("heap_allocators.c", "-fno-builtin", *flags)
    library = compiled("small_allocator.c", "-shared", "-fPIC", "-fno-builtin") if allocator == "small" else allocator
    environment = {**os.environ, "LD_PRELOAD": str(library)}
    done = run("sprec", "-q", *EXACT, program, env=environment)
    assert (done.stdout, done.stderr) == (run(program, env=environment).stdout, "")
    truth = {"use_strings": 3, **ALLOCATORS[allocator]}
    assert blocks_by_function("alloc_space").items() >= {name: 1000 * count for name, count in truth.items()}.items()
    assert set(blocks_by_function("inuse_space").values()) == {1000}
