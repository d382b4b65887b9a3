"""The ranks of one Slurm or MPI job, each under its own `irlens capture`, that share a directory."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, TypeVar

from irlens.dump.manifest import Manifest

FOLDER = re.compile(r"rank-(\d+)")
# Each launcher's variables for the rank and for the number of ranks. `mpirun` inside a Slurm job keeps Slurm's too.
_LAUNCHERS = (
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("PALS_RANKID", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_NTASKS"),
    ("PMIX_RANK", "PMIX_SIZE"),
)
_JOB = (
    "SLURM_JOB_ID",
    "SLURM_RESTART_COUNT",
    "PMIX_NAMESPACE",
    "OMPI_MCA_ess_base_jobid",
    "PMI_JOBID",
    "PALS_APID",
)
_Value = TypeVar("_Value")


class Rank(NamedTuple):
    job: str
    """Equal for all ranks of a job."""
    number: int

    @property
    def folder(self) -> str:
        return f"rank-{self.number}"


def rank_in(environment: Mapping[str, str]) -> Rank | None:
    for rank, size in _LAUNCHERS:
        if environment.get(rank, "").isdecimal():
            # Under `mpirun`, the ranks on the first host are in no Slurm step, and the others are.
            by_srun = rank == "SLURM_PROCID"
            names = (*_JOB, size, *(["SLURM_STEP_ID"] if by_srun else []))
            job = " ".join(f"{name}={environment[name]}" for name in names if name in environment)
            return None if environment.get(size) == "1" else Rank(job or rank, int(environment[rank]))
    return None


def merged(manifests: Mapping[int, Manifest]) -> Manifest:
    """The manifest of the whole directory, in which each name starts with its rank's folder."""
    first = manifests[min(manifests)]
    whole = Manifest(
        format=first.format,
        irlens=first.irlens,
        command=first.command,
        only=first.only,
        profiled=first.profiled,
        job=first.job,
        frameworks=first.frameworks,
        cores=first.cores,
        ranks=sorted(manifests),
    )
    for number in whole.ranks:
        _add(whole, manifests[number], f"rank-{number}")
    return whole


def _add(whole: Manifest, part: Manifest, folder: str) -> None:
    def inside(name: str) -> str:
        return folder if name == "." else f"{folder}/{name}"

    def keyed(by_name: Mapping[str, _Value]) -> dict[str, _Value]:
        return {inside(name): value for name, value in by_name.items()}

    whole.exit_status = whole.exit_status or part.exit_status
    whole.devices = list(dict.fromkeys([*whole.devices, *part.devices]))
    whole.not_captured += [f"{missed} ({folder})" for missed in part.not_captured]
    whole.first_call = part.first_call | whole.first_call
    whole.pipelines += [pipeline for pipeline in part.pipelines if pipeline not in whole.pipelines]
    whole.captured |= keyed(part.captured)
    whole.files |= keyed(part.files)
    whole.checksums |= keyed(part.checksums)
    whole.compile_seconds |= keyed(part.compile_seconds)
    whole.no_reasons |= keyed(part.no_reasons)
    whole.layers |= keyed(part.layers)
    whole.xla_messages += [replace(each, module=each.module and inside(each.module)) for each in part.xla_messages]
    for trace in part.traces:
        module = trace.module and inside(trace.module)
        whole.traces.append(replace(trace, module=module, process=inside(trace.process), hlo=[*map(inside, trace.hlo)]))
