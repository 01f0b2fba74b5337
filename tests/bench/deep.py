"""Times reports and exports of a recording in which every stack is unique and thousands of calls deep."""
import os
import pathlib
import statistics

from key_latency import page_cost
from measure import Command, measure, medians, run_interleaved

DEPTH = 2500


def recording(seconds: float) -> str:
    name = f"deep-{seconds}.pb.gz"
    if not os.path.exists(name):
        measure(["gcc", "-O2", "-g", pathlib.Path(__file__).with_name("random_stacks.c"), "-o", "random_stacks"])
        measure(["sprec", "-o", name, "./random_stacks", DEPTH, seconds])
    return name


def deep_stacks(rounds: int) -> None:
    """The plain report is the baseline: it does little but load the profile."""
    whole, tenth = recording(5), recording(0.5)
    jobs: dict[str, tuple[Command, str]] = {
        "`sprep`": (["sprep", whole], "flat"),
        "`sprep --tree`": (["sprep", "--tree", whole], "tree"),
        "`sprep --traces`": (["sprep", "--traces", whole], "traces"),
        "`spexport --to svg`": (["spexport", whole], "svg"),
        "the same, of a tenth of the run": (["spexport", tenth], "tenth.svg"),
        "`spexport --to html`": (["spexport", whole], "html"),
    }
    runs = run_interleaved({job: [*command, "-o", f"deep.{suffix}"] for job, (command, suffix) in jobs.items()}, rounds)
    print("| Job | Time | Memory | Output |\n|---|---|---|---|")
    for job, (_, suffix) in jobs.items():
        seconds, memory = medians(runs[job])
        print(f"| {job} | {seconds:.2f} s | {memory:.0f} MiB | {os.path.getsize(f'deep.{suffix}') / 1e3:,.0f} kB |", flush=True)
    for job, keys in {"tree": "t", "inverted tree": "ti", "flame graph": "g"}.items():
        seconds, memory = statistics.median_low(page_cost(whole, keys) for _ in range(rounds))
        print(f"| `spview`, from its start to the {job} | {seconds:.2f} s | {memory:.0f} MiB | |", flush=True)
