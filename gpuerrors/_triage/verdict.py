"""A job's cause and symptoms, each as one error for all the ranks that had it."""

from collections import defaultdict

import attrs

from gpuerrors._core import build
from gpuerrors._core.error import Error
from gpuerrors._model import Action, Info, Weight, changed, traits
from gpuerrors._recognise import text
from gpuerrors._triage import cause as causes
from gpuerrors._triage import kinds
from gpuerrors._triage.events import Event, Roster
from gpuerrors._triage.kinds import Tier

_MAX_SYMPTOMS = 50


@attrs.frozen
class Entry:
    """One error, on every rank that had it."""

    error: Error
    file: str
    line: int | None
    ranks: tuple[int, ...] = ()
    count: int = 1
    traceback: tuple[str, ...] = ()
    text: str = ""  # as the log has it


@attrs.define
class Verdict:
    cause: Entry | None = None
    symptoms: list[Entry] = attrs.Factory(list)
    silent_ranks: list[int] = attrs.Factory(list)
    suspect_hosts: list[str] = attrs.Factory(list)

    @property
    def failed(self) -> bool:
        return bool(self.cause or self.symptoms)

    @property
    def action(self) -> Action | None:
        """For the job. Its process is gone already, and a kernel's bug would only recur."""
        if self.cause is None:
            return Action.investigate if self.symptoms else None
        info = self.cause.error.info
        return Action.fix_call if traits(info.condition).kernel_bug else info.action


def decide(events: list[Event], roster: Roster) -> Verdict:
    events, verdict = causes.relevant(events, roster), Verdict()
    if not events:
        return verdict
    faulty = [e for e in events if e.kind.tier is Tier.HARDWARE or e.kind is kinds.NODE_FAILED]
    if cause := causes.find(events):
        verdict.cause = _entry_of_cause(cause, events, roster)
    else:
        verdict.silent_ranks = _silent_ranks(events, roster)
    verdict.symptoms = _symptoms(events, cause, roster)
    suspects = {*map(roster.host_of, faulty), *map(roster.hosts.get, verdict.silent_ranks)}
    verdict.suspect_hosts = sorted(filter(None, suspects))
    return verdict


def _entry_of_cause(cause: Event, events: list[Event], roster: Roster) -> Entry:
    related = causes.same_failure(cause, events) if cause.kind.meaning is None else []
    if cause.rank is None and (witness := causes.witness(cause, events, roster)):
        cause.rank = witness.rank
        related.append(witness)
    elif cause.kind.condition == "device_assert":  # its text comes without a rank
        related += [e for e in events if e.rank is None and e.kind.weight is Weight.ASSERT][:1]
    alike = [e for e in events if e is not cause and _fold(e) == _fold(cause)]
    traceback = next((event.traceback for event in (cause, *related) if event.traceback), ())
    return attrs.evolve(_entry([cause, *alike], roster, related), traceback=traceback)


def _fold(event: Event) -> str:
    return kinds.shape(event.text[:200]) if event.kind.condition == "foreign" else event.kind.name


def _info(event: Event, related: list[Event]) -> Info:
    if event.kind.meaning:
        return Info(**event.kind.meaning._fields())
    said = dict.fromkeys([event, *(e for e in related if e.kind.weight <= event.kind.weight)])
    info = text.recognise("\n".join(each.text + each.following for each in said))
    is_killed = info and info.sticky and traits(event.kind.condition).recoverable
    if info is None or (info.condition != event.kind.condition and not is_killed):
        info = text.recognise(event.text)
    return info or Info(condition=event.kind.condition, description=event.kind.name)


def _entry(group: list[Event], roster: Roster, related: list[Event]) -> Entry:
    first = group[0]
    info = _info(first, related)
    info = changed(info, rank=first.rank, host=roster.host_of(first) or info.host)
    ranks = sorted({event.rank for event in group if event.rank is not None})
    count = len(ranks) or sum(event.count for event in group)
    return Entry(
        build.new_error(info, first.text),
        first.file,
        first.line,
        tuple(ranks),
        count,
        text=first.text,
    )


def _repeats(event: Event, cause: Event) -> bool:
    is_own = (event.rank, event.kind.condition) == (cause.rank, cause.kind.condition)
    return is_own or _fold(event) == _fold(cause)


def _symptoms(events: list[Event], cause: Event | None, roster: Roster) -> list[Entry]:
    groups: dict[str, list[Event]] = defaultdict(list)
    for event in events:
        if event.kind.tier > Tier.ECHO and not (cause and _repeats(event, cause)):
            groups[_fold(event)].append(event)
    largest = sorted(groups.values(), key=len, reverse=True)[:_MAX_SYMPTOMS]
    return [_entry(group, roster, []) for group in largest]


def _silent_ranks(events: list[Event], roster: Roster) -> list[int]:
    reporting = {event.rank for event in events if event.kind.tier is Tier.SYMPTOM} - {None}
    if not reporting:
        return []
    size = max(roster.size, max(roster.ranks, default=0) + 1)
    return sorted(set(range(size)) - reporting)
