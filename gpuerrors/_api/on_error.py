"""`on_error`: for metrics and error trackers."""

from collections.abc import Callable

from gpuerrors._core.error import Error
from gpuerrors._translate import labels
from gpuerrors._translate.listeners import CALLBACKS


def on_error(callback: Callable[[Error], object]) -> Callable[[], None]:
    """Calls `callback(error)` once for each failure, on the thread that met it.

    Returns a function that removes it. What the callback raises is logged, never passed on.
    """
    if not callable(callback):
        raise TypeError(f"on_error takes a function, not {type(callback).__name__}")
    key = object()
    CALLBACKS[key] = callback
    labels.watch()

    def remove() -> None:
        CALLBACKS.pop(key, None)

    return remove
