"""A concrete function in the user's process, as a MetaGraph. TensorFlow is not imported: the function brings it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from irlens.dialects.tensorflow.graphdef.debug_info import write_debug_info
from irlens.dialects.tensorflow.graphdef.protos import MetaGraphDef
from irlens.ir import SourceLine, Stack


def meta_graph_of(graph: Any) -> bytes:
    """With what its GraphDef lacks: shapes, the user's lines, the names of variables and the definitions of ops."""
    meta = MetaGraphDef()
    meta.graph_def.ParseFromString(graph.as_graph_def(add_shapes=True).SerializeToString())
    stacks, definitions = {}, {}
    for function, inner in _with_callees(graph):
        for op in inner.get_operations():
            stacks[op.name, function] = _users_frames(op)
            if op.type not in definitions and op.op_def:
                definitions[op.type] = op.op_def.SerializeToString()
    write_debug_info(meta.graph_def.debug_info, stacks)
    functions = {function.signature.name for function in meta.graph_def.library.function}
    for kind in sorted(definitions.keys() - functions):
        meta.meta_info_def.stripped_op_list.op.add().ParseFromString(definitions[kind])
    _name_variables(graph, meta.graph_def)
    serialized: bytes = meta.SerializeToString()
    return serialized


def _with_callees(graph: Any) -> Iterator[tuple[str, Any]]:
    """A function that was not traced in this process has no graph, and so no lines."""
    pending, seen = [("", graph)], set()
    while pending:
        name, graph = pending.pop()
        yield name, graph
        for callee, function in getattr(graph, "_functions", {}).items():
            if callee not in seen and (inner := getattr(function, "_cached_graph", None)) is not None:
                seen.add(callee)
                pending.append((callee, inner))


def _users_frames(op: Any) -> Stack:
    frames = (SourceLine(frame.filename, frame.lineno, frame.name) for frame in op.traceback or ())
    return tuple(frame for frame in frames if not frame.in_framework)[::-1]


def _name_variables(graph: Any, proto: Any) -> None:
    # Asking a distributed or packed variable for `handle` can raise.
    by_handle = {id(getattr(each, "_handle", None)): getattr(each, "path", each.name) for each in graph.variables}
    names = {inner.op.name: by_handle[id(outer)] for outer, inner in graph.captures if id(outer) in by_handle}
    for node in proto.node:
        if node.name in names:
            node.attr["_variable_name"].s = names[node.name].removesuffix(":0").encode()
