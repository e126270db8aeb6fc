"""`check`, `checked` and `ready`, for cuda-python's `(status, *values)` results."""

import functools
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

from gpuerrors import _registry
from gpuerrors._core.containment import contained
from gpuerrors._core.particulars import Completion
from gpuerrors._model import Info, changed
from gpuerrors._translate.failed_call import live_error
from gpuerrors._translate.into import Into, validated
from gpuerrors._translate.translation import Unchanged, amend, replacement

_UNSEEN = object()  # unlike None, nothing that a caller can pass
_successes: dict[type, object] = {}  # each status type's success, once it has been seen
_success_of = _successes.get
_driver_success: object = _UNSEEN


def status_in(result: object) -> Any:
    """The status that `result` is or starts with; None if it is anything else."""
    status = result[0] if isinstance(result, tuple) and result else result
    return status if isinstance(status, int) and _registry.owner_of(status) else None


def _failure(result: object, function: str | None, operation: str | None) -> Info | None:
    status = status_in(result)
    library = _registry.owner_of(status)
    if library is None:
        raise TypeError(
            f"expected a status enum, or a tuple that starts with one, not {result!r:.80}; "
            "a plain number goes to its library's own check, such as gpuerrors.cublas.check"
        )
    if not status:
        global _driver_success
        _successes[type(status)] = status
        if library is _registry.driver():
            _driver_success = status
        return None
    return library.info(code=int(status), function=function, operation=operation)


def _values(result: Any) -> Any:
    if not isinstance(result, tuple) or len(result) == 1:
        return None
    return result[1] if len(result) == 2 else result[1:]


def check(result: Any, function: str | None = None, operation: str | None = None) -> Any:
    """Raises unless the status is success. Returns nothing, the one value, or the values."""
    # The two common shapes, without a further call.
    match result:
        case (status, value) if (
            status is _driver_success or _success_of(type(status), _UNSEEN) is status
        ):
            return value
        case (status,) if status is _driver_success or _success_of(type(status), _UNSEEN) is status:
            return None
    if info := _failure(result, function, operation):
        raise live_error(info, {})
    return _values(result)


def ready(result: Any) -> bool:
    """True on success, False while the work is in progress. Raises on any other status."""
    info = _failure(result, None, None)
    if info and info.condition != "not_ready":
        raise live_error(info, {})
    return info is None


class _CheckedModule:
    def __init__(self, module: ModuleType, into: Into) -> None:
        self._module, self._into = module, into

    def __repr__(self) -> str:
        return f"<checked {self._module.__name__}>"

    def __dir__(self) -> list[str]:
        return dir(self._module)

    def __getattr__(self, name: str) -> Any:
        if name in ("_module", "_into"):  # of a copy under construction
            raise AttributeError(name)
        found = getattr(self._module, name)
        if callable(found) and not isinstance(found, type) and not name.startswith("_"):
            found = _checked_function(self._module, name, found, self._into)
        return vars(self).setdefault(name, found)


def checked(module: ModuleType, *, into: Into | None = None) -> Any:
    """A `cuda.bindings` module whose functions raise on failure and return only their values."""
    if not isinstance(module, ModuleType):
        raise TypeError(f"checked takes a module, such as cuda.bindings.driver, not {module!r:.80}")
    return _CheckedModule(module, validated(into))


def _checked_function(
    module: ModuleType, name: str, function: Callable[..., Any], into: Into
) -> Any:
    owners = _registry.by_word().get(module.__name__.rpartition(".")[2].lower())
    watch = owners[0].particulars.watch_call if owners else None

    def completed(info: Info, with_log: Completion | None) -> Info:
        info = changed(info, function=name)
        with contained():
            return with_log(info) if with_log else info
        return info

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        with_log, start = None, time.time()
        if watch:
            with contained():
                with_log = watch(module, name, [*args, *kwargs.values()])
        try:
            result = function(*args, **kwargs)
        except Exception as exc:  # the newer modules raise, and any may fail to load its library
            amend(exc, lambda info: completed(info, with_log))
            error = replacement(exc, None, into)
            if error is None:
                raise
            with Unchanged(error):
                raise error  # noqa: B904  (it has the chain of `exc`)
        if type(result) is not tuple or not result:
            return result
        if _success_of(type(result[0]), _UNSEEN) is not result[0]:
            if status_in(result) is None:
                return result
            if info := _failure(result, name, None):
                raise live_error(completed(info, with_log), into, start)
        return _values(result)

    return call
