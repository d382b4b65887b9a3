"""Chooses the best record of a module's memory, and sets it against the device."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from irlens.analysis.memory.lifetimes import Lifetimes
from irlens.analysis.memory.occupancy import Occupancy, estimate, from_assignment, from_message
from irlens.dump.records import buffer_assignment, lack_of_memory

if TYPE_CHECKING:
    from irlens.analysis.memory.report import Memory
    from irlens.subject.subject import Subject

# The share of a GPU's memory that JAX takes for itself, unless it is told otherwise.
_JAX_SHARE = 0.75


def occupancy_of(subject: Subject) -> Occupancy:
    lifetimes = cache(lambda: Lifetimes(subject.flow))
    if message := subject.program.out_of_memory:
        return from_message(message, lifetimes())
    assignment = buffer_assignment(subject.program, subject.stage) if subject.choice.computation is None else None
    if assignment and (assignment.schedule or subject.module.dialect.is_scheduled(subject.module)):
        return from_assignment(subject.module, assignment, lifetimes)
    found = estimate(lifetimes())
    if assignment:  # without an order of the ops, only its total can be used
        found.allocated_bytes = from_assignment(subject.module, assignment, lifetimes).allocated_bytes
    found.notes += subject.batch_notes
    return found


def comparable(old: Subject, new: Subject) -> tuple[Occupancy, Occupancy]:
    """XLA's figures where both sides have them, and otherwise the estimate for both."""
    if old.occupancy.basis == new.occupancy.basis:
        return old.occupancy, new.occupancy
    return estimate(old.occupancy.lifetimes()), estimate(new.occupancy.lifetimes())


def capacity_of(subject: Subject) -> int | None:
    message = subject.program.out_of_memory
    return message.capacity if message and not subject.choice.device else subject.device.capacity


def ran_out(subject: Subject) -> bool:
    """Whether XLA said so, of the device that is asked about."""
    program = subject.program
    said = program.out_of_memory or lack_of_memory(program)
    return bool(said) and not subject.choice.device and subject.choice.computation is None


def memory_of(subject: Subject) -> Memory:
    from irlens.analysis.memory.owners import Owners
    from irlens.analysis.memory.report import Memory

    occupancy, capacity = subject.occupancy, capacity_of(subject)
    owners = Owners(occupancy, subject.table("ops"))
    notes = occupancy.notes
    is_jax_on_gpu = subject.device.family == "gpu" and subject.module.name.startswith(("jit_", "pjit_", "pmap_"))
    if capacity and is_jax_on_gpu and _JAX_SHARE * capacity < occupancy.needed_bytes <= capacity:
        notes += (f"JAX takes only {_JAX_SHARE:.0%} of a GPU's memory unless XLA_PYTHON_CLIENT_MEM_FRACTION is higher",)
    return Memory(
        occupancy.basis,
        occupancy.allocated_bytes,
        occupancy.peak_bytes,
        occupancy.steps[occupancy.peak_step] if occupancy.steps else None,
        tuple(map(owners.of, occupancy.at(occupancy.peak_step))),
        occupancy.live if occupancy.steps else [],
        notes,
        capacity,
        subject.device.name if capacity and capacity == subject.device.capacity else None,
        ran_out(subject),
        occupancy.is_partial or bool(subject.module.fragment_notes),
    )
