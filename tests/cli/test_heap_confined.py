"""sprec --heap in unusual environments: sandboxes, namespaces, plugins and the user's own environment."""
from harness import *
from heaps import *

# A block of 1 MB is sure to be sampled, and weighs its own size.
COARSE = ["--heap-rate", "16K"]


def environment_under(*recorder, **variables):
    return dict(line.split("=", 1) for line in run(*recorder, "env", env={"PATH": os.environ["PATH"], **variables}).stdout.splitlines())


def test_the_users_own_settings_are_kept():
    mine = environment_under("sprec", "--heap", "--engine", "ptrace", LD_PRELOAD="libm.so.6", ASAN_OPTIONS="verbosity=0", LSAN_OPTIONS="verbosity=0")
    assert mine["LD_PRELOAD"].endswith("/$PLATFORM:libm.so.6") and mine["ASAN_OPTIONS"] == "verify_asan_link_order=0:verbosity=0"
    assert mine["LSAN_OPTIONS"] == "verbosity=0:detect_leaks=0"
    plain = environment_under("sprec", "--heap", "--engine", "ptrace")
    assert plain["LD_PRELOAD"].endswith("/$PLATFORM") and (plain["ASAN_OPTIONS"], plain["LSAN_OPTIONS"]) == ("verify_asan_link_order=0", "detect_leaks=0")


def test_a_program_under_a_new_filter_starts_without_our_library_but_with_the_users():
    assert environment_under("sprec", "--heap", compiled("deny.c"), "docker", LD_PRELOAD="libm.so.6")["LD_PRELOAD"].lstrip(":") == "libm.so.6"
    assert "seccomp filter" in Report().warnings["heap-unseen"]


def test_a_filter_that_the_recorder_has_too_hides_nothing():
    run(compiled("deny.c"), "docker", "sprec", *EXACT, heap_program(), "family")
    assert own("alloc_objects") == {"whole_family": 13}


def test_the_library_is_found_under_a_prefix_that_the_loader_would_split(stage):
    for folder in "bin", "lib":
        shutil.copytree(stage / folder, f"place/{folder}", symlinks=True, copy_function=os.link)
    for name in "a b", "a:b", "$LIB":
        os.rename("place", name)
        assert run(f"{name}/bin/sprec", "-q", *EXACT, heap_program(), "family").stderr == ""
        assert own("alloc_objects") == {"whole_family": 13}
        os.rename(name, "place")


def test_a_stack_is_truncated_only_where_it_is_foreign_and_may_not_be_read():
    record_guest("undumpable", options=EXACT)
    report = Report("--metric", "inuse_space")
    assert (report.value("leak"), report.value("[truncated]", "inclusive"), report.value("run_deep_frame", "inclusive")) == (30 * MB, 10 * MB, 10 * MB)
    assert "coroutine or signal stack" in report.warnings["truncated"]


def test_the_stack_size_limits_the_copy_of_an_allocations_stack():
    record_guest("signal_stack", options=[*EXACT, "--stack-size", 4096])
    assert (value("inuse_space", "leak"), value("inuse_space", "on_other_stack", "inclusive")) == (10 * MB, 0)


@pytest.mark.parametrize("by_prctl", [0, 1])
def test_strict_seccomp_is_survived_and_keeps_the_order_of_events(by_prctl):
    if "Seccomp:\t0" not in Path("/proc/self/status").read_text():
        pytest.skip("strict mode cannot follow a filter")
    record_guest("strict", by_prctl, options=COARSE)
    assert (value("inuse_space", "leak"), value("inuse_space", "churn")) == (10 * MB, 0)


def test_the_library_makes_no_system_call_that_a_filter_could_kill_for():
    record_guest("filtered", options=COARSE)
    assert (value("inuse_space", "on_other_stack", "inclusive"), value("inuse_space", "in_child")) == (10 * MB, 5 * MB)


def test_stray_writes_are_reported():
    record_guest("scribble_once", options=COARSE)
    assert "overwrote" in Report().warnings["heap-lost"]


def test_brief_processes_of_a_pid_namespace_keep_their_own_blocks():
    if "denied" in record_guest("brief_namespace", options=EXACT):
        pytest.skip("user namespaces are denied")
    assert sorted(bytes_by_process("in_child").values()) == [MB, 2 * MB, 3 * MB, 4 * MB] and value("inuse_space", "in_thread") == 2 * MB


def test_replaced_operators_stay_in_use():
    assert run("sprec", "--heap", compiled("own_allocator.cc")).stdout == "pool has grown\n"


def test_a_plugins_blocks_have_its_names_and_a_deep_binding_is_reported(engine):
    host, plugin = compiled("heap_host.c"), compiled("heap_host.c", "-shared", "-fPIC", "-DPLUGIN")
    run("sprec", "--engine", engine, *EXACT, host, plugin)
    report = Report("--metric", "inuse_space", "--focus", "^in_plugin$")
    assert report.value("in_plugin") == report.value("main", "inclusive") == 1000 and "heap-unseen" not in report.warnings
    run("sprec", "--engine", engine, *EXACT, host, plugin, "deep")
    assert "RTLD_DEEPBIND" in Report().warnings["heap-unseen"]


def test_a_set_group_id_program_is_refused_and_ones_own_set_user_id_program_is_not():
    need_root()
    Path(shutil.copy("/bin/true", "prog")).chmod(0o2755)
    assert "set-group-id" in refused(*AS_NOBODY, "sprec", "--heap", "./prog", status=125)
    Path("prog").chmod(0o6755)
    assert "heap-unseen" not in record("--heap", "./prog").warnings


def test_a_program_that_is_started_through_its_loader_is_seen():
    loader = re.search(r"interpreter: (.*)]", run("readelf", "-l", heap_program(), env={**os.environ, "LC_ALL": "C"}).stdout)[1]
    run("sprec", *EXACT, loader, heap_program(), "family")
    assert own("alloc_objects") == {"whole_family": 13}
