"""sprec --heap, where its result is a sample or depends on time."""
import math
import statistics

from harness import *
from heaps import *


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


def test_a_sure_peak_wins_over_many_noisy_ones():
    record_heap("spike", env={**os.environ, "MALLOC_TRIM_THRESHOLD_": "1000000000"})
    assert own("peak_space") == {"few_huge": 26 * MB}


def test_empty_blocks_count_and_sampling_raises_no_flag():
    assert record_heap("empty", "--heap-rate", 100).stdout == "flags 0\n"
    assert own("alloc_objects")["many_small"] == pytest.approx(100000, rel=0.2)


def curve(*arguments):
    sizes = collections.Counter()
    for row in Report("--timeline", *arguments).rows:
        sizes[row["start"]] += row["self"]
    return [round(size / (5 * MB)) * 5 for _, size in sorted(sizes.items())]


@pytest.mark.timed
def test_time_shows_the_heap_grow_and_what_a_range_left_behind():
    record_heap("phases", "--wall")
    sizes = curve()
    assert (sizes[10], max(sizes), sizes[-5]) == (10, 40, 15) and "late_leak" in run("sprep", "--timeline").stdout
    assert curve("--time", "0.1:")[0] == 10
    assert own("alloc_space", "--time", "0.1:") == pytest.approx({"short_peak": 30 * MB, "late_leak": 5 * MB}, rel=0.01)
    assert own("inuse_space", "--time", "0.1:") == pytest.approx({"late_leak": 5 * MB}, rel=0.01)
    assert Report("--locks").total == Report("--metric", "wall").total > 0.45e9


@pytest.mark.timed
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
                              f"{heap_program()} family 20", new, status=status).stdout)

    grown = gate(f"{heap_program()} family 30", 1)
    assert grown["metric"] == "peak_space" and grown["causes"][0]["name"].startswith("late_leak")
    assert gate(f"{heap_program()} family 20", 0)["gate"] == "pass"
    assert gate(f"env -i {heap_program()} family 30", 0)["gate"] == "unsure"


def test_a_program_that_is_killed_leaves_its_profile():
    record_heap("killed", status=128 + signal.SIGKILL)
    assert own("inuse_space") == pytest.approx({"leak": 10 * MB}, rel=0.01)


def test_the_library_needs_only_libc_and_is_found_under_any_prefix():
    (library,) = (BUILD / "lib").glob("libsample-heap*")
    assert re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", library).stdout) == ["libc.so.6"]
    for folder in "bin", "lib":
        shutil.copytree(BUILD / folder, f"odd: place/{folder}", symlinks=True)
    run("odd: place/bin/sprec", "--heap", heap_program(), "killed", status=None)
    assert own("peak_space") == pytest.approx({"leak": 10 * MB}, rel=0.01)


def test_replaced_operators_and_plugins_that_bring_their_own_library_still_work():
    assert run("sprec", "--heap", compiled("own_allocator.cc")).stdout == "pool has grown\n"
    plugin = compiled("heap.cc", "-shared", "-fPIC", "-Dmain=run_shape")
    host = f"import ctypes; ctypes.CDLL('{plugin}')._Z9run_shapeiPPc(2, (ctypes.c_char_p * 2)(b'', b'failures'))"
    for engine in ("perf", "ptrace"):
        assert "handler\nbad_alloc" in run("sprec", "--engine", engine, "--heap-rate", 1, "python3", "-S", "-c", host).stdout
        assert own("inuse_space")["leak"] == MB


def test_a_plugin_keeps_its_own_operators_and_a_deep_binding_is_said():
    host = f"import ctypes, os; ctypes.CDLL('{compiled('own_allocator.cc', '-shared', '-fPIC')}', %s).work()"
    assert run("sprec", "--heap", "python3", "-S", "-c", host % 0).stdout == "pool has grown\n"
    run("sprec", "--heap", "python3", "-S", "-c", host % "os.RTLD_DEEPBIND")
    assert "RTLD_DEEPBIND" in Report().warnings["heap-unseen"]


def test_a_sanitized_program_runs():
    run("sprec", "--heap-rate", 1, heap_program("-fsanitize=address"), "family")
    assert own("alloc_objects")["whole_family"] == 13
