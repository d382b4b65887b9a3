"""`irlens collectives`."""

from __future__ import annotations

from irlens.cli import options as o
from irlens.cli.sheets import ShownAsTable


def collectives(*, path: o.PathArgument = None, prices: o.Prices, where: o.InGraph, shown: ShownAsTable) -> None:
    """List what crosses between devices, and why.

    Example: irlens collectives dump_dir
    """
    from irlens.render import collectives as renderer

    graph = where.open(path, prices)
    shown.report(renderer, graph.collectives(prices.cost), graph, rows=20)
