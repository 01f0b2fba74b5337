"""Whole stacks, or marked ones, from every instruction of programs that sample themselves."""
from checks import *
from harness import *


@pytest.mark.parametrize("flags", [[], ["-flto"]])
@pytest.mark.parametrize("scenario", DEEP_SCENARIOS)
def test_the_stack_reaches_main(flags, scenario):
    assert_exactly_ab(fixed_profile(self_sampled("ab.c", *flags), scenario))


def test_a_stack_past_the_copy_is_marked_and_counted():
    report = fixed_profile(self_sampled("ab.c"), "huge-frame")
    assert (report.value("[truncated]", "inclusive"), report.value("main", "inclusive")) == (300e6, 100e6)
    assert "truncated" in report.warnings and facts()["truncated"] == "300"


def test_recursion_counts_once_and_a_call_line_shows_what_the_call_costs():
    report = fixed_profile(self_sampled("ab.c"), "recursion")
    assert report.value("even", "inclusive") == report.value("odd", "inclusive") == 300e6
    fixed_profile(self_sampled("ab.c"))
    (call,) = [row for row in Report("--source", "^main$").rows if row["line"] == line_of("ab.c", "call of a")]
    assert (call["self"], call["inclusive"]) == (0, 300e6)


@x86_only
@pytest.mark.parametrize("flags", [[], ["-flto"], NO_TABLES])
def test_the_direct_caller_is_never_skipped(flags):
    fixed_profile(self_sampled("leaves.c", "-fno-builtin", *flags))
    assert_direct_callers()


@x86_only
@pytest.mark.parametrize("flags", [[], ["-flto"]])
def test_inlined_frames_are_the_same_in_every_view(flags):
    assert_inlined_frames_are_in_every_view(self_sampled("leaves.c", "-fno-builtin", *flags))


def test_tail_calls_are_restored_only_where_one_path_is_possible():
    assert_tail_calls_are_restored("gcc")


@x86_only
@pytest.mark.parametrize("strip", [[], ["-s"]], ids=["labels", "stripped"])
def test_assembly_without_tables_has_its_true_callers_and_a_row_a_routine(strip):
    library = compiled("assembly.c", "-DLIBRARY", "-shared", "-fPIC", "-mno-red-zone", "-g0", "-Wl,-z,now", *strip)
    report = fixed_profile(self_sampled("assembly.c", library, "-Wl,-z,now"))
    stacks = {stack for stack in stacks_from("main") if stack[0] == "main" and len(stack) > 2 and "getpid" not in stack[-1]}
    assert {(stack[1], len(stack)) for stack in stacks} == {("first", 3), ("second", 3), ("third", 3), ("third", 4), *[("second", 4)] * (not strip)}
    leaves = {stack[-1] for stack in stacks}
    assert all("+0x" in leaf for leaf in leaves) if strip else leaves == {"realigns", "has_stale_frame", "helper", "calls_on", "leaf"}
    # Without labels, code that starts with a call is not followed there, nor from its callee's one instruction.
    assert report.value("[truncated]", "inclusive") == 2e6 * bool(strip) and not report.value("never_runs", "inclusive")
    assert ("unnamed" in report.warnings) == bool(strip) and Report("--by-label=callers").value("code") > 0


@x86_only
def test_a_function_that_keeps_its_frame_below_the_stack_pointer_is_named_as_the_cause():
    assert re.search("at digest, .* below the stack pointer", fixed_profile(self_sampled("red_zone.c")).warnings["truncated"])
