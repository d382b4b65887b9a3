"""`irlens why`."""

from __future__ import annotations

from typing import Any

from irlens.analysis.paths.why import Why
from irlens.ir import CONTROL
from irlens.render import words
from irlens.render.control_edges import cause_json, sentence
from irlens.render.critical_path import steps_table
from irlens.render.document import Document


def as_json(result: Why) -> dict[str, Any]:
    return {
        "computation": result.computation,
        "first": result.first,
        "second": result.second,
        "ordered": result.ordered,
        "through": result.through,
        "reverse": result.reverse,
        "path": [step.name for step in result.path],
        "steps": [
            {"name": step.name, "kind": step.kind, "via": step.via, "source": words.source_json(step.source)}
            for step in result.path
        ],
        "control_edges": [cause_json(*edge) for edge in result.causes],
        "notes": result.notes,
    }


def as_text(out: Document, result: Why, *, limit: int | None) -> None:
    if not result.ordered:
        out.heading(f"{result.second} does not wait for {result.first}")
        opposite = f"It is the other way round: {result.first} waits for {result.second}."
        out.paragraph(opposite if result.reverse else "Neither depends on the other, so they could run at once.")
    else:
        out.heading(f"{result.second} waits for {result.first} through {result.through}")
        crossed = sum(step.via == CONTROL for step in result.path)
        out.paragraph(
            f"No path of data edges joins them. The path with the fewest control edges has {crossed}."
            if result.through == CONTROL
            else "It needs a value computed from that op's result."
        )
        out.gap()
        steps_table(out, result.path, limit)
        for reason in list(dict.fromkeys(sentence(cause) for _, _, cause in result.causes))[:limit]:
            out.gap()
            out.paragraph(f"⇢ {reason}.", hang=2)
    out.notes(result.notes)
