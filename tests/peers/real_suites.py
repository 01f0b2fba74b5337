"""Other projects' tests of system calls end as they do alone. `make test-suites` runs these."""
import sys

import harness
from harness import *

RECORDERS = {
    "perf": lambda: ["sprec", "--engine", "perf"],
    "perf-wall-heap": lambda: ["sprec", "--engine", "perf", "--wall", "--heap"],
    "auto-wall": lambda: ["sprec", "--wall"],
    "ptrace": lambda: ["sprec", "--engine", "ptrace"],
    "ptrace-wall-heap": lambda: ["sprec", "--engine", "ptrace", "--wall", "--heap"],
    "docker": lambda: [compiled("deny.c"), "docker", "sprec"],
}


def python_suite(name):
    """A test's own output may stand between its name and its outcome."""
    return [sys.executable, "-m", "test", "-v", f"test_{name}"], None, r"^(?:FAIL|ERROR): .*|^Ran \d+ tests|^OK.*|^FAILED.*"


def go_suite(name):
    need("go")
    program = harness.stage / f"{name}.test"
    if not program.exists():
        run("go", "test", "-c", "-o", program, name, timeout=600)
    return [program, "-test.v"], f"{run('go', 'env', 'GOROOT').stdout.strip()}/src/{name}", r"--- [A-Z]+: \S+"


SUITES = {**{f"python-{name}": functools.partial(python_suite, name) for name in ("os", "io", "signal", "subprocess")},
          **{f"go-{name}": functools.partial(go_suite, name) for name in ("os", "io")}}


def outcomes(suite, *recorder):
    command, folder, pattern = SUITES[suite]()
    # `env` lets a heap recording start a Go program.
    done = run(*AS_NOBODY, *recorder, "env", *command, cwd=folder, status=None, timeout=900)
    return done.returncode, sorted(re.findall(pattern, done.stdout + done.stderr, re.M))


alone = functools.cache(outcomes)


@pytest.mark.parametrize("recorder", RECORDERS)
@pytest.mark.parametrize("suite", [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in SUITES])
def test_a_suite_ends_as_it_does_alone(suite, recorder, work):
    assert len(alone(suite)[1]) >= 2, "the suite is not installed"
    assert outcomes(suite, *RECORDERS[recorder](), "-q", "-o", work / PROFILE) == alone(suite)
