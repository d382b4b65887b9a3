"""What ran, where and when. Times are in seconds from the start of the profile."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from irlens.lazy import cached_property


class Lane(NamedTuple):
    """A stream or a thread. What an `overlay` lane shows goes on beside the device's own work, as an async copy does."""

    device: str
    name: str
    overlay: bool = False


class Event(NamedTuple):
    """`op` is empty if the event names none. `program` is the XLA program or the TensorFlow function that it belongs to."""

    start: float
    end: float
    lane: Lane
    name: str
    op: str = ""
    kind: str = ""
    """TensorFlow's type for the op. XLA's events have none."""
    program: str = ""
    run: str = ""
    iteration: int = -1
    finished: bool = True
    """False if the profiler stopped before the op ended."""

    @property
    def duration(self) -> float:
        return self.end - self.start


INPUT_PIPELINE = "tf.data"
"""The `program` of an op that an input pipeline ran, which is no part of any step."""


@dataclass(eq=False)
class Profile:
    """`events` are in order of their start. An executor's log says only when each op began, so it is not `timed`."""

    file: str
    events: list[Event]
    timed: bool = True
    warm_up: list[tuple[float, float]] = field(default_factory=list)
    """Calls that traced, or were a function's first."""
    calls: dict[str, tuple[float, float]] = field(default_factory=dict)
    """When each call of a TensorFlow function began and ended, by the `run` of its events."""
    shapes: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each XLA program that the profile embeds, the dimensions of its ops by name."""
    input_waits: list[Event] = field(default_factory=list)
    """Each time that the program asked `tf.data` for an element, until it had one. In order."""
    input_stages: list[Event] = field(default_factory=list)
    """Each time that a stage of a pipeline was asked for an element, its waits for earlier stages included. `name` is
    its path from the pipeline's end, as in `Root::Prefetch::Map`, and `op` its dataset, as in `MapDataset:1`."""
    callbacks: list[Event] = field(default_factory=list)
    """Those of `events` that ran Python for a step. An input pipeline's are in `input_callbacks`."""
    input_callbacks: list[Event] = field(default_factory=list)

    @cached_property
    def programs(self) -> dict[str, list[Event]]:
        """The events that name an op, by their program."""
        programs: dict[str, list[Event]] = {}
        for event in self.events:
            if event.op:
                programs.setdefault(event.program, []).append(event)
        return programs


Category = Literal["compute", "copy", "collective", "container"]
