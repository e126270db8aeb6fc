"""Gives an error another class: the caller's choice, or a dead context's."""

from gpuerrors._core import build, chain, compose, record
from gpuerrors._core.containment import contained
from gpuerrors._core.error import KINDS, Error, attach, create, info_by_hand, kind_of, with_library
from gpuerrors._model import Info, action_when_sticky, changed, traits
from gpuerrors._recognise import text as text_reader
from gpuerrors._translate.diagnosed import after_death, diagnosis
from gpuerrors._translate.exception import is_quoted
from gpuerrors._translate.listeners import announce

RECOVERABLE = tuple(kind for condition, kind in KINDS.items() if traits(condition).recoverable)


def settled(error: Error) -> Error:
    """`error`, sticky if the context is known to be dead by now.

    It keeps its class, unless handlers go on from that: then it causes an error of the fault's.
    """
    info = record.info_of(error)
    dead = after_death(info, error)
    if dead is None:
        return error
    if not isinstance(error, RECOVERABLE):
        attach(error, changed(dead, condition=info.condition, description=info.description))
        return error
    kept = (part for part in build.foreign_parts(error) if not issubclass(part, RECOVERABLE))
    fault = compose.clone(error, with_library(kind_of(dead), dead.library, *kept))
    attach(fault, dead)
    record.link(fault, error, error.__context__, hide=True)
    return fault


def recast(cls: type[Error], source: BaseException) -> Error:
    """`cls.from_error(source)`."""
    if not isinstance(source, BaseException):
        raise TypeError(f"from_error takes an exception, not {type(source).__name__}")
    info, is_translation = info_by_hand(cls, {}), False
    with contained():
        found = diagnosis(source)
        is_translation = found is not None and not isinstance(source, Error)
        if found is None and (reading := text_reader.read_message(record.text_of(source))):
            found = None if is_quoted(source, reading) else reading.info  # whatever its class
        info = found or info
        if dead := after_death(info, source):
            info = dead
    if info.sticky and issubclass(cls, RECOVERABLE):
        cls = kind_of(info)
    elif cls._condition != "unknown" or cls._library is None:  # a StatusError has no condition
        info = _as(cls, info)
    error = create(with_library(cls, info.library), info, record.text_of(source))
    error.__cause__ = source
    for other in chain.suppressed(source):
        chain.add_suppressed(error, other)
    return announce(error) if is_translation else error


def _as(cls: type[Error], info: Info) -> Info:
    """Advice belongs to the class, so it is kept only under a class that includes the old one."""
    if issubclass(KINDS.get(info.condition, Error), KINDS[cls._condition]) or cls is Error:
        return changed(info, condition=cls._condition)
    action = traits(cls._condition).action
    action = action_when_sticky(action) if info.sticky else action
    return changed(info, condition=cls._condition, action=action, hint=None)
