"""Which ops of a graph to draw."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from irlens.analysis.execution.table import Table
from irlens.analysis.graph.dag import Dag, Link
from irlens.analysis.paths.critical_path import CriticalPath
from irlens.ir import CONTROL, IrlensError, Op


def _distances(links: Sequence[Sequence[Link]], starts: Collection[int], depth: int) -> dict[int, int]:
    found = dict.fromkeys(starts, 0)
    frontier = list(found)
    for distance in range(1, depth + 1):
        frontier = list(dict.fromkeys(other for at in frontier for other, _ in links[at] if other not in found))
        found |= dict.fromkeys(frontier, distance)
        if not frontier:
            break
    return found


def around(dag: Dag, op: Op, depth: int) -> list[Op]:
    """The nearest first."""
    starts = [member.position for member in dag.members(op)]
    found = _distances(dag.before, starts, depth) | _distances(dag.after, starts, depth)
    return [dag.ops[position] for position in sorted(found, key=found.__getitem__)]


def between(dag: Dag, first: Op, second: Op) -> list[Op]:
    """Every op on a path from one to the other; those nearest to either end first."""
    for start, end in ((first, second), (second, first)):
        later = _distances(dag.after, [op.position for op in dag.members(start)], len(dag.ops))
        earlier = _distances(dag.before, [op.position for op in dag.members(end)], len(dag.ops))
        if shared := later.keys() & earlier.keys():
            return [
                dag.ops[p] for p in sorted(shared, key=lambda p: (later[p] + earlier[p], min(later[p], earlier[p]), p))
            ]
    raise IrlensError(f"no path joins '{first.name}' and '{second.name}': neither waits for the other")


def by_importance(table: Table) -> list[Op]:
    """The least slack first; among equals, the nearest to the slowest op of the path."""
    dag = table.dag
    finish, remaining, length = table.finish, table.remaining, table.path or 1
    slack = [round(1 - (end + rest - own) / length, 9) for end, rest, own in zip(finish, remaining, table.length)]
    slowest = min(dag.order, key=lambda position: (slack[position], -table.length[position]), default=0)
    return [dag.ops[p] for p in sorted(dag.order, key=lambda p: (slack[p], abs(finish[p] - finish[slowest])))]


def path_with_free_ops(result: CriticalPath) -> list[Op]:
    """The path's steps, and the free ops that join each to the next."""
    dag = result.table.dag
    rank = {position: index for index, position in enumerate(dag.order)}
    found = [step.op for step in result.path[:1]]
    for step in result.path[1:]:
        came_from = {found[-1].position: -1}
        frontier = list(came_from)
        for at in frontier:
            for user, control in dag.after[at]:
                usable = (step.via == CONTROL or not control) and rank[user] <= rank[step.op.position]
                if usable and user not in came_from and (user == step.op.position or not dag.working[user]):
                    came_from[user] = at
                    if not dag.working[user]:
                        frontier.append(user)
        link, at = [step.op], came_from.get(step.op.position, -1)
        while at >= 0 and came_from[at] >= 0:
            link.append(dag.ops[at])
            at = came_from[at]
        found += link[::-1]
    return found


@dataclass(frozen=True)
class Neighbourhood:
    """`folded` counts, for an op and a side of it (True for its inputs), the neighbours that are not among `ops`."""

    ops: tuple[Op, ...]
    folded: dict[tuple[Op, bool], int]


def neighbourhood(
    near: Callable[[Op, bool], Sequence[Op]], centre: Op, *, breadth: int, depth: int, keep: Op | None = None
) -> Neighbourhood:
    """At most `breadth` ops at each distance. `near` lists an op's inputs or users, the most wanted first."""
    shown = {centre: None}
    folded = {}
    for incoming in (True, False):
        frontier = [centre]
        for _ in range(depth):
            lists = [[other for other in near(op, incoming) if other not in shown] for op in frontier]
            # Each op gets its first neighbour before any gets its second.
            ranked = [own[rank] for rank in range(breadth) for own in lists if rank < len(own)]
            ranked = [keep, *ranked] if keep and any(keep in own for own in lists) else ranked
            is_crowded = len({op for own in lists for op in own}) > breadth
            room = max(breadth - 1, 1) if is_crowded else breadth  # the count of the others takes one place
            chosen = list(dict.fromkeys(ranked))[:room]
            shown |= dict.fromkeys(chosen)
            for op, own in zip(frontier, lists):
                if hidden := sum(other not in shown for other in own):
                    folded[op, incoming] = hidden
            frontier = chosen
    return Neighbourhood(tuple(shown), folded)
