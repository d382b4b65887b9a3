"""What a variable holds, from the ops that use it. A traced function's own graph gives only a handle for each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from irlens.ir import Op, Shape
from irlens.ir.facts import Fact

_UNKNOWN = Shape("", None)


def contents(op: Op, operands: Sequence[Fact], result: Fact) -> Mapping[int, Shape]:
    kind = op.kind
    if kind == "ReadVariableOp":
        return {0: result.shape or _UNKNOWN}
    if kind.startswith("Assign") and kind.endswith("VariableOp") and len(operands) > 1:
        return {0: operands[1].shape or _UNKNOWN}
    if kind.startswith("ResourceApply"):
        # The variable and the optimizer's slots come first. Each has the gradient's shape, and the rest are scalars.
        shapes = [fact.shape or _UNKNOWN for fact in operands]
        handles = [at for at, shape in enumerate(shapes) if shape.dtype == "resource"] or [0]
        given = shapes[handles[-1] + 1 :]
        if any(shape.dims is None for shape in given):
            return dict.fromkeys(handles, _UNKNOWN)
        return dict.fromkeys(handles, max(given, key=lambda shape: len(shape.dims or ()), default=_UNKNOWN))
    if kind.startswith(("ResourceGather", "ResourceScatter", "ResourceSparseApply")):
        return {0: _UNKNOWN}
    return {}
