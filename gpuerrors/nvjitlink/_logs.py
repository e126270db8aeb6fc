"""Fetches the log of a failed call."""

import ctypes
import os
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from gpuerrors._core.particulars import Completion
from gpuerrors._environment.loaded import already_loaded
from gpuerrors._recognise.build_log import decoded, with_log


def watch_call(bindings: ModuleType, function: str, arguments: Sequence[Any]) -> Completion | None:
    if function == "create":
        return lambda info: with_log(info, _option_log(arguments[1]))
    if function not in ("add_data", "add_file", "complete"):
        return None
    handle, data = arguments[0], arguments[2] if function == "add_data" else None
    earlier = _log(bindings, handle)
    return lambda info: with_log(
        info,
        _log(bindings, handle).removeprefix(earlier),
        decoded(data) if isinstance(data, bytes | bytearray) else None,
    )


def _log(bindings: ModuleType, handle: int) -> str:
    """Everything since the linker was created."""
    log = bytearray(bindings.get_error_log_size(handle) + 1)
    bindings.get_error_log(handle, log)
    return decoded(log)


def _option_log(options: list[str | bytes]) -> str:
    """Why it refuses these options. The bindings drop the handle that holds that log."""
    linker = already_loaded("libnvJitLink.so.13") or already_loaded("libnvJitLink.so.12")
    if linker is None:
        return ""
    handle, size = ctypes.c_void_p(), ctypes.c_size_t()
    words = (ctypes.c_char_p * len(options))(*map(os.fsencode, options))
    linker.nvJitLinkCreate(ctypes.byref(handle), len(options), words)
    if not handle:
        return ""
    linker.nvJitLinkGetErrorLogSize(handle, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value + 1)
    linker.nvJitLinkGetErrorLog(handle, log)
    linker.nvJitLinkDestroy(ctypes.byref(handle))
    return decoded(log.value)
