"""Ties a profile's events to the ops of one module, and splits them into its runs."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import median

from irlens import units
from irlens.analysis.graph.contents import launched
from irlens.analysis.measured.cuts import cut_at_the_ends
from irlens.analysis.measured.replays import Replays, is_replayed
from irlens.analysis.runtime import runtime_of
from irlens.analysis.runtime.lineage import Lineage
from irlens.ir import Module, Op
from irlens.ir.profile import INPUT_PIPELINE, Event, Profile
from irlens.lazy import cached_property

# A program in the profile is this module only if this share of the ops that it names are the module's.
_LEAST_AGREEMENT = 0.75
_COLD = 1.2
# What profilers call the ops that only span others, for an event that is tied to no op.
_CONTAINER = re.compile(r"while|conditional|call|(?:Stateful)?PartitionedCall|(?:Stateless)?(?:While|For|If|Case)")
NO_WHOLE_RUN = (
    "the profile has no complete run of this module, so no time is measured. Record for longer, as with "
    "`irlens capture --profile --profile-seconds 300`"
)
# A call is always a little longer than its ops. That much is the host's time.
_CALL_OVERHEAD, _LEAST_WIDENING = 0.002, 1.25
Tied = tuple[Event, Op | None]


@dataclass(eq=False)
class Run:
    """One execution of a module on one device."""

    events: list[Tied]
    warm_up: bool = False
    widened: tuple[float, float] | None = None
    """Its start and end, where it begins or ends with long work that has no event."""

    @property
    def span(self) -> tuple[float, float]:
        return self.widened or self._of_events

    @cached_property
    def _of_events(self) -> tuple[float, float]:
        return self.events[0][0].start, max(event.end for event, _ in self.events)

    @property
    def duration(self) -> float:
        return self.span[1] - self.span[0]


@dataclass(eq=False)
class Ties:
    profile: Profile
    runs: list[Run]
    """The whole ones."""
    cut: list[Run] = field(default_factory=list)
    """Those that the profiler started or stopped in the middle of. No figure rests on them."""

    @property
    def cut_note(self) -> str:
        """Empty if no run was cut."""
        verb = "is" if len(self.cut) == 1 else "are"
        note = f"{units.count(len(self.cut), 'incomplete run')} {verb} left out"
        return note if self.cut else ""

    @property
    def steady(self) -> list[Run]:
        return [run for run in self.runs if not run.warm_up] or self.runs

    @cached_property
    def seconds(self) -> float:
        return sum(event.duration for run in self.runs for event, op in run.events if is_work(event, op))

    @cached_property
    def matched(self) -> float:
        """The share of the module's op time that is tied to ops."""
        work = [
            (event.duration if self.profile.timed else 1, op)
            for run in self.runs
            for event, op in run.events
            if is_work(event, op)
        ]
        return sum(time for time, op in work if op) / (sum(time for time, _ in work) or 1)

    @cached_property
    def durations(self) -> dict[Op, tuple[float, int]]:
        """For each op: the mean time of one execution in a steady run, and how many were seen."""
        total: dict[Op, float] = {}
        count: Counter[Op] = Counter()
        for run in self.steady:
            previous = None
            for event, op in run.events:
                if op and not event.lane.overlay:
                    total[op] = total.get(op, 0) + event.duration
                    # On a GPU, one execution of an op may be several kernels in a row.
                    count[op] += op is not previous or not event.lane.device.startswith("GPU")
                    previous = op
        return {op: (total[op] / count[op], count[op]) for op in total}


def is_work(event: Event, op: Op | None) -> bool:
    """A loop's or a call's event only spans those of the ops inside."""
    if op:
        spans = op.traits.container and not op.traits.kernel
    else:
        spans = bool(_CONTAINER.fullmatch(event.kind or event.op.partition(".")[0]))
    return not spans and not event.kind.startswith("__") and not event.lane.overlay


def tie(module: Module, profile: Profile, known_as: str | None) -> Ties | None:
    """`known_as` is the program's name in the profile, if the dump says. None if it has no whole run of this module."""
    ties = _tie(module, profile, known_as)
    return ties if ties and ties.runs else None


def has_only_cut_runs(module: Module, profile: Profile, known_as: str | None) -> bool:
    ties = _tie(module, profile, known_as)
    return bool(ties and not ties.runs)


def _tie(module: Module, profile: Profile, known_as: str | None) -> Ties | None:
    find = None
    if not profile.timed and not any(" of " in name for name in profile.programs):
        known_as = None  # only a capture's log says whose each step is
    candidates = []
    outside_calls: list[Tied] = []
    for name, events in profile.programs.items():
        is_xla = not events[0].kind
        if is_xla != runtime_of(module).compiles or name == INPUT_PIPELINE:
            continue
        if known_as and name and name.rpartition(" of ")[2] != known_as:
            continue
        if is_xla and name.rpartition("(")[0] != module.name:
            continue
        find = find or (_hlo_finder(module) if is_xla else _tensorflow_finder(module))
        ops = {key: find(*key) for key in {(event.op, event.kind) for event in events}}
        shapes = profile.shapes.get(name, {})
        tied = [(event, ops[event.op, event.kind]) for event in events]
        if is_xla and any(is_replayed(*each) for each in tied):
            tied = Replays(module).tie(tied)
            ops = {(op.name if op else event.name, ""): op for event, op in tied}
        is_known = bool(known_as and name and profile.timed)
        # Where the dump says whose the events are, Grappler's changes of kind and XLA's clusters are no sign against it.
        agree = sum(
            _dimensions(op) == shapes.get(op.name, _dimensions(op)) and (is_known or _is_like(op, *key))
            if op
            else is_known and key[1].startswith("_Xla")
            for key, op in ops.items()
        )
        if is_known or agree >= _LEAST_AGREEMENT * len(ops):
            if name:
                candidates.append((agree, tied))
            else:
                outside_calls = tied
    best = max((agree for agree, _ in candidates), default=0)
    # In an executor's log every step is a program of its own.
    least = max(best if profile.timed else best / 2, 1)
    chosen = [tied for agree, tied in candidates if agree >= least][: 1 if profile.timed else None]
    if not chosen and not known_as and outside_calls:  # a session's runs have no calls around them
        chosen, outside_calls = [outside_calls], []
    top = set(module[module.entry].ops) if module.entry else set()
    runs = [run for tied in chosen for run in _runs(tied, top)]
    cut = _cut_runs(runs, top) if profile.timed else []
    stubs = _parts_of_calls(outside_calls, runs, profile)
    runs = [run for run in runs if run not in cut]
    if runs:
        _mark_warm_up(runs, profile)
        _widen_to_calls(runs, profile)
    return Ties(profile, runs, cut + stubs) if runs or cut or stubs else None


def _widen_to_calls(runs: list[Run], profile: Profile) -> None:
    """TensorFlow may time no op of a loop of cheap ones. If a call begins or ends with such a loop, only the call shows it."""
    arrivals = sorted(wait.end for wait in profile.input_waits)
    for run in runs:
        first = run.events[0][0]
        call = profile.calls.get(first.run) if first.kind and not run.warm_up else None
        if call is None or any(event.lane.device != "CPU" for event, _ in run.events):
            continue
        start, end = run.span
        arrived = arrivals[at - 1] if (at := bisect_right(arrivals, start)) else call[0]
        whole = (min(max(call[0], arrived), start), max(call[1], end))
        if whole[1] - whole[0] > _LEAST_WIDENING * run.duration + _CALL_OVERHEAD:
            run.widened = whole


def _cut_runs(runs: list[Run], top: set[Op]) -> list[Run]:
    by_device: dict[str, list[Run]] = {}
    for run in runs:
        first = run.events[0][0]
        by_device.setdefault("" if first.kind else first.lane.device, []).append(run)
    return [
        own[index] for own in by_device.values() for index in sorted(cut_at_the_ends([run.events for run in own], top))
    ]


def _parts_of_calls(outside_calls: list[Tied], runs: list[Run], profile: Profile) -> list[Run]:
    """TensorFlow records a call only if it saw all of it, so the ops of a cut one belong to no call."""
    ran = [tied for tied in outside_calls if not any(start <= tied[0].start <= end for start, end in profile.warm_up)]
    if not runs:
        return [Run(ran)] if ran else []
    before = [tied for tied in ran if tied[0].start < runs[0].span[0]]
    after = [tied for tied in ran if tied[0].start > runs[-1].span[1]]
    return [Run(events) for events in (before, after) if events]


def _dimensions(op: Op) -> str:
    return ",".join(map(str, op.shape.dims or ())) if op.shape else ""


def _hlo_finder(module: Module) -> Callable[[str, str], Op | None]:
    by_name = {op.name: op for computation in launched(module) for op in computation.ops}
    for op in list(by_name.values()):
        if op.traits.async_start and (name := module.dialect.wrapped(op)):
            by_name |= {inner.name: op for inner in module[name].ops}
    return lambda name, _: by_name.get(name)


def _tensorflow_finder(module: Module) -> Callable[[str, str], Op | None]:
    """The executor runs the graph after Grappler, which fuses ops under the name of the last."""
    lineage = Lineage(module)
    return lambda name, _: lineage.op_of(name)


def _is_like(op: Op, name: str, kind: str) -> bool:
    return not kind or op.kind == kind or kind.startswith("_") or op.name != name


def _runs(tied: Sequence[Tied], top: set[Op]) -> list[Run]:
    """Where events carry no run, one ends when an op of the entry comes round again, or after one that waits for it."""
    waiting = _waiting_for(top) if not tied[0][0].run and not tied[0][0].kind else {}
    runs: dict[tuple[str, str, int], list[Tied]] = {}
    state: dict[str, tuple[int, set[Op], Op | None]] = {}
    single = len({op for _, op in tied}) == 1
    for event, op in tied:
        device = event.lane.device if not event.kind else ""
        number, seen, previous = state.get(device, (0, set(), None))
        repeats = single and event.name == runs.get((device, "", number), [(event, op)])[0][0].name
        again = op in seen and (op is not previous or repeats)
        if not event.run and (again or not seen.isdisjoint(waiting.get(op, ()))):
            number, seen = number + 1, set()
        seen |= {op} if op in top else set()
        state[device] = (number, seen, op)
        runs.setdefault((device, event.run, number), []).append((event, op))
    return [Run(events) for events in runs.values()]


def _waiting_for(ops: set[Op]) -> dict[Op | None, set[Op]]:
    """For each op, those that use its result, directly or through free ops."""
    waiting: dict[Op | None, set[Op]] = {}
    for op in ops:
        sources = [] if op.traits.free else [edge.source for edge in op.operands]
        for source in sources:
            if op not in waiting.setdefault(source, set()):
                waiting[source].add(op)
                sources += [edge.source for edge in source.operands] if source.traits.free else []
    return waiting


def _mark_warm_up(runs: list[Run], profile: Profile) -> None:
    """A call on several devices is a run on each, and they share its id."""
    first_id = runs[0].events[0][0].run
    first = [run for run in runs if run is runs[0] or (first_id and run.events[0][0].run == first_id)]
    later = [run.duration for run in runs if run not in first]
    cold = bool(later) and max(run.duration for run in first) > _COLD * median(later)
    for run in runs:
        run.warm_up = (cold and run in first) or any(start <= run.span[0] <= end for start, end in profile.warm_up)
