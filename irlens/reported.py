"""What lets a result print as its report, although the layers that make results know nothing of reports."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, Literal

Medium = Literal["text", "html"]


class Reported:
    """A dataclass that derives from it needs `repr=False`. The package supplies `show_as`, from `render.results`."""

    show_as: ClassVar[Callable[[Reported, Medium], str]]

    def __repr__(self) -> str:
        return Reported.show_as(self, "text")

    def _repr_html_(self) -> str:
        return Reported.show_as(self, "html")


class Shareable:
    """What a page can be made of. The package supplies `write_page`, from `render.report`."""

    write_page: ClassVar[Callable[..., None]]


class Tabular:
    """A result that is one table. The package supplies `records_of`, from `render.results`."""

    records_of: ClassVar[Callable[[Tabular], list[dict[str, Any]]]]

    def records(self) -> list[dict[str, Any]]:
        """The rows of `--csv`, as plain values that `pandas.DataFrame` takes."""
        return Tabular.records_of(self)
