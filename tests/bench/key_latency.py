"""Measures how long spview takes to respond to each key, on a pseudo-terminal."""
import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import termios
import time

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


def key_times(profile: str) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in KEYS}
    for _ in range(ROUNDS):
        terminal, child_end = pty.openpty()
        fcntl.ioctl(child_end, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
        with subprocess.Popen(["spview", profile], stdin=child_end, stdout=child_end, env={**os.environ, "TERM": "xterm"}):
            response_time(terminal, "")
            for name, keys in KEYS.items():
                times[name].append(response_time(terminal, keys))
            os.write(terminal, b"q")
        os.close(terminal)
        os.close(child_end)
    return {name: statistics.median(values) for name, values in times.items()}
