"""`.xplane.pb`, the profile that TensorBoard's profiler, `tf.profiler` and `jax.profiler` write."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from irlens.dialects.hlo import proto_schema
from irlens.dialects.tensorflow.traits import PYTHON_CALLS
from irlens.formats import schema
from irlens.formats.content import Content
from irlens.formats.detect import is_trace
from irlens.ir.profile import INPUT_PIPELINE, Event, Lane, Profile
from irlens.records.profile.calls import Call, give_ops_their_calls

MESSAGES = {
    "XSpace": "1 XPlane[] planes",
    "XPlane": "2 string name; 3 XLine[] lines; 4 EventMetadataEntry[] event_metadata; 5 StatMetadataEntry[] stat_metadata",
    "EventMetadataEntry": "1 int64 key; 2 XEventMetadata value",
    "StatMetadataEntry": "1 int64 key; 2 XStatMetadata value",
    "XEventMetadata": "2 string name; 4 string display_name; 5 XStat[] stats",
    "XStatMetadata": "2 string name",
    "XLine": "1 int64 id; 2 string name; 3 int64 timestamp_ns; 4 XEvent[] events",
    "XEvent": "1 int64 metadata_id; 2 int64 offset_ps; 3 int64 duration_ps; 4 XStat[] stats",
    "XStat": """1 int64 metadata_id; 3 uint64 uint64_value; 4 int64 int64_value; 5 string str_value; 6 bytes bytes_value;
        7 uint64 ref_value""",
}
_WARM_UP_MARK = "irlens first call"  # the capture hook puts this around a function's first call
_TENSORFLOW_OP = re.compile(r"([A-Za-z0-9.][\w.\-/>]*):([A-Z_]\w*)")
_TASK = "ThreadpoolListener::StartRegion"
_CALL = "EagerLocalExecute: "
_END = "end: "
_EXECUTOR = "ExecutorState::Process"
# The second is the capture hook's, in JAX's profile.
_INPUT_WAIT = re.compile(r"IteratorGetNext\w*Op::DoCompute|irlens input")
_INPUT_STAGE = "Iterator::"
_INPUT_FUNCTION = "InstantiatedCapturedFunction::"
# For a profile that does not embed the module, and so the op's target.
_PYTHON_OP = re.compile(r"(?:pure_callback|io_callback|debug_callback|debug_print)(?:\.\d+)*")
# Tools add these lines to a GPU's plane, from the events of its streams.
_DERIVED_LINE = re.compile(r"Steps|XLA |TensorFlow |Framework |Source|Launch Stats")


@cache
def messages() -> dict[str, Any]:
    return schema.declare(MESSAGES)


def _parse(content: Content) -> Any:
    if is_trace(content):
        from irlens.records.profile.trace_json import fill_space

        return fill_space(messages()["XSpace"](), content)
    return schema.parse_binary(messages()["XSpace"], content.data, content.name)


def _protos(space: Any) -> Iterator[tuple[str, bytes]]:
    for plane in (plane for plane in space.planes if plane.name == "/host:metadata"):
        for entry in sorted(plane.event_metadata, key=lambda entry: entry.key):
            for stat in entry.value.stats:
                if stat.bytes_value and re.fullmatch(r".+\(\d+\)", entry.value.name):
                    yield entry.value.name, stat.bytes_value


def _embedded(space: Any, file: str) -> Iterator[tuple[str, Any]]:
    for name, data in _protos(space):
        yield name, schema.parse_binary(proto_schema.messages()["HloProto"], data, file).hlo_module


def embedded_proto(content: Content, name: str) -> bytes | None:
    """The whole HloProto of one module, with its buffer assignment if it has one."""
    return dict(_protos(_parse(content))).get(name)


def embedded_modules(content: Content) -> list[tuple[str, Any]]:
    """Each HloModuleProto, under the name that events know it by: `jit_step(8)`. A trace has none."""
    return [] if is_trace(content) else list(_embedded(_parse(content), content.name))


def read_profile(content: Content) -> Profile:
    space = _parse(content)
    profile = Profile(content.name, [])
    in_python: set[tuple[str, str]] = set()
    for name, module in _embedded(space, content.name):
        ops = [op for computation in module.computations for op in computation.instructions]
        in_python |= {(name, op.name) for op in ops if re.search("python.*callback", op.custom_call_target)}
        profile.shapes[name] = {op.name: ",".join(map(str, op.shape.dimensions)) for op in ops}
    reader = _Reader(
        profile, min((line.timestamp_ns for p in space.planes for line in p.lines if line.events), default=0)
    )
    for plane in space.planes:
        reader.read(plane)
    reader.finish()
    profile.callbacks = [
        event
        for program, events in profile.programs.items()
        if program != INPUT_PIPELINE
        for event in events
        if event.kind in PYTHON_CALLS or (program, event.op) in in_python or _PYTHON_OP.fullmatch(event.op)
    ]
    profile.callbacks.sort()
    profile.input_callbacks = [e for e in profile.programs.get(INPUT_PIPELINE, ()) if e.kind in PYTHON_CALLS]
    return profile


class _End(NamedTuple):
    """XLA's CPU runtime hands a large op to its threads. The one that finishes it goes on with the ops that come next,
    and only then marks the end. `task` has the starts of the ops that this thread ran in that task."""

    marked: float
    task: list[float]

    def of(self, event: Event) -> float:
        following = bisect_right(self.task, event.end)
        end = min(self.marked, self.task[following]) if following < len(self.task) else self.marked
        return max(event.end, end)


class _Reader:
    def __init__(self, profile: Profile, origin: int) -> None:
        self._profile = profile
        self._origin = origin
        self._calls: list[Call] = []
        self._ends: dict[str, list[_End]] = {}
        self._on_host: list[Event] = []
        self._input_steps: set[int] = set()
        """The executor's ids for the runs of functions that a pipeline maps."""
        self._in_steps: list[tuple[Event, int | None]] = []

    def read(self, plane: Any) -> None:
        self._stat_names = {entry.key: entry.value.name for entry in plane.stat_metadata}
        self._metadata = {entry.key: entry.value for entry in plane.event_metadata}
        self._names = {key: value.name for key, value in self._metadata.items()}
        device = plane.name.removeprefix("/device:")
        for line in plane.lines:
            self._base = (line.timestamp_ns - self._origin) * 1e-9
            if plane.name.startswith("/host:CPU"):
                self._host_line(line)
            elif device.startswith("GPU") and not _DERIVED_LINE.match(line.name):
                self._profile.events += self._stream(line, Lane(device, line.name))
            elif device.startswith("TPU") and line.name in ("XLA Ops", "Async XLA Ops"):
                modules = (event for other in plane.lines if other.name == "XLA Modules" for event in other.events)
                self._profile.events += self._core(line, Lane(device, line.name, "Async" in line.name), list(modules))

    def _stats(self, stats: Any) -> dict[str, Any]:
        names = self._stat_names
        return {
            names.get(s.metadata_id, ""): s.str_value
            or (s.ref_value and names.get(s.ref_value))
            or s.uint64_value
            or s.int64_value
            for s in stats
        }

    def _times(self, event: Any) -> tuple[float, float]:
        start = self._base + event.offset_ps * 1e-12
        return start, start + max(event.duration_ps, 0) * 1e-12

    def _xla_event(self, event: Any, lane: Lane, stats: dict[str, Any]) -> Event:
        program = f"{stats.get('hlo_module', '')}({stats.get('program_id', '')})"
        run = str(stats["run_id"]) if stats.get("run_id", -1) != -1 else ""
        return Event(
            *self._times(event), lane, self._names.get(event.metadata_id, ""), str(stats["hlo_op"]), "", program, run
        )

    def _host_line(self, line: Any) -> None:
        lane = Lane("CPU", f"{line.name.partition('/')[0]} {line.id % 100_000}")
        names = self._names
        is_op = {key: _TENSORFLOW_OP.fullmatch(name) for key, name in names.items()}
        noise = {key for key, name in names.items() if name.startswith("ThreadpoolListener") and name != _TASK}
        waits = {key for key, name in names.items() if _INPUT_WAIT.fullmatch(name)}
        is_input_thread = line.name.startswith("tf_data")
        executor, ops = [], []
        task: list[float] | None = None
        for event in sorted((e for e in line.events if e.metadata_id not in noise), key=lambda e: e.offset_ps):
            key = event.metadata_id
            name = names.get(key, "")
            if name == _EXECUTOR:
                executor.append(event)
            elif name == _TASK:
                task = []
            elif match := is_op.get(key):
                ops.append((event, match))
            elif key in waits and not is_input_thread:
                self._profile.input_waits.append(Event(*self._times(event), lane, name))
            elif name.startswith(_INPUT_STAGE):
                dataset = str(self._stats(event.stats).get("name", ""))
                self._profile.input_stages.append(Event(*self._times(event), lane, name[len(_INPUT_STAGE) :], dataset))
            elif name.startswith(_INPUT_FUNCTION):
                self._input_steps.add(self._stats(event.stats).get("id", 0))
            elif name.startswith(_END):
                self._ends.setdefault(name.removeprefix(_END), []).append(_End(self._times(event)[0], task or []))
            elif name.startswith(_CALL) and not is_input_thread:
                self._calls.append(Call(*self._times(event), name.removeprefix(_CALL)))
            elif "hlo_op" in (stats := self._stats(event.stats)):
                ordinal = stats.get("device_ordinal")
                self._on_host.append(
                    self._xla_event(event, lane._replace(device=f"CPU:{ordinal}") if ordinal else lane, stats)
                )
                if task is not None:
                    task.append(self._on_host[-1].start)
            elif name == _WARM_UP_MARK or str(stats.get("tf_function_call", "")).startswith("traced"):
                self._profile.warm_up.append(self._times(event))
        # The executor's own event around an op says which iteration of its loop the op belongs to.
        starts = [event.offset_ps for event in executor]
        keys = {name: key for key, name in self._stat_names.items()}
        program = INPUT_PIPELINE if is_input_thread else ""
        for event, match in ops:
            around = executor[index - 1].stats if (index := bisect_right(starts, event.offset_ps)) else ()
            numbers = {stat.metadata_id: stat.int64_value or stat.uint64_value for stat in around}
            iteration = numbers.get(keys.get("iter_num"), -1)
            op = Event(*self._times(event), lane, match[1], match[1], match[2], program, iteration=iteration)
            self._in_steps.append((op, numbers.get(keys.get("id"))))

    def _stream(self, line: Any, lane: Lane) -> Iterator[Event]:
        for event in line.events:
            stats = self._stats(event.stats)
            name = self._names.get(event.metadata_id, "")
            if "hlo_op" in stats:
                yield self._xla_event(event, lane, stats)
            else:
                match = _TENSORFLOW_OP.fullmatch(str(stats.get("tf_op", "")))
                op, kind = match.groups() if match else ("", "")
                yield Event(*self._times(event), lane, name, op, kind)

    def _core(self, line: Any, lane: Lane, modules: list[Any]) -> Iterator[Event]:
        """A TPU's event is named by the op's whole text, and its program by the module that is running."""
        modules.sort(key=lambda event: event.offset_ps)
        starts = [module.offset_ps for module in modules]
        for event in line.events:
            text = self._names.get(event.metadata_id, "")
            op = text.partition(" = ")[0].removeprefix("%")
            index = bisect_right(starts, event.offset_ps) - 1
            program = self._names.get(modules[index].metadata_id, "") if index >= 0 else ""
            yield Event(*self._times(event), lane, op, op, "", program, str(index))

    def finish(self) -> None:
        profile = self._profile
        for event, step in self._in_steps:
            self._on_host.append(event._replace(program=INPUT_PIPELINE) if step in self._input_steps else event)
        on_device = {event.op for event in profile.events if event.op}
        # Where an op has kernels on a device, its event on the host is only their launch.
        profile.events = sorted([*profile.events, *(event for event in self._on_host if event.op not in on_device)])
        profile.input_waits.sort()
        profile.input_stages.sort()
        profile.calls = give_ops_their_calls(profile.events, self._calls)
        self._give_ops_their_ends(profile.events)

    def _give_ops_their_ends(self, events: list[Event]) -> None:
        ends = {name: deque(sorted(times)) for name, times in self._ends.items()}
        for index, event in enumerate(events if ends else ()):
            if event.kind or not event.lane.device.startswith("CPU"):
                continue
            waiting = ends.get(event.op)
            while waiting and waiting[0].marked < event.start:
                waiting.popleft()
            if waiting:
                events[index] = event._replace(end=waiting.popleft().of(event))
            elif waiting is not None or event.op.startswith("while"):
                events[index] = event._replace(finished=False)
