"""Which graph of a dump a question is about."""

from __future__ import annotations

from typing import NamedTuple

from irlens.dump import Program, Stage
from irlens.ir import IrlensError


class Choice(NamedTuple):
    """`computation` is None for the entry, and `device` for the one that the dump names."""

    program: Program
    stage: Stage
    computation: str | None = None
    inline: bool = True
    device: str | None = None
    batch: int | None = None
    """In place of the dump's batch size."""


def executed_stage(program: Program) -> Stage:
    """The stage whose ops the device ran."""
    last = program.default_stage if program.is_hlo else program.stages[-1]
    return next((stage for stage in program.stages if stage.name == "optimized"), last)


def not_compiled(program: Program) -> IrlensError:
    return IrlensError(f"{program.name} is a TensorFlow graph. Fusions are XLA's: compile it with jit_compile=True")
