"""Tells metrics and error trackers of each failure, once."""

import logging
import threading
from collections.abc import Callable

from gpuerrors._core import record
from gpuerrors._core.error import Error

ANNOUNCED = "_gpuerrors_announced"
CALLBACKS: dict[object, Callable[[Error], object]] = {}
_calling = threading.local()


def _is_known(error: Error) -> bool:
    """Whether it was announced, or wraps a failure that was, as CuPy's error wraps NVRTC's."""
    if record.private(error, ANNOUNCED) or record.private(error.__cause__ or error, ANNOUNCED):
        return True
    earlier = error.__context__
    if earlier is None or not record.private(earlier, ANNOUNCED):
        return False
    same_kind = record.info_of(earlier).condition == record.info_of(error).condition
    words, earlier_words = record.text_of(error), record.text_of(earlier)
    quotes_it = earlier_words in words and earlier_words != words
    return same_kind and (quotes_it or type(earlier) is not type(error))


def announce(error: Error) -> Error:
    known = _is_known(error)
    vars(error)[ANNOUNCED] = True
    if known or not CALLBACKS or getattr(_calling, "active", False):
        return error
    _calling.active = True
    try:
        for callback in list(CALLBACKS.values()):
            try:
                callback(error)
            except Exception:
                logging.getLogger("gpuerrors").exception("an on_error callback failed")
    finally:
        _calling.active = False
    return error
