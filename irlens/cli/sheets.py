"""`--csv`, for the commands whose answer is one table."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Annotated, Any, Protocol, cast

from irlens.cli import options as o
from irlens.cli import output
from irlens.cli.parameters import Option
from irlens.ir import IrlensError

if TYPE_CHECKING:
    from irlens.api import Graph
    from irlens.render.sheet import Sheet


class _SheetRenderer(Protocol):
    def as_sheet(self, result: Any, /) -> Sheet: ...


class ShownAsTable(o.Shown):
    as_csv: Annotated[bool, Option("--csv", help="Print every row as CSV.")] = False

    def __init__(self, **values: Any) -> None:
        super().__init__(**values)
        if self.as_csv and self.as_json:
            raise IrlensError("--csv and --json are two formats; choose one")

    def report(self, renderer: o.Renderer[o.R], result: o.R, graph: Graph | None = None, *, rows: int = o.ROWS) -> None:
        if not self.as_csv:
            super().report(renderer, result, graph, rows=rows)
            return
        sheet = cast(_SheetRenderer, renderer).as_sheet(result)
        text = sheet.csv()
        for note in sheet.notes:
            output.notice(note)
        sys.stdout.write(text)
