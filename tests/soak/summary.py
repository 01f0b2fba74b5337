"""Prints one case in full, or statistics over many."""
import collections
import math
import statistics
from dataclasses import dataclass, field

from cases import Case
from oracle import MS, Verdict
from recording import Recording

# The soak fails if the p-value of its number of failures is below this.
SIGNIFICANCE = 0.05


def print_case(recording: Recording, verdict: Verdict) -> None:
    print(recording.outcome.messages.strip())
    if not (truth := verdict.truth):
        return
    for metric, stacks in verdict.stacks.items():
        print(f"\n{metric + ', in ms':24}{'low':>12}{'high':>12}{'profile':>12}")
        rows = [(name, true, stacks.inclusive(name)) for name, true in truth.functions[metric].items()]
        for name, true, reported in [*rows, ("total", truth.totals[metric], stacks.total())]:
            print(f"{name:24}{true.low / MS:12,.1f}{true.high / MS:12,.1f}{reported / MS:12,.1f}")
        others = {name: stacks.inclusive(name)
                  for name in [*sorted(truth.never_ran), "[kernel]", "[truncated]", "[unknown]", "[unsampled]"]}
        others |= {f"  cause {cause}": time for cause, time in recording.profile.causes(metric).items()}
        for name, time in others.items():
            if time:
                print(f"{name:48}{time / MS:12,.1f}")
    print(f"\nstalled {truth.stalls.total / MS:,.1f} ms, at most {truth.stalls.longest / MS:,.1f} at once; "
          f"stolen {recording.stolen / MS:,.0f} ms")


def chance_of_at_least(failures: int, expected: float) -> float:
    """A Poisson tail."""
    return 1 - sum(math.exp(count * math.log(expected) - expected - math.lgamma(count + 1)) for count in range(failures))


@dataclass
class Summary:
    false_alarm: float
    cases: int = 0
    failed: int = 0
    beyond_chance: int = 0
    refused: int = 0
    lost_records: int = 0
    kinds: collections.Counter[str] = field(default_factory=collections.Counter)
    unsampled_shares: dict[tuple[str, str, str], list[tuple[float, int]]] = field(default_factory=dict)

    def add(self, case: Case, verdict: Verdict, is_beyond_chance: bool) -> None:
        self.cases += 1
        self.beyond_chance += is_beyond_chance
        self.failed += bool(verdict.faults)
        self.refused += not verdict.faults and not verdict.truth
        self.lost_records += verdict.lost_records
        self.kinds.update({fault.kind for fault in verdict.faults})
        for metric, stacks in verdict.stacks.items():
            group = case.engine, metric, "loaded" if case.loaded else "quiet"
            self.unsampled_shares.setdefault(group, []).append((stacks.unsampled_share(), case.seed))

    def passes(self) -> bool:
        return not self.beyond_chance and chance_of_at_least(self.failed, self.cases * self.false_alarm) >= SIGNIFICANCE

    def print(self) -> None:
        print(f"\n{'under [unsampled]':22}{'cases':>6}{'median':>8}{'worst':>8}  its seed")
        for group, shares in sorted(self.unsampled_shares.items()):
            worst, seed = max(shares)
            median = statistics.median(share for share, _ in shares)
            print(f"{' '.join(group):22}{len(shares):6}{median:8.1%}{worst:8.1%}  {seed}")
        print(f"\n{self.cases} cases; {self.refused} rightly refused; {self.lost_records} lost records")
        for kind, count in self.kinds.most_common():
            print(f"{count:6} {kind}")
        print(f"{self.failed} failed, where chance ({self.false_alarm:.1%} a case) predicts at most "
              f"{self.cases * self.false_alarm:.2f}; {self.beyond_chance} by more than it could explain: "
              f"{'pass' if self.passes() else 'FAIL'}")
