"""A terminal that can do no more than a full-screen program needs, so that reading its screen takes no emulator."""
import codecs
import contextlib
import fcntl
import functools
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time
import unicodedata

import harness

KEYS = {"Enter": "\r", "Escape": "\x1b", "BSpace": "\x7f", "Space": " ", "C-u": "\x15", "C-l": "\x0c", "PgUp": "\x1b[5~", "PgDn": "\x1b[6~",
        "Up": "\x1b[A", "Down": "\x1b[B", "Right": "\x1b[C", "Left": "\x1b[D", "Home": "\x1b[H", "End": "\x1b[F"}
DESCRIPTION = r"""plain|addresses its cursor and clears,
    clear=\E[J, cr=\r, cup=\E[%p1%d;%p2%dH, el=\E[K, kbs=\177, kcuu1=\E[A, kcud1=\E[B, kcuf1=\E[C, kcub1=\E[D, khome=\E[H, kend=\E[F,
styled|has styles and a second screen too,
    msgr, colors#8, pairs#64, sgr0=\E[0m, bold=\E[1m, dim=\E[2m, smul=\E[4m, rev=\E[7m, setaf=\E[3%p1%dm, setab=\E[4%p1%dm, op=\E[9m,
    smcup=\E[h, rmcup=\E[l, use=plain,
"""
OUTPUT = re.compile(r"\x1b\[([\d;]*)([A-Za-z])|([ -~]+|[^\x1b])")
COLOURS = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"]
ATTRIBUTES = {"1": "bold", "2": "dim", "4": "underlined", "7": "reversed"}


class Picture:
    """What a screen holds at one moment."""

    def __init__(self, columns, rows):
        self.cells = [[" "] * columns for _ in range(rows)]
        self.looks = [[""] * columns for _ in range(rows)]

    def put(self, row, column, parts, look):
        if row < len(self.cells):
            self.cells[row][column : column + len(parts)] = parts
            self.looks[row][column : column + len(parts)] = [look] * len(parts)

    @property
    def text(self):
        return "".join("".join(row).rstrip() + "\n" for row in self.cells)

    @property
    def lines(self):
        """With single spaces between their words."""
        return [" ".join(line.split()) for line in self.text.splitlines()]

    @property
    def cursor(self):
        """The rest of the line that starts with ">"."""
        (line,) = [line for line in self.lines if line.startswith(">")]
        return line[1:].strip()

    def look_of(self, words):
        """Such as "bold red", where the words last start."""
        above = self.text[: self.text.rindex(words)].split("\n")
        return self.looks[len(above) - 1][len(above[-1])]


class Screen:
    def __init__(self, terminal, columns, rows, program):
        self.terminal, self.columns, self.rows, self.program = terminal, columns, rows, program
        self.picture, self.row, self.column, self.style = Picture(columns, rows), 0, 0, {}
        self.cleared = []  # the pictures that clearing has taken away
        self.is_second_screen = False
        self.decoder, self.unread = codecs.getincrementaldecoder("utf-8")(), ""

    def set_style(self, code):
        if code == "0":
            self.style = {}
        elif code == "9":
            self.style = {key: word for key, word in self.style.items() if key in ATTRIBUTES}
        elif code in ATTRIBUTES:
            self.style[code] = ATTRIBUTES[code]
        else:
            self.style["paper" if code[0] == "4" else "ink"] = "on " * (code[0] == "4") + COLOURS[int(code[1])]

    def obey(self, command, argument):
        if command == "H":
            self.row, self.column = map(int, argument.split(";"))
        elif command == "J":
            self.cleared.append(self.picture)
            self.picture, self.row, self.column = Picture(self.columns, self.rows), 0, 0
        elif command == "K":
            self.picture.put(self.row, self.column, " " * (self.columns - self.column), "")
        elif command == "m":
            self.set_style(argument)
        else:
            self.is_second_screen = {"h": True, "l": False}[command]

    def write(self, text):
        if text in "\r\n":
            self.row, self.column = self.row + (text == "\n"), 0
            return
        parts = [text, ""] if unicodedata.east_asian_width(text[0]) == "W" else text
        self.picture.put(self.row, self.column, parts, " ".join(word for _, word in sorted(self.style.items())))
        self.column += len(parts)

    def text(self):
        return self.picture.text

    def read(self):
        self.unread += self.decoder.decode(os.read(self.terminal, 65536))
        while match := OUTPUT.match(self.unread):
            argument, command, text = match.groups()
            if command:
                self.obey(command, argument)
            else:
                self.write(text)
            self.unread = self.unread[match.end():]

    def read_until(self, condition, wanted):
        deadline = time.monotonic() + 30
        while not condition():
            assert select.select([self.terminal], [], [], max(deadline - time.monotonic(), 0))[0], f"no {wanted} in\n{self.text()}"
            self.read()

    def shows(self, pattern):
        self.read_until(lambda: re.search(pattern, self.text(), re.M), repr(pattern))
        return self.text()

    def press(self, *keys, until=""):
        os.write(self.terminal, "".join(KEYS.get(key, key) for key in keys).encode())
        return self.shows(until)

    def after(self, *keys, repaints=0):
        """
        The whole picture that the keys lead to: Ctrl-L follows them, which clears the screen once they have all been answered.
        `repaints` is how often they clear it themselves. Like any key, Ctrl-L then takes a message off the screen.
        """
        self.read_until(lambda: self.cleared, "first screen")
        count = len(self.cleared) + repaints
        self.press(*keys, "C-l")
        self.read_until(lambda: len(self.cleared) > count, "repaint")
        return self.cleared[count]

    def echoes(self):
        _, _, _, local_modes, *_ = termios.tcgetattr(self.terminal)
        return bool(local_modes & termios.ECHO)

    def resize(self, columns):
        self.columns = columns
        set_size(self.terminal, columns, self.rows)

    def read_to_end(self):
        with contextlib.suppress(OSError):  # how a terminal reports its end
            while select.select([self.terminal], [], [], 30)[0]:
                self.read()
        return self.program.wait(30)

    def quit(self, *keys):
        """The screen that the keys lead to, but for its last line, which the program gives back."""
        self.press(*keys, "q")
        assert self.read_to_end() == 0
        return self.text()


def set_size(terminal, columns, rows):
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))


@functools.cache
def terminfo():
    (harness.stage / "terminal.ti").write_text(DESCRIPTION)
    harness.run("tic", "-o", "terminfo", "terminal.ti", cwd=harness.stage)
    return str(harness.stage / "terminfo")


@contextlib.contextmanager
def on_screen(*command, columns=80, rows=24, **environment):
    """The command has a session of its own, with this as its terminal. TERM="styled" gives it colours."""
    ours, theirs = pty.openpty()
    set_size(theirs, columns, rows)
    inherited = {name: value for name, value in os.environ.items() if name not in ("LINES", "COLUMNS", "NO_COLOR")}
    environment = {**inherited, "TERM": "plain", "TERMINFO": terminfo(), "LC_ALL": "C.UTF-8", **environment}
    with open(ours), open(theirs) as far_end:
        program = subprocess.Popen(["setsid", "--ctty", *map(str, command)], stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
        far_end.close()
        try:
            yield Screen(ours, columns, rows, program)
        finally:
            program.kill()
            program.wait()
