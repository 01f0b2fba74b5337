"""sprec --heap with other allocators and C libraries, and beside heaptrack."""
import platform

from harness import *
from heaps import *
from peers import *


@pytest.mark.parametrize("allocator", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_each_function_of_any_allocator_counts_once(allocator):
    record_heap("family", "--heap-rate", 1, env={**os.environ, "LD_PRELOAD": allocator})
    assert (own("alloc_objects"), own("alloc_space"), own("inuse_space")) == ({"whole_family": 13}, {"whole_family": 13 * 1024}, {})
    done = run("sprec", "-q", "--heap", "cat", "/proc/self/maps", env={**os.environ, "LD_PRELOAD": allocator})
    assert allocator in done.stdout and done.stderr == ""
    record_heap("known", env={**os.environ, "LD_PRELOAD": allocator})
    assert own("alloc_space") == pytest.approx(TRUTH["alloc_space"], rel=0.5)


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


def test_a_go_programs_heap_is_named_as_unseen(engine):
    Path("main.go").write_text("package main\nfunc main() {}\n")
    go("build", "-o", "prog", "main.go")
    assert "Go program" in refused("sprec", "--heap", "./prog", status=125)
    assert "Go program" in record("--engine", engine, "--heap", "env", "./prog").warnings["heap-unseen"]


@pytest.mark.parametrize("through_libc", [0, 1])
def test_a_program_that_starts_under_a_filter_runs_and_is_named(engine, through_libc):
    need("strace")
    run("strace", "-n", "-o", "calls", guest(), "plain")
    calls = set(re.findall(r"^\[ *(\d+)\]", Path("calls").read_text(), re.M))
    if not through_libc:  # the loader then looks for the library, and reads its own path for that
        calls.add({"x86_64": "89", "aarch64": "78"}[platform.machine()])
    child = shutil.copy(guest(), "child")
    record_guest("launch", through_libc, ",".join(calls), child, "plain", engine=engine)
    assert re.search("child did not connect.*seccomp", Report().warnings["heap-unseen"])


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
