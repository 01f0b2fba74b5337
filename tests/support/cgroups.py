"""A cgroup of the test's own, below the one that it runs in."""
import contextlib
import os
import re
from pathlib import Path

import pytest
from harness import wait_for


@contextlib.contextmanager
def limited(controller, version_1, version_2):
    """Yields a prefix that runs a command under the settings, which differ between cgroup versions."""
    own = Path("/proc/self/cgroup").read_text()
    legacy = re.search(rf"^\d+:{controller}(?:,\w+)?:/(.*)", own, re.M)
    parent = Path("/sys/fs/cgroup", controller, legacy[1]) if legacy else Path("/sys/fs/cgroup", re.search(r"^0::/(.*)", own, re.M)[1])
    group = parent / f"libsample-test-{os.getpid()}"
    try:
        try:
            group.mkdir()
            for name, value in (version_1 if legacy else version_2).items():
                (group / name).write_text(str(value))
        except OSError as error:
            pytest.skip(f"cannot make a {controller} cgroup: {error}")
        yield ["sh", "-c", f'echo $$ >{group}/cgroup.procs && exec "$@"', "sh"]
    finally:
        if group.exists():
            wait_for(lambda: not (group / "cgroup.procs").read_text())
            group.rmdir()


def limited_memory(size):
    return limited("memory", {"memory.limit_in_bytes": size, "memory.swappiness": 0}, {"memory.max": size, "memory.swap.max": 0})


def limited_cpu(percent):
    return limited("cpu", {"cpu.cfs_period_us": 20000, "cpu.cfs_quota_us": 200 * percent}, {"cpu.max": f"{200 * percent} 20000"})
