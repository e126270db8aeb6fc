"""Reads the driver's log of failed calls, and hands each entry to one error at most."""

import os
import re
import threading
import time
from collections import deque
from collections.abc import Iterator
from ctypes import CDLL, byref, c_size_t, c_uint, create_string_buffer, string_at

import attrs

_LINE = re.compile(r"^\[(\d\d):(\d\d):([\d.]+)\]\[(\d+)\]\[\w+\]\[E\] (.*)", re.M)
_RETURN = re.compile(r"Returning (\d+) \(\w+\) from (\w+)")
# Calls that fail all the time in a healthy process, and our own probes.
_ROUTINE = ("cuCtxGetDevice", "cuGetProcAddress", "cuCtxGetStreamPriorityRange", "cuMemGetInfo")
_BUFFER_BYTES = 25600  # the most that the driver keeps
_SAME_CALL_SECONDS, _SAME_MESSAGE_SECONDS = 0.1, 0.0015
_KEPT_ENTRIES = 16  # for each thread
_KEPT_THREADS = 256
_DAY = 86400


@attrs.frozen
class Entry:
    """One failed call. The runtime logs its own refusals with no code and no function."""

    time: float
    thread: int
    code: int | None
    function: str | None
    text: str


def _lines(text: str, now: float) -> Iterator[tuple[float, int, str]]:
    """The log gives local time of day only, so each line is dated to the 24 hours before `now`."""
    clock = time.localtime(now)
    midnight = now - (clock.tm_hour * 3600 + clock.tm_min * 60 + clock.tm_sec + now % 1)
    for hour, minute, second, thread, words in _LINE.findall(text):
        when = midnight + int(hour) * 3600 + int(minute) * 60 + float(second)
        yield when - _DAY * (when > now + 1), int(thread), words


class Log:
    def __init__(self) -> None:
        self._position = c_uint(0)  # our own, so other readers of the log lose nothing
        self._buffer = create_string_buffer(_BUFFER_BYTES)
        self.reset()

    def reset(self) -> None:
        self._lock = threading.RLock()  # a destructor may bring a thread here again
        self._unclaimed: dict[int, deque[Entry]] = {}
        self.failed_start: Entry | None = None  # lasts as long as the process

    def claim(self, cuda: CDLL, thread: int, *, helpers: bool) -> list[Entry]:
        """Takes `thread`'s entries and, with `helpers`, those of threads that C++ started.

        Those work for whoever calls them, as autograd's and XLA's do. A Python thread gets its own
        exception, so its entries are left for that.
        """
        if not hasattr(cuda, "cuLogsDumpToMemory") or not self._lock.acquire(timeout=1):
            return []
        try:
            self._read(cuda)
            claimed = [*self._unclaimed.pop(thread, ())]
            if helpers and self._unclaimed:
                for helper in self._unclaimed.keys() - _python_threads():
                    claimed += self._unclaimed.pop(helper)
            return claimed
        finally:
            self._lock.release()

    def _read(self, cuda: CDLL) -> None:
        size = c_size_t(_BUFFER_BYTES)
        if cuda.cuLogsDumpToMemory(byref(self._position), self._buffer, byref(size), 0):
            return
        if not size:
            return
        text = string_at(self._buffer, size.value).decode(errors="replace")
        for line in _lines(text, time.time()):
            self._add(*line)
        while len(self._unclaimed) > _KEPT_THREADS:
            del self._unclaimed[next(iter(self._unclaimed))]

    def _add(self, when: float, thread: int, words: str) -> None:
        """A call logs its explanation and then its status, and a read may fall between them."""
        entries = self._unclaimed.setdefault(thread, deque(maxlen=_KEPT_ENTRIES))
        explanation = ""
        returned = _RETURN.match(words)
        gap = _SAME_CALL_SECONDS if returned else _SAME_MESSAGE_SECONDS
        if entries and entries[-1].code is None and when - entries[-1].time <= gap:
            explanation = entries.pop().text
        if not returned:
            entries.append(Entry(when, thread, None, None, f"{explanation}\n{words}".lstrip()))
        elif not returned[2].startswith(_ROUTINE):
            entries.append(Entry(when, thread, int(returned[1]), returned[2], explanation))
            if returned[2] == "cuInit":
                self.failed_start = entries[-1]


def _python_threads() -> set[int | None]:
    return {t.ident for t in threading.enumerate() if type(t).__name__ != "_DummyThread"}


LOG = Log()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=LOG.reset)
