"""Which module a question is about when the user names none, or names a function; and the words for why."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from irlens import units
from irlens.dump import Catalog, Program
from irlens.dump.functions import Role
from irlens.ir import IrlensError
from irlens.subject.choosing import not_compiled
from irlens.subject.functions import Functions
from irlens.subject.ranking import Ground

_GROUNDS = {
    Ground.MEASURED: "the most op time in the profile",
    Ground.MEASURED_WITHOUT_HELPERS: "the most op time in the profile, apart from helpers",
    Ground.ESTIMATED: "the most estimated work",
    Ground.ESTIMATED_AMONG_LIKELIEST: "the most estimated work among the largest modules",
    Ground.LARGEST: "the largest file, since no time could be estimated",
}


def whole_saved_model(catalog: Catalog, program: Program) -> Program:
    """The module that a signature was cut from. Any other module is itself."""
    return next((whole for whole in catalog.programs if program in whole.signatures.values()), program)


def first_with_stage(programs: Sequence[Program], stage: str | None) -> Program:
    return next((program for program in programs if program.has_stage(stage)), programs[0])


def first_that_fits(functions: Functions, program: Program, fits: Callable[[Program], bool]) -> Program | None:
    """The most expensive such module of this one's function."""
    group = functions.group_of(program)
    return functions.best_of(group, fits) if group else None


def examined(functions: Functions, programs: Sequence[Program]) -> list[Program]:
    """A SavedModel is its signatures, and a trace that never ran is left out if another of its function did."""

    def is_unused(program: Program) -> bool:
        group = functions.group_of(program)
        return bool(group and group.roles[program] is Role.NEVER_RAN and group.was_called)

    parts = [part for program in programs for part in list(program.signatures.values()) or [program]]
    return parts if len(parts) == 1 else [program for program in parts if not is_unused(program)]


def why_main(functions: Functions, program: Program) -> str:
    """Why this module answers a question that named none. Empty if there was nothing to choose from."""
    ranking = functions.main
    if len(ranking.programs) == 1:
        return "the SavedModel's only signature" if functions.is_signature(program) else ""
    if program is not ranking.programs[0]:
        return "the main module cannot answer this"
    if len(functions.groups) == 1:
        return why_of_function(functions, program)
    among = units.count(len(functions.groups), "function")
    if ranking.ground is Ground.ONLY_CANDIDATE:
        return f"of {among}, the others are helpers or never ran"
    left_out = ranking.ground in (Ground.ESTIMATED, Ground.ESTIMATED_AMONG_LIKELIEST) and functions.has_known_helpers
    return f"of {among}, it has {_GROUNDS[ranking.ground]}{', apart from helpers' if left_out else ''}"


def why_of_function(functions: Functions, program: Program) -> str:
    """Why this module stands for its function. Empty if it is the only one."""
    group = functions.group_of(program)
    if group is None or len(group.roles) == 1:
        return ""
    ranking, among = functions.within(group), f"of its {len(group.roles):,} modules"
    if program is not ranking.programs[0]:
        return f"{among}, the first that can answer this"
    if ranking.ground is not Ground.ONLY_CANDIDATE:
        return f"{among}, this has {_GROUNDS[ranking.ground]}"
    if Role.CLUSTER in group.roles.values():
        return "its XLA clusters are parts of this graph"
    return f"{among}, this is the one that ran"


def passed_over_notes(chosen: Program, failures: Mapping[Program, IrlensError]) -> list[str]:
    """For the broken modules, any of which might have been the main one."""
    return [
        f"passed over a {'larger ' if program.default_stage.size > chosen.default_stage.size else ''}module: {error}"
        for program, error in failures.items()
        if error.location and program is not chosen
    ]


def unused_trace_notes(functions: Functions, program: Program) -> list[str]:
    group = functions.group_of(program)
    if group is None or group.roles[program] is not Role.NEVER_RAN or not group.was_called:
        return []
    return [f"{program.name} is a trace that never ran; {functions.within(group).programs[0].name} ran"]


def compiled_instead(functions: Functions, program: Program, *, any_function: bool) -> Program:
    """The HLO for a question about XLA that was put to a TensorFlow graph."""
    if found := first_that_fits(functions, program, lambda other: other.is_hlo):
        return found
    others = (other for other in functions.main.programs if other.is_hlo) if any_function else ()
    if found := next(iter(others), None):
        return found
    raise not_compiled(program)
