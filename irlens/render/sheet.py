"""A result as one table of plain values, for CSV and for pandas."""

from __future__ import annotations

import csv
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from irlens.render.spans import printable

# A spreadsheet reads a cell that starts with one of these as a formula. Some take the full-width forms too.
_FORMULA_SIGNS = tuple("=+-@＝＋－＠")


class Sheet(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    notes: Sequence[str]

    @staticmethod
    def of(columns: Sequence[str], objects: Iterable[Mapping[str, Any]], notes: Sequence[str]) -> Sheet:
        """From a list in a report's JSON."""
        return Sheet(columns, [[each[column] for column in columns] for each in objects], notes)

    def records(self) -> list[dict[str, Any]]:
        """A second column with one name gets `_2` after it, and so on."""
        keys: dict[str, None] = {}
        for column in self.columns:
            key, number = column, 1
            while key in keys or (number > 1 and key in self.columns):
                number += 1
                key = f"{column}_{number}"
            keys[key] = None
        return [dict(zip(keys, row)) for row in self.rows]

    def csv(self) -> str:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in (self.columns, *self.rows))
        return text.getvalue()


def _cell(value: Any) -> object:
    match value:
        case bool():
            return "true" if value else "false"
        case float() if not math.isfinite(value):
            return None
        case list() | tuple():
            return _cell(",".join(value))
        case str():
            is_formula = value.lstrip().startswith(_FORMULA_SIGNS) or value.lstrip(" ").startswith(("\t", "\r"))
            return f"'{printable(value)}" if is_formula else printable(value)
    return value
