"""TensorFlow's events for ops do not name their function. The event of the call around them does."""

from __future__ import annotations

from bisect import bisect_right
from typing import NamedTuple

from irlens.ir.profile import Event


class Call(NamedTuple):
    start: float
    end: float
    function: str


class _Candidates(NamedTuple):
    """The calls that an op may belong to: the last that began before it, and the one running at its start, or -1."""

    latest: int
    running: int


def _callers(calls: list[Call]) -> list[int]:
    """For each call, the one that it began within, or -1. A `py_function` makes calls from inside a step."""
    callers: list[int] = []
    for index, call in enumerate(calls):
        callers.append(_running_at(call.start, index - 1, calls, callers))
    return callers


def _running_at(moment: float, latest: int, calls: list[Call], callers: list[int]) -> int:
    while latest >= 0 and calls[latest].end < moment:
        latest = callers[latest]
    return latest


def give_ops_their_calls(events: list[Event], calls: list[Call]) -> dict[str, tuple[float, float]]:
    """Sets `program` and `run`, in place, and gives each run's start and end. The ops of an incomplete call get neither."""
    calls = sorted(calls)
    starts, callers = [call.start for call in calls], _callers(calls)
    found: dict[int, _Candidates] = {}
    for index, event in enumerate(events):
        if event.kind and not event.program and (latest := bisect_right(starts, event.start) - 1) >= 0:
            running = _running_at(event.start, latest, calls, callers)
            if running < 0 and event.lane.device != "CPU":  # a device's kernel may run after its call has returned
                running = latest
            found[index] = _Candidates(latest, running)
    # If most ops run after their call has returned, calls are asynchronous. Otherwise such an op belongs to no call, as
    # when Grappler folds a constant. Ops after the last call do not count: the profile may have ended in a further one.
    late = [each.running < 0 for each in found.values() if each.running >= 0 or each.latest < len(calls) - 1]
    is_blocking = 2 * sum(late) < len(late)
    for index, (latest, running) in found.items():
        call = running if running >= 0 or is_blocking else latest
        if call >= 0:
            events[index] = events[index]._replace(program=calls[call].function, run=str(call + 1))
    return {str(number): (call.start, call.end) for number, call in enumerate(calls, 1)}
