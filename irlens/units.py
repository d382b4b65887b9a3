"""Numbers, sizes, ops and source lines as people read them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from irlens.ir import Op, SourceLine


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def _scaled(value: float, step: int, units: tuple[str, ...]) -> str:
    power = 0
    while abs(value) >= step - 0.5 and power < len(units) - 1:
        value, power = value / step, power + 1
    return f"{value:.3g} {units[power]}" if abs(value) < 999.5 else f"{value:,.0f} {units[power]}"


def size(number: float) -> str:
    return _scaled(number, 1024, ("B", "KiB", "MiB", "GiB", "TiB"))


def seconds(value: float) -> str:
    return _scaled(value * 1e9, 1000, ("ns", "µs", "ms", "s")) if value else "0"


def amount(value: float, unit: str) -> str:
    if unit != "ops":
        return seconds(value)
    return count(round(value), "op") if abs(value - round(value)) < 0.05 else f"{value:,.1f} ops"


def flops(number: float) -> str:
    return _scaled(number, 1000, ("FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP", "PFLOP"))


def short_source(line: SourceLine) -> str:
    """The file without its folders."""
    file = line.file.replace("\\", "/").rpartition("/")[2]
    return f"{file}:{line.line}"


def mention(op: Op) -> str:
    """An op as a sentence names it: by its kind and its line, or without a line, by its name."""
    line = op.source
    # tf.debugging wraps its Assert in a conditional.
    kind = "Assert" if op.traits.branch and op.name.endswith("/AssertGuard") else op.kind
    if line:
        return f"{kind} at {short_source(line)}"
    return op.name if op.kind in op.name else f"{op.kind} {op.name}"


def some(names: Sequence[str], most: int = 4) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def mention_all(ops: Iterable[Op]) -> str:
    return some(list(dict.fromkeys(map(mention, ops))))
