"""A folded graph in words and in JSON, for the explorer and a picture alike."""

from __future__ import annotations

from irlens import units
from irlens.analysis.attribution.folding import Fold, Folded

ARROWS = "Arrows follow the forward pass. One that leads back, or that others imply, is left out."


def as_json(folded: Folded) -> dict[str, object]:
    names = [fold.scope for fold in folded.folds]
    return {
        "unit": folded.table.unit,
        "scopes": [
            {
                "name": fold.scope,
                "cost": fold.cost,
                "feeds": [names[head] for tail, head in folded.arrows if tail == at],
            }
            for at, fold in enumerate(folded.folds)
        ],
    }


def title(fold: Fold) -> str:
    return f"{fold.scope}/(rest)" if fold.is_rest else fold.scope


def cost(folded: Folded, fold: Fold) -> str:
    table = folded.table
    return f"{units.amount(fold.cost, table.unit)} {fold.cost / (table.total or 1):.0%}"


def left_out(folded: Folded) -> str:
    if not folded.left_out:
        return ""
    drawn, share = len(folded.folds), sum(fold.cost for fold in folded.left_out) / (folded.table.total or 1)
    return (
        f"showing the {drawn:,} most expensive of {drawn + len(folded.left_out):,} scopes; the others cost {share:.0%}"
    )
