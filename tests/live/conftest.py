import os
import time
from pathlib import Path

import pytest


def stolen_seconds():
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item):
    """While a hypervisor has a CPU, the sampling clock runs on and a workload's own clock does not. A failure shows how long."""
    start, before = time.monotonic(), stolen_seconds()
    yield
    item.add_report_section("call", "machine", f"a hypervisor took {stolen_seconds() - before:.2f} s in {time.monotonic() - start:.2f} s")
