"""Records one case, with its user, resource limits and background load."""
import contextlib
import os
import pty
import select
import signal
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cases import Case
from reported import Profile

TIMEOUT_SECONDS = 90
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.geteuid() == 0 else []
PROFILE = "profile.pb.gz"
SPREC_FAILED = 125


@dataclass(frozen=True)
class Outcome:
    refused: bool
    status: int  # the program's
    output: str
    messages: str


@dataclass(frozen=True)
class Recording:
    outcome: Outcome
    profile: Profile
    elapsed: int
    stolen: int


@contextlib.contextmanager
def started(command: list[str], **options: Any) -> Iterator["subprocess.Popen[str]"]:
    """Starts a process in a new process group, and kills the group when the block ends."""
    with subprocess.Popen(command, text=True, preexec_fn=os.setpgrp, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def busy_loops(count: int) -> Iterator[None]:
    with contextlib.ExitStack() as loops:
        for _ in range(count):
            loops.enter_context(started(["setpriv", "--pdeathsig=KILL", "sh", "-c", "while :; do :; done"]))
        yield


def stolen_since_boot() -> int:
    """Nanoseconds that a hypervisor has stolen from all CPUs."""
    return int(Path("/proc/stat").read_text().split()[8]) * 10**9 // os.sysconf("SC_CLK_TCK")


def read_terminal(terminal: int, until: str | None = None) -> str:
    text, deadline = "", time.monotonic() + TIMEOUT_SECONDS
    while until is None or until not in text:
        if not select.select([terminal], [], [], max(0, deadline - time.monotonic()))[0]:
            raise subprocess.TimeoutExpired("sprec", TIMEOUT_SECONDS)
        try:
            text += os.read(terminal, 65536).decode(errors="replace")
        except OSError:  # a pseudo-terminal reports end of file as EIO
            break
    return text


def launch(sprec: list[str], program: list[str], folder: Path) -> Outcome:
    with started([*sprec, *program], cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                 stderr=subprocess.PIPE) as recorder:
        output, messages = recorder.communicate(timeout=TIMEOUT_SECONDS)
        return Outcome(recorder.returncode == SPREC_FAILED, recorder.returncode, output, messages)


def attach(sprec: list[str], program: list[str], folder: Path) -> Outcome:
    """The gate opens when sprec shows its progress line, which it does only on a terminal."""
    with contextlib.ExitStack() as stack:
        target = stack.enter_context(started(program, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert target.stdout and target.stdout.readline() == "ready\n"
        terminal, child_end = pty.openpty()
        stack.callback(os.close, terminal)
        launched = time.monotonic_ns()
        recorder = stack.enter_context(started([*sprec, "-p", str(target.pid)], cwd=folder, stdin=subprocess.DEVNULL,
                                               stderr=child_end, env={**os.environ, "TERM": "xterm", "NO_COLOR": "1"}))
        os.close(child_end)
        messages = read_terminal(terminal, until="recording for")
        output, _ = target.communicate(f"{launched}\n", timeout=TIMEOUT_SECONDS)
        messages += read_terminal(terminal)
        refused = recorder.wait(TIMEOUT_SECONDS) != 0
    return Outcome(refused, target.returncode, output, messages)


def record(case: Case, stage: Path, folder: Path) -> Recording:
    folder.chmod(0o777)
    user = AS_NOBODY if case.as_nobody else []
    sprec = [*(["prlimit", *case.limits] if case.limits else []), *user, str(stage / "bin/sprec"),
             "--engine", case.engine, "-F", str(case.rate), "-o", PROFILE, *(["--wall"] if case.wall else [])]
    program = [str(stage / "program"), *case.program.arguments()]
    with busy_loops(len(os.sched_getaffinity(0)) + 1 if case.loaded else 0):
        start, stolen = time.monotonic_ns(), stolen_since_boot()
        outcome = attach(sprec, user + program, folder) if case.attaches else launch(sprec, program, folder)
        return Recording(outcome, Profile(stage / "bin", folder / PROFILE), time.monotonic_ns() - start,
                         stolen_since_boot() - stolen)
