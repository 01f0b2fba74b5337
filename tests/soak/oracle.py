"""Judges a recording against the truth: it must be right, or plain about what it did not see."""
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from cases import CALLEES, COMPUTING, DEFAULT_RATE, Case
from recording import Recording
from sampling_error import LONGEST_DRAWN_PERIOD, SamplingError
from seen import UNSAMPLED, Stacks
from truth import Truth, parse_truth

MS = 10**6
CHECKS_PER_FUNCTION, OTHER_CHECKS = 4, 8

# All that is allowed beyond sampling error, but for stolen time.
TOTAL_SHARE = 0.02  # the kernel's clocks differ on who pays for a context switch
TOTAL_NS = 20 * MS  # /proc counts user and system time in ticks of 10 ms
EXIT_NS = 1 * MS  # a process cannot time its own exit

# Brackets are no cure.
LONG_LIVED_NS, MOST_UNSAMPLED = 20 * MS, 0.05
SWITCH_NS = 25_000  # the kernel stops a thread's sampling clock some 15 us before it stops charging it
BLOCKING = ("sleep_", "await_", "ask_")
LEAST_SEEN = 0.75
MOST_STALLED_WHEN_QUIET = 0.1
LONG_CALL_PERIODS = 5
IN_USER_MODE = {*COMPUTING, *CALLEES.values(), "answer"}


@dataclass(frozen=True)
class Fault:
    kind: str
    detail: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}"


@dataclass(frozen=True)
class Verdict:
    faults: list[Fault]
    truth: Truth | None = None  # None if there was no profile to judge
    stacks: dict[str, Stacks] = field(default_factory=dict)
    lost_records: bool = False


def ms(time: float) -> str:
    return f"{time / MS:,.1f} ms"


@dataclass(frozen=True)
class Comparison:
    """One metric of a profile, beside the truth."""
    case: Case
    metric: str
    truth: Truth
    stacks: Stacks
    error: SamplingError
    stolen: int  # the sampling clock runs on while a hypervisor has the CPU; a thread's clock does not

    def least(self, names: set[str]) -> float:
        return sum(self.truth.functions[self.metric][name].least for name in names)

    def seen(self, names: set[str]) -> int:
        return sum(map(self.stacks.inclusive, names))

    def margin(self, names: set[str], time: float) -> float:
        margin = self.error.of_samples(self.metric, time)
        if self.metric == "wall":
            cpu = sum(self.truth.functions["cpu"][name].most for name in names)
            margin += self.error.of_stalls(cpu / self.truth.totals["cpu"].most)
        return margin

    def fault(self, kind: str, detail: str) -> Fault:
        return Fault(f"{self.metric} {kind}", detail)

    def excesses(self) -> Iterator[Fault]:
        for name in sorted(self.truth.never_ran):
            if seen := self.stacks.inclusive(name):
                yield self.fault("invented", f"{name} never ran, and has {ms(seen)}")
        for name, true in self.truth.functions[self.metric].items():
            most = true.most + (self.stolen if self.metric == "cpu" else 0)
            limit = most + self.margin({name}, most)
            if (seen := self.stacks.inclusive(name)) > limit:
                yield self.fault("excess", f"{name} took {ms(true.most)}, and has {ms(seen)} (limit {ms(limit)})")

    def lacks(self) -> Iterator[Fault]:
        """Each function, and then all outermost ones together, as the same brackets cannot serve twice."""
        ran = set(self.truth.calls)
        for names in [*({name} for name in sorted(ran)), ran - set(CALLEES.values())]:
            true, seen, bracketed = self.least(names), self.seen(names), self.stacks.bracketed_without(names)
            if seen + bracketed < true - self.margin(names, true):
                yield self.fault("lack", f"{'+'.join(sorted(names))} took {ms(true)}, and has {ms(seen)}, "
                                         f"with {ms(bracketed)} in brackets")

    def wrong_total(self) -> Iterator[Fault]:
        true, total = self.truth.totals[self.metric], self.stacks.total()
        least = true.least * (1 - TOTAL_SHARE) - TOTAL_NS
        most = true.most * (1 + TOTAL_SHARE) + TOTAL_NS + self.error.of_samples(self.metric, true.most)
        if self.metric == "cpu":
            most += EXIT_NS * self.case.program.processes() + self.stolen
        if not least <= total <= most:
            yield self.fault("total", f"{ms(total)} for a true {ms(true.least)} to {ms(true.most)}")

    def too_much_unsampled(self) -> Iterator[Fault]:
        threads = self.case.program.threads()
        if (self.metric, self.case.engine, self.case.rate) != ("cpu", "perf", DEFAULT_RATE):
            return
        if self.truth.totals["cpu"].least < LONG_LIVED_NS * threads:
            return
        # Chance decides only how much of its last period each thread leaves.
        limit = MOST_UNSAMPLED * self.stacks.total() + self.error.of_samples("cpu", threads * self.error.period("cpu"))
        limit += SWITCH_NS * sum(count for name, count in self.truth.calls.items() if name.startswith(BLOCKING))
        if self.stacks.inclusive(UNSAMPLED) > limit:
            yield self.fault("unseen", f"{self.stacks.unsampled_share():.1%} is under {UNSAMPLED}")

    def too_little_seen(self) -> Iterator[Fault]:
        """What is easy to see must be seen, whichever bracket would take it."""
        if self.case.limits:
            return
        period = self.error.period(self.metric)
        is_quiet = self.truth.stalls.total <= MOST_STALLED_WHEN_QUIET * self.truth.totals["cpu"].least
        if self.metric == "cpu" and (is_quiet or self.case.engine == "perf"):
            names = IN_USER_MODE & set(self.truth.calls)
        elif self.metric == "wall" and is_quiet:
            names = {name for name, length in self.case.program.steps.items()
                     if length * 1000 >= LONG_CALL_PERIODS * period and name != "call_kernel"}
        else:
            return
        due = LEAST_SEEN * self.least(names) - LONGEST_DRAWN_PERIOD * period * self.case.program.threads()
        if self.seen(names) < due - self.margin(names, due):
            yield self.fault("unseen", f"{'+'.join(sorted(names))} took {ms(self.least(names))}, "
                                       f"and only {ms(self.seen(names))} was seen")

    def faults(self, lost_records: bool) -> list[Fault]:
        faults = [*self.excesses(), *self.lacks(), *self.wrong_total()]
        return faults if lost_records else [*faults, *self.too_much_unsampled(), *self.too_little_seen()]


def judge(case: Case, recording: Recording, false_alarm: float) -> Verdict:
    """A right recorder fails a case with a chance of at most `false_alarm`."""
    outcome = recording.outcome
    said = " ".join(outcome.messages.split())[:200]
    if outcome.refused and not (case.limits and re.search(r"ulimit -[nl]", outcome.messages)):
        return Verdict([Fault("refused", said)])
    if outcome.refused and not case.attaches:
        return Verdict([])
    if outcome.status != case.program.status:
        return Verdict([Fault("harm", f"status {outcome.status}, not {case.program.status}: {said}")])
    truth = parse_truth(outcome.output, recording.elapsed)
    if truth.calls != case.program.calls():
        return Verdict([Fault("harm", f"the calls were {truth.calls}, not {case.program.calls()}")])
    if outcome.refused:
        return Verdict([])

    checks = CHECKS_PER_FUNCTION * len(truth.calls) + OTHER_CHECKS
    error = SamplingError(case, truth.stalls, false_alarm / checks)
    stacks = {metric: recording.profile.stacks(metric) for metric in (["cpu", "wall"] if case.wall else ["cpu"])}
    lost_records = recording.profile.lost_records()
    faults = [fault for metric in stacks
              for fault in Comparison(case, metric, truth, stacks[metric], error, recording.stolen).faults(lost_records)]
    return Verdict(faults, truth, stacks, lost_records)
