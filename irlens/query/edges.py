"""The edges between the rows of an execution table. Those of the graph also pass through ops that do no work."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from irlens.activity import interruptible
from irlens.analysis.execution.table import Table
from irlens.analysis.graph.dag import is_back_edge
from irlens.ir import CONTROL, DATA, Edge, Op
from irlens.ir.graph import EdgeKind

Positions = frozenset[int]
_NONE: Positions = frozenset()


class _Value(NamedTuple):
    """The working ops that it comes from; for a tuple, also each of its elements."""

    makers: Positions = _NONE
    elements: Sequence[_Value] = ()


def edges(table: Table) -> Iterator[tuple[int, int, EdgeKind]]:
    """Within one graph, by position. A pair of ops has one edge, which is a data edge if it can be."""
    dag, links = table.dag, table.dag.written.before
    kernel_of = {part.op.position: kernel for kernel, parts in table.kernels.items() for part in parts}
    has_control = any(control for own in links for _, control in own)
    values = [_Value()] * len(dag.ops)
    # For each op, as its users see it: the nearest working ops that it follows, and those behind a control edge.
    follows, waits = [_NONE] * len(dag.ops), [_NONE] * len(dag.ops)
    found: dict[tuple[int, int], EdgeKind] = {}
    for at in interruptible(dag.written.order):
        op = dag.ops[at]
        operands = [_carried(edge, values) for edge in op.operands if not is_back_edge(edge, op)]
        waited = _union((follows if control else waits)[source] for source, control in links[at] if has_control)
        if dag.working[at] or at in kernel_of:
            user = kernel_of.get(at, at)
            follows[at] = frozenset([user])
            values[at] = _Value(follows[at])
            for source in sorted(_union(value.makers for value in operands)):
                found[source, user] = DATA
            for source in sorted(waited):
                found.setdefault((source, user), CONTROL)
        else:
            values[at] = _handed_on(op, operands)
            follows[at] = _union(follows[source] for source, _ in links[at] if has_control)
            waits[at] = waited
    return ((source, user, kind) for (source, user), kind in found.items() if source != user)


def _carried(edge: Edge, values: Sequence[_Value]) -> _Value:
    value = values[edge.source.position]
    for index in edge.element:
        if index < len(value.elements):
            value = value.elements[index]
    return value


def _handed_on(op: Op, operands: Sequence[_Value]) -> _Value:
    """The value of an op that does no work."""
    if op.traits.gate or not operands:
        return _Value()
    if op.traits.tuple or op.traits.merge or op.traits.switch:
        return _Value(_union(value.makers for value in operands), operands if op.traits.tuple else ())
    return operands[0]


def _union(sets: Iterable[Positions]) -> Positions:
    """A single set is shared and not copied, since thousands of ops may hand on the same one."""
    distinct = list({id(each): each for each in sets if each}.values())
    return distinct[0] if len(distinct) == 1 else _NONE.union(*distinct)
