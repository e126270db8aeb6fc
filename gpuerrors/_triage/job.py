"""Reads all of a job's files, and gives the verdict."""

import io
import json
import lzma
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from datetime import UTC, datetime

import attrs

from gpuerrors._dump.fault import Fault, NotADump
from gpuerrors._triage import launchers, scanner, sources, survival, verdict
from gpuerrors._triage.events import Event, Roster
from gpuerrors._triage.log import Log
from gpuerrors._triage.verdict import Entry, Verdict

_MAX_STANDING = 100_000
_DUMP_NAME = re.compile(r"(?:^|/)core[_.][^/]*\d$|\.nvcudmp$")


@attrs.frozen
class Problem:
    file: str
    reason: str


@attrs.define
class Job:
    on_read: Callable[[int], object] = lambda _: None
    roster: Roster = attrs.Factory(Roster)
    events: list[Event] = attrs.Factory(list)
    faults: list[Fault] = attrs.Factory(list)
    problems: list[Problem] = attrs.Factory(list)
    files_read: int = 0
    survived: int = 0
    last_raised: Event | None = None  # of those that it seemed to go on from

    def files(self, paths: Iterable[str]) -> list[str]:
        def unreadable(error: OSError) -> None:
            self.problems.append(Problem(str(error.filename), error.strerror or str(error)))

        found = (file for path in paths for file in sources.files_in(path, unreadable))
        return list({os.path.realpath(file): file for file in found}.values())

    def read_file(self, file: str, *, is_dump: bool = False) -> None:
        try:
            with nullcontext(sys.stdin.buffer) if file == "-" else open(file, "rb") as opened:
                stream: io.BufferedReader = opened  # type: ignore[assignment]
                head = stream.peek(4)[:4]
                if is_dump or head == b"\x7fELF" or (not head and _DUMP_NAME.search(file)):
                    self.read_dump(file)
                elif os.path.basename(file) == "error.json":
                    self.read_log(file, [_error_file_text(stream.read(sources.CHUNK_BYTES * 16))])
                else:
                    self.read_log(file, self._counted(sources.blocks(stream), stream))
        except (OSError, EOFError, zlib.error, lzma.LZMAError, NotADump) as error:
            self.problems.append(Problem(file, getattr(error, "strerror", None) or str(error)))

    def read_dump(self, file: str) -> None:
        from gpuerrors._dump import reader  # pyelftools is slow to import

        self.faults.append(fault := reader.read(file))
        self.files_read += 1
        if fault.problem:
            self.problems.append(Problem(file, fault.problem))

    def read_log(self, name: str, blocks: Iterable[bytes]) -> None:
        log = Log(name, self.roster)
        self.files_read += 1
        try:
            scanner.scan(sources.chunks(blocks), log)
        finally:  # what was read before the file broke off still counts
            standing, survived = survival.standing_failures(log)
            self.survived += log.superseded + sum(event.count for event in survived)
            raised = (
                event
                for event in survived
                if event.raised and event.is_doubtful and not event.handled
            )
            self.last_raised = max(
                raised, key=lambda event: event.last_line, default=self.last_raised
            )
            self.events += standing
            if len(self.events) > _MAX_STANDING:
                self.events.sort(key=lambda event: -event.kind.tier)
                del self.events[_MAX_STANDING // 2 :]

    def _counted(self, blocks: Iterable[bytes], stream: io.BufferedReader) -> Iterator[bytes]:
        done = 0
        for block in blocks:
            position = stream.tell() if stream.seekable() else done + len(block)
            self.on_read(position - done)
            done = position
            yield block

    def verdict(self) -> Verdict:
        events = self.events
        # Then the steps after that exception were old output, flushed as the process ended.
        if self.last_raised and events and all(e.kind is launchers.EXITED for e in events):
            events = [self.last_raised]
        found = verdict.decide(events, self.roster)
        known = [fault for fault in self.faults if fault.kind] or self.faults
        if not known or (found.cause and found.cause.error.info.condition == "hardware"):
            return found
        # A dump is better evidence than a log, which may still know the rank and the assertion.
        fault, logged = known[0], found.cause.error.info if found.cause else None
        rank = self.roster.rank_of(fault.pid, None)
        error = fault.error(logged, rank, self.roster.hosts.get(rank) if rank is not None else None)
        found.cause = Entry(error, fault.dump, None, () if error.rank is None else (error.rank,))
        found.silent_ranks, found.suspect_hosts = [], []
        found.symptoms = [entry for entry in found.symptoms if entry.error.condition != "foreign"]
        return found


def _error_file_text(data: bytes) -> bytes:
    """torchrun's error file is JSON around a traceback."""
    with suppress(ValueError, KeyError, TypeError, AttributeError, OverflowError):
        message = json.loads(data)["message"]
        if isinstance(message, str):
            return message.encode(errors="replace") + b"\n"
        extra = message["extraInfo"]
        when = datetime.fromtimestamp(float(extra.get("timestamp", 0)), UTC).isoformat()
        lines = (f"{when} {line}\n" for line in extra["py_callstack"].splitlines())
        return "".join(lines).encode(errors="replace")
    return data
