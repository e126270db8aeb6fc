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
_WHICH = "the trace does not settle which process it was"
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

    def explain(self, verdict: Verdict, command_pid: int) -> None:
        """Gives the verdict's cause its launches, or makes a fault the cause."""
        cause = verdict.cause
        logged = cause.error.info if cause else Info()
        suspects = self._suspects(logged, command_pid)
        if not suspects or logged.condition == "hardware":
            if cause and logged.sticky and logged.condition != "hardware":
                why = _WHICH if self._processes else _UNTRACED
                cause.error.evidence = (*logged.evidence, why)
            return
        process = suspects[0]
        is_sure = len(suspects) == 1 and process.record.fault_time
        doubt, rank = None if is_sure else _WHICH, self._rank_of(process, logged)
        is_logger = rank == logged.rank if None not in (rank, logged.rank) else logged.sticky
        is_logger = is_logger or process.record.pid == command_pid
        if cause and is_logger and logged.condition != "foreign":
            info = logged if rank is None else changed(logged, rank=rank)
            error = build.new_error(_fault(process.record, info, doubt), cause.text)
            verdict.cause = attrs.evolve(cause, error=error)
        else:
            error = build.new_error(_fault(process.record, Info(rank=rank), doubt))
            fault = Entry(error, "<trace>", None, () if rank is None else (rank,))
            has_own_cause = cause and (cause.traceback or logged.condition != "foreign")
            if cause and has_own_cause and not is_logger and rank is None:
                # A helper's, such as an autotuner's, which the job went on from.
                cause.error.evidence = (
                    *logged.evidence,
                    f"a helper faulted too, in {error.kernel}",
                )
                return
            verdict.symptoms += [cause] if cause and has_own_cause else []
            verdict.cause = fault
        verdict.silent_ranks, verdict.suspect_hosts = [], []

    def _suspects(self, logged: Info, command_pid: int) -> list[_Process]:
        """One that was killed while it worked has unfinished launches too, but saw no fault."""
        seen = [each for each in self._processes if each.record.fault_time]
        found = sorted(seen, key=lambda each: each.record.fault_time)
        if not found and logged.sticky:
            found = [
                e
                for e in self._busy()
                if self._rank_of(e, logged) in (None, logged.rank) or logged.rank is None
            ]
        of_rank = [each for each in found if each.rank is not None and each.rank == logged.rank]
        return of_rank or [each for each in found if each.record.pid == command_pid] or found

    def _rank_of(self, process: _Process, logged: Info) -> int | None:
        """A variable that all inherited, as from sbatch, is no rank; the log then knows better."""
        is_inherited = process.record.rank < 0 and logged.rank not in (
            None,
            *(each.rank for each in self._processes),
        )
        return None if is_inherited else process.rank


def _fault(faulted: Record, info: Info, doubt: str | None) -> Info:
    device, code = record.fault_of(faulted) or (info.device, None)
    if code:
        info = as_sticky(with_cause_of(info, _registry.driver().info(code=code)))
    return culprit.explained(changed(info, device=device), record.read(faulted, device), doubt)


def _has_ended_unharmed(each: Record) -> bool:
    return not each.fault_time and not os.path.exists(f"/proc/{each.pid}")


def _rank_at_start(pid: int) -> int | None:
    with suppress(OSError):
        entries = Path(f"/proc/{pid}/environ").read_text(errors="replace").split("\0")
        return ranks.rank(dict(entry.partition("=")[::2] for entry in entries))
    return None
