"""Builds the program, once for all cases, and puts the tools where an ordinary user can run them."""
import shutil
import subprocess
from pathlib import Path

SOURCES = Path(__file__).resolve().parent / "program"
# Identical functions must not be merged, and must stay in source order.
COMPILE = ["gcc", "-O2", "-g", "-D_GNU_SOURCE", "-pthread", "-fno-ipa-icf", "-fno-toplevel-reorder"]


def install_tools(stage: Path, build: Path) -> None:
    stage.chmod(0o755)
    for folder in "bin", "lib":
        shutil.copytree(build / folder, stage / folder, symlinks=True)


def prepare(stage: Path, build: Path) -> None:
    install_tools(stage, build)
    for output, arguments in {"program": ["-rdynamic", "main.c", "shapes.c", "steps.c", "truth.c"],
                              "parallel": ["-fopenmp", "parallel.c"],
                              "plugin_a.so": ["-shared", "-fPIC", "plugin.c"],
                              "plugin_b.so": ["-shared", "-fPIC", "-DPLUGIN_B", "plugin.c"]}.items():
        subprocess.run([*COMPILE, *arguments, "-o", str(stage / output)], cwd=SOURCES, check=True)
