"""sprec --heap, on programs whose allocations are known."""
import pytest
from harness import *
from heaps import *


def test_rate_1_is_exact(engine):
    said = record_heap("known", "--heap-rate", 1, engine=engine).stderr
    assert {metric: own(metric) for metric in TRUTH} == TRUTH
    report = Report()
    assert report.data["metric"] == "peak_space" and report.data["total_error"] == 0 and report.share("main") > 99
    assert not [row for row in report.rows if "libsample" in row["library"]]
    assert re.search(r"heap: 66.8 MiB at its peak \(peak resident size \d", said)
    assert Report("--metric", "cpu").total > 0
    assert Decoded(PROFILE).top("alloc_objects")["grow()"][0] == 100


def test_threads_forks_and_execs_keep_their_own_blocks(engine):
    record_heap("relatives", "--heap-rate", 1, engine=engine)
    allocated = own("alloc_space")
    assert [allocated[name] for name in ("in_thread", "leak", "in_child", "short_peak", "whole_family")] == [MB, MB, 2 * MB, MB // 10, 13 * 1024]
    assert own("inuse_space") == own("peak_space") == {"leak": MB, "in_child": 2 * MB}
    assert "heap-unseen" not in Report().warnings
    labels = {sample.names[0].split("(")[0]: sample.labels for sample in Decoded(PROFILE).samples() if sample.values["alloc_space"]}
    assert labels["in_thread"]["pid"] == labels["leak"]["pid"] == labels["leak"]["tid"] != labels["in_thread"]["tid"]


@pytest.mark.parametrize("rate", [1, "128K"])
@pytest.mark.parametrize("shape", ["failures", "turmoil", "coroutine"])
def test_the_program_runs_as_it_does_unprofiled(shape, rate):
    assert record_heap(shape, "--heap-rate", rate).stdout == run(heap_program(), shape).stdout
    if rate == 1:
        in_use = own("inuse_space")
        assert (in_use["leak"], in_use["in_child"]) == {"failures": (MB, 0), "turmoil": (0, 200000), "coroutine": (10 * MB, 0)}[shape]


def test_a_plugin_is_still_found_by_the_programs_own_search_path():
    os.mkdir("own")
    shutil.copy(compiled("plugin.c", "-shared", "-fPIC"), "own/libnear.so")
    Path("host.c").write_text('#include <dlfcn.h>\nint main(void) { return !dlopen("libnear.so", RTLD_LAZY); }')
    run("gcc", "host.c", "-o", "host", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/own")
    run("sprec", "--heap", "./host")


def test_a_daemon_keeps_the_blocks_of_the_parent_that_it_left(engine):
    run("sprec", "--engine", engine, "--heap", heap_program(), "daemon")
    assert (own("peak_space"), own("inuse_space")) == ({"leak": 10 * MB, "in_child": 8 * MB}, {"in_child": 8 * MB})


def test_processes_with_one_id_in_their_namespaces_stay_apart():
    if "denied" in record_heap("namespaces").stdout:
        pytest.skip("user namespaces are denied")
    assert own("peak_space") == {"in_child": 30 * MB}


def test_the_program_runs_on_when_the_recorder_is_killed():
    with background("sprec", "--heap-rate", 1, heap_program(), "outlives", stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as recorder:
        assert recorder.stdout.readline() == "started\n"
        recorder.kill()
        recorder.wait()
        recorder.stdin.close()
        assert recorder.stdout.read() == "done\n"


def set_user_id():
    need_root()
    Path(shutil.copy("/bin/true", "prog")).chmod(0o4755)
    return Path("prog").resolve()


@pytest.mark.parametrize("make, cause", [(lambda: compiled("own_allocator.cc", "-static"), "statically linked"), 
                                         (lambda: compiled("own_allocator.cc", "-DMALLOC"), "own allocator"), (set_user_id, "set-user-id")],
                         ids=["static", "own", "setuid"])
def test_a_heap_that_cannot_be_seen_is_named(engine, make, cause):
    path = make()
    assert cause in refused(*AS_NOBODY, "sprec", "--heap", path, status=125) and not Path(PROFILE).exists()
    run(*AS_NOBODY, "sprec", "--engine", engine, "--heap", "env", path)
    warning = Report().warnings["heap-unseen"]
    assert cause in warning and (f"{path} " in warning or cause == "set-user-id" or engine == "perf")  # those may be gone before their path is read


def test_other_missing_allocations_are_reported():
    run("sprec", "--heap", "env", "-i", heap_program(), "family")
    assert "no LD_PRELOAD" in Report().warnings["heap-unseen"]
    assert "the heap is only" in record_heap("mapped").stderr
    run("sprec", "--heap", compiled("ab.c"), "plain", 0.02)
    assert Report().data["metric"] == "cpu" and "heap-empty" in Report().warnings
    assert "must start the program" in refused("sprec", "--heap", "-p", os.getpid(), status=125)


def test_each_function_of_the_c_library_counts_once():
    record_heap("family", *EXACT)
    assert (own("alloc_objects"), own("alloc_space"), own("inuse_space")) == ({"whole_family": 13}, {"whole_family": 13 * 1024}, {})


@pytest.mark.parametrize("rate", [1, 2])
def test_a_block_is_in_use_until_a_call_frees_it(rate):
    """At the rate 2 a block of 1,000 bytes is sure to be sampled, and the library keeps the set of sampled blocks."""
    record_heap("edges", "--heap-rate", rate)
    kept = {"on_pages": 4 * 1000 + 4096, "edges": 1000 + MB}
    assert own("alloc_space") == {**kept, "to_be_deleted": 12 * 1000, "to_be_resized": 4 * 2000, "to_be_kept": 2 * 1000}
    assert own("inuse_space") == {**kept, "to_be_kept": 1000} and not Report().warnings.keys() & {"heap-lost", "heap-unseen"}


def test_the_rate_starts_at_512_unless_one_is_given_which_is_never_downsampled():
    def rates():
        return {sample.labels["rate"] for sample in Decoded(PROFILE).samples() if sample.values["alloc_space"]}

    record_heap("edges")
    assert rates() == {512}
    record_guest("scratch", 1000, 8 * MIB, options=["--heap-rate", "128K"])
    assert rates() == {128 * 1024} and value("alloc_objects", "churn") == 1000


@pytest.mark.parametrize("shape, size", [("fibers", 300 * MB), ("fiber_below_thread", 10 * MB), ("carved", 10 * MB), ("signal_stack", 10 * MB)])
def test_a_stack_of_unknown_size_is_whole_and_its_neighbour_is_not_read(engine, shape, size):
    record_guest(shape, engine=engine, options=EXACT)
    assert value("inuse_space", "on_other_stack", "inclusive") == size


def test_a_child_of_a_raw_clone_is_a_process_of_its_own(engine):
    record_guest("raw_clone", engine=engine, options=EXACT)
    parent, child = bytes_by_process("leak"), bytes_by_process("in_child")
    assert (list(parent.values()), list(child.values())) == ([MB], [3 * MB]) and parent.keys() != child.keys()


def test_the_library_needs_no_symbol_version_that_an_old_glibc_lacks():
    (library,) = (BUILD / "lib").glob("libsample-heap*")
    versions = set(re.findall(r"Name: (\S+) +Flags", run("readelf", "-V", library).stdout))
    assert versions and versions <= {"GLIBC_2.2.5", "GLIBC_2.3.2", "GLIBC_2.4", "GLIBC_2.17"}
