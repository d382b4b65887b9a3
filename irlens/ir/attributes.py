"""The values that an op's attributes can have."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import TypeAlias

from irlens.ir.shape import Shape


class Verbatim(str):
    """An attribute kept as the text it was written in."""

    __slots__ = ()


class DType(Verbatim):
    """An element type, under TensorFlow's name for it."""

    __slots__ = ()


@dataclass(frozen=True)
class Tensor:
    """A constant. `values` is None when it is elided, not numeric, or longer than `MOST_VALUES`."""

    MOST_VALUES = 1024

    shape: Shape
    values: tuple[float, ...] | None
    digest: str = field(default="", compare=False)
    """A checksum of values that are not kept, where the file has them."""
    is_short: bool = field(default=False, compare=False)
    """Whether the file stores a few values in place of many, as for an array of zeros."""


@dataclass(frozen=True)
class FunctionRef:
    """An attribute that names a function."""

    name: str
    attributes: tuple[tuple[str, Attribute], ...] = ()


Attribute: TypeAlias = "bool | int | float | str | Shape | Tensor | FunctionRef | tuple[Attribute, ...]"


def attribute_text(value: Attribute) -> str:
    match value:
        case Verbatim() | Shape():
            return str(value)
        case float():
            return f"{value:.7g}"
        case Tensor(shape, None):
            return f"{shape} {{...}}"
        case Tensor(shape, values):
            return f"{shape} {{{', '.join(map(attribute_text, values or ()))}}}"
        case FunctionRef(name):
            return f"@{name}"
        case tuple():
            return f"[{', '.join(map(attribute_text, value))}]"
        case _:
            return json.dumps(value, ensure_ascii=False)
