"""Measures how long spview takes to respond to each key, on a pseudo-terminal."""
import contextlib
import fcntl
import os
import pathlib
import pty
import select
import statistics
import struct
import subprocess
import termios
import time
from collections.abc import Iterator

ROUNDS = 5
QUIET_SECONDS = 0.5
KEYS = {"down": "j", "order": "i", "source": "s", "callers": "c", "tree": "t", "invert": "i", "flames": "g",
        "functions": "f", "search": "/zz\r", "focus": "F\r", "mine": "M", "clear": "X"}


def response_time(terminal: int, keys: str) -> float:
    """The time from the key press to the last byte of output."""
    os.write(terminal, keys.encode())
    start = last = time.monotonic()
    while select.select([terminal], [], [], QUIET_SECONDS if last > start else 10 * QUIET_SECONDS)[0]:
        os.read(terminal, 65536)
        last = time.monotonic()
    return last - start


@contextlib.contextmanager
def viewer(*arguments: str) -> Iterator[tuple[int, int]]:
    """The terminal and the process id."""
    terminal, child_end = pty.openpty()
    fcntl.ioctl(child_end, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
    with subprocess.Popen(["spview", *arguments], stdin=child_end, stdout=child_end, env={**os.environ, "TERM": "xterm"}) as process:
        yield terminal, process.pid
        os.write(terminal, b"q")
    os.close(terminal)
    os.close(child_end)


def key_times(profile: str) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in KEYS}
    for _ in range(ROUNDS):
        with viewer(profile) as (terminal, _):
            response_time(terminal, "")
            for name, keys in KEYS.items():
                times[name].append(response_time(terminal, keys))
    return {name: statistics.median(values) for name, values in times.items()}


def page_cost(profile: str, keys: str) -> tuple[float, float]:
    """The seconds from spview's start to the screen that the keys lead to, and its peak MiB."""
    start = time.monotonic()
    with viewer(profile) as (terminal, pid):
        os.write(terminal, f"{keys}?".encode())  # the help appears once they have been answered
        output = b""
        while b"Ctrl-U" not in output:
            output += os.read(terminal, 65536)
        seconds = time.monotonic() - start
        status = pathlib.Path(f"/proc/{pid}/status").read_text()
    return seconds, int(status.partition("VmHWM:")[2].split()[0]) / 1024
