"""Which traced TensorFlow op an op of a later stage came from, told from the names that inlining and Grappler give."""

from __future__ import annotations

import re

from irlens.ir import Computation, Module, Op, Shape, Stack
from irlens.lazy import cached_property

# Lowering puts a loop's or a conditional's ops under `NAME/ROLE/_NUMBER/`.
_LOWERED = re.compile(r"(body|cond|then|else|branch(\d{1,6}))/_\d+/")
_ROLES = {"body": "body", "cond": "cond", "then": "then_branch", "else": "else_branch"}
# Grappler names a node that it adds after the one that it rewrote.
_DERIVED = re.compile(
    r"(?:^|(?<=/))(?:Func/|ConstantFolding(?:Ctrl)?/|(?:Arithmetic|Dependency)Optimizer/[A-Za-z]+_(?:(?:Leaf|Internal)_\d+_)?)"
    r"|(?:-\d+)*-[\w\-]+-(?:LayoutOptimizer|AutoMixedPrecision)$|-folded-\d+$|_RetVal$|/_\d+(?:__cf__\d+)?$|/unary_ops_composition$"
)


class Lineage:
    def __init__(self, traced: Module, later: Module | None = None) -> None:
        self._traced = traced
        self._later = later

    @cached_property
    def _changes_layout(self) -> bool:
        later = self._later
        return later is not None and any(op.name.endswith("LayoutOptimizer") for op in later[later.entry or ""].ops)

    def _trail(self, name: str, computation: str | None) -> tuple[list[Op], bool]:
        """The calls and loops that the name leads through, and whether the last op is the very one named."""
        trail: list[Op] = []
        while computation is not None and computation in self._traced:
            ops = self._traced[computation].by_name
            if name in ops:
                return [*trail, ops[name]], True
            cuts = (cut.start() for cut in reversed(list(re.finditer("/", name))))
            owner = next((ops[name[:cut]] for cut in cuts if name[:cut] in ops and ops[name[:cut]].callees), None)
            if owner is None:
                break
            trail.append(owner)
            name = name[len(owner.name) + 1 :]
            computation = owner.callee("f", "function")
            if computation is None and (lowered := _LOWERED.match(name)):
                branches = [callee.name for callee in owner.callees if callee.role == "branches"]
                index = int(lowered[2] or len(branches))
                computation = branches[index] if index < len(branches) else owner.callee(_ROLES.get(lowered[1], ""))
                name = name[lowered.end() :]
        return trail, False

    def _home(self, computation: Computation) -> str | None:
        if self._later is None or computation.name == self._later.entry:
            return self._traced.entry
        return computation.name.partition("_specialized_for_")[0]

    def op_of(self, name: str) -> Op | None:
        """The op that one of this name in the executed graph is, or was derived from."""
        for spelling in (name, _DERIVED.sub("", name)):
            trail, exact = self._trail(spelling, self._traced.entry)
            if exact:
                return trail[-1]
        # A function that was not inlined runs its ops under their own names.
        same = self._by_name.get(name, ())
        return same[0] if len(same) == 1 else None

    def original(self, op: Op, computation: Computation) -> Op | None:
        trail, exact = self._trail(op.name, self._home(computation))
        return trail[-1] if exact else None

    def shape(self, op: Op, computation: Computation) -> Shape | None:
        """Grappler keeps an op's value under its name, except where it changes the layout of images."""
        original = self.original(op, computation)
        shape = original.shape if original else None
        if shape is None or (self._changes_layout and any(len(array.dims or ()) > 3 for array in shape.arrays)):
            return None
        same_results = op.shape is not None and len(op.shape.arrays) == len(shape.arrays)
        return shape if same_results and original and (original.kind == op.kind or not original.callees) else None

    def stack(self, op: Op, computation: Computation) -> Stack:
        """An op that was not traced gets the line of the op it was derived from, or of the call around it."""
        home = self._home(computation)
        trail, exact = self._trail(op.name, home)
        if not exact:
            trail = max(trail, self._trail(_DERIVED.sub("", op.name), home)[0], key=len)
        return _innermost(trail)

    def stack_of(self, name: str) -> Stack:
        """For a name in HLO metadata, which for an op in a loop or a branch leaves out the way there."""
        trail, exact = self._trail(name, self._traced.entry)
        if not exact:
            parts = name.split("/")
            for start in range(len(parts)):
                inner = "/".join(parts[start:])
                stacks = {op.stack for op in self._by_name.get(inner, ())}
                if len({stack[:1] for stack in stacks}) == 1:
                    return min(stacks)
        return _innermost(trail)

    @cached_property
    def _by_name(self) -> dict[str, list[Op]]:
        ops: dict[str, list[Op]] = {}
        for computation in self._traced.values():
            for op in computation.ops if computation.name != self._traced.entry else ():
                ops.setdefault(op.name, []).append(op)
        return ops


def _innermost(trail: list[Op]) -> Stack:
    return next((op.stack for op in reversed(trail) if op.stack), ())
