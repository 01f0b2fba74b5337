"""What clang gains from `spexport --to llvm` and from instrumentation, on Debian's source packages."""
import concurrent.futures
import dataclasses
import os
import pathlib
import shlex
import subprocess

from measure import instructions, medians, run_interleaved

HERE = pathlib.Path(__file__).resolve().parent
CLANG = os.environ.get("CLANG", "clang")
FLAGS = "-O2 -gdwarf-4 -fdebug-info-for-profiling -w"  # valgrind 3.19 cannot read clang's DWARF 5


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
        shell(f"sprec -F 10000 ./plain {program.train} >/dev/null && spexport --to llvm -o sampled.prof")
        shell(f"LLVM_PROFILE_FILE=counts.raw ./counting {program.train} >/dev/null")
        shell(f"$({CLANG} -print-prog-name=llvm-profdata) merge counts.raw -o counts.profdata")
        list(pool.map(build, ["sampled", "instrumented"], ["-fprofile-sample-use=sampled.prof", "-fprofile-use=counts.profdata"]))


def compare_builds(program: Program, rounds: int) -> None:
    commands = {name: [f"./{name}", *shlex.split(program.test)] for name in ("plain", "sampled", "instrumented")}
    counts = [instructions([], command) for command in commands.values()]
    times = [medians(runs)[0] for runs in run_interleaved(commands, 4 * rounds).values()]
    saved, faster = [1 - count / counts[0] for count in counts[1:]], [1 - time / times[0] for time in times[1:]]
    print(f"| {program.package} | {saved[0]:.1%} | {saved[1]:.1%} | {saved[0] / saved[1]:.0%} | {faster[0]:.0%} | {faster[1]:.0%} |", flush=True)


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
