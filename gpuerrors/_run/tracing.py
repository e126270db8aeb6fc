"""Starts the trace in each of the command's Python processes, and collects their records.

Each process hands over its record's memory at its first launch, so the record outlives it however
it ends.
"""

import mmap
import os
import socket
import tempfile
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from ctypes import sizeof
from pathlib import Path
from typing import Self

import attrs

from gpuerrors import _registry
from gpuerrors._core import build
from gpuerrors._live import rank as ranks
from gpuerrors._model import Info, as_sticky, changed, with_cause_of
from gpuerrors._run import last_words
from gpuerrors._run.injection import injected
from gpuerrors._trace import culprit, record, recorder
from gpuerrors._trace.record import Record
from gpuerrors._triage.verdict import Entry, Verdict

_LONGEST_FOLDER = 70  # a socket's whole path has room for 107 bytes
_KEPT_ENDED = 64
_UNTRACED = "no launch was traced: only Python processes are, and not with -I, -E or -S"


@attrs.frozen(eq=False)
class _Process:
    record: Record
    rank: int | None


class Tracing:
    def __init__(self, warn: Callable[[str], object]) -> None:
        self._warn = warn
        self._processes: list[_Process] = []
        self._problems: list[str] = []

    def __enter__(self) -> Self:
        is_short = len(os.fsencode(tempfile.gettempdir())) < _LONGEST_FOLDER
        self._folder = tempfile.TemporaryDirectory(
            prefix="gpuerrors-", dir=None if is_short else "/tmp"
        )
        self._channel = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._channel.bind(os.path.join(self._folder.name, "trace"))
        self._receiver = threading.Thread(target=self._receive, daemon=True)
        self._receiver.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.finish()
        self._channel.close()
        self._folder.cleanup()

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        ours = injected(inherited, recorder.SUPERVISOR, self._channel.getsockname())
        if ours.pop(recorder.DUMP_SETTING, "0") not in ("", "0"):
            self._warn(
                f"{recorder.DUMP_SETTING} is left out: a dump and the trace together can hang"
            )
        return ours

    def finish(self) -> None:
        """Takes in whatever has been sent so far."""
        if self._receiver.is_alive():
            with suppress(OSError):  # the command may have removed the folder
                self._channel.sendto(b"", self._channel.getsockname())
            self._receiver.join(5)

    def _receive(self) -> None:
        while True:
            words, files, _, _ = socket.recv_fds(self._channel, 4096, 1)
            if files:
                with suppress(OSError, ValueError):
                    self._keep(Record.from_buffer(mmap.mmap(files[0], sizeof(Record))))
                os.close(files[0])
            elif not words:
                return
            elif (problem := words.decode(errors="replace")) not in self._problems:
                self._problems.append(problem)
                self._warn(f"launches are not traced: {problem}")

    def _keep(self, new: Record) -> None:
        if new.layout != record.LAYOUT:
            return
        ended = [each for each in self._processes if _has_ended_unharmed(each.record)]
        for each in ended[:-_KEPT_ENDED]:
            self._processes.remove(each)
        self._processes.append(
            _Process(new, new.rank if new.rank >= 0 else _rank_at_start(new.pid))
        )

    def has_faulted(self, output: bytes) -> bool:
        """A program can end, with status 0, before any call has returned its kernel's assertion."""
        seen = any(each.record.fault_time for each in self._processes)
        return seen or bool(self._busy() and last_words.assertion(output))

    def _busy(self) -> list[_Process]:
        return [each for each in self._processes if record.read(each.record, None).streams]

    def explain(self, verdict: Verdict) -> None:
        """Makes a fault the verdict's cause, with its launches."""
        logged = verdict.cause.error.info if verdict.cause else Info()
        if logged.condition == "hardware":
            return
        process = self._faulted(logged)
        if process is None:
            if verdict.cause and logged.sticky:
                why = (
                    "the trace does not settle which process it was"
                    if self._processes
                    else _UNTRACED
                )
                verdict.cause.error.evidence = (*logged.evidence, why)
            return
        device, code = record.fault_of(process.record) or (logged.device, None)
        is_logged = logged.condition != "foreign" and (logged.sticky or logged.status is not None)
        info = (
            logged if is_logged else Info(rank=logged.rank if len(self._processes) == 1 else None)
        )
        if code:
            fault = as_sticky(_registry.driver().info(code=code))
            info = as_sticky(with_cause_of(info, fault))
        rank = info.rank if process.rank is None else process.rank
        info = changed(
            info, rank=rank, device=device, host=info.host if rank == info.rank else None
        )
        error = build.new_error(
            culprit.explained(info, record.read(process.record, device)),
            verdict.cause.text if verdict.cause and is_logged else None,
        )
        if verdict.cause and is_logged:
            verdict.cause = attrs.evolve(verdict.cause, error=error)
        else:
            verdict.cause = Entry(error, "<trace>", None, () if rank is None else (rank,))
        verdict.silent_ranks, verdict.suspect_hosts = [], []

    def _faulted(self, logged: Info) -> _Process | None:
        """One that was killed while it worked has unfinished launches too, but saw no fault."""
        seen = [each for each in self._processes if each.record.fault_time]
        if seen:
            return min(seen, key=lambda each: (each.rank != logged.rank, each.record.fault_time))
        busy = [
            each for each in self._busy() if logged.rank is None or each.rank in (None, logged.rank)
        ]
        return busy[0] if logged.sticky and len(busy) == 1 else None


def _has_ended_unharmed(each: Record) -> bool:
    return not each.fault_time and not os.path.exists(f"/proc/{each.pid}")


def _rank_at_start(pid: int) -> int | None:
    with suppress(OSError):
        entries = Path(f"/proc/{pid}/environ").read_text(errors="replace").split("\0")
        return ranks.rank(dict(entry.partition("=")[::2] for entry in entries))
    return None
