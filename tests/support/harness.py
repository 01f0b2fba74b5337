"""Running the tools and the workloads, and reading what they print."""
import collections
import contextlib
import csv
import fcntl
import functools
import hashlib
import json
import os
import pty
import re
import shutil
import signal
import struct
import subprocess
import termios
import time
from pathlib import Path

import pytest
from reader import Decoded

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SAMPLE_BUILD", ROOT / "build"))
WORKLOADS = ROOT / "tests/workloads"
FIXTURES = ROOT / "tests/fixtures"
CORPUS = Path(os.environ["SAMPLE_CORPUS"]) if os.environ.get("SAMPLE_CORPUS") else None
NO_CORPUS = "SAMPLE_CORPUS is not set"
PROFILE = "profile.pb.gz"
TOOLS = ["sprec", "sprep", "spmerge", "spdiff", "spconv", "spexport", "spview"]
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.geteuid() == 0 else []
stage = None


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def need_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


@functools.cache
def may_open_perf_events(*prefix):
    return run(*prefix, compiled("perf_allowed.c"), status=None).returncode == 0


def need_perf_events(prefix=AS_NOBODY):
    if not may_open_perf_events(*prefix):
        pytest.skip("perf events are denied")


def run(*command, status=0, **options):
    options = {"text": True, "errors": "replace", "timeout": 120, **options}
    if not options["text"]:
        del options["errors"]
    done = subprocess.run([str(word) for word in command], capture_output=True, **options)
    assert status is None or done.returncode == status, f"{command} gave {done.returncode}: {done.stderr}"
    return done


def refused(*command, status=2, **options):
    """The one-line message of a command that must fail."""
    done = run(*command, status=status, **options)
    lines = [line for line in done.stderr.splitlines(keepends=True) if "using ptrace instead" not in line]
    assert done.stdout == "" and len(lines) == 1, done
    return lines[0]


def listed_options(tool):
    """(letter, name, argument) for each option in --help, as in ("-o", "--output", "=FILE")."""
    return re.findall(r"^  (?:(-\w), |    )(--[\w-]+)(=[A-Z]*)?", run(tool, "--help").stdout, re.M)


def on_terminal(*command, columns=80, **environment):
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **environment}
    process = subprocess.Popen([str(word) for word in command], stdout=slave, stderr=slave, env=environment)
    os.close(slave)
    output = b""
    try:
        while chunk := os.read(master, 65536):
            output += chunk
    except OSError:  # how a terminal reports its end
        pass
    os.close(master)
    process.wait()
    return output.decode().replace("\r\n", "\n")


def compiled(source, *flags, cc=None):
    """A workload, built once for each set of flags."""
    cc = cc or ("g++" if source.endswith(".cc") else "gcc")
    need(cc)
    folder = stage / hashlib.sha1(repr((source, flags, cc)).encode()).hexdigest()[:10]
    program = folder / Path(source).stem
    if not program.exists():
        folder.mkdir(exist_ok=True)
        run(cc, "-O2", "-g", "-D_GNU_SOURCE", "-pthread", WORKLOADS / source, *flags, "-o", program)
    return program


def self_sampling_object():
    return compiled("self_sampling.c", "-c", "-g0", "-fPIC")


def self_sampled(source, *flags, cc=None):
    """A workload that takes its own samples, at exact places (workloads/self_sampling.c)."""
    return compiled(source, "-DSELF_SAMPLED", self_sampling_object(), *flags, cc=cc)


def sample_itself(*command, output="perf.data"):
    run(*command, env={**os.environ, "SELF_SAMPLES": output})
    return output


def fixed_profile(*command, options=()):
    """The profile of a self-sampled workload. `options` locate the symbols."""
    run("spconv", *options, sample_itself(*command), "-o", PROFILE)
    return Report()


def simulated(seed, **settings):
    """Writes the profile of a simulated program (sim/simulate/main.c), and returns the ground truth."""
    return json.loads(run(BUILD / "simulate", seed, *(f"{name}={value}" for name, value in settings.items())).stdout)


def line_of(source, marker):
    lines = (WORKLOADS / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if marker in line)


class Report:
    """sprep's JSON."""

    def __init__(self, *arguments):
        self.data = json.loads(run("sprep", "--format", "json", *arguments).stdout)
        self.arguments = arguments
        self.rows, self.total = self.data["rows"], self.data["total"]
        self.warnings = {warning["code"]: warning["message"] for warning in self.data["warnings"]}

    def value(self, name, key="self"):
        return sum(row[key] for row in self.rows if row["name"] == name)

    def share(self, name, key="inclusive"):
        return 100 * self.value(name, key) / self.total

    def share_of_samples(self, name):
        """For questions about names and stacks, which only samples have."""
        return 100 * self.value(name, "inclusive") / (self.total - self.value("[unsampled]") - self.value("[kernel]"))

    def row(self, name):
        (found,) = [row for row in self.rows if row["name"] == name]
        return found


def unseen(*arguments):
    """The amount of each known cause."""
    files_and_metric = [word for before, word in zip(("", *arguments), arguments) if os.path.isfile(str(word)) or "--metric" in (before, word)]
    done = run("sprep", "--format", "json", "--by-label", "cause", *files_and_metric, status=None)
    if "no sample has the label" in done.stderr:
        return {}
    return {row["name"]: row["self"] for row in json.loads(done.stdout)["rows"]}


def timed_parts(output):
    """The seconds that a workload has measured for itself, summed by name."""
    parts = collections.Counter()
    for name, seconds in map(str.split, output.splitlines()):
        parts[name] += float(seconds)
    return dict(parts)


def record(*arguments, prefix=(), status=0):
    run(*prefix, "sprec", *arguments, status=status)
    return Report()


def facts(path=PROFILE):
    return dict(re.findall(r"^sp\.[^.=]+\.([^=]+)=(.*)$", "\n".join(Decoded(path).comments), re.M))


def corpus(*folders):
    """Parameters (path, metric, total) for the public files in these folders."""
    if not CORPUS:
        return [pytest.param(None, None, None, marks=pytest.mark.skip(reason=NO_CORPUS))]
    with open(CORPUS / "EXPECTED.tsv") as listing:
        rows = [row for row in csv.DictReader(listing, delimiter="\t") if row["file"].split("/")[0] in folders]
    return [pytest.param(CORPUS / row["file"], row["metric"], int(row["total"]), id=row["file"]) for row in rows]


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


@contextlib.contextmanager
def background(*command, **options):
    """A process in a group of its own, which ends with the block."""
    process = subprocess.Popen([str(word) for word in command], preexec_fn=os.setpgrp, **options)
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def export(kind, *arguments):
    run("spexport", "--to", kind, "-o", kind, *arguments)
    return Path(kind)


def tracer_of(pid):
    return int(re.search(r"TracerPid:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def command_of(recorder):
    (child,) = " ".join(path.read_text() for path in Path(f"/proc/{recorder.pid}/task").glob("*/children")).split()
    return int(child)


def has_ended(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] == "Z"
    return True
