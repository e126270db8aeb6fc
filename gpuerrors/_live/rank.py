"""This process's place in a distributed job, as launchers announce it."""

import os
from collections.abc import Mapping

from gpuerrors import _registry

_RANK = ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID")
_SIZE = ("WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", "SLURM_NTASKS")


def _first_number(
    variables: tuple[str, ...], environment: Mapping[str, str] = os.environ
) -> int | None:
    for variable in variables:
        if (value := environment.get(variable, "")).isdecimal():
            return int(value)
    return None


def rank(environment: Mapping[str, str] = os.environ) -> int | None:
    return _first_number(_RANK, environment)


def world_size() -> int:
    joined = (framework.world_size() for framework in _registry.frameworks())
    return next(filter(None, joined), None) or _first_number(_SIZE) or 1
