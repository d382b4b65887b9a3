"""What a report is made of, whatever it is then shown on. A `target` is the thing that the explorer can go to."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

from irlens.render.spans import Span


class Heading(NamedTuple):
    text: str


class Paragraph(NamedTuple):
    """`hang` indents its lines after the first."""

    text: str
    indent: int = 0
    hang: int = 0
    style: str = ""
    target: object = None


class Line(NamedTuple):
    """Never wrapped."""

    spans: Sequence[Span]
    target: object = None


class Gap:
    """Space between two blocks."""


class Column(NamedTuple):
    title: str
    numeric: bool
    prose: bool
    """Where there is too little room, it loses its end, and not its middle."""
    whole: bool = False
    """It is never shortened."""
    spare: bool = False
    """It is left out where the table would not fit."""


class Grid(NamedTuple):
    """A table. `targets` has one for each row, or none."""

    columns: Sequence[Column]
    rows: Sequence[Sequence[Span]]
    targets: Sequence[object]
    indent: int


class Chart(NamedTuple):
    """Bars. `values` gives at most as many as there is room for, `label` words a value, and `ends` name the axis's two ends."""

    values: Callable[[int], Sequence[float]]
    label: Callable[[float], str]
    ends: tuple[str, str]
    height: int


class Drawing(NamedTuple):
    """Lines that depend on the room there is: `draw` gets the width in characters, or None where there is no limit."""

    draw: Callable[[int | None], Iterable[Sequence[Span]]]


Block: TypeAlias = Heading | Paragraph | Line | Gap | Grid | Chart | Drawing
