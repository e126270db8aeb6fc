"""Secondary errors, kept on any exception."""

from gpuerrors._core.record import SUPPRESSED, add_note, private, summary
from gpuerrors._core.render import MAX_DEPTH, inert

_MAX_FOLLOWERS = 100


def suppressed(exc: BaseException) -> tuple[BaseException, ...]:
    """The failures that followed `exc` and were not raised, oldest first."""
    others = private(exc, SUPPRESSED)
    return others if isinstance(others, tuple) else ()


def followers(exc: BaseException) -> list[BaseException]:
    """Its suppressed failures and theirs, up to a bound, since they may form a cycle."""
    found = list(suppressed(exc))
    for other in found:
        found += suppressed(other) if len(found) < _MAX_FOLLOWERS else ()
    return found


def add_suppressed(exc: BaseException, other: BaseException) -> None:
    if not isinstance(other, BaseException):
        raise TypeError(f"only an exception can be suppressed, not {type(other).__name__}")
    earlier = suppressed(exc)
    if not any(other is known for known in (exc, *earlier)):
        vars(exc)[SUPPRESSED] = (*earlier, other)
        add_note(exc, _note(other, {id(exc)}, 1))


def _note(exc: BaseException, seen: set[int], depth: int) -> str:
    seen.add(id(exc))
    indent = "  " * depth
    lines = [f"{indent}suppressed: " + inert(summary(exc)).partition("\n")[0]]
    for other in suppressed(exc) if depth < MAX_DEPTH else ():
        if id(other) not in seen:
            lines.append(_note(other, seen, depth + 1))
    return "\n".join(lines)
