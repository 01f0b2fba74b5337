"""How each of perf's ways to store callers becomes a stack, and when that stack counts as truncated."""
import struct

import pytest
from conversions import Conversion
from perf_files import *

IN_SYSCALL, SYSCALL_ENTRY = 0xFFFFFFFFA0001008, 0xFFFFFFFFA0002008
GUEST_CONTEXT, PROCESSOR_LIMITS, USER_STACK = 2**64 - 2048, 28, 3 << 12
OTHER_THREAD = 9 << 32 | 7
CODE = [mapping_of("/no/prog"), *(record_of(KSYMBOL, 0, address - 8, 64, *words_of(name, 1), THREAD, 1) for address, name in [(IN_SYSCALL, b"read"), (SYSCALL_ENTRY, b"entry")])]
WITH_BRANCHES = attributes_of(0, IP_TID_TIME_CHAIN_PERIOD | BRANCH_STACK, branches=1 | CALL_STACK)


def converted(*records, attributes=attributes_of()):
    return Conversion(piped([*CODE, *records], [attributes]))


def in_kernel(period, *chain, **options):
    return weighed(period, *chain, ip=IN_SYSCALL, misc=IN_KERNEL, **options)


def periods_of_cut_stacks(profile):
    return sorted(value for stack, value in profile.stacks().items() if stack.startswith("[truncated]"))


def test_the_sampled_address_is_the_leaf_on_whichever_side_the_chain_starts():
    profile = converted(in_kernel(1, KERNEL_CONTEXT, IN_SYSCALL, SYSCALL_ENTRY, USER_CONTEXT, *FRAMES), in_kernel(2, USER_CONTEXT, *FRAMES),
                        weighed(4, KERNEL_CONTEXT, IN_SYSCALL, USER_CONTEXT, *FRAMES), weighed(8, USER_CONTEXT, *FRAMES, GUEST_CONTEXT, 0x1041),
                        weighed(16, *FRAMES), in_kernel(32, IN_SYSCALL, SYSCALL_ENTRY))
    assert profile.stacks() == {f"{STACK};entry;read": 1, f"{STACK};read": 2, STACK: 28, "entry;read": 32}


def test_a_chain_at_the_events_limit_is_whole_only_if_it_ends_where_a_shorter_one_does():
    root, other = 0x1101, 0x1201
    chains = {1: [0x1010, root], 2: [0x1010, 0x1021, root], 3: [0x1010, 0x1021, other], 4: [0x1010, 0x1031, other], 5: [0x1010, root, root]}
    samples = [weighed(period, USER_CONTEXT, *chain) for period, chain in chains.items()]
    limited = bytearray(attributes_of())
    struct.pack_into("<H", limited, 108, 3)
    profile = converted(*samples, in_kernel(6, KERNEL_CONTEXT, IN_SYSCALL, USER_CONTEXT, 0x1010, other), attributes=bytes(limited))
    assert periods_of_cut_stacks(profile) == [3, 4, 5, 6]


def test_an_unstated_limit_is_a_round_depth_that_no_chain_has_passed():
    samples = [weighed(depth, USER_CONTEXT, *[0x1021] * (depth - 1), 0x1100 + depth) for depth in (64, 120, 127, 128, 129, 130, 203, 200)]
    assert periods_of_cut_stacks(converted(*samples, weighed(207, USER_CONTEXT, *[0x1021] * 207))) == [127, 128, 130, 207]


def branches(*calls):
    """Each call is (from, to)."""
    return [len(calls), *(word for call in calls for word in (*call, 0))]


def test_branches_replace_the_users_callers_but_not_the_kernels():
    calls = branches((SYSCALL_ENTRY, IN_SYSCALL), (0x1020, 0x1008), (0x1030, 0x1018), (0, 0))
    profile = converted(weighed(1, USER_CONTEXT, 0x1010, 0x1099, rest=calls), weighed(2, rest=calls), in_kernel(4, KERNEL_CONTEXT, IN_SYSCALL, SYSCALL_ENTRY, rest=calls),
                        weighed(8, USER_CONTEXT, *FRAMES[:2], rest=branches()), attributes=WITH_BRANCHES)
    assert profile.stacks() == {STACK: 3, "prog+0x30;prog+0x20;prog+0x8;entry;read": 4, "prog+0x20;prog+0x10": 8}


def test_branches_that_are_not_calls_are_not_callers():
    attributes = attributes_of(0, IP_TID_TIME_CHAIN_PERIOD | BRANCH_STACK, branches=1)
    assert converted(weighed(1, USER_CONTEXT, *FRAMES, rest=branches((0x1050, 0x1060))), attributes=attributes).stacks() == {STACK: 1}


@pytest.mark.parametrize("limits, depths, cut", [({}, [8, 15, 16, 17, 32], [16, 32]), ({}, [17, 16], []), ({"branches": "8", "max_precise": "3"}, [7, 8], [8])])
def test_a_full_record_of_branches_is_a_truncated_stack(limits, depths, cut):
    stated = feature_record(PROCESSOR_LIMITS, struct.pack("<I", len(limits)) + b"".join(string_of(name) + string_of(value) for name, value in limits.items()))
    samples = [weighed(depth, rest=branches(*[(0x1020, 0x1008)] * (depth - 1), (0x1100 + depth, 0x1008))) for depth in depths]
    profile = converted(stated, *samples, attributes=WITH_BRANCHES)
    assert periods_of_cut_stacks(profile) == cut and int(profile.warnings.get("lbr", "0").split()[0]) == len(cut)


def deferred(cookie, frames, thread=THREAD, time=START + 5):
    return record_of(DEFERRED_CHAIN, IN_USER, cookie, len(frames), *frames, thread, time)


def test_a_deferred_chain_serves_all_samples_of_its_thread_however_late_it_comes():
    waiting = [KERNEL_CONTEXT, IN_SYSCALL, DEFERRED_CONTEXT, 77]
    profile = converted(in_kernel(1, *waiting), in_kernel(2, *waiting, time=START + 1), in_kernel(4, *waiting, thread=OTHER_THREAD), weighed(8, DEFERRED_CONTEXT, 78, time=START + 2),
                        *[record_of(ROUND, 0)] * 3, deferred(77, FRAMES), deferred(77, [0x1040], OTHER_THREAD))
    assert profile.stacks() == {f"{STACK};read": 3, "prog+0x40;read": 4, "[truncated];prog+0x10": 8} and profile.warnings["deferred"].startswith("1 samples")


def test_a_deferred_chain_has_a_limit_of_its_own():
    records = [record for depth in (127, 509, 510) for record in (weighed(depth, DEFERRED_CONTEXT, depth), deferred(depth, [0x1021] * depth))]
    assert periods_of_cut_stacks(converted(*records)) == [510]


def test_samples_outside_the_host_go_under_their_own_frames():
    hypervisor, guest_kernel = 3, 4
    profile = converted(*(weighed(mode, USER_CONTEXT, *FRAMES, misc=mode) for mode in (IN_USER, hypervisor, guest_kernel, IN_GUEST)))
    assert profile.stacks() == {STACK: IN_USER, "[hypervisor]": hypervisor, "[guest kernel]": guest_kernel, "[guest user]": IN_GUEST}
    assert profile.totals()["samples"] == 4 and profile.warnings["guest"].startswith("2 samples")


NO_KERNEL_CHAIN, NO_USER_CHAIN, CHAIN = 1 << 21, 1 << 22, 1 << 5
WHOLE, NO_CHAIN = weighed(1, USER_CONTEXT, *FRAMES), record_of(SAMPLE, IN_USER, FRAMES[0], THREAD, START, 1)
COPY_OF_32_BITS, EMPTY_COPY = weighed(1, rest=[1, 8, 0, 8]), in_kernel(1, rest=[0, 0])
GAPS = {
    "none": (attributes_of(), [WHOLE], None),
    "no chains": (attributes_of(0, IP_TID_TIME_CHAIN_PERIOD - CHAIN), [NO_CHAIN], "the recording has no call stacks"),
    "user callers of user samples": (attributes_of(flags=NO_KERNEL_CHAIN), [WHOLE], None),
    "user callers of a kernel sample": (attributes_of(flags=NO_KERNEL_CHAIN), [in_kernel(1, USER_CONTEXT, *FRAMES), WHOLE], "--user-callchains"),
    "copies for user callers": (attributes_of(0, IP_TID_TIME_CHAIN_PERIOD | USER_STACK, NO_USER_CHAIN), [EMPTY_COPY], None),
    "copies of another machine": (attributes_of(0, IP_TID_TIME_CHAIN_PERIOD | USER_STACK), [COPY_OF_32_BITS, EMPTY_COPY], "cannot be unwound here"),
}


@pytest.mark.parametrize("name", GAPS)
def test_a_gap_in_the_stacks_gives_a_warning_only_where_there_is_one(name):
    attributes, samples, words = GAPS[name]
    machine = "aarch64" if COPY_OF_32_BITS in samples else "x86_64"
    profile = Conversion(piped([feature_record(ARCH, string_of(machine)), *CODE, *samples], [attributes]))
    warnings = [text for code, text in profile.warnings.items() if code.endswith("-stacks")]
    assert [words in text for text in warnings] == ([True] if words else [])


def test_the_one_event_without_stacks_is_named_unless_it_has_no_samples():
    plain = IP_TID_TIME_CHAIN_PERIOD - CHAIN | IDENTIFIER
    events = [attributes_of(0, plain | CHAIN), attributes_of(3, plain), attributes_of(2, plain)]
    samples = [record_of(SAMPLE, IN_USER, 1, FRAMES[0], THREAD, START, 1, 0), record_of(SAMPLE, IN_USER, 3, FRAMES[0], THREAD, START, 1)]
    profile = Conversion(piped([feature_record(ARCH, string_of("x86_64")), *samples], events))
    assert profile.warnings["partial-stacks"].startswith("the event page-faults has no call stacks")


def test_a_link_register_matters_only_without_copies_of_the_stack():
    assert "link register" in Conversion(piped([feature_record(ARCH, string_of("ppc64le")), WHOLE])).warnings["partial-stacks"]
    with_copies = attributes_of(0, IP_TID_TIME_CHAIN_PERIOD | USER_STACK)
    assert "partial-stacks" not in Conversion(piped([feature_record(ARCH, string_of("aarch64")), EMPTY_COPY], [with_copies])).warnings


def test_a_kernel_address_that_no_mapping_claims_is_still_the_kernels():
    assert converted(weighed(1, ip=0xFFFFFFFF81000000, misc=IN_KERNEL)).stacks("cpu", "{library}") == {"[kernel.unmapped]": 1}
