"""Phrases that several reports share."""

from __future__ import annotations

from irlens import units
from irlens.analysis.attribution.labels import Label, Labels
from irlens.analysis.execution.table import Table
from irlens.ir import Op, SourceLine
from irlens.render.document import Document
from irlens.render.spans import QUIET, SOURCE, Span

LEAST_MENTIONED = 0.005
_MOSTLY = 0.5


def source(line: SourceLine | None) -> Span:
    return Span(units.short_source(line) if line else "", SOURCE)


def basis(table: Table) -> str:
    """Where a report's figures come from."""
    if table.name == "ops" or table.device is None:
        return "Each working op counts 1."
    if table.name == "measured":
        estimated = table.estimated_share
        if estimated < LEAST_MENTIONED:
            return "Times are measured."
        start = "Times are mostly estimates" if estimated > _MOSTLY else "Times are measured"
        return f"{start}: {estimated:.0%} is estimated (~), for ops that the profiler does not time."
    return f"Times are estimates for {table.device.name}, {table.device.reason}."


def basis_after_figure(cost: str) -> str:
    """The short form of `basis`."""
    return {"time": " (estimated)", "measured": " (measured)"}.get(cost, "")


def scheduled(seconds: float, table: Table) -> str:
    least = "at least " if table.has_unknown else ""
    return f"In the order of its schedule, the device should take {least}{units.seconds(seconds)}."


def source_json(line: SourceLine | None) -> str | None:
    return str(line) if line else None


def left_out(out: Document, total: int, limit: int | None, noun: str, plural: str = "") -> None:
    if limit is not None and total > limit:
        more = units.count(total - limit, f"more {noun}", f"more {plural or noun + 's'}")
        out.line(Span(f"  and {more} (--all lists them)", QUIET))


def label_json(label: Label | None) -> dict[str, str | None]:
    return {"scope": (label and label.scope) or None, "phase": label.phase if label else None}


def scope(label: Label | None) -> Span:
    return Span(label.scope if label else "", QUIET)


def phase(labels: Labels, label: Label | None) -> Span:
    """Nothing in a program without a gradient, where every op is forward."""
    return Span(label.phase if label and labels.has_gradient else "", QUIET)


def whose(labels: Labels, op: Op) -> Span:
    """Scope and phase, to follow an op's name in a line."""
    label = labels.of(op)
    return Span("".join(f"  {part.text}" for part in (scope(label), phase(labels, label)) if part.text), QUIET)
