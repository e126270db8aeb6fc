"""Fetches the log of a failed compilation."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

from gpuerrors._core.particulars import Completion
from gpuerrors._recognise.build_log import decoded, with_log


def watch_call(bindings: ModuleType, function: str, arguments: Sequence[Any]) -> Completion | None:
    if function != "nvrtcCompileProgram":
        return None
    return lambda info: with_log(info, _log(bindings, arguments[0]))


def _log(bindings: ModuleType, program: object) -> str:
    log = bytearray(bindings.nvrtcGetProgramLogSize(program)[1])
    bindings.nvrtcGetProgramLog(program, log)
    return decoded(log)
