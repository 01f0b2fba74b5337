"""sprec's output file, with its FILE.old and FILE.partial."""
import contextlib
import os
import signal
import subprocess
from pathlib import Path

from harness import *
from recorders import *

PARTIAL = Path("out.partial")


def has_checkpoint():
    with contextlib.suppress(FileNotFoundError):
        return PARTIAL.read_bytes().startswith(b"\x1f\x8b")
    return False


@contextlib.contextmanager
def checkpointed():
    """A recorder that has written a checkpoint for a SIGTERM. Its command ignores that, and ends when its input does."""
    pipes = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
    with background("sprec", "-o", "out", "sh", "-c", "trap '' TERM; echo; read line; true", text=True, **pipes) as recorder:
        recorder.stdout.readline()
        recorder.terminate()
        wait_for(has_checkpoint)
        yield recorder


def test_a_second_signal_ends_the_recording_whose_checkpoint_goes_while_a_killed_ones_is_kept():
    PARTIAL.write_text("of a killed recording")
    with checkpointed() as recorder:
        Path("out").write_text("written meanwhile")
        recorder.terminate()
        assert recorder.wait(30) == 128 + signal.SIGTERM
    assert sorted(os.listdir()) == ["out", "out.2", "out.partial.old"] and Path("out.partial.old").read_text() == "of a killed recording"
    assert not facts("out.2").keys() & {"warning.partial", "status"}


def test_a_checkpoint_is_not_written_through_a_link_and_stays_if_the_profile_cannot_be_written():
    Path("other").write_text("untouched")
    PARTIAL.symlink_to("other")
    with checkpointed() as recorder:
        os.mkdir("out")
        said = recorder.communicate(timeout=30)[1]
    assert recorder.returncode == 125 and "the last checkpoint is kept as out.partial" in said and "warning.partial" in facts(PARTIAL)
    assert sorted(os.listdir()) == ["other", "out", "out.partial"] and Path("other").read_text() == "untouched"


def test_a_checkpoint_has_the_earlier_runs_of_a_repeat():
    script = "[ -e ran ] || exec touch ran; trap '' TERM; kill $PPID; exec sleep 100"
    with background("sprec", "-o", "out", "--repeat", 3, "sh", "-c", script):
        wait_for(lambda: has_checkpoint() and "into a recording" in facts(PARTIAL)["warning.partial"])
    assert Report(PARTIAL).data["runs"] == 2


def test_the_earlier_file_is_kept_once_for_all_runs_and_an_empty_one_in_its_place_is_replaced():
    Path("out").write_text("earlier")
    run("sprec", "-o", "out", "--repeat", 2, "sh", "-c", "until [ -e out.old ]; do :; done; : >out")
    assert Path("out.old").read_text() == "earlier" and sorted(os.listdir()) == ["out", "out.old"]


def test_the_earlier_file_is_kept_beside_the_target_of_a_link():
    Path("real").write_text("earlier")
    os.symlink("real", "link")
    assert "wrote link;" in run("sprec", "-o", "link", "true").stderr
    assert Path("link").is_symlink() and Path("real.old").read_text() == "earlier" and facts("real")["command"] == "true"


def test_a_folder_in_the_earlier_files_way_is_found_before_the_command_runs():
    os.mkdir("out.old")
    run("sprec", "-o", "out", "true")
    assert "out.old, which is a folder" in refused("sprec", "-o", "out", "touch", "ran", status=125) and not Path("ran").exists()


def test_the_mode_comes_from_the_profile_or_else_its_checkpoint_or_else_the_earlier_one():
    for name, modes in ("a", {"": 0o600, ".partial": 0o640}), ("b", {".partial": 0o600, ".old": 0o640}), ("c", {".old": 0o600}):
        for suffix, mode in modes.items():
            Path(name + suffix).touch()
            os.chmod(name + suffix, mode)
        run("sprec", "-o", name, "true", umask=0o022)
        assert os.stat(name).st_mode & 0o777 == 0o600, name


def test_a_name_is_in_use_only_in_its_own_folder_and_a_number_with_a_checkpoint_is_skipped():
    os.mkdir("folder")
    Path("out.2.partial").touch()
    with recording("a", "-o", "out") as first:
        for name, written in ("folder/out", "folder/out"), ("out", "out.3"):
            assert f"wrote {written};" in run("sprec", "-o", name, "true").stderr
        finish(first)
