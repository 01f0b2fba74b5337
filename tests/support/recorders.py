"""Recorders that run side by side, and which file each one wrote."""
import contextlib
import os
import re
import subprocess

from harness import Report, background


@contextlib.contextmanager
def recording(name, *options):
    """A recorder whose command has started, and ends when its input does."""
    with background("sprec", *options, "sh", "-c", "echo; cat", name, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        yield process


def finish(process):
    """The file that the recorder reports having written."""
    said = process.communicate(timeout=60)[1]
    assert process.returncode == 0, said
    return re.search("wrote (.*?); next", said)[1]


def owners():
    """For each file in the folder, the last word of the command that it recorded."""
    return {path: Report("--info", path).row("command")["value"].split()[-1] for path in os.listdir() if not os.path.islink(path)}
