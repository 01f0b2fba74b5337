"""What clang gains from `spexport --to llvm` and from instrumentation, on Debian's source packages."""
import concurrent.futures
import dataclasses
import os
import pathlib
import shlex
import statistics
import subprocess

from measure import Run, instructions, median_with_interval, run_interleaved

HERE = pathlib.Path(__file__).resolve().parent
CLANG = os.environ.get("CLANG", "clang")
FLAGS = "-O2 -gdwarf-4 -fdebug-info-for-profiling -w"  # valgrind 3.19 cannot read clang's DWARF 5
SAMPLED = [f"sampled-{number}" for number in range(5)]  # each from its own recording


@dataclasses.dataclass
class Program:
    package: str
    prepare: str
    sources: str
    train: str
    test: str


PROGRAMS = [
    Program("lua5.4", "echo '#define DEB_HOST_MULTIARCH \"\"' >src/lua5.4-deb-multiarch.h; rm -f src/luac.c",
            "-DLUA_USE_POSIX '-Dluai_makeseed(L)=0' src/*.c", f"{HERE}/pgo/train.lua 100", f"{HERE}/pgo/test.lua"),
    Program("sqlite3", "./configure && make sqlite3.c", "-I. sqlite3.c test/speedtest1.c",
            "--memdb --size 200", "--memdb --size 20 --without-rowid --notnull --pagesize 8192"),
    Program("mawk", "./configure && make && rm makescan.c", "-I. -DHAVE_CONFIG_H -D_DEFAULT_SOURCE $(ls *.o | sed 's/o$/c/')",
            f"-f {HERE}/pgo/train.awk {' ../train.txt' * 8}", f"-f {HERE}/pgo/test.awk ../test.txt"),
    Program("bzip2", "true", "blocksort.c bzip2.c bzlib.c compress.c crctable.c decompress.c huffman.c randtable.c",
            "-c ../train.txt ../train.txt ../train.txt", "-c ../test.txt"),
]


def shell(command: str) -> bytes:
    return subprocess.run(command, shell=True, check=True, capture_output=True).stdout


def build_all(program: Program) -> None:
    def build(name: str, flags: str = "") -> None:
        shell(f"{CLANG} {FLAGS} {flags} {program.sources} -lm -o {name}")

    with concurrent.futures.ThreadPoolExecutor() as pool:
        list(pool.map(build, ["plain", "counting"], ["", "-fprofile-generate"]))
        for name in SAMPLED:
            shell(f"sprec -F 10000 ./plain {program.train} >/dev/null && spexport --to llvm -o {name}.prof")
        shell(f"LLVM_PROFILE_FILE=counts.raw ./counting {program.train} >/dev/null")
        shell(f"$({CLANG} -print-prog-name=llvm-profdata) merge counts.raw -o counts.profdata")
        list(pool.map(build, [*SAMPLED, "instrumented"], [*(f"-fprofile-sample-use={name}.prof" for name in SAMPLED), "-fprofile-use=counts.profdata"]))


def savings(costs: dict[str, float]) -> tuple[list[float], float]:
    """Those of each sampled build, in order, and of the instrumented one."""
    return sorted(1 - costs[name] / costs["plain"] for name in SAMPLED), 1 - costs["instrumented"] / costs["plain"]


def time_saved(runs: dict[str, list[Run]], builds: list[str]) -> str:
    """Within each round, since the host's speed drifts by more than the builds differ."""
    return median_with_interval([100 * (1 - statistics.median(runs[name][index].seconds for name in builds) / plain.seconds)
                                 for index, plain in enumerate(runs["plain"])], 0)


def compare_builds(program: Program, rounds: int) -> None:
    commands = {name: [f"./{name}", *shlex.split(program.test)] for name in ("plain", "instrumented", *SAMPLED)}
    saved, best = savings({name: instructions([], command) for name, command in commands.items()})
    runs = run_interleaved(commands, 12 * rounds)
    share = f"{statistics.median(saved) / best:.0%} ({saved[0] / best:.0%} to {saved[-1] / best:.0%})"
    print(f"| {program.package} | {statistics.median(saved):.1%} | {best:.1%} | {share} | {time_saved(runs, SAMPLED)} | {time_saved(runs, ['instrumented'])} |", flush=True)


def pgo(rounds: int) -> None:
    os.makedirs("pgo", exist_ok=True)
    os.chdir("pgo")
    shell("cat /usr/include/*.h /usr/include/linux/*.h /usr/include/c++/*/bits/*.h >train.txt")
    shell(f"cat {HERE.parents[1]}/specs/*.md $(find {HERE.parents[1]}/libsample {HERE.parents[1]}/tools -name '*.[ch]' | sort) >test.txt")
    print("| Program | Instructions saved by samples | By instrumentation | Share | Time saved by samples | By instrumentation |\n|---|---|---|---|---|---|")
    for program in PROGRAMS:
        if not os.path.exists(program.package):
            shell(f"{HERE.parent}/platforms/source {program.package} {program.package} && cd {program.package} && {program.prepare}")
        os.chdir(program.package)
        build_all(program)
        compare_builds(program, rounds)
        os.chdir("..")
    os.chdir("..")
