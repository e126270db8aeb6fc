"""Pickles an error with its whole chain, which plain pickle drops.

The chain becomes a flat list of records that refer to each other by index, so cycles are harmless.
Classes and values are pickled one by one, and one that does not travel costs only itself.
"""

import io
import pickle
from collections.abc import Callable
from typing import Any

from gpuerrors._core import chain, compose, fields, record
from gpuerrors._model import Info

_LOST = object()
_OURS = (record.INFO, record.TEXT, record.SUPPRESSED)


class _Pickler(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, index: Callable[[object], int | None]) -> None:
        super().__init__(stream, 4)
        self._index = index

    def persistent_id(self, obj: object) -> int | None:
        return self._index(obj)


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, exceptions: list[BaseException]) -> None:
        super().__init__(io.BytesIO(data))
        self._exceptions = exceptions

    def persistent_load(self, index: int) -> BaseException:
        return self._exceptions[index]


class _Writer:
    def __init__(self) -> None:
        self.exceptions: list[BaseException] = []
        self._indices: dict[int, int] = {}

    def index(self, value: object) -> int | None:
        if not isinstance(value, BaseException):
            return None
        if id(value) not in self._indices:
            self._indices[id(value)] = len(self.exceptions)
            self.exceptions.append(value)
        return self._indices[id(value)]

    def value(self, value: object) -> bytes | None:
        stream = io.BytesIO()
        try:
            _Pickler(stream, self.index).dump(value)
        except Exception:
            return None
        return stream.getvalue()

    def record(self, exc: BaseException) -> dict[str, Any]:
        info = record.private(exc, record.INFO)
        own = {id(cls): name for name, cls in compose.OWN.items()}
        attributes = {name: value for name, value in vars(exc).items() if name not in _OURS}
        return {
            "class": self.value(type(exc)),
            "name": type(exc).__name__,
            "bases": [own[id(base)] for base in type(exc).__mro__ if id(base) in own],
            "text": record.text_of(exc),
            "info": fields.dump(info) if isinstance(info, Info) else None,
            "args": self.value(exc.args),
            "attributes": {name: self.value(value) for name, value in attributes.items()},
            "slots": {name: self.value(value) for name, value in compose.slot_values(exc).items()},
            "cause": self.index(exc.__cause__),
            "context": self.index(exc.__context__),
            "hide_context": exc.__suppress_context__,
            "suppressed": [self.index(other) for other in chain.suppressed(exc)],
        }


def reduce(error: BaseException) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    writer = _Writer()
    writer.index(error)
    # The list grows as the loop finds more of the chain.
    return _restore, (fields.SCHEMA, [writer.record(exc) for exc in writer.exceptions])


def _load(data: bytes | None, exceptions: list[BaseException]) -> Any:
    try:
        return _LOST if data is None else _Unpickler(data, exceptions).load()
    except Exception:
        return _LOST


def _blank(saved: dict[str, Any], later: list[BaseException]) -> BaseException:
    """Of the saved class, or else of the nearest classes of ours."""
    try:
        cls = _load(saved["class"], [])
        if issubclass(cls, BaseExceptionGroup):  # whose members cannot be set afterwards
            instance: BaseException = BaseExceptionGroup.__new__(cls, *_load(saved["args"], later))
        else:
            instance = compose.blank(cls)
    except Exception:
        bases = [base for name in saved["bases"] if (base := compose.own(name))]
        instance = compose.blank(compose.combine(*bases or [compose.OWN["ForeignError"]]))
    return instance


def _fill(exc: BaseException, saved: dict[str, Any], exceptions: list[BaseException]) -> None:
    def values(key: str) -> dict[str, Any]:
        loaded = {name: _load(data, exceptions) for name, data in saved[key].items()}
        return {name: value for name, value in loaded.items() if value is not _LOST}

    args, is_ours = _load(saved["args"], exceptions), isinstance(exc, compose.OWN["Error"])
    BaseException.__init__(exc, *((saved["text"],) if args is _LOST else args))
    vars(exc).update(values("attributes"))
    compose.set_slot_values(exc, values("slots"))
    if saved["info"]:
        vars(exc)[record.INFO] = fields.load(saved["info"])
    if is_ours:
        record.keep_text(
            exc, saved["text"] if saved["bases"] else f"{saved['name']}: {saved['text']}"
        )
    if saved["suppressed"]:
        vars(exc)[record.SUPPRESSED] = tuple(exceptions[index] for index in saved["suppressed"])
    cause, context = (
        None if index is None else exceptions[index] for index in (saved["cause"], saved["context"])
    )
    record.link(exc, cause, context, saved["hide_context"])


def _restore(schema: int, records: list[dict[str, Any]]) -> BaseException:
    fields.require_known_schema(schema)
    exceptions: list[Any] = [None] * len(records)
    for index in reversed(range(len(records))):  # a group's members come after it
        exceptions[index] = _blank(records[index], exceptions)
    for exc, saved in zip(exceptions, records, strict=True):
        _fill(exc, saved, exceptions)
    first: BaseException = exceptions[0]
    return first


_restore.__module__ = "gpuerrors"
