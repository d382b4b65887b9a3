"""`irlens width`."""

from __future__ import annotations

from typing import Any

from irlens import units
from irlens.analysis.paths.width import Width
from irlens.render import words
from irlens.render.document import Document
from irlens.render.spans import NAME, QUIET, Span


def as_json(result: Width) -> dict[str, Any]:
    return {
        "computation": result.computation,
        "width": result.width,
        "counted": result.counted,
        "only": result.only,
        "ops": result.ops,
        **({} if result.chains is None else {"chains": result.chains}),
        "notes": result.notes,
    }


def as_text(out: Document, result: Width, *, limit: int | None) -> None:
    out.heading(f"Width of {result.computation}: {result.width:,}")
    counted = units.count(result.counted, f"{' or '.join(result.only) or 'working'} op")
    out.paragraph(
        f"Of {counted}, at most {result.width:,} could run at once. That is what the graph allows, not what a "
        "device delivers."
    )
    out.gap()
    ops = result.members[:limit]
    rows = [(Span(op.name, NAME), op.kind, str(op.shape or ""), words.source(op.source)) for op in ops]
    out.table(("op", "kind", "shape", "source"), rows, targets=ops)
    words.left_out(out, result.width, limit, "op")
    if result.chains is not None:
        out.heading(f"Proof: {units.count(len(result.chains), 'chain holds', 'chains hold')} every counted op")
        out.paragraph("Each op of a chain waits for the one before it, so no two ops of one chain run at once.")
        for number, chain in enumerate(result.chains[:limit], 1):
            shown = chain if limit is None or len(chain) <= 8 else (*chain[:6], f"({len(chain) - 7:,} more)", chain[-1])
            out.line(Span(f"  {number:>3}  ", QUIET), " → ".join(shown))
        words.left_out(out, len(result.chains), limit, "chain")
    out.notes(result.notes)
