"""`irlens control-edges`, and the reason for a control edge wherever else one is shown."""

from __future__ import annotations

from typing import Any

from irlens import units
from irlens.analysis.paths.control_edges import ControlEdge, ControlEdges
from irlens.analysis.runtime.causes import Cause, Reason
from irlens.render import words
from irlens.render.document import Document
from irlens.render.spans import CONTROL_EDGE, NAME, QUIET, Span

_SENTENCES = {
    Reason.READ_AFTER_WRITE: "read after write on '{variable}': {later} uses the value that {earlier} stored. This is a true "
    "dependency: without it the program would compute something else",
    Reason.WRITE_AFTER_READ: "write after read on '{variable}': {later} must not overwrite it before {earlier} has read it",
    Reason.WRITE_AFTER_WRITE: "write after write on '{variable}': {earlier} and {later} update it in program order",
    Reason.READ_AFTER_READ: "{earlier} and {later} only read '{variable}', but TensorFlow orders all uses of a table",
    Reason.SIDE_EFFECTS: "unrelated side effects: {earlier} and {later} share no variable, but TensorFlow keeps all stateful "
    "ops in program order",
    Reason.COMPLETION: "a function's results wait for its side effects, here {earlier}",
    Reason.STRUCTURE: "control flow: it keeps the op inside its loop, branch or call",
    Reason.EXPLICIT: "no variable explains it: the program (tf.control_dependencies) or Grappler asked for this order",
    Reason.COMPILER: "XLA added it, and does not record why; usually to reuse a buffer in place, or to order collectives",
    Reason.BLOCKING: "XLA marked {blocker} synchronous, so it waits for all that is scheduled before it, "
    "and holds up all that comes after",
}


def sentence(cause: Cause) -> str:
    names = {"earlier": cause.earlier.name, "later": cause.later.name, "blocker": cause.blocker and cause.blocker.name}
    text = _SENTENCES[cause.reason].format(variable=cause.variable, **names)
    return f"{text}. They act outside the graph, so the order may matter" if cause.may_matter_outside else text


def cause_json(source: str, target: str, cause: Cause) -> dict[str, Any]:
    return {
        "from": source,
        "to": target,
        "reason": cause.reason.value,
        "variable": cause.variable,
        "explanation": sentence(cause),
    }


def as_json(result: ControlEdges) -> dict[str, Any]:
    return {
        "computation": result.computation,
        "cost": result.cost,
        "unit": result.unit,
        "edges": [
            {
                **cause_json(edge.source.name, edge.target.name, edge.cause),
                "implied": edge.implied,
                "saving": edge.saving,
                "chain_saving": edge.chain_saving,
                "source": words.source_json(edge.line),
            }
            for edge in result.edges
        ],
        "notes": result.notes,
    }


def _effect(edge: ControlEdge, unit: str) -> str:
    if edge.implied:
        effect = "Other edges imply it."
    elif edge.saving:
        effect = f"Without it, the path is {units.amount(edge.saving, unit)} shorter."
    else:
        effect = "Without it, the path is no shorter."
    if edge.chain_saving <= edge.saving * (1 + 1e-9):
        return effect
    chain = "on this variable" if edge.cause.resource else "with this reason"
    return f"{effect} Without all the edges {chain}, the path is {units.amount(edge.chain_saving, unit)} shorter."


def as_text(out: Document, result: ControlEdges, *, limit: int | None) -> None:
    edges, table = result.edges, result.table
    out.heading(f"{units.count(len(edges), 'control edge')} in {table.dag.computation.name}")
    if edges:
        implied, costly = sum(edge.implied for edge in edges), sum(edge.saving > 0 for edge in edges)
        lengthening = units.count(costly, "edge lengthens", "edges each lengthen")
        out.paragraph(f"Other edges imply {implied:,} of them. {lengthening} the critical path. {words.basis(table)}")
    for edge in edges[:limit]:
        out.gap()
        place = words.source(edge.line)
        out.line(
            Span(edge.source.name, NAME),
            Span(" ⇢ ", CONTROL_EDGE),
            Span(edge.target.name, NAME),
            "  " if place.text else "",
            place,
            target=edge.target,
        )
        out.paragraph(f"Why: {sentence(edge.cause)}.", indent=2, hang=5)
        out.paragraph(_effect(edge, table.unit), indent=2, style=QUIET)
    words.left_out(out, len(edges), limit, "edge")
    out.notes(table.notes)
