"""Brings the live driver to bear on a failure that happened in this process."""

import socket
import threading
import time

import attrs

from gpuerrors import _registry
from gpuerrors._live import driver, raiser, rank
from gpuerrors._live.contexts import Context
from gpuerrors._live.diagnosis import diagnose, is_dead
from gpuerrors._live.driver import Snapshot
from gpuerrors._model import Info, changed

_CLOCK_STEP = 0.001  # of the driver's log


def examine(info: Info, exc: BaseException | None = None, since: float = 0.0) -> Info:
    """`info` with its true cause, or as it was if anything goes wrong.

    Without `exc`, the failed call was this thread's own, and began no earlier than `since`.
    """
    try:
        info = stamp(info)
        if (library := _registry.find(info.library)) and not library.particulars.uses_context:
            return info
        taken = _snapshot(info, exc, since)
        return note_repeat(diagnose(info, taken), taken.contexts, exc)
    except Exception:
        return info


def stamp(info: Info) -> Info:
    own_rank = rank.rank() if info.rank is None else info.rank
    return changed(info, time=time.time(), host=socket.gethostname(), rank=own_rank)


def _snapshot(info: Info, exc: BaseException | None, since: float) -> Snapshot:
    now, thread = time.time(), raiser.thread_of(exc) if exc else threading.get_ident()
    memory = info.free is None if info.condition == "out_of_memory" else None
    taken = driver.current.snapshot(now, thread, helpers=exc is not None, memory=memory)
    if since:
        # An entry from the millisecond in which the call began may be an earlier call's. That
        # doubt is enough to keep a rejected argument from becoming a full card.
        is_strict = info.condition == "invalid_argument" and not _registry.has_driver_code(info)
        start = since if is_strict else since - _CLOCK_STEP
        during = tuple(entry for entry in taken.log if entry.time > start)
        taken = attrs.evolve(taken, log=during)
    return taken


def note_repeat(info: Info, contexts: tuple[Context, ...], exc: BaseException | None) -> Info:
    """Remembers where a dead context was first seen, and tells each later error."""
    first_faults = driver.current.first_faults
    for context in contexts:
        if not is_dead(context):
            first_faults.pop(context.device, None)  # the device has been reset since
        elif first := first_faults.get(context.device):
            return changed(info, evidence=(*info.evidence, first))
        else:
            during = f" ({info.operation})" if info.operation else ""
            seen = f"this repeats the fault first seen at {raiser.place(exc)}{during}"
            first_faults[context.device] = seen
            break
    return info
