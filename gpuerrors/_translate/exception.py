"""Decides whether an exception reports a GPU failure, or merely quotes one."""

import re
import traceback

from gpuerrors import _registry
from gpuerrors._core.compose import per_class
from gpuerrors._frameworks.framework import Framework
from gpuerrors._model import Info
from gpuerrors._recognise import text

# JAX raises some of XLA's statuses as ValueError.
_XLA_STATUS = re.compile(r"(?:RESOURCE_EXHAUSTED|INTERNAL|UNKNOWN|FAILED_PRECONDITION): ")


@per_class
def _frameworks(cls: type) -> tuple[Framework, ...]:
    packages = (str(base.__module__).partition(".")[0] for base in cls.__mro__)
    return tuple(dict.fromkeys(filter(None, map(_registry.by_package().get, packages))))


@per_class
def may_be_gpu_failure(cls: type) -> bool:
    """False for the classes, such as KeyError and StopIteration, that never are."""
    carriers = (RuntimeError, MemoryError, OSError, ImportError, ValueError, AssertionError)
    is_carrier = issubclass(cls, (*carriers, AttributeError)) or cls is Exception
    return is_carrier or (issubclass(cls, Exception) and bool(_frameworks(cls)))


def recognise(exc: BaseException) -> Info | None:
    if not may_be_gpu_failure(type(exc)):
        return None
    frameworks = _frameworks(type(exc))
    for framework in frameworks:
        if info := framework.read(exc):
            return info
    message = str(exc)
    if frameworks:
        # The class's name is often the only sign of a GPU, as it would be in a log.
        named = f"{type(exc).__module__}.{type(exc).__name__}: {message}"
        info = text.recognise(message)
        return info if info and info.condition != "unknown" else text.recognise(named)
    if isinstance(exc, RuntimeError | MemoryError) or type(exc) is Exception:
        return text.recognise(message)
    if isinstance(exc, OSError | ImportError | AttributeError):
        return _from_loader(exc, message)
    if _XLA_STATUS.match(message):
        return text.recognise(message)
    # A framework's own ValueError may be one; a status in it came from its caller's input.
    info = text.recognise(message) if _raised_by_framework(exc) else None
    return info if info and info.library is None else None


def _from_loader(exc: BaseException, message: str) -> Info | None:
    if isinstance(exc, AttributeError) and "undefined symbol" not in message:
        return None
    if isinstance(exc, OSError) and exc.filename is not None:  # about a file, whatever its name
        return None
    info = text.recognise(message)
    return info if info and info.condition in ("library_load", "version_mismatch") else None


def _raised_by_framework(exc: BaseException) -> bool:
    frames = [frame for frame, _ in traceback.walk_tb(exc.__traceback__)]
    return (
        bool(frames)
        and str(frames[-1].f_globals.get("__name__")).split(".")[0] in _registry.by_package()
    )
