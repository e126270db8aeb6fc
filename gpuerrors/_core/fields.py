"""An `Info` as plain data, the form in which JSON and pickles both hold it."""

from collections.abc import Mapping
from enum import IntEnum
from functools import lru_cache
from typing import Any

import attrs

from gpuerrors import _registry
from gpuerrors._model import Action, Attempt, Diagnostic, Info

SCHEMA = 1
NAMES = tuple(attrs.fields_dict(Info))


def dump(info: Info) -> dict[str, Any]:
    return vars(info) | {
        "condition": str(info.condition),
        "status": None if info.status is None else info.status.name,
        "status_value": None if info.status is None else int(info.status),
        "action": info.action.value,
        "evidence": list(info.evidence),
        "diagnostics": [attrs.asdict(each) for each in info.diagnostics],
        "attempts": [attrs.asdict(each) for each in info.attempts],
    }


def load(data: Mapping[str, Any]) -> Info:
    """Keys and actions that a later release added are passed over."""
    fields = {name: data[name] for name in NAMES if name in data}
    fields |= {
        "status": _status(data),
        "action": Action.__members__.get(data.get("action", ""), Action.investigate),
        "evidence": tuple(data.get("evidence", ())),
        "diagnostics": tuple(Diagnostic(**each) for each in data.get("diagnostics", ())),
        "attempts": tuple(Attempt(**each) for each in data.get("attempts", ())),
    }
    return Info(**fields)


def _status(data: Mapping[str, Any]) -> IntEnum | None:
    if not (name := data.get("status")):
        return None
    owner = _registry.find(data.get("library"))
    if owner is None or name not in owner.numbers:
        owner = (
            None if owner is None and data.get("library") else _registry.by_status_name().get(name)
        )
    if owner:
        return owner.statuses[name]
    number = data.get("status_value") or data.get("code")
    return _stored_status(name, number) if number else None


class _StoredStatus(IntEnum):
    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return _stored_status, (self.name, self.value)


@lru_cache(maxsize=256)
def _stored_status(name: str, number: int) -> IntEnum:
    """Stands in for a status that this process does not know."""
    make_enum: Any = _StoredStatus
    status: IntEnum = make_enum("Status", {name: number})[name]
    return status


_stored_status.__module__ = "gpuerrors"


def require_known_schema(schema: object) -> None:
    if schema != SCHEMA:
        raise ValueError(f"this release of gpuerrors reads schema {SCHEMA}, not {schema!r}")
