"""Records generated programs, and checks each profile against the program's own timing."""
import argparse
import itertools
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cases import Case, draw
from oracle import Fault, Verdict, judge
from paths import draw_path, judge_path, record_path
from recording import record
from stage import prepare
from summary import Summary, print_case

FALSE_ALARM = 0.002
BEYOND_CHANCE = 1e-7


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with bin/sprec")
    amount = parser.add_mutually_exclusive_group()
    amount.add_argument("--seconds", type=float, default=600, help="run fresh seeds for this long (600)")
    amount.add_argument("--seeds", type=int, help="run this many")
    amount.add_argument("--seed", type=int, help="run this one, and show the truth beside the profile")
    parser.add_argument("--first", type=int, default=random.randrange(10**9), help="the seed to count up from")
    parser.add_argument("--longer", type=int, default=1, help="multiply the tasks, to detect a smaller bias")
    parser.add_argument("--paths", action="store_true", help="draw parallel programs, and check the critical path")
    parser.add_argument("--keep", action="store_true", help="keep the program, and the profiles shown or failed")
    return parser.parse_args()


def try_case(case: Case, stage: Path, verbose: bool) -> tuple[Verdict, bool]:
    """Also returns whether the case failed by more than chance could explain."""
    folder = stage / str(case.seed)
    folder.mkdir()
    try:
        recording = record(case, stage, folder)
        verdict = judge(case, recording, FALSE_ALARM)
        is_beyond_chance = bool(verdict.faults and judge(case, recording, BEYOND_CHANCE).faults)
    except subprocess.SubprocessError as error:
        return Verdict([Fault("broken", str(error))]), True
    if verbose:
        print_case(recording, verdict)
    elif not verdict.faults:
        shutil.rmtree(folder)
    return verdict, is_beyond_chance


def repeat(options: argparse.Namespace, stage: Path) -> bool:
    case = draw(options.seed, options.longer)
    print(case)
    faults = try_case(case, stage, verbose=True)[0].faults
    print("\n".join(map(str, faults)) or "pass")
    return not faults


def soak(options: argparse.Namespace, stage: Path) -> bool:
    summary, deadline = Summary(FALSE_ALARM), time.monotonic() + options.seconds
    print(f"seeds from {options.first}", flush=True)
    command = f"python3 {sys.argv[0]} {options.build}" + (f" --longer {options.longer}" if options.longer > 1 else "")
    for seed in itertools.count(options.first):
        case = draw(seed, options.longer)
        verdict, is_beyond_chance = try_case(case, stage, verbose=False)
        summary.add(case, verdict, is_beyond_chance)
        if verdict.faults:
            more = f" and {len(verdict.faults) - 1} more" if len(verdict.faults) > 1 else ""
            print(f"{verdict.faults[0]}{more} [{case}] repeat: {command} --seed {seed}", flush=True)
        if summary.cases >= options.seeds if options.seeds else time.monotonic() >= deadline:
            break
    summary.print()
    return summary.passes()


def soak_paths(options: argparse.Namespace, stage: Path) -> bool:
    deadline, cases, failed = time.monotonic() + options.seconds, 0, 0
    for seed in itertools.count(options.first) if options.seed is None else [options.seed]:
        case, folder = draw_path(seed), stage / str(seed)
        folder.mkdir()
        if faults := list(judge_path(case, record_path(case, stage, folder))):
            print(f"{faults[0]} [{case}] repeat: python3 {sys.argv[0]} {options.build} --paths --seed {seed}", flush=True)
        cases, failed = cases + 1, failed + bool(faults)
        if cases >= options.seeds if options.seeds else time.monotonic() >= deadline:
            break
    print(f"{cases} cases; {failed} failed")
    return not failed


def main() -> int:
    options = parse_arguments()
    stage = Path(tempfile.mkdtemp(prefix="libsample-soak-"))
    try:
        prepare(stage, options.build)
        work = soak_paths if options.paths else soak if options.seed is None else repeat
        return 0 if work(options, stage) else 1
    finally:
        if options.keep:
            print(f"kept {stage}")
        else:
            shutil.rmtree(stage)


if __name__ == "__main__":
    sys.exit(main())
