"""Colours for IR and for Python."""

from __future__ import annotations

import re

from irlens.render.spans import CONTROL_EDGE, QUIET, Span, printable

_IR = re.compile(
    r'(?P<string>"(?:[^"\\]++|\\.)*+")|(?P<control>control-predecessors|%ctl\w*+)|(?P<value>[%@][\w.#/\-]++)'
    r"|(?P<type>\b\w++\[[^\]\n]{0,200}+\]|tensor<[^<>]{0,200}+>)|(?P<key>[\w.\-]++(?= ?=))|(?P<op>[\w\-]++(?=\())|[\w.\-]++"
)
_IR_STYLES = {"string": "green", "control": CONTROL_EDGE, "value": "blue", "type": "yellow", "key": QUIET, "op": "bold"}
_PYTHON_STYLES = {
    "Comment": QUIET,
    "String": "green",
    "Number": "cyan",
    "Keyword": "magenta",
    "Function": "blue",
    "Decorator": "yellow",
}


def ir(text: str) -> list[Span]:
    text = printable(text)
    spans, at = [], 0
    for match in _IR.finditer(text):
        if match.lastgroup:
            spans += [Span(text[at : match.start()]), Span(match[0], _IR_STYLES[match.lastgroup])]
            at = match.end()
    return [*spans, Span(text[at:])]


def python(source: str) -> list[list[Span]]:
    from pygments.lexers.python import PythonLexer

    lines: list[list[Span]] = [[]]
    for _, kind, text in PythonLexer().get_tokens_unprocessed(source.expandtabs(4)):
        style = next((_PYTHON_STYLES[name] for name in reversed(kind) if name in _PYTHON_STYLES), "")
        for number, part in enumerate(text.split("\n")):
            if number:
                lines.append([])
            if part:
                lines[-1].append(Span(printable(part), style))
    return lines if lines[-1] else lines[:-1]


def wrapped(spans: list[Span], width: int) -> list[list[Span]]:
    lines: list[list[Span]] = [[]]
    room = width
    for text, style in spans:
        while len(text) > room:
            lines[-1].append(Span(text[:room], style))
            lines.append([])
            text, room = text[room:], width
        lines[-1].append(Span(text, style))
        room -= len(text)
    return lines
