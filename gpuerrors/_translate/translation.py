"""Any exception, as an error of the tree."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress

from gpuerrors import _registry
from gpuerrors._core import build, chain, fields, record, render
from gpuerrors._core.error import Error, attach, kind_of, out_of_memory_text
from gpuerrors._live.examine import examine
from gpuerrors._model import Info, changed
from gpuerrors._recognise import text
from gpuerrors._translate import origin
from gpuerrors._translate.exception import recognise
from gpuerrors._translate.into import Into, classes_for
from gpuerrors._translate.listeners import ANNOUNCED, announce

# On the framework's exception, since its evidence can be used only once. Plain data, so that the
# exception still unpickles where gpuerrors is not installed.
_DIAGNOSIS = "_gpuerrors_diagnosis"
_CAPTURE_SPOILED = 901


def translated(exc: BaseException, operation: str | None, into: Into) -> Error | None:
    """Never raises: if our own code fails, the exception is simply not ours."""
    try:
        if isinstance(exc, Error):
            return _relabelled(exc, operation, into)
        return _from_framework(exc, operation, into)
    except Exception:
        return None


def replacement(exc: BaseException, operation: str | None, into: Into) -> Error | None:
    """What to raise in place of `exc`, if anything: only what its `except` clauses still catch."""
    error = translated(exc, operation, into)
    # One that `exc` caused is the stand-in for classes that could not be combined.
    return None if error is None or error is exc or error.__cause__ is exc else error


def amend(exc: BaseException, change: Callable[[Info], Info]) -> None:
    """Adds what only the caller of the failed function knows, before `exc` is translated."""
    with suppress(Exception):
        if info := _diagnosis(exc, None):
            if isinstance(exc, Error):  # install() was here first
                attach(exc, changed(change(info), condition=info.condition))
            else:
                vars(exc)[_DIAGNOSIS] = fields.dump(change(info))


class Unchanged(AbstractContextManager[None]):
    """Around `raise error`, undoes the frame and the context that raising adds."""

    def __init__(self, error: BaseException) -> None:
        self._error, self._traceback, self._context = error, error.__traceback__, error.__context__

    def __exit__(self, *_: object) -> None:
        object.__setattr__(self._error, "__traceback__", self._traceback)
        object.__setattr__(self._error, "__context__", self._context)


def _relabelled(error: Error, operation: str | None, into: Into) -> Error:
    info = record.info_of(error)
    if operation and not info.operation:
        attach(error, info := changed(info, operation=operation))
    also = classes_for(info, into)
    if also and not isinstance(error, also):
        error = build.adopt_or_none(error, info, *also) or error
    return announce(error)


def _diagnosis(exc: BaseException, operation: str | None) -> Info | None:
    if isinstance(exc, Error):
        return record.info_of(exc)
    if earlier := vars(exc).get(_DIAGNOSIS):
        return changed(fields.load(earlier), operation=operation or earlier["operation"])
    info = recognise(exc)
    if info is None:
        return None
    info = changed(info, operation=operation) if operation else info
    info = examine(info, exc) if origin.is_local(exc) else info
    vars(exc)[_DIAGNOSIS] = fields.dump(info)
    return info


def _replaced(exc: BaseException) -> BaseException | None:
    """The failure that came first, if `exc` only came from cleaning up after it."""
    first = exc.__context__
    if first is None or not (info := recognise(exc)):
        return None
    spoiled = _registry.has_driver_code(info) and info.status == _CAPTURE_SPOILED
    return first if spoiled or origin.raised_by_cleanup(exc, first) else None


def _from_framework(exc: BaseException, operation: str | None, into: Into) -> Error | None:
    first, leading = _replaced(exc), None
    if first is not None:
        with suppress(Exception):
            leading = _diagnosis(first, operation)
    info = _diagnosis(exc, operation)
    if info is None:
        return None
    error = None
    if first is not None and leading and (leading.sticky or not info.sticky):
        error = _led_by(first, leading, exc, info, classes_for(leading, into))
    error = error or build.adopt_or_none(exc, info, *classes_for(info, into))
    if error is None:
        if ANNOUNCED not in vars(exc):
            record.add_note(exc, render.note(kind_of(info).__name__, info))
        error = build.new_error(info, record.text_of(exc))
        error.__cause__ = exc
    vars(error).pop(_DIAGNOSIS, None)
    announce(error)
    vars(exc)[ANNOUNCED] = True
    return error


def _led_by(
    first: BaseException,
    leading: Info,
    exc: BaseException,
    info: Info,
    also: tuple[type[Exception], ...],
) -> Error | None:
    """One error that says what `first` said, and that handlers of either one catch."""
    error = build.adopt_or_none(exc, leading, *build.foreign_parts(first), *also)
    if error is None:
        return None
    words = record.text_of(first)
    error.args = (out_of_memory_text(words) if leading.condition == "out_of_memory" else words,)
    record.keep_text(error, f"{error.args[0].rstrip()}\nWhile cleaning up: {exc}")
    for name, value in vars(first).items():
        if not name.startswith(("__", "_gpuerrors")):
            vars(error).setdefault(name, value)
    for other in (*chain.suppressed(first), build.adopt_or_none(exc, info) or exc):
        chain.add_suppressed(error, other)
    if record.private(first, ANNOUNCED):
        vars(error)[ANNOUNCED] = True
    return error


text.prepare()
