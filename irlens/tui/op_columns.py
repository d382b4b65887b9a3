"""An op as one row of a list, with as many columns as there is room for."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from irlens import units
from irlens.ir import Shape, SourceLine
from irlens.render.spans import QUIET, SOURCE, Span, cells, last_scopes, printable, shorten

_FIGURE, _SHAPE, _SOURCE, _LEAST_SCOPE = 8, 18, 17, 16
_MORE_SHAPE = 8


class OpFacts(NamedTuple):
    """`scope` is None in a list where no op has one, which leaves more room for names."""

    name: Span
    kind: str
    figure: str
    shape: Shape | None
    scope: str | None
    source: SourceLine | None


class _Widths(NamedTuple):
    name: int
    kind: int
    shape: int
    scope: int
    source: int


def padded(text: str, width: int) -> str:
    text = shorten(printable(text), width)
    return text + " " * (width - cells(text))


def columns(op: OpFacts, width: int) -> list[Span]:
    widths = _widths(width, op.scope is not None)
    middle = f" {padded(op.kind, widths.kind)} {op.figure:>{_FIGURE}}"
    if widths.shape:
        middle += f" {padded(str(op.shape or ''), widths.shape)}"
    spans = [Span(padded(last_scopes(op.name.text, widths.name), widths.name), op.name.style), Span(middle, QUIET)]
    if widths.scope:
        spans.append(Span(f" {padded(last_scopes(op.scope or '', widths.scope), widths.scope)}"))
    if widths.source and op.source:
        spans.append(Span(f" {shorten(printable(units.short_source(op.source)), widths.source)}", SOURCE))
    return spans


@lru_cache(maxsize=16)
def _widths(width: int, has_scope: bool) -> _Widths:
    """A column that does not fit has width 0. The name gets the room that is left."""
    name, kind = (18, 9) if has_scope else (30, 15)
    left, extra = width - name - kind - _FIGURE - 2, []
    for wanted in (_LEAST_SCOPE if has_scope else 0, _SHAPE, _SOURCE):
        fits = 0 < wanted < left
        extra.append(wanted if fits else 0)
        if fits:
            left -= wanted + 1
    scope, shape, source = extra
    if shape and left > 2 * _MORE_SHAPE:
        shape, left = shape + _MORE_SHAPE, left - _MORE_SHAPE
    if scope:
        for_kind, for_scope = left // 5, left * 2 // 5
        kind, scope, left = kind + for_kind, scope + for_scope, left - for_kind - for_scope
    return _Widths(max(name + left, 12), kind, shape, scope, source)
