"""Adds the launch to the traceback of a fault that nothing has translated."""

from gpuerrors._core import record, render
from gpuerrors._core.containment import contained
from gpuerrors._core.error import Error, kind_of
from gpuerrors._live.examine import on_dead_context
from gpuerrors._model import Info
from gpuerrors._translate.diagnosed import diagnosis


def note(exc: BaseException | None) -> None:
    with contained():
        if exc is None or not isinstance(exc, Exception) or _shows_launch(exc):
            return
        info = None if isinstance(exc, Error) else diagnosis(exc)
        if not (info and info.launches):  # any exception may follow from a dead context
            info = on_dead_context(Info(), exc)
        if info:
            record.add_note(exc, render.note(kind_of(info).__name__, info))


def _shows_launch(exc: BaseException) -> bool:
    return bool(record.info_of(exc).launches)
