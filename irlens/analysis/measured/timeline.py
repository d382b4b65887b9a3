"""What ran on each lane, and what kept the run from the parallelism that its graph allows."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from irlens.analysis.execution.early_starts import earliest_end
from irlens.analysis.measured.passes import nested_loops, spans_of_passes
from irlens.analysis.measured.ties import Run, Tied, is_work
from irlens.analysis.paths.critical_path import CriticalPath, ops_on_path
from irlens.ir import Op
from irlens.ir.profile import Category, Event, Lane

_COLLECTIVE = re.compile(r"all[-_]?(?:reduce|gather|to[-_]?all)|reduce[-_]?scatter|collective|[nr]ccl", re.IGNORECASE)
_COPY = re.compile(
    r"(?:wrapped_)?copy(?:-start|-done)?(?:\.\d+)*$|.*(?:mem(?:cpy|set)|copyBuffer)|_(?:Send|Recv)$", re.IGNORECASE
)
_IDLE_SHARE, _NOTICEABLE_IDLE_SHARE = 0.4, 0.2
Limit = Literal["dependencies", "one stream", "cores", "idle gaps"]


class Bar(NamedTuple):
    start: float
    end: float
    name: str
    category: Category
    op: Op | None
    critical: bool


@dataclass(frozen=True)
class Stream:
    lane: Lane
    bars: tuple[Bar, ...]
    busy: float


@dataclass(frozen=True)
class Passes:
    """Each time that a nested loop ran from its first iteration to its last, and how many such passes ran at once."""

    loop: str
    op: Op | None
    spans: tuple[tuple[float, float], ...]
    most_at_once: int


@dataclass(frozen=True)
class Timeline:
    """`concurrency` is op time over the time from the first op to the last, on one device. `allowed` is the graph's."""

    span: tuple[float, float]
    streams: tuple[Stream, ...]
    passes: tuple[Passes, ...]
    concurrency: float
    idle: float
    allowed: float | None
    limit: Limit | None
    path: tuple[Bar, ...]


def category_of(event: Event, op: Op | None) -> Category:
    if not is_work(event, op) and not event.lane.overlay:
        return "container"
    names = (op.kind if op else event.kind, event.op or event.name)
    return (
        "collective" if any(map(_COLLECTIVE.search, names)) else "copy" if any(map(_COPY.match, names)) else "compute"
    )


def _covered(spans: Sequence[tuple[float, float]]) -> tuple[float, int]:
    """The time that at least one span covers, and the most that overlap."""
    total, level, most, since = 0.0, 0, 0, 0.0
    for moment, step in sorted([*((start, 1) for start, _ in spans), *((end, -1) for _, end in spans)]):
        total += moment - since if level > 0 else 0
        level, since = level + step, moment
        most = max(most, level)
    return total, most


def timeline(tied: Sequence[Tied], run: Run | None, path: CriticalPath | None) -> Timeline:
    """`tied` is all that is to be shown. The figures are those of `run`, or without one, of the busiest device."""
    critical: Collection[Op] = ops_on_path(path) if path else ()
    categories: dict[tuple[str, str, bool], Category] = {}
    lanes: dict[Lane, list[Bar]] = {}
    for event, op in tied:
        key = (event.name, event.op, event.lane.overlay)
        category = categories.get(key) or categories.setdefault(key, category_of(event, op))
        if category != "container":
            lanes.setdefault(event.lane, []).append(
                Bar(event.start, event.end, event.op or event.name, category, op, op in critical)
            )
    streams = tuple(
        Stream(lane, tuple(bars), _covered([bar[:2] for bar in bars])[0]) for lane, bars in sorted(lanes.items())
    )
    busiest = max(streams, key=lambda stream: stream.busy).lane.device if streams else ""
    work = [e for e, op in (run.events if run else tied) if is_work(e, op) and (run or e.lane.device == busiest)]
    span = (
        min((bar.start for s in streams for bar in s.bars), default=0),
        max((bar.end for s in streams for bar in s.bars), default=0),
    )
    wall = (max(e.end for e in work) - min(e.start for e in work)) if work else 0
    concurrency = sum(event.duration for event in work) / wall if wall else 0
    idle = 1 - _covered([event[:2] for event in work])[0] / wall if wall else 0
    length = path and earliest_end(path.table)
    allowed = path.work / length if path and length else None
    limit = None if allowed is None else _limit(allowed, concurrency, idle, {event.lane for event in work})
    route = _route(path, streams, {event.lane for event in work}) if path else ()
    return Timeline(span, streams, _passes(tied), concurrency, max(idle, 0), allowed, limit, route)


def _limit(allowed: float, reached: float, idle: float, lanes: set[Lane]) -> Limit:
    if idle > _IDLE_SHARE:
        return "idle gaps"
    if allowed < 1.2 or reached / (1 - idle) >= 0.8 * allowed:
        return "idle gaps" if idle > _NOTICEABLE_IDLE_SHARE else "dependencies"
    return "cores" if all(lane.device.startswith("CPU") for lane in lanes) else "one stream"


def _route(path: CriticalPath, streams: Sequence[Stream], lanes: set[Lane]) -> tuple[Bar, ...]:
    """One execution of each op on the path, each after the one before."""
    bars: dict[Op | None, list[Bar]] = {}
    for bar in sorted(
        (bar for stream in streams if stream.lane in lanes for bar in stream.bars if bar.critical),
        key=lambda bar: bar.start,
    ):
        bars.setdefault(bar.op, []).append(bar)
    route: list[Bar] = []
    for op in ops_on_path(path):
        route += [bar for bar in bars.get(op, ()) if not route or bar.start >= route[-1].start][:1]
    return tuple(route)


def _passes(tied: Sequence[Tied]) -> tuple[Passes, ...]:
    found = []
    for loop, members in nested_loops(tied).items():
        if len(spans := spans_of_passes([event for event, _ in members])) > 1:
            ops = list(dict.fromkeys(op for _, op in members if op))
            found.append(Passes(loop, _at_commonest_line(ops), spans, _covered(spans)[1]))
    return tuple(found)


def _at_commonest_line(ops: Sequence[Op]) -> Op | None:
    """A gradient adds a few ops to the forward loop, under its own line."""
    lines = Counter(op.source for op in ops if op.source)
    return max(ops, key=lambda op: lines[op.source] if op.source else 0, default=None)
