"""gperftools' CPU profiles, synthesized here. The programs have no files, so frames are addresses."""
import struct
from pathlib import Path

import pytest
from conversions import Conversion
from harness import PROFILE, refused

MAPS = b"  build=/no/prog\n1000-2000 r-xp 0 00:00 0 $build\n5000-6000 r-xp 3000 00:00 0 /no/lib.so\n7000-8000 r-xp 0 00:00 0 $build.debug\n"


def cpu_profile(records, period_us=10000):
    """A record is a count and its addresses, innermost first."""
    words = [0, 3, 0, period_us, 0, *(word for count, *stack in records for word in (count, len(stack), *stack)), 0, 1, 0]
    return struct.pack(f"<{len(words)}Q", *words) + MAPS


def test_only_a_repeat_of_the_interrupted_address_is_dropped():
    profile = Conversion(cpu_profile([(1, 0x1010, 0x1010, 0x1021), (2, 0x1010, 0x1021, 0x1021, 0x1021, 0x1031), (3, 0x1010, 0x1021, 0x1010)]))
    assert profile.stacks("samples") == {"prog+0x20;prog+0x10": 1, "prog+0x30;prog+0x20;prog+0x20;prog+0x20;prog+0x10": 2, "prog+0xf;prog+0x20;prog+0x10": 3}


def test_samples_are_weighed_by_the_period_and_placed_by_every_mapping():
    profile = Conversion(cpu_profile([(0, 0x1010), (0, 0, 0x1021), (2, 0x5010, 0x1021), (1, 0), (3, 0x7010)], period_us=4000))
    assert profile.stacks() == {"prog+0x20;lib.so+0x3010": 8e6, "[unknown]": 4e6, "prog.debug+0x10": 12e6}
    assert (profile.period, profile.default_metric, profile.facts["rate.asked"]) == (4e6, "cpu", "250") and not {"cut", "period"} & set(profile.warnings)
    assert all(set(sample.labels) <= {"run", "cut"} for sample in profile.samples())


def test_a_period_below_the_kernels_tick_gives_a_warning():
    assert "up to 4 times too small" in Conversion(cpu_profile([(1, 0x1010)], period_us=1000)).warnings["period"]


def test_a_truncated_file_keeps_its_whole_records():
    profile = Conversion(cpu_profile([(5, 0x1010), (7, 0x1010, 0x1021)])[: 11 * 8])
    assert profile.stacks("samples") == {"program+0x1010": 5} and "using the 5 complete samples" in profile.warnings["cut"]


def test_a_stack_as_deep_as_gperftools_records_is_marked_as_truncated():
    profile = Conversion(cpu_profile([(depth, 0x1010, *[0x1021] * (depth - 1)) for depth in (253, 254)]))
    assert {count: stack.startswith("[truncated];") for stack, count in profile.stacks("samples").items()} == {253: False, 254: True}


@pytest.mark.parametrize("contents, options, words", [
    (cpu_profile([(1, 0x1010)], period_us=0), [], "header is damaged"),
    (cpu_profile([(2**62, 0x1010)]), [], "overflows"),
    (cpu_profile([(1, 0x1010, 0x1021)]), ["--max-depth=1"], "--max-depth"),
], ids=["no period", "too long", "too deep"])
def test_what_cannot_be_a_profile_is_refused(contents, options, words):
    Path("input").write_bytes(contents)
    assert words in refused("spconv", *options, "input", "-o", PROFILE)
