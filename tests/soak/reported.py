"""Reads the values in a profile, through sprep and spexport."""
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

UNSAMPLED = "[unsampled]"
BROKEN_STACK = {"[truncated]", "[unknown]"}


@dataclass(frozen=True)
class Stacks:
    """One metric's stacks, outermost frame first, with their weights."""
    weights: list[tuple[list[str], int]]

    def total(self) -> int:
        return sum(weight for _, weight in self.weights)

    def inclusive(self, name: str) -> int:
        return sum(weight for frames, weight in self.weights if name in frames)

    def bracketed_without(self, names: set[str]) -> int:
        """Bracketed time that may belong to these functions, although its stacks do not contain them."""
        return sum(weight for frames, weight in self.weights if names.isdisjoint(frames)
                   and (frames[-1] in (UNSAMPLED, "[kernel]") or not BROKEN_STACK.isdisjoint(frames)))

    def unsampled_share(self) -> float:
        return self.inclusive(UNSAMPLED) / max(self.total(), 1)


@dataclass(frozen=True)
class Profile:
    tools: Path
    path: Path

    def output_of(self, tool: str, *arguments: str) -> str:
        return subprocess.run([str(self.tools / tool), *arguments, str(self.path)], check=True, capture_output=True,
                              text=True).stdout

    def rows(self, *arguments: str) -> Any:
        return json.loads(self.output_of("sprep", "--format", "json", *arguments))["rows"]

    def stacks(self, metric: str) -> Stacks:
        lines = self.output_of("spexport", "--to", "folded", "--metric", metric, "-o", "-").splitlines()
        return Stacks([(stack.split(";"), int(weight)) for stack, weight in (line.rsplit(" ", 1) for line in lines)])

    def fact(self, name: str) -> str:
        return next((str(row["value"]) for row in self.rows("--info") if row["name"] == name), "")

    def lost_records(self) -> bool:
        return self.fact("lost") not in ("", "0")

    def causes(self, metric: str) -> dict[str, int]:
        """The time under [unsampled], by its label `cause`."""
        if "cause" not in self.fact("labels"):
            return {}
        rows = self.rows("--metric", metric, "--by-label", "cause", "--focus", r"^\[unsampled\]$")
        return {row["name"]: row["self"] for row in rows}
