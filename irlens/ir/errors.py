"""The one error that users see, and the places in a file that it points at."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

_EXCERPT_WIDTH = 100


class Location(NamedTuple):
    """A place in an IR file. Binary files have no lines, so `line` and `column` are 0."""

    file: str
    line: int = 0
    column: int = 0
    excerpt: str = ""
    caret: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.line else self.file


class Text(NamedTuple):
    """The content of an IR file, under the name that messages call it by."""

    file: str
    content: str
    generated: bool = False
    """Printed by irlens from a binary file, so that its lines are not the file's."""
    lines_before: int = 0
    """In its file, if it is only a piece of that."""

    def locate(self, offset: int) -> Location:
        if self.generated:
            return Location(self.file)
        start = self.content.rfind("\n", 0, offset) + 1
        left = max(start, offset - _EXCERPT_WIDTH // 2)
        excerpt = self.content[left : left + _EXCERPT_WIDTH].partition("\n")[0]
        line = self.lines_before + self.content.count("\n", 0, start) + 1
        return Location(self.file, line, offset - start + 1, excerpt, offset - left)

    def error(self, offset: int, message: str) -> IrlensError:
        return IrlensError(message, self.locate(offset))

    def cut_short(self, what: str) -> IrlensError:
        return self.error(len(self.content.rstrip()), f"the file is cut short: {what}")


class IrlensError(Exception):
    """Bad input or a question that cannot be answered, in words meant for the user."""

    def __init__(self, message: str, location: Location | None = None) -> None:
        super().__init__(f"{location}: {message}" if location else message)
        self.message = message
        self.location = location


def _listed(names: Collection[str], most: int = 8) -> str:
    shown = list(names)[:most]
    return ", ".join(shown) + (f" and {len(names) - most} more" if len(names) > most else "")


def nearest(wanted: str, names: Iterable[str]) -> str:
    """A sentence that offers the names most like `wanted`."""
    import difflib
    import heapq

    known = list(dict.fromkeys(names))
    if not known:
        return "There are none."
    lowered = wanted.lower()
    pairs = {lowered[i : i + 2] for i in range(len(lowered) - 1)}
    # difflib is too slow for 100,000 names, so shared letter pairs pick its candidates.
    candidates = heapq.nlargest(200, known, key=lambda name: (sum(p in name.lower() for p in pairs), -len(name)))

    def likeness(name: str) -> float:
        parts = {name, name.rpartition("/")[2], name.rpartition(".")[2]}
        return max(difflib.SequenceMatcher(None, lowered[:200], part.lower()[:200]).ratio() for part in parts)

    close = [name for name in sorted(candidates, key=likeness, reverse=True)[:5] if likeness(name) >= 0.6]
    return f"Nearest: {', '.join(close)}." if close else f"There are: {_listed(known)}."


def choose(what: str, wanted: str, names: Collection[str]) -> str:
    """The name that is `wanted`, or the only one that `wanted` is a part of."""
    if wanted in names:
        return wanted
    bare = wanted.removeprefix("%").removeprefix("@")
    if bare in names:
        return bare
    matches = [name for name in names if bare in name] or [name for name in names if bare.lower() in name.lower()]
    endings = [name for name in matches if name.endswith((f".{bare}", f"/{bare}", f"_{bare}"))]
    whole = [name for name in endings if not name.endswith(f"_{bare}")]
    for group in (matches, whole, endings if what == "stage" else []):
        if len(group) == 1:
            return group[0]
    if matches:
        raise IrlensError(f"'{wanted}' matches more than one {what}: {_listed(matches)}.")
    raise IrlensError(f"no {what} is named '{wanted}'. {nearest(bare, names)}")
