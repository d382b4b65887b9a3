"""The pieces of IR in a thread, a log, a string or a notebook, each as a file of its own would have it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from irlens.formats.content import Content, decode
from irlens.formats.pasted import LOG_LINE, trim_log_lines
from irlens.ir import Text

_STARTS_AS_IR = re.compile(
    r'(?:\s++|//[^\n]*+|# [^\n]*+)*+(?:HloModule\s|module\b|"builtin\.module"|(?:tfg|func)\.\w|#loc\d*+ = |\w++ \{\n)'
)
_FENCE = r"(?m)^[ \t>]*+(?:```|~~~)[\w+\- ]*+\n"
_MLIR_MODULE = r'(?m)^(?:module\b[^\n]*\{$|"builtin\.module"|tfg\.graph )'
_MLIR_OPENING = r'module\b|"builtin\.module"|"?(?:tfg|func)\.\w|[#!][\w.]++ = '
_PROSE = r"(?m)^(?!module\b|return\b)[A-Za-z][\w']*+[ :,][^\n{}%@\"<]*+$"
# A larger file that starts as IR is taken for a dump, and is not searched.
_SEARCHED_BELOW = 1 << 20
_MOST_WRAPPINGS = 3


class Piece(NamedTuple):
    text: str
    lines_before: int = 0
    """In the file. For a piece from a string, whose lines are not the file's, 0."""

    def content(self, name: str) -> Content:
        return Content(name, self.text.encode(errors="replace"), self.lines_before)


def is_plain(content: Content) -> bool:
    """Whether its start shows it to be a dump as the compiler wrote it, so that there is nothing to unwrap."""
    head = decode(content.head)
    if not _STARTS_AS_IR.match(head) or re.search("&(?:gt|lt|quot|#34|#x22);", head):
        return False
    if content.size >= _SEARCHED_BELOW:
        return True
    if "```" in head or "~~~" in head:
        return False
    text = content.text.content
    if "\n// -----\n" in text:
        return True
    if head.startswith("HloModule "):
        return text.count("HloModule ") == 1
    return len(re.findall(r"module [@{a]|tfg\.graph ", text)) < 2 and not re.search(rf"\n(?:{LOG_LINE})", text)


def pieces(content: Content) -> list[Piece]:
    """Some may be no IR at all."""
    return list(_pieces(decode(content.data), _MOST_WRAPPINGS))


def _pieces(text: str, wrappings: int) -> Iterator[Piece]:
    from irlens.formats import escapes, prefixes

    if wrappings and (strings := escapes.strings_of_json(text)) is not None:
        for string in strings:
            yield from _pieces(decode(string.encode(errors="replace")), wrappings - 1)
        return
    for lines_before, block in _blocks(text):
        plain = prefixes.without_prefixes(escapes.without_html(block))
        is_unquoted = re.search(rf"(?m)^[ \t]*+(?:{prefixes.OPENING})", plain)
        if wrappings and not is_unquoted and (strings := escapes.quoted_strings(block)):
            for string in strings:
                yield from _pieces(string, wrappings - 1)
        else:
            for more, module in _modules(plain):
                yield Piece(module, lines_before + more)


def _blocks(text: str) -> Iterator[tuple[int, str]]:
    """Markdown's code blocks and the text between them, each after the number of lines before it."""
    lines = 0
    for part in re.split(_FENCE, text + "\n") if "```" in text or "~~~" in text else [text]:
        if part.strip():
            yield lines, part
        lines += part.count("\n") + 1


def _modules(text: str) -> Iterator[tuple[int, str]]:
    """HLO's reader tells modules from each other and from log lines by itself. The other formats need it done."""
    if "HloModule" in text and re.search(r"(?m)^[ \t]*+HloModule\s", text) and not re.search(_MLIR_MODULE, text):
        yield 0, text
        return
    starts = list(_outermost(text))
    if not starts:
        is_proto = re.search(r"(?m)^(?:node|library) \{", text)
        yield 0, _without_log_lines(text) if is_proto else text
        return
    cuts = [0, *(_cut(text, before, start) for before, start in pairwise(starts)), len(text)]
    lines = 0
    for start, begin, end in zip(starts, cuts, cuts[1:]):
        module = text[begin:end]
        if not text.startswith("HloModule", start):
            module = re.sub(_PROSE, "", _without_log_lines(module))
            module = trim_log_lines(Text("", module), _MLIR_OPENING).content
        yield lines, module
        lines += text.count("\n", begin, end)


def _outermost(text: str) -> Iterator[int]:
    """Where modules start. An MLIR module may hold another, or a graph, without indenting it."""
    depth, last = 0, None
    for match in re.finditer(rf"{_MLIR_MODULE}|^HloModule ", text):
        if last is not None:
            code = re.sub(r'"(?:[^"\\\n]++|\\.)*+"?|//.*', "", _without_log_lines(text[last : match.start()]))
            depth += code.count("{") - code.count("}")
        if depth <= 0:
            depth = 0
            yield match.start()
        last = match.start()


def _without_log_lines(text: str) -> str:
    return re.sub(rf"(?m)^(?:{LOG_LINE})[^\n]*+", "", text)


def _cut(text: str, before: int, start: int) -> int:
    """Where a module's text begins. MLIR prints location aliases both before a module and after it."""
    between = text[before:start]
    aliases = list(re.finditer(r"(?m)^(#[\w.]++) = [^\n]*+\n", between))
    cut = len(between)
    # Each of the two runs counts upwards.
    following = None
    for alias in reversed(aliases):
        number = int(re.sub(r"\D", "", alias[1])[:9] or 0)
        if alias.end() != cut or (following is not None and number >= following):
            break
        cut, following = alias.start(), number
    closes_last = re.search(r"\n\} loc\([^\n]*+\n\Z", between[:cut])
    return start if closes_last else before + cut
