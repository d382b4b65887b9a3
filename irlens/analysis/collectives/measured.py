"""How long the ops of a collective took in a profile, and for how much of that the device did nothing else."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from irlens.analysis.measured.spans import clipped, length, merged
from irlens.analysis.measured.ties import Ties, is_work
from irlens.ir import Op

_MOST_RUNS = 200


class Observed(NamedTuple):
    """Seconds in one run of the module on one device, by the op as it is written."""

    beside: dict[Op, float]
    """What a lane for async work shows. A TPU's own lane has only the time that it waits."""
    uncovered: dict[Op, float]
    """The share of an op's own time, from 0 to 1, in which no other op computed."""


def observe(ties: Ties, moving: Collection[Op], *, blocks: bool) -> Observed:
    """`blocks` is for a CPU, where a collective holds up its own device whatever the other devices do."""
    runs = ties.steady[:_MOST_RUNS]
    beside: dict[Op, float] = defaultdict(float)
    total: dict[Op, float] = defaultdict(float)
    hidden: dict[Op, float] = defaultdict(float)
    for run in runs:
        work = ((event.start, event.end) for event, op in run.events if op not in moving and is_work(event, op))
        computing: Sequence[tuple[float, float]] = () if blocks else merged(work)
        for event, op in run.events:
            if op is None or op not in moving:
                continue
            if event.lane.overlay:
                beside[op] += event.duration / len(runs)
            else:
                total[op] += event.duration
                hidden[op] += length(clipped(computing, (event.start, event.end)))
    return Observed(beside, {op: 1 - hidden[op] / seconds for op, seconds in total.items() if seconds})
