"""Binaries that crash the libraries that read them."""
from harness import *
from screen import on_screen


@pytest.fixture(autouse=True)
def allow_leaks(monkeypatch):
    """What a crash abandons is never freed, and the mock comes before a sanitizer's own library."""
    monkeypatch.setenv("ASAN_OPTIONS", os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0:verify_asan_link_order=0")


def profile_despite(prefix, program):
    run(*prefix, "spconv", sample_itself(program), "-o", PROFILE)
    return Report()


def crashing(victim, crash):
    return ["env", f"LD_PRELOAD={compiled('crashing_library.c', '-shared', '-fPIC', f'-DVICTIM={victim}', f'-DCRASH={crash}')}"]


@pytest.mark.parametrize("victim, crash, name", [
    ("dwarf_object_init_b", "fault", "SIGSEGV"),  # this one runs under a lock
    ("dwarf_child", "abort", "SIGABRT"), ("dwarf_child", "read_past_the_end", "SIGBUS"), ("dwarf_child", "recurse", "SIGSEGV")])
def test_a_crash_in_debug_data_leaves_the_symbols(victim, crash, name):
    report = profile_despite(crashing(victim, crash), self_sampled("ab.c"))
    assert report.value("a") == 300e6 and report.share("main") == 100
    assert f"{self_sampled('ab.c')} crashed libdwarf with its debug data ({name})" in report.warnings["binary"]


def test_a_crash_in_an_unwind_table_leaves_the_names_and_code_based_unwinding():
    program = self_sampled("ab.c", "-fno-asynchronous-unwind-tables")
    report = profile_despite(crashing("dwarf_get_fde_info_for_all_regs3", "fault"), program)
    assert report.value("a") == 300e6 and report.share("main") == 100
    assert f"{program} crashed libdwarf with its unwind tables" in report.warnings["binary"]


@pytest.mark.parametrize("victim, problem", [("gelf_getsym", "crashed libelf"), ("gelf_getshdr", "is damaged")])
def test_a_crash_in_libelf_leaves_the_samples(victim, problem):
    program = self_sampled("ab.c", "-g0")
    report = profile_despite(crashing(victim, "fault"), program)
    assert report.total == 400e6 and not report.value("a") and f"{program} {problem}" in report.warnings["binary"]


def test_the_viewer_survives_a_crash_despite_its_own_signal_handlers():
    samples = sample_itself(self_sampled("ab.c"))
    library = crashing("dwarf_child", "fault")[1].removeprefix("LD_PRELOAD=")
    with on_screen("spview", samples, columns=300, LD_PRELOAD=library) as screen:
        assert "crashed libdwarf" in screen.after().text


@pytest.mark.parametrize("crash", ["fault", "abort"])
def test_a_crash_elsewhere_is_not_ignored(crash):
    done = run(*crashing("libdeflate_gzip_compress", crash), "sprec", "true", status=None)
    assert done.returncode in (-signal.SIGSEGV, -signal.SIGABRT) or "Sanitizer" in done.stderr


def test_a_recording_survives_a_library_crash_on_its_second_thread():
    report = record(compiled("ab.c"), "plain", 0.2, prefix=crashing("dwarf_child", "fault"))
    assert report.value("a") > 0 and "crashed libdwarf" in report.warnings["binary"]
