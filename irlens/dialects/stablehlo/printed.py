"""The fast path. A large module has thousands of ops, but few lines that differ in more than names and locations.

Each distinct form of a line goes through the grammar once. Whatever is not such a line is left in place, and is parsed.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from irlens.activity import interruptible
from irlens.dialects.stablehlo.syntax import VALUE, File, Statement, parse, parse_line
from irlens.ir import Text

# A line that names its results, if the line before does not run on into it, and the next one starts another op.
_LINE = re.compile(
    r"(?a)\n(?<!,\n) *+(%\w++(?::\d{1,9})?) = (.{5,}+)(?=\n *+(?:%\w++(?::\d++)? = |(?:\w++\.)?return ))"
)
_ALIAS = re.compile(r"#\w++\)")
_STAND_IN = "%0 = a.b//"
"""Padded to the length of the lines that it replaces, so that all else keeps its place."""


def parse_printed(text: Text, begin: int, end: int) -> File:
    """Gives what `syntax.parse` gives."""
    runs = list(_runs(text.content, begin, end))
    pieces, at = list[str](), begin
    for run in runs:
        pieces += (text.content[at : run[0].start], _STAND_IN.ljust(run[-1].end - run[0].start))
        at = run[-1].end
    known = {run[0].start: run for run in runs}
    file = parse(text, begin, "".join([*pieces, text.content[at:end]]), known)
    if known:  # some lay in a comment, or in an op's brackets
        return parse(text, begin, text.content[begin:end])
    return file


def _runs(content: str, begin: int, end: int) -> Iterator[list[Statement]]:
    """Of lines that follow each other."""
    form_of, is_location = cache(_form_of), cache(_is_location)
    run: list[Statement] = []
    new = tuple.__new__  # a named tuple's own constructor is slow
    last_end = -1
    for line in interruptible(_LINE.finditer(content, begin, end)):
        rest, has_location, location = line[2].partition(" loc(")
        parts = VALUE.split(rest)
        form = form_of("%0".join(parts[::2]))
        if form is None or (has_location and not is_location(location)):
            continue
        if line.start() != last_end and run:
            yield run
            run = []
        last_end = line.end()
        fields = (line[1], form.name, form.spelling, parts[1::2], location[:-1], line.start(1), last_end, (), ())
        run.append(new(Statement, fields))
    if run:
        yield run


def _form_of(nameless: str) -> Statement | None:
    """None unless it is an op with no regions, in which each `%` is an operand."""
    form = parse_line(f"%0 = {nameless}")
    is_plain = form and not form.regions and not form.location and len(form.operands) == nameless.count("%")
    return form if is_plain else None


def _is_location(rest: str) -> bool:
    """Of all that follows `loc(` in a line."""
    if _ALIAS.fullmatch(rest):
        return True
    parsed = parse_line(f"a.b loc({rest}")
    return parsed is not None and parsed.location == rest[:-1]
