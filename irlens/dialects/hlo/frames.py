"""The four tables that an HLO op's `stack_frame_id` points into."""

from __future__ import annotations

import re
from collections.abc import Mapping

from irlens.dialects.hlo.syntax import unquote, whole_number
from irlens.ir import SourceLine, Stack
from irlens.lazy import cached_property


def _numbers(row: str) -> dict[str, str]:
    """Of a row such as `{file_name_id=1 line=3}`."""
    return dict(re.findall(r"(\w++)\s*+=\s*+(\d++)", row))


class StackFrames:
    def __init__(self, tables: Mapping[str, str]) -> None:
        self._tables = tables
        self._stacks: dict[int, Stack] = {}

    @cached_property
    def _rows(self) -> dict[str, dict[int, str]]:
        rows: dict[str, dict[int, str]] = {}
        for name in ("FileNames", "FunctionNames", "FileLocations", "StackFrames"):
            lines = (line.strip().partition(" ") for line in self._tables.get(name, "").split("\n"))
            rows[name] = {whole_number(number): rest for number, _, rest in lines if number}
        return rows

    @cached_property
    def _parent_offset(self) -> int:
        # XLA prints each parent's id one too high, so that an outermost frame says 1. A 0 shows a printer that doesn't.
        return 0 if "parent_frame_id=0" in self._tables.get("StackFrames", "") else 1

    def stack(self, frame_id: int) -> Stack:
        if frame_id not in self._stacks:
            lines: dict[int, SourceLine | None] = {}
            at = frame_id
            while at in self._rows["StackFrames"] and at not in lines:
                frame = _numbers(self._rows["StackFrames"][at])
                lines[at] = self._line(whole_number(frame.get("file_location_id")))
                at = whole_number(frame.get("parent_frame_id")) - self._parent_offset
            self._stacks[frame_id] = tuple(line for line in lines.values() if line)
        return self._stacks[frame_id]

    def _line(self, location_id: int) -> SourceLine | None:
        place = _numbers(self._rows["FileLocations"].get(location_id, ""))
        file = self._rows["FileNames"].get(whole_number(place.get("file_name_id")))
        function = self._rows["FunctionNames"].get(whole_number(place.get("function_name_id")), "")
        return SourceLine(unquote(file), whole_number(place.get("line")), unquote(function)) if file else None
