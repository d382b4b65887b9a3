"""Gives the ops of a Keras layer, forward and backward, the line that built the layer.

Their own frames lead only to `model.fit`. Their names have the layer's name scope, which the hook has noted. Any other
gradient gets the line of its forward op.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import takewhile

from irlens.capture.events import Event
from irlens.dump.manifest import Layer
from irlens.ir import SourceLine, Stack
from irlens.ir.source import user_line

_LAYER_FILE = re.compile(r"keras[/\\]src[/\\]layers[/\\]layer\.py$")
_GRADIENT = re.compile(r"^(?:.*/)?(?:gradient_tape|gradients(?:_\d+)?)/")
_TRANSFORMATION = re.compile(r"\w+\(|\)")
Node = tuple[str, str]
"""An op's name, and the function that it is in."""


def _is_layer_call(frame: SourceLine) -> bool:
    return bool(_LAYER_FILE.search(frame.file)) and frame.function != "__init__"


def _is_inside_layer(stack: Stack) -> bool:
    """Whether a call of a layer lies between the innermost frame and the user's code."""
    users = user_line(stack)
    return any(map(_is_layer_call, takewhile(lambda frame: frame is not users, stack)))


def is_own_code(stack: Stack) -> bool:
    """Whether the user's own `call` made the op. That line says more than the one that built the layer."""
    return not _is_inside_layer(stack) and any(map(_is_layer_call, stack))


def _segments(name: str) -> tuple[str, ...]:
    """JAX wraps a scope in the transformations that it is under, as in `transpose(jvp(model))/dense`."""
    return tuple(filter(None, _TRANSFORMATION.sub("", name).split("/")))


class Layers:
    """The layers of one process, as they were when a function was traced."""

    def __init__(self, by_scope: Mapping[tuple[str, ...], Layer] | None = None) -> None:
        self._by_scope = dict(by_scope or {})
        self.used: dict[str, Layer] = {}
        """By scope, those that an op has been found in."""

    def __bool__(self) -> bool:
        return bool(self._by_scope)

    def _around(self, name: str) -> list[Layer]:
        """The layers that an op is in, innermost first. A call or a gradient may put more names before their scopes."""
        if not self._by_scope:
            return []
        path = _segments(name)
        layers = []
        for end in range(len(path) - 1, 0, -1):
            scope = next((path[start:end] for start in range(end) if path[start:end] in self._by_scope), None)
            if scope:
                layers.append(self._by_scope[scope])
        self.used |= {layer.scope: layer for layer in reversed(layers)}
        return layers

    def line_of(self, name: str) -> SourceLine | None:
        return next((layer.built_at for layer in self._around(name) if layer.built_at), None)

    def graph_stacks(self, stacks: Mapping[Node, Stack], own_code: Collection[Node]) -> dict[Node, Stack]:
        """A gradient goes with its forward op. `own_code` has the ops that the user's own `call` made."""
        result = dict(stacks)
        of_ops: dict[str, set[SourceLine]] = {}
        of_scopes: dict[str, set[SourceLine]] = {}
        backward = []
        for node, stack in stacks.items():
            name, _function = node
            line = self.line_of(name)
            if _GRADIENT.match(name):
                backward.append((node, line))
            else:
                result[node] = (line, *stack) if line and node not in own_code else stack
                of_ops.setdefault(name, set()).update(result[node][:1])
                of_scopes.setdefault(name.rpartition("/")[0], set()).update(result[node][:1])
        forward_lines = of_scopes | of_ops
        for node, line in backward:
            lines = next((forward_lines[name] for name in _forward_names(node[0]) if name in forward_lines), set())
            if line := min(lines) if len(lines) == 1 else line:
                result[node] = (line, *stacks[node])
        return result


def _forward_names(gradient: str) -> Iterator[str]:
    """A gradient is named under its forward op, or only under that op's scope. In a loop, that follows the loop's name."""
    for name in (_GRADIENT.sub("", gradient), gradient.removeprefix("gradient_tape/")):
        while name := name.rpartition("/")[0]:
            yield name.removesuffix("_grad")


def at_each_event(events: Sequence[Event]) -> Iterator[tuple[Event, Layers]]:
    """Each trace and compilation, with the layers known by then. A later model may use an earlier one's scopes."""
    known: dict[str, dict[tuple[str, ...], Layer]] = {}
    for event in events:
        by_scope = known.setdefault(event["folder"], {})
        if event["event"] == "layer":
            path = _segments(event["scope"])
            line = _built_at(tuple(SourceLine(*frame) for frame in event["frames"]))
            by_scope[path] = Layer("/".join(path), event["name"], event["kind"], line)
        elif event["event"] in ("trace", "compiled"):
            yield event, Layers(by_scope)


def _built_at(stack: Stack) -> SourceLine | None:
    """A layer that another builds when it is first called has no line of its own."""
    line = user_line(stack)
    return None if line is None or line.in_framework or _is_inside_layer(stack) else line
