"""`loop-side-effect`: a stateful op stops iterations from overlapping that otherwise could."""

from __future__ import annotations

from collections.abc import Iterator

from irlens.doctor.case import Case, Need
from irlens.doctor.finding import Finding, Gain
from irlens.doctor.rule import Rule
from irlens.units import mention_all


class LoopSideEffect(Rule):
    name = "loop-side-effect"
    looks_for = "side effects in loops"
    needs = Need.RUN_AS_WRITTEN
    least_share = 0.01

    def check(self, case: Case) -> Iterator[Finding]:
        least_gain = self.least_share * case.table.path
        for loop in case.loops:
            cost, trips = loop.cost, loop.cost.loop.trips
            if loop.limit != "side-effect" or trips in (0, 1):
                continue
            gain = (cost.period - loop.free_period) * max(cost.trips - 1, 1) * cost.entered
            if trips is not None and gain < least_gain:
                continue
            allowed = cost.loop.iteration.parallel_iterations
            count = f"{trips:,}" if trips else "an unknown number of"
            evidence = [
                f"The loop '{cost.loop.op.name}' has {count} iterations, of {case.amount(cost.path)} each.",
                f"A new iteration starts every {case.amount(cost.period)}. Without the side effect, one could start "
                f"every {case.amount(loop.free_period)}.",
            ]
            overlap = f"Only {cost.overlap:.1f} iterations run" if cost.overlap >= 1.05 else "Only one iteration runs"
            yield self.finding(
                case,
                message=f"Each iteration waits for a side effect of the previous one: {mention_all(loop.effects)}. "
                f"{overlap} at a time, although parallel_iterations is {allowed}.",
                evidence=evidence,
                advice="Move the side effect out of the loop. Collect the values in a TensorArray, then print them or "
                "update the variable once. If later iterations need to see an update, it has to stay in the loop.",
                ops=[*loop.effects, cost.loop.op],
                cost=gain,
                weight=1 if trips is None else min(gain / case.table.path, 1),
                gain=Gain(),
            )
