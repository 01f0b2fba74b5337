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
def test_a_word_below_the_stack_pointer_is_read_or_its_function_named():
    assert_stacks_reach(record("--engine", "ptrace", compiled("red_zone.c")), "main")
    warning = record("--engine", "perf", compiled("red_zone.c")).warnings["truncated"]
    assert re.search("at digest, .* below the stack pointer .*--engine ptrace", warning)
