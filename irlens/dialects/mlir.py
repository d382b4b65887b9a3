"""What the readers on `grammars/mlir.lark` share: its coarse tokens, joined and taken apart, and its strings."""

from __future__ import annotations

import re
from itertools import accumulate
from typing import Any

from lark import Token, Transformer, Tree

from irlens.formats.grammar import Grammar
from irlens.ir import Text

MOST_DEPTH = 100
STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_BRACKET = re.compile(rf"{STRING}|->|([(\[{{<])|([)\]}}>])")
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_ENTRY = re.compile(rf"({STRING}|[^\s=]*+)\s*+=?\s*+(.*)", re.DOTALL)
_ESCAPE = re.compile(rb"\\([0-9a-fA-F]{2}|.)")


class _BracketError(Exception):
    def __init__(self, at: Token, message: str) -> None:
        super().__init__(message)
        self.offset = at.start_pos or 0


class Joiner(Transformer[Token, Any]):
    """Makes one token of a term, a dictionary or a location, however deep it nests."""

    def term(self, tokens: list[Token]) -> Token:
        return _limited(_joined("TERM", tokens))

    def dictionary(self, tokens: list[Token]) -> Token:
        return _limited(_joined("DICTIONARY", tokens))

    def located(self, tokens: list[Token]) -> Token:
        return _joined("LOCATION", tokens)

    def nested(self, tokens: list[Token]) -> Token:
        return _joined("NESTED", tokens)

    def item(self, tokens: list[Token]) -> str:
        return "".join(tokens).strip()


def _joined(kind: str, tokens: list[Token]) -> Token:
    first, last = tokens[0], tokens[-1]
    if first is last:
        return first
    if _CLOSERS[first[-1]] != last:
        raise _BracketError(first, f"the bracket in '{first[-40:]}' is not closed")
    return Token(kind, "".join(tokens), start_pos=first.start_pos, end_pos=last.end_pos)


def _limited(token: Token) -> Token:
    if len(token) > 2 * MOST_DEPTH and sum(map(token.count, _CLOSERS)) > MOST_DEPTH:
        steps = (len(opening) - len(closing) for opening, closing in _BRACKET.findall(token))
        if max(accumulate(steps)) > MOST_DEPTH:
            raise _BracketError(token, f"an attribute or a type nests more than {MOST_DEPTH} deep, irlens's limit")
    return token


class MlirGrammar(Grammar):
    """Its builder is a `Joiner`, and `items` is one of its starts."""

    def parse(self, start: str, text: Text, begin: int, end: int, content: str | None = None) -> Any:
        try:
            return super().parse(start, text, begin, end, content)
        except _BracketError as error:
            raise text.error(begin + error.offset, str(error)) from None

    def fragment(self, start: str, content: str) -> Any | None:
        try:
            return super().fragment(start, content)
        except _BracketError:
            return None

    def items(self, bracketed: str) -> list[str]:
        """What commas part in `[a, b]`, or in any other brackets. Text that is no such list is one item."""
        held = bracketed.strip()[1:-1].strip()
        if "," not in held and "//" not in held:
            return [held] if held else []
        tree = self.fragment("items", held)
        return [held] if tree is None else list(filter(None, tree.children))

    def entries(self, dictionary: str) -> dict[str, str]:
        """The values of `{a = 1, b}`, still as text. That of a key that stands alone is empty."""
        matches = map(_ENTRY.fullmatch, self.items(dictionary))
        return {unquote(match[1]): match[2] for match in matches if match}


def aliases_in(file: Tree[Any]) -> dict[str, str]:
    """By name, in the order of the file."""
    written = (child.children for child in file.children if isinstance(child, Tree))
    lines = (line for each in written for line in (["".join(map(str, each))] if each[1:] else str(each[0]).split("\n")))
    pairs = (line.partition("=") for line in lines if line)
    return {name.strip(): value.strip() for name, _, value in pairs}


def types_in(types: Tree[Token]) -> tuple[str, ...]:
    """Of the grammar's rule `types`."""
    found: list[str] = []
    for token in types.children:
        if isinstance(token, Token) and token.type in ("TERM", "TENSORS"):
            found += token.split(", ") if token.type == "TENSORS" else [str(token)]
    return tuple(found)


def unquote(text: str) -> str:
    """The value of an MLIR string, in which `\\C3` is a byte."""
    if not text.startswith('"'):
        return str(text)
    if "\\" not in text:
        return text[1:-1]
    return _ESCAPE.sub(_byte, text[1:-1].encode()).decode(errors="backslashreplace")


def _byte(escape: re.Match[bytes]) -> bytes:
    if len(escape[1]) == 2:
        return bytes.fromhex(escape[1].decode())
    return {b"n": b"\n", b"t": b"\t"}.get(escape[1], escape[1])
