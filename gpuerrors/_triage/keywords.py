"""Finds the words that make a line worth reading, at several times the speed of reading it."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

import hyperscan

from gpuerrors import _registry
from gpuerrors._recognise import rules, strings

_SPECIFIC_STRING = 16  # shorter status strings, such as "not found", come with one of _WORDS
_WORDS = (
    *("error", "fail", "fatal", "exception", "traceback (", "assert", "abort", "terminate"),
    *("_status_", "xid", "nccl warn", "init complete", "cancelled at", "by peer"),
    *("killed", "oom-kill", "oom_kill", "segmentation", "core dumped", " signal ", "exit code"),
    *("exitcode", "return code", "timed out", "world_rank=", "restarting", "resuming"),
)
_CHUNKS_AHEAD = 8


@cache
def _database(_thread: str) -> hyperscan.Database:
    """One for each thread, since a database scans in scratch space of its own."""
    phrases = [*rules.by_phrase(), *(s for s in strings.phrases() if len(s) >= _SPECIFIC_STRING)]
    for library in _registry.libraries():
        phrases += (name.lower() for name in library.distinctive_names if library.numbers[name])
    uncovered = {phrase for phrase in phrases if not any(word in phrase for word in _WORDS)}
    database = hyperscan.Database()
    keywords = [keyword.encode() for keyword in (*_WORDS, *sorted(uncovered))]
    database.compile(keywords, flags=hyperscan.HS_FLAG_CASELESS, literal=True)
    return database


def _has_any(chunk: bytes) -> bool:
    try:
        _database("scout").scan(chunk, match_event_handler=lambda *_: True)
    except hyperscan.ScanTerminated:
        return True
    return False


def _positions(chunk: bytes) -> list[int]:
    ends: list[int] = []
    _database("reader").scan(
        chunk, match_event_handler=lambda _, __, end, *rest: ends.append(end - 1)
    )
    return sorted(ends)


def with_positions(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, list[int]]]:
    """Each chunk, with a position inside each of its keywords.

    A second thread clears the many chunks that have none. It stops at the first that it finds, as
    each would cost it a wait for the GIL.
    """
    ahead: deque[tuple[bytes, Future[bool]]] = deque()

    def oldest() -> tuple[bytes, list[int]]:
        chunk, has_any = ahead.popleft()
        return chunk, _positions(chunk) if has_any.result() else []

    with ThreadPoolExecutor(1) as scout:
        try:
            for chunk in chunks:
                ahead.append((chunk, scout.submit(_has_any, chunk)))
                if len(ahead) > _CHUNKS_AHEAD:
                    yield oldest()
        except Exception:  # what came before a file broke off still counts
            yield from (oldest() for _ in range(len(ahead)))
            raise
        yield from (oldest() for _ in range(len(ahead)))
