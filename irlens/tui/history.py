"""Where the user has been, for Back and Forward."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from irlens.tui.place import Place
    from irlens.tui.views.view import View


class Visit(NamedTuple):
    place: Place
    view: type[View]


class History:
    """Each method takes the visit that the user is about to leave."""

    def __init__(self) -> None:
        self._earlier: list[Visit] = []
        self._later: list[Visit] = []

    def remember(self, here: Visit) -> None:
        self._earlier.append(here)
        self._later.clear()

    def back(self, here: Visit) -> Visit | None:
        return _step(here, self._earlier, self._later)

    def forward(self, here: Visit) -> Visit | None:
        return _step(here, self._later, self._earlier)


def _step(here: Visit, ahead: list[Visit], behind: list[Visit]) -> Visit | None:
    if not ahead:
        return None
    behind.append(here)
    return ahead.pop()
