"""What only a real engine can show of stacks: how much it copies, and from where."""
from checks import *
from harness import *
from sampling import *

pytestmark = pytest.mark.timed


@pytest.mark.parametrize("scenario", DEEP_SCENARIOS)
def test_the_stack_goes_on_to_main(engine, scenario):
    assert_ab(record("--engine", engine, compiled("ab.c"), scenario))


def test_a_stack_past_the_copy_is_marked():
    assert_split(record(compiled("ab.c"), "huge-frame"), **{"[truncated]": 75, "main": 25})


@x86_only
def test_assembly_without_tables_has_its_true_callers(sprec):
    run(*sprec, compiled("assembly.c", compiled("assembly.c", "-DLIBRARY", "-shared", "-fPIC", "-mno-red-zone", "-g0")))
    assert_stacks_reach(Report(), "main")
    assert {stack for stack, _ in stacks_from("main").most_common(4)} >= {("main", "first", "realigns"), ("main", "second", "has_stale_frame"), ("main", "third", "calls_on", "leaf")}


@x86_only
def test_a_word_below_the_stack_pointer_is_read(engine):
    record("--engine", engine, compiled("red_zone.c"))
    # Under perf, the reading starts once the first samples have shown the need.
    assert_stacks_reach(Report("--time", "0.1:"), "main")


def stacks_ending_in(leaf):
    return {stack for stack in stacks_from("no such frame") if stack[-1] == leaf}


@x86_only
@pytest.mark.parametrize("cc", ["gcc", "musl-gcc"])
def test_the_stacks_of_threads_handlers_and_coroutines_are_whole(engine, cc):
    record("--engine", engine, compiled("stack_roots.c", cc=cc))
    stacks = stacks_ending_in("compute")
    assert {stack[-2] for stack in stacks} == {"main", "in_handler", "in_thread", *["in_coroutine"] * (cc == "gcc")}
    assert all(stack[0] != "[truncated]" and ("main" in stack) == (stack[-2] in ("main", "in_handler")) for stack in stacks), stacks


@x86_only
@pytest.mark.parametrize("flags", [["-fomit-frame-pointer"], ["-fno-omit-frame-pointer", "-fno-asynchronous-unwind-tables", "-g0"]], ids=["tables", "frame pointers"])
def test_a_32_bit_program_has_its_callers(engine, flags):
    program = compiled("bare_i386.c", "-m32", "-static", "-nostdlib", "-fno-pie", "-O0", *flags)
    try:
        run(program)
    except OSError:
        pytest.skip("the kernel runs no 32-bit programs")
    record("--engine", engine, program)
    assert stacks_from("no such frame").most_common(1)[0][0] == ("_start", "run", "outer", "leaf")


def test_code_that_was_moved_to_anonymous_memory_keeps_its_names_and_callers(engine):
    record("--engine", engine, compiled("moved_text.c"), 1)
    assert stacks_from("main").most_common(1)[0][0] == ("main", "moved")


@x86_only
def test_code_that_was_moved_before_the_recording_keeps_them_too(engine):
    need_root()
    with background(compiled("moved_text.c"), 100, stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        record("--engine", engine, "-p", program.pid, "-d", 0.1)
    assert stacks_from("main").most_common(1)[0][0] == ("main", "moved")
