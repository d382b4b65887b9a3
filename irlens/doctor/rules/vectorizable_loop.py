"""`vectorizable-loop`: many small iterations that need nothing from each other could be one batch."""

from __future__ import annotations

from collections.abc import Iterator

from irlens.analysis.facts.independence import collected_by_independent_iterations
from irlens.analysis.paths.loops import LoopLimit
from irlens.doctor.case import Case, Need
from irlens.doctor.finding import Finding, Gain
from irlens.doctor.rule import Rule
from irlens.ir import Op


class VectorizableLoop(Rule):
    name = "vectorizable-loop"
    looks_for = "loops that could be batched"
    needs = Need.LAUNCHES | Need.TIMES
    symptoms = ("tiny-ops", "loop-recurrence", "single-stream", "loop-limit")
    least_trips = 32
    least_launch_share = 0.5

    def check(self, case: Case) -> Iterator[Finding]:
        for loop in (loop for loop in case.loops if loop.cost.trips >= self.least_trips):
            rows = case.rows_in(loop.cost)
            overhead = case.launch_share(rows)
            if overhead < self.least_launch_share or not _could_be_batched(case, loop):
                continue
            gain = case.share_of(rows) * overhead
            yield self.finding(
                case,
                message=f"The {loop.cost.trips:,} iterations of the loop '{loop.name}' are small and independent, "
                "but run one by one.",
                evidence=[f"By the estimate, {overhead:.0%} of the loop's time is spent launching ops."],
                advice=case.say(
                    jax="Use jax.vmap, or give jax.lax.map a batch_size.", tensorflow="Use tf.vectorized_map."
                )
                + " That needs more memory, for the temporaries of the whole batch.",
                ops=[loop.cost.loop.op],
                covers=[row.op for row in rows],
                cost=gain * case.table.total,
                gain=Gain(gain),
            )


def _could_be_batched(case: Case, loop: LoopLimit) -> bool:
    """A loop that XLA made for a scatter or a sort has no counterpart in the program as written."""
    dialect, op = case.subject.module.dialect, loop.cost.loop.op
    written = case.as_written
    same = [loop] if written is case else [other for other in written.loops if _is_same(other.cost.loop.op, op)]
    ops = [row.op for other in same for row in written.rows_in(other.cost)]
    return (
        bool(same)
        and not dialect.is_fallback(op)
        and all(collected_by_independent_iterations(other.cost.loop) for other in same)
        and all(dialect.can_be_vectorized(inner) and not dialect.calls_python(inner) for inner in ops)
    )


def _is_same(written: Op, optimized: Op) -> bool:
    """Inlining puts the names of the calls before an op's own."""
    return bool(written.origin) and optimized.origin.endswith(written.origin) and written.source == optimized.source
