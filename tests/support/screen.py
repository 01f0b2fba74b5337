"""A terminal that can do no more than a full-screen program needs, so that reading its screen takes no emulator."""
import codecs
import contextlib
import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time
import unicodedata
from pathlib import Path

from harness import background, run

KEYS = {"Enter": "\r", "Escape": "\x1b", "BSpace": "\x7f", "Space": " ", "C-u": "\x15",
        "Up": "\x1b[A", "Down": "\x1b[B", "Right": "\x1b[C", "Left": "\x1b[D", "Home": "\x1b[H", "End": "\x1b[F"}
DESCRIPTION = r"""plain|addresses its cursor and clears,
    clear=\E[J, cr=\r, cup=\E[%p1%d;%p2%dH, el=\E[K, kbs=\177, kcuu1=\E[A, kcud1=\E[B, kcuf1=\E[C, kcub1=\E[D, khome=\E[H, kend=\E[F,
"""
OUTPUT = re.compile(r"\x1b\[(?:(\d+);(\d+)H|([JK]))|([^\x1b])")


class Screen:
    def __init__(self, terminal, columns, rows, program):
        self.terminal, self.columns, self.rows, self.program = terminal, columns, rows, program
        self.cells, self.row, self.column = {}, 0, 0
        self.decoder, self.unread = codecs.getincrementaldecoder("utf-8")(), ""

    def draw(self, row, column, erasure, character):
        if row:
            self.row, self.column = int(row), int(column)
        elif erasure == "J":
            self.cells, self.row, self.column = {}, 0, 0
        elif erasure:
            self.cells.update({(self.row, column): " " for column in range(self.column, self.columns)})
        elif character in "\r\n":
            self.row, self.column = self.row + (character == "\n"), 0
        else:
            for part in [character, ""][: 1 + (unicodedata.east_asian_width(character) == "W")]:
                self.cells[self.row, self.column] = part
                self.column += 1

    def text(self):
        return "".join("".join(self.cells.get((row, column), " ") for column in range(self.columns)).rstrip() + "\n" for row in range(self.rows))

    def read(self):
        self.unread += self.decoder.decode(os.read(self.terminal, 65536))
        while match := OUTPUT.match(self.unread):
            self.draw(*match.groups())
            self.unread = self.unread[match.end():]

    def shows(self, pattern):
        deadline = time.monotonic() + 30
        while not re.search(pattern, self.text(), re.M):
            assert select.select([self.terminal], [], [], max(deadline - time.monotonic(), 0))[0], f"no {pattern!r} in\n{self.text()}"
            self.read()
        return self.text()

    def press(self, *keys, until):
        os.write(self.terminal, "".join(KEYS.get(key, key) for key in keys).encode())
        return self.shows(until)

    def quit(self, *keys):
        """The screen that the keys lead to, but for its last line, which the program gives back."""
        self.press(*keys, "q", until="")
        with contextlib.suppress(OSError):  # how a terminal reports its end
            while select.select([self.terminal], [], [], 30)[0]:
                self.read()
        assert self.program.wait(1) == 0
        return self.text()


@contextlib.contextmanager
def on_screen(*command, columns=80, rows=24, **environment):
    Path("terminal.ti").write_text(DESCRIPTION)
    run("tic", "-o", "terminfo", "terminal.ti")
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
    environment = {**os.environ, "TERM": "plain", "TERMINFO": "terminfo", "LC_ALL": "C.UTF-8", "LINES": str(rows), "COLUMNS": str(columns), **environment}
    with open(ours), open(theirs) as far_end, background(*command, stdin=theirs, stdout=theirs, stderr=subprocess.STDOUT, env=environment) as program:
        far_end.close()
        yield Screen(ours, columns, rows, program)
