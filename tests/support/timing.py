"""
Checks of real times. A test that does so is marked `timed`, and no other test runs beside it.

A hypervisor may still take a CPU away. The sampling clock and the wall clock then run on, a thread's own clock does not, and
the tracer misses its ticks. So a true time is known only to within the stolen time, which the kernel counts.
"""
import os
from pathlib import Path

import pytest

stolen_at_start = None  # of the current test, if it is timed


def stolen_since_boot():
    return int(Path("/proc/stat").read_text().split()[8]) * 10**9 // os.sysconf("SC_CLK_TCK")


def stolen():
    """Nanoseconds, on all CPUs, since a timed test began."""
    return 0 if stolen_at_start is None else stolen_since_boot() - stolen_at_start


def stolen_share(report):
    """As a percentage of the report's total."""
    return 100 * stolen() / report.total


def near(nanoseconds, rel=0, abs=0):
    return pytest.approx(nanoseconds, abs=rel * nanoseconds + abs + stolen())


def near_each(seconds_by_name, rel):
    """For what timed_parts() gives."""
    return {name: near(seconds * 1e9, rel) for name, seconds in seconds_by_name.items()}
