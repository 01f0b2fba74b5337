"""Running the tools and their peers, and reading what they print."""
import collections
import contextlib
import csv
import fcntl
import functools
import hashlib
import json
import math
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

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SAMPLE_BUILD", ROOT / "build"))
WORKLOADS = ROOT / "tests/workloads"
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
    assert done.stdout == "" and len(done.stderr.splitlines()) == 1, done
    return done.stderr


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
        """Of all but the time that a busy machine kept the ptrace engine from watching."""
        return 100 * (self.value(name, key) - (name == "[unsampled]") * self.late) / (self.total - self.late)

    @functools.cached_property
    def late(self):
        late = unseen(*self.arguments).get("busy", 0) if self.value("[unsampled]") else 0
        assert late < self.total * (0.9 if "busy" in self.warnings else 0.5), self.warnings
        return late

    def row(self, name):
        (found,) = [row for row in self.rows if row["name"] == name]
        return found

    def assert_share(self, name, percent, key="inclusive", slack=1.5):
        """
        Four standard errors, and some slack for the workload's own overhead; but never more than
        half the way to 0% or 100%, so that too few samples cannot make a check easy to pass.
        """
        error = 400 * math.sqrt(percent / 100 * (1 - percent / 100) / self.data["samples"])
        allowed = min(error + slack, percent / 2, (100 - percent) / 2)
        assert self.share(name, key) == pytest.approx(percent, abs=allowed), (name, self.data["samples"], self.warnings, self.rows[:6])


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


def record_at_least(samples, *arguments):
    """Repeats a recording, as a busy machine lets fewer samples through. Gives the sum, and all output."""
    files, output = [], ""
    while not files or Report(*files).data["samples"] < samples:
        assert len(files) < 30, f"{len(files)} recordings have fewer than {samples} samples"
        files.append(f"part-{len(files)}")
        output += run("sprec", "-o", files[-1], *arguments).stdout
    return Report(*files), output


def record(*arguments, prefix=(), status=0):
    run(*prefix, "sprec", *arguments, status=status)
    return Report()


def assert_ab(report, seconds=0.4, under="main"):
    report.assert_share("a", 75)
    report.assert_share("b", 25)
    assert report.total == pytest.approx(seconds * 1e9, rel=0.05), (report.rows[:8], report.warnings)
    # Only samples have stacks. How much may go unseen is bounded by the shares above.
    sampled = 100 - report.share("[kernel]") - report.share("[unsampled]")
    assert not under or report.share(under) > 0.94 * sampled, (report.warnings, report.rows[:8])


@functools.cache
def pprof_program():
    need("go")
    return run("go", "tool", "-n", "pprof").stdout.strip()


def pprof(*arguments, **options):
    return run(pprof_program(), "-symbolize=none", *arguments, **options).stdout


def pprof_top(*arguments):
    """{name: (flat, cum)}, with times in nanoseconds."""
    rows = {}
    for line in pprof("-top", "-unit=ns", "-nodefraction=0", "-nodecount=0", *arguments).splitlines():
        if match := re.fullmatch(r" *(-?\d+)[a-zA-Z]* +\S+% +\S+% +(-?\d+)[a-zA-Z]* +\S+% +(.*?)( \((partial-)?inline\))?", line):
            rows[match[3]] = (int(match[1]), int(match[2]))
    return rows


def facts(path=PROFILE):
    return dict(re.findall(r"^sp\.[^.=]+\.([^=]+)=(.*)$", pprof("-comments", path), re.M))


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


def perf_record(*arguments, output="perf.data"):
    """A fresh recording by the real perf."""
    need("perf")
    run("perf", "record", "--no-bpf-event", "-o", output, *([] if "-e" in arguments else ["-e", "cpu-clock"]), "-F", 997, *arguments)
    return output
