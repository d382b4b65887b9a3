"""The values of an op's attributes."""

from __future__ import annotations

import math
import re
import struct

from irlens.dialects.mlir import STRING, unquote
from irlens.dialects.stablehlo.syntax import grammar

SYMBOL = re.compile(rf"@([\w.$\-]++|{STRING})")
_DENSE = re.compile(r"dense<([^<>]*+)>\s*+:\s*+tensor<((?:\d{1,9}x)*+)")
_NUMBER = re.compile(r"(?<![\w.])-?\d{1,18}")
_MOST_NUMBERS = 1 << 20


def items(value: str) -> list[str]:
    """Of `[a, b]` or `tuple<a, b>`."""
    opening = re.search(r"[\[<]", value)
    return grammar().items(value[opening.start() :]) if opening else []


def fields(value: str) -> dict[str, str]:
    """Of `#stablehlo.dot<a = [1], b = [0]>`, or of a dictionary."""
    opening = re.search("[<{]", value)
    return grammar().entries(value[opening.start() :]) if opening else {}


def numbers(value: str) -> list[int]:
    """The integers of a list, an `array<...>` or a `dense<...>`, flat. A dense one may give one value for all, or bytes."""
    if not (dense := _DENSE.match(value)):
        return [int(number) for number in _NUMBER.findall(value)]
    count = min(math.prod(map(int, dense[2].split("x")[:-1])), _MOST_NUMBERS)
    if packed := re.fullmatch(r'"0x((?:[0-9a-fA-F]{16})*+)"', dense[1]):
        listed = [number for (number,) in struct.iter_unpack("<q", bytes.fromhex(packed[1]))]
    else:
        listed = [int(number) for number in _NUMBER.findall(dense[1])]
    return listed * count if len(listed) == 1 else listed


def rows(value: str) -> list[list[int]]:
    """Of a dense matrix."""
    dense, flat = _DENSE.match(value), numbers(value)
    width = int(dense[2].split("x")[-2]) if dense and dense[2] else 0
    return [flat[at : at + width] for at in range(0, len(flat), width)] if width else []


def symbol_in(text: str) -> str:
    match = SYMBOL.search(text)
    return unquote(match[1]) if match else ""
