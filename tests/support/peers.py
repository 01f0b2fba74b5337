"""Running pprof, perf and Go, in whichever versions are on PATH."""
import functools
import os
import re
import shutil

import harness
from harness import need, run


def go(*arguments, **options):
    """Some builds of Go have cgo off, or name a C compiler that did not come with them."""
    need("go")
    return run("go", *arguments, env={**os.environ, "CGO_ENABLED": "1", "CC": "gcc", "GO111MODULE": "off"}, timeout=600, **options)


@functools.cache
def pprof_program():
    """Newer releases keep it in a cache, from which it may vanish."""
    return shutil.copy(go("tool", "-n", "pprof").stdout.strip(), harness.stage / "pprof")


def pprof(*arguments, **options):
    return run(pprof_program(), "-symbolize=none", *arguments, **options).stdout


def pprof_top(*arguments):
    """{name: (flat, cum)}, with times in nanoseconds."""
    rows = {}
    for line in pprof("-top", "-unit=ns", "-nodefraction=0", "-nodecount=0", *arguments).splitlines():
        if match := re.fullmatch(r" *(-?\d+)[a-zA-Z]* +\S+% +\S+% +(-?\d+)[a-zA-Z]* +\S+% +(.*?)( \((partial-)?inline\))?", line):
            rows[match[3]] = (int(match[1]), int(match[2]))
    return rows


def perf_record(*arguments, output="perf.data"):
    """A fresh recording by the real perf."""
    need("perf")
    run("perf", "record", "--no-bpf-event", "-o", output, *([] if "-e" in arguments else ["-e", "cpu-clock"]), "-F", 997, *arguments)
    return output


def built_by_rustc(source):
    need("rustc")
    run("rustc", "-O", "-g", harness.WORKLOADS / source)
    return f"./{source.removesuffix('.rs')}"
