"""Turns facts into errors: new ones, a framework's exception made ours, or stored data."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from gpuerrors._core import chain, compose, fields, record, render
from gpuerrors._core.error import Error, attach, create, kind_of, out_of_memory_text, with_library
from gpuerrors._model import Info


def new_error(info: Info, text: str | None = None, *also: compose.Class) -> Error:
    cls = with_library(kind_of(info), info.library, *also)
    return create(cls, info, text or render.message(info))


def foreign_parts(exc: BaseException) -> list[compose.Class]:
    return [part for part in compose.parts_of(type(exc)) if not compose.is_own(part)]


def adopt(exc: BaseException, info: Info, *also: compose.Class) -> Error:
    """A new error that is still everything `exc` was. Raises if the classes cannot be combined."""
    error = compose.clone(exc, with_library(kind_of(info), info.library, type(exc), *also))
    text = str(exc)
    if info.condition == "out_of_memory":
        text = out_of_memory_text(text)
        BaseException.__init__(error, text)
    record.keep_text(error, text)
    attach(error, info)
    return error


def adopt_or_none(exc: BaseException, info: Info, *also: compose.Class) -> Error | None:
    """Gives up the classes in `also` rather than the exception's own."""
    for extra in dict.fromkeys((also, ())):
        with suppress(Exception):
            return adopt(exc, info, *extra)
    return None


def from_dict(data: Mapping[str, Any]) -> Error:
    """The error that `to_dict`, or the command line's `--json`, wrote as `data`."""
    fields.require_known_schema(data.get("schema"))
    info, text, name = fields.load(data), data.get("message", ""), data.get("class")
    kind = compose.OWN.get(name or "")
    if getattr(kind, "_condition", None) != info.condition or (
        kind and issubclass(kind_of(info), kind) and info.library
    ):
        kind = None
    if kind is None and info.condition == "foreign":
        text = f"{name}: {text}"
    error = compose.blank(with_library(kind or kind_of(info), info.library))
    error.args = (text,)
    attach(error, info)
    for other in data.get("suppressed", ()):
        chain.add_suppressed(error, from_dict(other))
    if data.get("cause"):
        error.__cause__ = from_dict(data["cause"])
    return error
