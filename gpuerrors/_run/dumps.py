"""The settings that make the driver write a small dump, and where to find it afterwards."""

import ctypes
import glob
import os
import re
from collections.abc import Mapping
from contextlib import suppress

_ENABLE = "CUDA_ENABLE_COREDUMP_ON_EXCEPTION"
_FILE = "CUDA_COREDUMP_FILE"
FLAGS = "CUDA_COREDUMP_GENERATION_FLAGS"
_DRIVERS_OWN_FILE = "core_%t_%h_%p.nvcudmp"
# Never skip_abort: with it, the first synchronisation after a fault succeeds, and returns data.
_LIGHTWEIGHT = (
    "skip_nonrelocated_elf_images,skip_global_memory,skip_shared_memory,skip_local_memory"
)
_OLD_LIGHTWEIGHT = "CUDA_ENABLE_LIGHTWEIGHT_COREDUMP"
# By the CUDA version that a driver supports. 535 has no flags, and 550 warns about the last.
_HAS_FLAGS, _HAS_CONSTBANK_FLAG = 12040, 12080


def armed(environment: Mapping[str, str], folder: str, *, is_kept: bool) -> dict[str, str]:
    """Whatever the user has set wins."""
    ours = {_ENABLE: "1", _FILE: os.path.join(folder, "core_%h_%p"), "PYTHONFAULTHANDLER": "1"}
    if environment.get(_ENABLE) == "1" and not is_kept:
        ours[_FILE] = _DRIVERS_OWN_FILE  # they asked for a dump, so it is not ours to remove
    version = _driver_version()
    ours[FLAGS] = _LIGHTWEIGHT + ",skip_constbank_memory" * (version >= _HAS_CONSTBANK_FLAG)
    if version < _HAS_FLAGS:  # or it would dump all GPU memory
        ours[_OLD_LIGHTWEIGHT] = "1"
    return {**ours, **environment}


def _driver_version() -> int:
    """0 where there is no driver to ask, as outside the container that the command will start."""
    version = ctypes.c_int()
    with suppress(OSError, AttributeError):
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    return version.value


def existing(environment: Mapping[str, str]) -> dict[str, float]:
    """Each file that has a dump's name, with its time, oldest first."""
    files = glob.glob(re.sub(r"%[a-z]", "*", glob.escape(environment[_FILE])))
    times = {file: os.path.getmtime(file) for file in files if os.path.isfile(file)}
    return dict(sorted(times.items(), key=lambda item: item[1]))
