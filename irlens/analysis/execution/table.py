"""The execution table: one row for each op as it runs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import compress
from typing import TYPE_CHECKING, NamedTuple

from irlens.analysis.graph.dag import Dag
from irlens.analysis.graph.longest import data_only, finish_times, times_to_end
from irlens.ir import Op, Usage
from irlens.ir.scopes import Scope
from irlens.lazy import cached_property

if TYPE_CHECKING:
    from irlens.analysis.attribution.labels import Labels
    from irlens.analysis.attribution.shares import Share
    from irlens.analysis.devices.device import Bound, Device
    from irlens.analysis.facts.flow import Flow, Loop
    from irlens.analysis.graph.recurrence import Recurrence

_NO_USAGE = Usage(launches=0)


class Part(NamedTuple):
    """One of the ops of a kernel, and what it would use by itself."""

    op: Op
    usage: Usage


class Row(NamedTuple):
    """A working op, a loop or a conditional, in one run of the module. An inlined call has no row; its ops have."""

    op: Op
    table: Table
    """That of the graph which it stands in."""
    parent: Row | None
    """The loop or the conditional around it."""
    runs: float
    cost: float
    """Its own, for all its runs. A loop or a conditional has none, so the rows add up to the table's `total`."""
    usage: Usage
    """For one of its runs."""

    @property
    def bound(self) -> Bound | None:
        return self.table.bound.get(self.op.position)

    @property
    def kind(self) -> str:
        return self.table.kind(self.op)

    @property
    def name(self) -> str:
        """A kernel that several ops ran in is named after them all: `dense/MatMul+BiasAdd+Relu`."""
        first, *others = [part.op for part in self.table.kernels.get(self.op.position, ())] or [self.op]
        return "+".join([first.name, *(op.name.rpartition("/")[2] for op in others)])

    @property
    def is_estimated(self) -> bool:
        return self.table.name == "time" or self.op.position in self.table.estimated

    @property
    def is_unknown(self) -> bool:
        return self.table.is_unknown(self.op)

    @property
    def waits_for(self) -> list[Op]:
        dag = self.table.dag
        return [dag.ops[source] for source, _ in dag.before[self.op.position]]

    @property
    def flops(self) -> float:
        return self.usage.flops * self.runs

    @property
    def bytes(self) -> float:
        return self.usage.bytes * self.runs


class Table:
    """What the ops of one graph cost, in columns by position, with a table of its own for each loop body and branch.

    `rows` lists all of that flat. `length` is how long one run of an op holds up its users, and `work` all that it does;
    for a loop, both cover every trip.
    """

    def __init__(self, dag: Dag, name: str, unit: str, length: Sequence[float], work: Sequence[float]) -> None:
        self.dag = dag
        """With the waits that the runtime adds, except where ops are only counted as written."""
        self.name = name
        """The cost: `ops`, `time` or `measured`."""
        self.unit = unit
        self.length = length
        self.work = work
        self.notes: tuple[str, ...] = ()
        self.runs: float = 1
        """How often this graph runs in one run of the module."""
        self.without_control = False
        self.earlier: Callable[[], Table | None] = lambda: None
        """Gives the table of the stage before optimization, which has the names that later ops have lost."""
        self.layer_names: Mapping[Scope, str] = {}
        """The name of the layer that each scope is, where a capture has noted it."""
        self.flow: Flow | None = None
        """None where ops are only counted as written. The columns below are then empty."""
        self.device: Device | None = None
        self.usage: dict[int, Usage] = {}
        self.bound: dict[int, Bound] = {}
        self.taken: dict[int, float] = {}
        """For an op that runs in only some runs of this graph: in what share of them."""
        self.kernels: dict[int, Sequence[Part]] = {}
        """For an op that a profile shows to have run as one kernel with others: all of them. The others have no row."""
        self.estimated: set[int] = set()
        """The ops of a measured table that the profile has no time for."""
        self.loops: dict[int, LoopCost] = {}
        self.branches: dict[int, Sequence[Table]] = {}
        """The branches of each conditional that count, the most expensive first: that one alone, unless they were measured."""
        self.leads: dict[tuple[int, int], float] = {}
        """By the two ends of an edge: how much of the second op can run before the first has ended."""

    def kind(self, op: Op) -> str:
        parts = self.kernels.get(op.position)
        return "+".join(part.op.kind for part in parts) if parts else self.dag.dialect.title(op)

    def inner(self, position: int) -> Sequence[Table]:
        """The tables of what a loop or a conditional runs."""
        return (self.loops[position].body,) if position in self.loops else self.branches.get(position, ())

    def graphs(self) -> Iterator[Table]:
        """This table and those of every graph inside."""
        yield self
        for position in (*self.loops, *self.branches):
            for table in self.inner(position):
                yield from table.graphs()

    def is_unknown(self, op: Op) -> bool:
        """Whether this op of the graph is a call that the estimate cannot price, so that its cost is only the least."""
        return self.name == "time" and self.bound.get(op.position) == "unknown"

    @cached_property
    def has_unknown(self) -> bool:
        """Whether there is such a call, here or in a graph inside."""
        return self.name == "time" and any("unknown" in table.bound.values() for table in self.graphs())

    @cached_property
    def total(self) -> float:
        """All the work of one run of this graph."""
        return sum(self.work)

    @cached_property
    def finish(self) -> list[float]:
        """When each op would end, if it started as soon as it could."""
        dag = self.dag
        return finish_times(dag.order, data_only(dag.before) if self.without_control else dag.before, self.length)

    @cached_property
    def remaining(self) -> list[float]:
        """From each op's start until all that waits for it has ended."""
        dag = self.dag
        return times_to_end(dag.order, data_only(dag.before) if self.without_control else dag.before, self.length)

    @property
    def path(self) -> float:
        """The length of the critical path."""
        return max(self.finish, default=0)

    @cached_property
    def rows(self) -> list[Row]:
        """In the order in which the graph is written, each loop or conditional before the ops in it."""
        rows: list[Row] = []
        self._list(rows, None)
        return rows

    def _list(self, rows: list[Row], parent: Row | None) -> None:
        nested, taken, usage = self.loops.keys() | self.branches.keys(), self.taken, self.usage
        for position, op in compress(enumerate(self.dag.ops), self.dag.working):
            runs = self.runs * taken.get(position, 1)
            if position in nested and (inner := self.inner(position)):
                rows.append(row := Row(op, self, parent, runs, 0, _NO_USAGE))
                for table in inner:
                    table._list(rows, row)
            else:
                rows.append(
                    Row(op, self, parent, runs, self.work[position] * self.runs, usage.get(position, _NO_USAGE))
                )

    @cached_property
    def rows_of(self) -> Mapping[Op, Sequence[Row]]:
        """By the op as it is written. One that is called from several places has a row for each."""
        found: dict[Op, list[Row]] = {}
        for row in self.rows:
            found.setdefault(row.op.written, []).append(row)
        return found

    @cached_property
    def labels(self) -> Labels:
        """The scope, phase and line of each row. Ask the module's own table: a loop's cannot tell what surrounds it."""
        from irlens.analysis.attribution.labels import Labels

        return Labels(self)

    @cached_property
    def shares(self) -> Sequence[Share]:
        """The rows, with each fused kernel split among the labels of its parts."""
        from irlens.analysis.attribution.shares import shares

        return shares(self.labels)

    @property
    def estimated_share(self) -> float:
        return sum(row.cost for row in self.rows if row.is_estimated) / (self.total or 1)

    def runs_of(self, op: Op) -> float:
        """In one run of the module, from all the places that call it."""
        return sum(row.runs for row in self.rows_of.get(op.written, ()))


class LoopCost(NamedTuple):
    """`path` is one iteration's critical path, and `period` what each further iteration adds to the loop's."""

    loop: Loop
    body: Table
    known_trips: int | None
    """From the graph, or else from a profile."""
    entered: float
    """How often the loop is reached in one run of the module."""
    path: float
    period: float
    recurrence: Recurrence

    @property
    def trips(self) -> int:
        return 1 if self.known_trips is None else self.known_trips

    @property
    def length(self) -> float:
        return self.path + (self.trips - 1) * self.period if self.trips else 0

    @property
    def room(self) -> int:
        """How many iterations could be under way at once if none waited for another."""
        allowed = self.loop.iteration.parallel_iterations or 1
        return allowed if self.known_trips is None else max(min(allowed, self.known_trips), 1)

    @property
    def overlap(self) -> float:
        """How many iterations are under way at once."""
        return min(self.path / self.period, self.room) if self.period else self.room if self.path else 1


def count_ops(dag: Dag, notes: tuple[str, ...] = (), *, without_control: bool = False) -> Table:
    """Each working op once, as it is written."""
    ones = [int(working) for working in dag.working]
    table = Table(dag, "ops", "ops", ones, ones)
    table.notes, table.without_control = notes, without_control
    return table
