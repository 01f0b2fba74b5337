"""To a shell, sprec behaves as its command would."""
import select

from harness import *


class Shell:
    """An interactive bash on a terminal of its own."""

    def __init__(self, terminal):
        self.terminal, self.unread = terminal, ""

    def type(self, keys):
        os.write(self.terminal, keys.encode())

    def expect(self, pattern):
        while not (found := re.search(pattern, self.unread)):
            assert select.select([self.terminal], [], [], 30)[0], f"no {pattern!r} in {self.unread!r}"
            self.unread += os.read(self.terminal, 4096).decode()
        self.unread = self.unread[found.end():]
        return found

    def status(self):
        self.expect("PROMPT")
        self.type("echo status=$?\n")
        status = int(self.expect(r"status=(\d+)\s")[1])
        self.expect("PROMPT")
        return status


@pytest.fixture
def shell():
    ours, theirs = pty.openpty()
    environment = {**os.environ, "PS1": "PROMPT", "TERM": "dumb", "HISTFILE": ""}
    with subprocess.Popen(["setsid", "--ctty", "bash", "--norc", "-i"], stdin=theirs, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        try:
            shell = Shell(ours)
            shell.expect("PROMPT")
            yield shell
        finally:
            os.close(ours)


def start(shell, engine, script, around="{}", options=""):
    shell.type(around.format(f"sprec -q --engine {engine} {options} sh -c '{script}'") + "\n")
    shell.expect(r"ready 42")


@pytest.mark.parametrize("stop, keys", [("read line", "\x1a"), ("kill -TSTP $$; read line", "")], ids=["ctrl-z", "by itself"])
def test_a_command_that_stops_gives_the_terminal_back_and_can_go_on(shell, engine, stop, keys):
    start(shell, engine, f"echo ready $((6 * 7)); {stop}; exit 3")
    shell.type(keys)
    assert shell.status() == 128 + signal.SIGTSTP
    shell.type("fg\nline\n")
    assert shell.status() == 3


def test_a_command_that_ignores_ctrl_z_runs_on(shell, engine):
    start(shell, engine, 'trap "" TSTP; echo $PPID >recorder; echo ready $((6 * 7)); read line; exit 3')
    shell.type("\x1a")
    shell.expect(r"\^Z")
    # Once the command has ended, Ctrl-Z is for sprec itself.
    wait_for(lambda: re.search(r"ShdPnd:\s+0+$", Path(f"/proc/{int(Path('recorder').read_text())}/status").read_text(), re.M))
    shell.type("line\n")
    assert shell.status() == 3


def test_ctrl_c_ends_the_shells_list_and_leaves_a_profile(shell, engine):
    start(shell, engine, "echo ready $((6 * 7)); read line", around="{}; touch next")
    shell.type("\x03")
    assert shell.status() == 130 and not Path("next").exists() and Report().warnings.keys() & {"signal", "stopped"}


def test_each_ctrl_c_that_the_command_survives_adds_only_the_time_since_to_the_checkpoint(shell):
    partial = Path(f"{PROFILE}.partial")

    def lengths_in(profile):
        return [int(value) for value in re.findall(r"\.elapsed=(\d+)", "\n".join(profile.comments))]

    def lengths():
        return lengths_in(Decoded(partial)) if partial.exists() else []

    start(shell, "auto", '[ -e ran ] || exec touch ran; trap "" INT; echo ready $((6 * 7)); read line; exit 3', options="--repeat 3")
    for _ in range(2):
        before = lengths()
        shell.type("\x03")
        wait_for(lambda: len(lengths()) == 2 and lengths() != before)
    checkpoint = Decoded(partial)
    assert sum(lengths_in(checkpoint)) == checkpoint.fields[10][0]
    shell.type("line\n")
    assert shell.status() == 3 and sorted(os.listdir()) == [PROFILE, "ran"]


def test_a_signal_for_the_user_reaches_the_command(engine):
    script = "trap 'exit 3' USR1; echo; while :; do :; done"
    with background("sprec", "-q", "--engine", engine, "sh", "-c", script, stdout=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGUSR1)
        assert recorder.wait(timeout=30) == 3
    assert "stopped" not in Report().warnings
