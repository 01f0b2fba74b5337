"""spview, on fixed profiles. tests/peers has it in a real terminal."""
from checks import *
from harness import *
from profiles import *
from screen import on_screen


@pytest.fixture
def screen():
    write_small_program(PROFILE)
    with on_screen("spview") as screen:
        screen.shows(r"^>500 ms\s+50.0%\s+3.1\s+500 ms\s+50.0%\s+3.1\s+lex\s+prog.c:1$")
        yield screen
        screen.quit()


def test_enter_opens_the_hottest_line_then_its_callee_and_back_returns(screen):
    screen.press("/", "pars", "Enter", "Enter", until=r"^>\s+500 ms\s+50.0%\s+150\s+text of line 150\s+-> lex$")
    screen.press("Enter", until=r"^>500 ms\s+50.0%\s+500 ms\s+50.0%\s+170\s+text of line 170$")
    screen.press("c", until=r"Called by\s+At\n>\s+500 ms\s+50.0%\s+parse\s+prog.c:150\n+\? keys")
    screen.press("BSpace", "BSpace", until=r"^>.* 150 ")
    screen.press("Escape", until=r"^>.*parse\s+prog.c:1$")
    screen.press("?", until="flame graph")


def test_the_tree_the_flame_graph_and_the_timeline(screen):
    screen.press("t", "Home", "Left", until=r"^>.*75.0%\s+main\s+2\n.*start")
    screen.press("/", "lex", "Enter", until=r"parse\n>.*lex")
    screen.press("g", until=r"^\|parse _{41}\|emit _{6}\|flush _{13}\n>lex ")
    screen.press("Up", "Right", until=r"150 ms \(15.0%\): emit")
    screen.press("Space", until=r"^>emit _{74}$")
    screen.press("i", until=r"^\|all _+\n.lex ")
    screen.press("l", until=r"^>prog 100\s+750 ms [A-Z]{49}\n helper 101\s+250 ms {33}[A-Z]{17}$")
    screen.press(*["Right"] * 32, "[", until=r"\A511 ms of CPU time.*\n.*--time 0.489:0.750")


def test_filters_change_in_place_and_the_sprep_command_is_equivalent(screen):
    screen.press("r", "0.05:0.7", "Enter", "T", "j", "Enter", until=r"\A650 ms of CPU time")
    screen.press("H", "C-u", "^lex$|it's (not|here)  at [a]ll, with a long pattern that needs several lines on a screen", "Enter", until=r"^>550 ms.*parse\s+prog.c:1$")
    screen.press("F", "Enter", until=r"\A550 ms")
    screen.press("m", "k", "Enter", "M", "Enter", until=r"\A550 samples.*\n.*--mine.*\nparse: ")
    shown = re.search(r"^sprep(.*\\\n)*.*", screen.press("p", until=r"^sprep(.*\\\n)*.*profile.pb.gz$"), re.M)[0]
    command = run("sh", "-c", f"printf '%s\\n' {shown}").stdout.splitlines()
    report = Report(*command[1:])
    assert command[:3] == ["sprep", "--source", "^parse$"] and report.total == 550 and report.rows[0]["line"] == 150
    screen.press("BSpace", "F", "C-u", "(", "Enter", until=r"\A550 samples[\s\S]*not a valid pattern")
    screen.press("r", "C-u", "0.7:", "Enter", until="No samples of this function")
    screen.press("p", until=r"^sprep --source '\^parse\$' ")
    screen.press("BSpace", "X", until=r"\A1,000 samples.*\nparse: ")


def test_instructions_of_a_real_binary():
    fixed_profile(self_sampled("ab.c"))
    with on_screen("spview") as screen:
        screen.press("Enter", until=r"^>300 ms\s+75.0%\s+300 ms\s+75.0%.*hot line")
        screen.press("a", until=r"^>300 ms\s+75.0%\s+300 ms\s+75.0%\s+0x[0-9a-f]+\s+nop")
        screen.quit()


def test_without_a_terminal_spview_suggests_sprep():
    write_small_program(PROFILE)
    assert "use sprep" in refused("spview") and "use sprep" in on_terminal("spview", TERM="dumb")
    assert "missing" in on_terminal("spview", "missing") and "there is no process" in on_terminal("spview", "-p", 2**22 + 1)


def test_whole_screens():
    steps = ["", "Down Enter", "Down c", "c Home Enter", "t", "t i", "t Down Space", "t End Left Left", "g Down Right Right Left", "g i", "l Down", "i End", "Down s p", "t i p", "w", "T", "m", "v", "o",
             "/ l Enter n", "/ l Enter N", "Down H Enter", "M", "l Right Right ] f"]
    write_small_program(PROFILE)
    shown = ""
    for keys in steps:
        with on_screen("spview", rows=14) as screen:
            screen.shows(r"\? keys")
            shown += f"--- {keys}\n{screen.quit(*keys.split()).rstrip()}\n"
    assert_golden("viewer.txt", shown)
