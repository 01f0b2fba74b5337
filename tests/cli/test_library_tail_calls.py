"""Tail calls that pass through the PLT."""
from checks import stacks_from, x86_only
from harness import compiled, fixed_profile, self_sampled


@x86_only
def test_tail_calls_are_restored_on_either_side_of_a_stub():
    library = compiled("library_tail_calls.c", "-DLIBRARY", "-DSELF_SAMPLED", "-shared", "-fPIC")
    fixed_profile(self_sampled("library_tail_calls.c", library))
    assert stacks_from("main") == {
        ("main", "entry", "hidden"): 1e6,
        ("main", "leaf"): 2e6,
        ("main", "chooses", "by_name", "leaf"): 3e6,
        ("main", "wraps", "by_alias", "leaf"): 4e6,
    }
