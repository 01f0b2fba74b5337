"""Sides for spdiff, each of them one file."""
import json

from harness import run
from profiles import ms, write_profile


def write_counts(path, costs, **options):
    """Exact counts, so that every difference is real."""
    return write_profile(path, [(stack, [cost]) for stack, cost in costs.items()], metrics=["calls/count"], **options)


def write_labelled_runs(path, runs, facts={}, **options):
    """Each run maps stacks to milliseconds; the runs of "base" are base0, base1 and so on. A fact has a value for each run."""
    samples = [(stack, ms(cost), {"run": f"{path}{i}"}) for i, costs in enumerate(runs) for stack, cost in costs.items()]
    comments = [f"sp.{path}{i}.{key}={value}" for key, values in facts.items() for i, value in enumerate(values)]
    return write_profile(path, samples, comments=comments, **options)


def compared(*options, sides=("base", "new"), status=0):
    """spdiff's JSON, with its warnings by code under "warned"."""
    data = json.loads(run("spdiff", "--format=json", *options, *sides, status=status).stdout)
    return {**data, "warned": {warning["code"]: warning["message"] for warning in data["warnings"]}}


def compared_counts(base, new, *options, **settings):
    write_counts("base", base, **settings)
    write_counts("new", new, **settings)
    return compared(*options)


def report_lines(*options, status=0):
    """spdiff's text, with single spaces between its columns."""
    return [" ".join(line.split()) for line in run("spdiff", *options, "base", "new", status=status).stdout.splitlines()]


def fields_of(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]
