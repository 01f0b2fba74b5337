"""spview in a real terminal, through tmux."""
import shlex

from harness import *
from profiles import *
from timing import *


class Screen:
    def __init__(self):
        self.tmux = ["tmux", "-u", "-f", "/dev/null", "-S", Path("tmux.socket").resolve()]

    def start(self, *command, size=(80, 24), **environment):
        """Runs under a shell that reports the exit status and whether the terminal was restored."""
        settings = [f"{name}={value}" for name, value in {"LC_ALL": "C.UTF-8", "TERM": "xterm", **environment}.items()]
        line = shlex.join(["env", *settings, *map(str, command)])
        script = f"trap : INT; before=$(stty -g); echo the shell; {line}; echo status $?; [ $before = $(stty -g) ] && echo restored; exec cat"
        run(*self.tmux, "new-session", "-d", "-x", size[0], "-y", size[1], "sh", "-c", script)
        return self

    def text(self, *flags):
        return run(*self.tmux, "capture-pane", "-p", *flags).stdout

    def shows(self, pattern):
        try:
            wait_for(lambda: re.search(pattern, self.text(), re.M), seconds=20)
        except AssertionError:
            pytest.fail(f"no {pattern!r} in\n{self.text()}")
        return self.text()

    def press(self, *keys, until):
        for key in keys:
            run(*self.tmux, "send-keys", "--", key)
        return self.shows(until)

    def ask(self, format):
        return run(*self.tmux, "display-message", "-p", format).stdout.strip()

    def pid(self):
        return int(run("pgrep", "-P", self.ask("#{pane_pid}")).stdout)


@pytest.fixture
def screen():
    need("tmux")
    screen = Screen()
    yield screen
    run(*screen.tmux, "kill-server", status=None)


def test_the_layout_follows_the_window_size(screen):
    write_small_program(PROFILE)
    screen.start("spview").shows("Functions")
    for keys in ["f", "s", "t", "g", "l", "o", "v", "?", "p"]:
        run(*screen.tmux, "send-keys", keys)
        for width, height in [(1, 1), (12, 3), (30, 8), (80, 24)]:
            run(*screen.tmux, "resize-window", "-x", width, "-y", height)
    screen.press("l", until=r"[A-Z]{49}$")
    run(*screen.tmux, "resize-window", "-x", 140, "-y", 30)
    assert screen.shows(r"[A-Z]{100}$").splitlines()[29].startswith("? keys")


@pytest.mark.parametrize("environment,name", [({"NO_COLOR": "1"}, "größe_名"), ({"LC_ALL": "C", "TERM": "vt100"}, r"gr\?\?e_\?\?")])
def test_spview_needs_neither_colour_nor_utf8(screen, environment, name):
    write_profile(PROFILE, [("main;größe_名", ms(900)), ("main;other", ms(100))])
    screen.start("spview", **environment).shows(f"^>.* {name} +prog.c:1$")
    screen.press("g", until=rf"^>{name} _+\|other")
    assert not re.search(r"\x1b\[(\d+;)*[34][0-7]", screen.text("-e"))


def test_names_cannot_send_escape_sequences(screen):
    names = [b"\x1b]2;owned\x07\x1b[31mred\x9b2J\r\n", *HOSTILE]
    write_profile(PROFILE, [([b"main", name], ms(1000 - at), {"comm": name, "tid": at + 1}) for at, name in enumerate(names)], file="\x1b]2;owned\x07.c",
                  comments=["sp.r.command=\x1b]2;owned\x07", "sp.r.warning.x=\x1b]2;owned\x07"], extra=[timeline(len(names), [(at, 0, 1000, 1000) for at in range(len(names))])])
    screen.start("spview", size=(160, 30)).shows(r"\\x1b\]2;owned")
    for key, sign in [("s", "Line  Source"), ("p", "Equivalent command"), ("w", "Warnings"), ("c", "Called by"), ("t", "The call tree"), ("g", r"\|all"), ("l", "A cell is"), ("o", "with libraries"), ("I", "How the profile"), ("T", "Select a")]:
        assert "x1b]2;owned" in screen.press(key, until=sign)
    screen.press("f", "F", until="Focus on: .*x1b")
    assert "owned" not in screen.ask("#{pane_title}")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGSEGV])
def test_a_signal_leaves_the_terminal_as_it_was(screen, ending):
    write_small_program(PROFILE)
    screen.start("spview", ASAN_OPTIONS="handle_segv=0").shows("Functions")
    os.kill(screen.pid(), ending)
    screen.shows(f"the shell[\\s\\S]*status {128 + ending}\nrestored")
    assert screen.ask("#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}") == "0 1 0"


@pytest.mark.timed
def test_a_live_view_as_an_ordinary_user_saves_the_displayed_profile(screen, engine):
    os.mkdir("temporary", 0o777), os.chmod("temporary", 0o777)
    with background(*AS_NOBODY, compiled("ab.c"), "plain", 60) as target:
        wait_for(lambda: Path(f"/proc/{target.pid}/comm").read_text() == "ab\n")
        screen.start(*AS_NOBODY, "spview", "--engine", engine, "-p", target.pid, TMPDIR=Path("temporary").resolve()).shows(r"\ALive: [\s\S]*^>.* a( |$)")
        screen.shows(r"\ALive: [1-9]\.[5-9]|\ALive: [2-9]\.")
        shown = re.match(r"Paused: (.*?) of", screen.press("P", until="Paused"))[1]
        screen.press("S", "Enter", until="wrote profile.pb.gz")
        screen.press("S", "Enter", "n", "Enter", until="not saved")
        screen.press("P", "Z", until=r"\ALive: ")
        target.kill()
        screen.press("j", until=r"\AEnded: ")
    screen.press("q", until="status 0\nrestored")
    report = Report()
    assert report.share("a") > 90 - stolen_share(report) and f"{report.total / 1e9:.2f} s" == shown and report.data["runs"] == 1 and not os.listdir("temporary")
    assert Report("--time", ":1").total < 1.1e9 and Report("--time", "1:").total > 0.3e9 - stolen()


def test_the_recorder_ends_with_a_killed_live_view(screen):
    with background(compiled("ab.c"), "plain", 60) as target:
        screen.start("spview", "--engine", "ptrace", "-p", target.pid, TMPDIR=os.getcwd()).shows("Live: ")
        os.kill(screen.pid(), signal.SIGKILL)
        wait_for(lambda: not list(Path().glob("spview-*")))
        assert target.poll() is None and "TracerPid:\t0\n" in Path(f"/proc/{target.pid}/status").read_text()


def test_the_editor_gets_the_line_and_the_unexpanded_file_name(screen):
    name = Path("it's $(touch broken).c").resolve()
    name.write_text("a\nb\nc\n")
    write_profile(PROFILE, [("main:1;f:2", ms(100)), ("main:1;f:3", ms(900))], file=str(name))
    Path("edit").write_text('printf "%s\\n" "$@" >arguments; echo editing; read line')
    screen.start("spview", EDITOR="sh edit --flag").shows("Functions")
    screen.press("e", until="the shell\nediting")
    screen.press("Enter", until="Functions")
    assert Path("arguments").read_text().splitlines() == ["--flag", "+3", str(name)] and not Path("broken").exists()


def test_quitting_restores_the_shells_screen(screen):
    write_small_program(PROFILE)
    screen.start("spview").shows(" lex ")
    assert "lex" not in screen.press("q", until="the shell\nstatus 0\nrestored")
