"""Commands that say what to change, and why work is serial: doctor, control-edges and loops."""

from __future__ import annotations

from typing import Annotated, Literal

from irlens.cli import options as o
from irlens.cli.output import report
from irlens.cli.parameters import Option
from irlens.ir import IrlensError

Level = Literal["warning", "note"]


def doctor(
    *,
    path: o.PathArgument = None,
    fail_on: Annotated[Level | None, Option(help="Exit with status 1 if a finding is this severe, or more.")] = None,
    prices: o.Prices,
    module: Annotated[
        str | None, Option("--module", "-m", metavar="NAME", help="Only this function or module. Default: all.")
    ] = None,
    stage: o.StageOption = None,
    batch: o.BatchOption = None,
    shown: o.Shown,
) -> None:
    """Say what to change, and at which line.

    Example: irlens doctor dump_dir --fail-on warning
    """
    from irlens.render import doctor as doctor_report

    dump = o.open_dump(path, prices.profile, batch)
    result = dump.doctor(module, stage, cost=prices.cost, device=prices.device)
    o.report_unreadable(dump)
    report(
        shown.as_json,
        lambda: doctor_report.as_json(result, dump.unreadable),
        lambda out: doctor_report.as_text(out, result, limit=shown.limit(doctor_report.NOTES)),
    )
    if any(fail_on == "note" or finding.severity == fail_on for finding in result.findings):
        raise SystemExit(1)
    if fail_on and (result.unexamined or (dump.unreadable and module is None)):
        raise IrlensError("the check is incomplete: some modules could not be read")
    if fail_on and result.failures:
        raise IrlensError("the check is incomplete: some rules could not finish")


def control_edges(*, path: o.PathArgument = None, prices: o.Prices, where: o.InGraph, shown: o.Shown) -> None:
    """List the control edges: why each is there, and what it costs.

    Example: irlens control-edges graph.pb
    """
    from irlens.render import control_edges as renderer

    graph = where.open(path, prices)
    shown.report(renderer, graph.control_edges(prices.cost), graph, rows=10)


def loops(*, path: o.PathArgument = None, prices: o.Prices, where: o.InGraph, shown: o.Shown) -> None:
    """List the loops: their trips, how many iterations overlap, and what limits that.

    Example: irlens loops dump_dir
    """
    from irlens.render import loops as renderer

    graph = where.open(path, prices)
    shown.report(renderer, graph.loops(prices.cost), graph, rows=10)
