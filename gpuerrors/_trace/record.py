"""Reads the record that callback.c keeps, whose layout is record.h."""

import struct
from collections.abc import Iterator
from ctypes import Structure, addressof, c_int32, c_uint32, c_uint64, string_at
from itertools import islice
from typing import Any

import attrs

from gpuerrors._model import Frame

LAYOUT = 1
KERNEL, BEGIN, REPLAY, REFUSED = range(4)
_CONTEXTS, _STREAMS, _RING, _MARKS, _CAPTURED, _WORDS = 64, 1024, 4096, 16384, 262144, 4 << 20
_ENCODINGS = {1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}
_NO_CODE = compile("", "", "exec")


def _numbers(names: str) -> list[tuple[str, Any]]:
    return [(name, c_uint32) for name in names.split()]


class _Launch(Structure):
    _fields_ = _numbers("kind number name stack caller is_caller_unsure")


class _Stream(Structure):
    _fields_ = (
        ("handle", c_uint64),
        *_numbers("context issued gap unused"),
        ("ring", _Launch * _RING),
    )


class _Captured(Structure):
    _fields_ = (("stream", c_uint64), *_numbers("next unused"), ("launch", _Launch))


class _Context(Structure):
    _fields_ = _numbers("is_live device branches fault")


class Record(Structure):
    _fields_ = (
        ("marks", c_uint32 * _MARKS * _CONTEXTS),
        *_numbers("layout pid"),
        ("rank", c_int32),
        *_numbers(
            "is_blocking launches is_incomplete streams_used captured_used first_id words_used"
        ),
        ("fault_time", c_uint64),
        ("noticed", _Launch),
        ("contexts", _Context * _CONTEXTS),
        ("streams", _Stream * _STREAMS),
        ("captured", _Captured * _CAPTURED),
        ("words", c_uint32 * _WORDS),
    )


@attrs.frozen
class Site:
    """A frame, and the column at which its call starts."""

    frame: Frame
    column: int | None = None


@attrs.frozen(kw_only=True)
class Unfinished:
    """The first launch of a stream, or of a replayed graph's branch, that did not finish."""

    kind: int
    symbol: str | None = None
    stream: int
    number: int = 0  # among all the process's launches
    stack: tuple[Site, ...] = ()
    is_caller_unsure: bool = False
    is_in_doubt: bool = False  # a launch near it went unrecorded
    follows_unseen_work: bool = False  # which had not finished either


@attrs.frozen(kw_only=True)
class Trace:
    """What the record says of one moment."""

    streams: tuple[Unfinished, ...] = ()
    branches: tuple[Unfinished, ...] = ()
    launches: int = 0
    noticed: tuple[Site, ...] = ()  # the stack of the first call to return the fault
    is_incomplete: bool = False
    is_blocking: bool = False


def fault_of(record: Record) -> tuple[int, int] | None:
    """The device and the status of the first context that a call was seen to find dead."""
    return next(((each.device, each.fault) for each in record.contexts if each.fault), None)


def read(record: Record, device: int | None) -> Trace:
    contexts = [
        index
        for index, each in enumerate(record.contexts)
        if each.is_live and device in (None, each.device)
    ]
    streams = (_first_unfinished(record, index, contexts) for index in range(record.streams_used))
    return Trace(
        streams=tuple(filter(None, streams)),
        branches=tuple(branch for index in contexts for branch in _running_branches(record, index)),
        launches=record.noticed.number if record.fault_time else record.launches,
        noticed=_stack(record, record.noticed),
        is_incomplete=bool(record.is_incomplete),
        is_blocking=bool(record.is_blocking),
    )


def _first_unfinished(record: Record, index: int, contexts: list[int]) -> Unfinished | None:
    stream = record.streams[index]
    if stream.context - 1 not in contexts:
        return None
    finished = record.marks[stream.context - 1][index]
    waiting = (stream.issued - finished) % (1 << 32)
    if waiting >= _RING:  # its record has been overwritten
        return Unfinished(kind=KERNEL, stream=stream.handle, is_in_doubt=True)
    is_in_doubt = bool(stream.gap) and (stream.gap - finished - 1) % (1 << 32) <= _RING
    places = range(finished + 1, finished + 1 + waiting)
    if record.is_blocking and places and stream.ring[places[-1] % _RING].kind == REFUSED:
        return _unfinished(record, stream.ring[places[-1] % _RING], stream.handle)  # marks lag
    for place in places:
        if (launch := stream.ring[place % _RING]).kind != BEGIN:
            found = _unfinished(record, launch, stream.handle)
            return attrs.evolve(
                found, is_in_doubt=is_in_doubt, follows_unseen_work=place > finished + 1
            )
    return None


def _running_branches(record: Record, context: int) -> Iterator[Unfinished]:
    for finished in record.marks[context][_STREAMS : _STREAMS + record.contexts[context].branches]:
        if 0 < finished < _CAPTURED and (following := record.captured[finished].next):
            captured = record.captured[following]
            yield attrs.evolve(
                _unfinished(record, captured.launch, captured.stream), number=following
            )


def _unfinished(record: Record, launch: _Launch, stream: int) -> Unfinished:
    return Unfinished(
        kind=launch.kind,
        symbol=_blob(record, launch.name).decode(errors="replace") or None,
        stream=stream,
        number=launch.number,
        stack=_stack(record, launch),
        is_caller_unsure=bool(launch.is_caller_unsure),
    )


def _blob(record: Record, identity: int) -> bytes:
    """Empty if there was none, or it has been dropped since."""
    at = identity - record.first_id
    if not 0 <= at < record.words_used or record.words[at] > 4 * (_WORDS - at - 1):
        return b""
    return string_at(addressof(record.words) + 4 * (at + 1), record.words[at])


def _stack(record: Record, launch: _Launch) -> tuple[Site, ...]:
    frames = struct.iter_unpack("2I", _blob(record, launch.stack) + _blob(record, launch.caller))
    sites = [_site(code, at) for identity, at in frames if (code := _blob(record, identity))]
    return tuple(reversed(sites))


def _site(code: bytes, instruction: int) -> Site:
    first_line, file_width, name_width, file_bytes, name_bytes, _ = struct.unpack_from("6I", code)
    file, rest = code[24 : 24 + file_bytes], code[24 + file_bytes :]
    name, lines = rest[:name_bytes], rest[name_bytes:]
    # The table's format is the same from 3.11 on, and reading it needs none of the instructions.
    positions = _NO_CODE.replace(co_firstlineno=first_line, co_linetable=lines).co_positions()
    line, _, start, _ = next(islice(positions, instruction, None), (None,) * 4)
    frame = Frame(
        file.decode(_ENCODINGS[file_width], "surrogatepass"),
        line or first_line,
        name.decode(_ENCODINGS[name_width], "surrogatepass"),
    )
    return Site(frame, start)
