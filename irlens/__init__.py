"""Explore TensorFlow GraphDefs, TFG MLIR and XLA HLO. Start at `load`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from irlens.reported import Medium, Reported, Shareable, Tabular

if TYPE_CHECKING:
    from irlens.api import Dump, Graph, load
    from irlens.capture import export
    from irlens.ir import IrlensError

__all__ = ["Dump", "Graph", "IrlensError", "export", "load"]
_HOMES = {"export": "irlens.capture", "IrlensError": "irlens.ir"}


def _show_as(result: Reported, medium: Medium) -> str:
    from irlens.render.results import show_as

    return show_as(result, medium)


def _records_of(result: Tabular) -> list[dict[str, Any]]:
    from irlens.render.results import records_of

    return records_of(result)


def _write_page(file: Any, *, everything: bool, **choices: Any) -> None:
    from irlens.render.report.contents import Contents
    from irlens.render.report.writing import write_page

    write_page(file, Contents(**choices), everything=everything)


Reported.show_as = _show_as
Shareable.write_page = _write_page
Tabular.records_of = _records_of


def __getattr__(name: str) -> Any:
    """Imports late, so that the command starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'irlens' has no attribute '{name}'")
    return getattr(import_module(_HOMES.get(name, "irlens.api")), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
