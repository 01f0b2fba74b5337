"""sprec --heap, on programs whose allocations are known."""
import statistics

import pytest
from harness import *

MB = 10**6
ENGINES = ["perf", "ptrace"]
ALLOCATORS = ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"]
# Of the shape "known".
TRUTH = {"alloc_space": {"leak": 20 * MB, "many_small": 10 * MB, "few_huge": 30 * MB, "grow": 505 * MB, "short_peak": 50 * MB},
         "alloc_objects": {"leak": 20000, "many_small": 100000, "few_huge": 3, "grow": 100, "short_peak": 10000},
         "inuse_space": {"leak": 20 * MB}, "inuse_objects": {"leak": 20000},
         "peak_space": {"leak": 20 * MB, "short_peak": 50 * MB}}


def program(*flags):
    return compiled("heap.cc", *flags)


def record_heap(shape, *options, engine="perf", **settings):
    return run(*AS_NOBODY, "sprec", "--heap", "--engine", engine, *options, program(), shape, **settings)


def own(metric, *arguments, key="self"):
    """By each of the workload's functions that allocated."""
    sums = collections.Counter()
    for row in Report("--metric", metric, *arguments).rows:
        if row["self"] and row["file"].endswith("heap.cc"):
            sums[row["name"].split("(")[0]] += row[key]
    return sums


@pytest.mark.parametrize("engine", ENGINES)
def test_rate_1_is_exact(engine):
    said = record_heap("known", "--heap-rate", 1, engine=engine).stderr
    assert {metric: own(metric) for metric in TRUTH} == TRUTH
    report = Report()
    assert report.data["metric"] == "peak_space" and report.data["total_error"] == 0 and report.share("main") > 99
    assert not [row for row in report.rows if "libsample" in row["library"]]
    assert re.search(r"heap: 66.8 MiB at its peak \(peak resident size \d", said)
    assert Report("--metric", "cpu").total > 0
    assert pprof_top("-sample_index=alloc_objects", PROFILE)["grow()"][0] == 100


def test_samples_are_unbiased_and_their_stated_error_is_the_real_one():
    scores = collections.defaultdict(list)
    for _ in range(12):
        record_heap("known", "--heap-rate", "64K")
        for metric in ("alloc_space", "alloc_objects", "inuse_space", "peak_space"):
            seen, errors = own(metric), own(metric, key="self_error")
            for name in TRUTH[metric].keys() & {"leak", "many_small", "short_peak"}:
                scores[metric].append((seen[name] - TRUTH[metric][name]) / (errors[name] / 1.96))
        assert own("alloc_space")["few_huge"] == 30 * MB
    for metric, values in scores.items():
        assert abs(statistics.mean(values)) < 4.5 / math.sqrt(len(values)) and 0.3 < statistics.stdev(values) < 2, (metric, values)


def test_the_peak_of_a_steady_heap_is_not_the_luckiest_moment():
    record_heap("churn", "--repeat", 10, "--heap-rate", "64K")
    # The greatest estimate of a run is over half too high.
    assert own("peak_space")["churn"] / 10 == pytest.approx(2 * MB, rel=0.27)


@pytest.mark.parametrize("allocator", [None, *ALLOCATORS])
def test_each_function_of_any_allocator_counts_once(allocator):
    record_heap("family", "--heap-rate", 1, env={**os.environ, "LD_PRELOAD": allocator or ""})
    assert (own("alloc_objects"), own("alloc_space"), own("inuse_space")) == ({"whole_family": 13}, {"whole_family": 13 * 1024}, {})
    if allocator:
        done = run("sprec", "-q", "--heap", "cat", "/proc/self/maps", env={**os.environ, "LD_PRELOAD": allocator})
        assert allocator in done.stdout and done.stderr == ""
        record_heap("known", env={**os.environ, "LD_PRELOAD": allocator})
        assert own("alloc_space") == pytest.approx(TRUTH["alloc_space"], rel=0.5)


@pytest.mark.parametrize("engine", ENGINES)
def test_threads_forks_and_execs_keep_their_own_blocks(engine):
    record_heap("relatives", "--heap-rate", 1, engine=engine)
    allocated = own("alloc_space")
    assert [allocated[name] for name in ("in_thread", "leak", "in_child", "short_peak", "whole_family")] == [MB, MB, 2 * MB, MB // 10, 13 * 1024]
    assert own("inuse_space") == own("peak_space") == {"leak": MB, "in_child": 2 * MB}
    assert "heap-unseen" not in Report().warnings


@pytest.mark.parametrize("rate", [1, "128K"])
@pytest.mark.parametrize("shape", ["failures", "turmoil", "coroutine"])
def test_the_program_runs_as_it_does_alone(shape, rate):
    assert record_heap(shape, "--heap-rate", rate).stdout == run(program(), shape).stdout
    if rate == 1:
        in_use = own("inuse_space")
        assert (in_use["leak"], in_use["in_child"]) == {"failures": (MB, 0), "turmoil": (0, 200000), "coroutine": (10 * MB, 0)}[shape]


def test_replaced_operators_and_plugins_that_bring_their_own_library_still_work():
    assert run("sprec", "--heap", compiled("own_allocator.cc")).stdout == "pool has grown\n"
    plugin = compiled("heap.cc", "-shared", "-fPIC", "-Dmain=run_shape")
    host = f"import ctypes; ctypes.CDLL('{plugin}')._Z9run_shapeiPPc(2, (ctypes.c_char_p * 2)(b'', b'failures'))"
    for engine in ENGINES:
        assert "handler\nbad_alloc" in run("sprec", "--engine", engine, "--heap-rate", 1, "python3", "-S", "-c", host).stdout
        assert own("inuse_space")["leak"] == MB


def test_a_plugin_keeps_its_own_operators_and_a_deep_binding_is_said():
    host = f"import ctypes, os; ctypes.CDLL('{compiled('own_allocator.cc', '-shared', '-fPIC')}', %s).work()"
    assert run("sprec", "--heap", "python3", "-S", "-c", host % 0).stdout == "pool has grown\n"
    run("sprec", "--heap", "python3", "-S", "-c", host % "os.RTLD_DEEPBIND")
    assert "RTLD_DEEPBIND" in Report().warnings["heap-unseen"]


def test_a_plugin_is_still_found_by_the_programs_own_search_path():
    os.mkdir("own")
    shutil.copy(compiled("plugin.c", "-shared", "-fPIC"), "own/libnear.so")
    Path("host.c").write_text('#include <dlfcn.h>\nint main(void) { return !dlopen("libnear.so", RTLD_LAZY); }')
    run("gcc", "host.c", "-o", "host", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/own")
    run("sprec", "--heap", "./host")


def test_a_sure_peak_wins_over_many_noisy_ones():
    record_heap("spike", env={**os.environ, "MALLOC_TRIM_THRESHOLD_": "1000000000"})
    assert own("peak_space") == {"few_huge": 26 * MB}


@pytest.mark.parametrize("engine", ENGINES)
def test_a_daemon_keeps_the_blocks_of_the_parent_that_it_left(engine):
    run("sprec", "--engine", engine, "--heap", program(), "daemon")
    assert (own("peak_space"), own("inuse_space")) == ({"leak": 10 * MB, "in_child": 8 * MB}, {"in_child": 8 * MB})


def test_processes_with_one_id_in_their_namespaces_stay_apart():
    if "denied" in record_heap("namespaces").stdout:
        pytest.skip("user namespaces are denied")
    assert own("peak_space") == {"in_child": 30 * MB}


def test_empty_blocks_count_and_sampling_raises_no_flag():
    assert record_heap("empty", "--heap-rate", 100).stdout == "flags 0\n"
    assert own("alloc_objects")["many_small"] == pytest.approx(100000, rel=0.2)


def test_a_sanitized_program_runs():
    run("sprec", "--heap-rate", 1, program("-fsanitize=address"), "family")
    assert own("alloc_objects")["whole_family"] == 13


def test_a_program_that_is_killed_leaves_its_profile():
    record_heap("killed", status=128 + signal.SIGKILL)
    assert own("inuse_space") == pytest.approx({"leak": 10 * MB}, rel=0.01)


def test_the_program_runs_on_when_the_recorder_is_killed():
    with background("sprec", "--heap-rate", 1, program(), "outlives", stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as recorder:
        assert recorder.stdout.readline() == "started\n"
        recorder.kill()
        recorder.wait()
        recorder.stdin.close()
        assert recorder.stdout.read() == "done\n"


def go_program():
    need("go")
    Path("main.go").write_text("package main\nfunc main() {}\n")
    run("go", "build", "-o", "prog", "main.go")
    return Path("prog").resolve()


def set_user_id():
    need_root()
    Path(shutil.copy("/bin/true", "prog")).chmod(0o4755)
    return Path("prog").resolve()


@pytest.mark.parametrize("make, cause", [(lambda: compiled("own_allocator.cc", "-static"), "statically linked"), (go_program, "Go program"),
                                         (lambda: compiled("own_allocator.cc", "-DMALLOC"), "own allocator"), (set_user_id, "set-user-id")],
                         ids=["static", "go", "own", "setuid"])
def test_a_heap_that_cannot_be_seen_is_named(make, cause):
    path = make()
    assert cause in refused(*AS_NOBODY, "sprec", "--heap", path, status=125) and not Path(PROFILE).exists()
    run(*AS_NOBODY, "sprec", "--engine", "ptrace", "--heap", "env", path)
    warning = Report().warnings["heap-unseen"]
    assert cause in warning and (f"{path} " in warning or cause == "set-user-id")  # that one is not traced
    run(*AS_NOBODY, "sprec", "--engine", "perf", "--heap", "env", path)
    assert cause in Report().warnings["heap-unseen"]


def test_what_else_is_missing_is_said():
    run("sprec", "--heap", "env", "-i", program(), "family")
    assert "without LD_PRELOAD" in Report().warnings["heap-unseen"]
    assert "most memory came another way" in record_heap("mapped").stderr
    run("sprec", "--heap", compiled("ab.c"), "plain", 0.02)
    assert Report().data["metric"] == "cpu" and "heap-empty" in Report().warnings
    assert "must start the program" in refused("sprec", "--heap", "-p", os.getpid(), status=125)


def curve(*arguments):
    sizes = collections.Counter()
    for row in Report("--timeline", *arguments).rows:
        sizes[row["start"]] += row["self"]
    return [round(size / (5 * MB)) * 5 for _, size in sorted(sizes.items())]


def test_time_shows_the_heap_grow_and_what_a_range_left_behind():
    record_heap("phases", "--wall")
    sizes = curve()
    assert (sizes[10], max(sizes), sizes[-5]) == (10, 40, 15) and "late_leak" in run("sprep", "--timeline").stdout
    assert curve("--time", "0.1:")[0] == 10
    assert own("alloc_space", "--time", "0.1:") == pytest.approx({"short_peak": 30 * MB, "late_leak": 5 * MB}, rel=0.01)
    assert own("inuse_space", "--time", "0.1:") == pytest.approx({"late_leak": 5 * MB}, rel=0.01)
    assert Report("--locks").total == Report("--metric", "wall").total > 0.45e9


def test_each_interval_has_what_is_in_use_then():
    record_heap("phases", "--every", 0.15)
    later = sorted(Path("profiles").glob("*.pb.gz"))[2]
    assert own("inuse_space", later)["leak"] == pytest.approx(10 * MB, rel=0.01) and not own("alloc_space", later)["leak"]
    assert min(curve(later)[:-1]) >= 10
    assert "heap-intervals" in Report("profiles").warnings.keys() - Report(later).warnings.keys()


def test_lines_merges_and_the_gate():
    record_heap("known", "--repeat", 2)
    hottest = Report("--mine", "--annotate", "--metric", "alloc_space").rows[0]
    assert hottest["line"] == line_of("heap.cc", "/* grows */")
    run("spmerge", "--drop-labels", "-o", "sum", PROFILE)
    assert Report("sum").total == Report().total and Report("sum").data["total_error"] >= 0.9 * Report().data["total_error"]

    def gate(new, status):
        return json.loads(run("spdiff", "--run", "--heap", "--repeat", 3, "--fail-above", 10, "--format", "json",
                              f"{program()} family 20", new, status=status).stdout)

    grown = gate(f"{program()} family 30", 1)
    assert grown["metric"] == "peak_space" and grown["causes"][0]["name"].startswith("late_leak")
    assert gate(f"{program()} family 20", 0)["gate"] == "pass"
    assert gate(f"env -i {program()} family 30", 0)["gate"] == "unsure"


def test_the_top_sites_of_a_real_program_are_heaptracks():
    need("heaptrack", "heaptrack_print")
    command = [run("gcc", "-print-prog-name=cc1").stdout.strip(), "-quiet", "-imultiarch", run("gcc", "-print-multiarch").stdout.strip(),
               "-O2", WORKLOADS / "wordfreq.c", "-o", "out.s"]
    run("heaptrack", "-o", "theirs", *command)
    run("heaptrack_print", *Path().glob("theirs*"), "--flamegraph-cost-type", "allocations", "-F", "folded")
    theirs = collections.Counter()
    for line in Path("folded").read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        theirs[stack.rstrip(";").split(";")[-1].split("(")[0].strip()] += int(count)
    run("sprec", "--heap-rate", 1, *command)
    ours = Report("--metric", "alloc_objects", "--no-inlines")
    assert ours.total == pytest.approx(theirs.total(), rel=0.01)
    assert {row["name"].split("(")[0]: row["self"] for row in ours.rows[:3]} == pytest.approx(dict(theirs.most_common(3)), rel=0.02)


def test_the_library_needs_only_libc_and_is_found_under_any_prefix():
    (library,) = (BUILD / "lib").glob("libsample-heap*")
    assert re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", library).stdout) == ["libc.so.6"]
    for folder in "bin", "lib":
        shutil.copytree(BUILD / folder, f"odd: place/{folder}", symlinks=True)
    run("odd: place/bin/sprec", "--heap", program(), "killed", status=None)
    assert own("peak_space") == pytest.approx({"leak": 10 * MB}, rel=0.01)
