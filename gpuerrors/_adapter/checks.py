"""`Adapter`: a registered library's checks."""

import operator
from collections.abc import Callable
from enum import IntEnum
from typing import TYPE_CHECKING, Any

from gpuerrors import _registry
from gpuerrors._core import build, compose
from gpuerrors._core.catalogue import Catalogue
from gpuerrors._core.error import Error
from gpuerrors._core.library import Library
from gpuerrors._core.particulars import Particulars
from gpuerrors._translate.failed_call import live_error

_SUCCESS = 0


class Adapter:
    """What `register` returns: the names that a built-in library's module has, but for `load`."""

    __module__ = "gpuerrors"

    Status: type[IntEnum]
    StatusError: type[Error]

    def __init__(self, library: Catalogue) -> None:
        self._library = library
        self.Status, self.StatusError = library.statuses, library.status_error
        # Plain functions, which are quicker than methods, and for a built-in pickle by name.
        for function in _functions(library):
            function.__module__ = library.status_error.__module__
            function.__qualname__ = function.__name__
            setattr(self, function.__name__, function)

    def __repr__(self) -> str:
        return f"<gpuerrors.Adapter for {self._library.title}>"

    if TYPE_CHECKING:

        def check(
            self, status: int, function: str | None = None, operation: str | None = None
        ) -> None: ...

        def from_status(
            self,
            status: int | str,
            function: str | None = None,
            operation: str | None = None,
            detail: str | None = None,
        ) -> Error | None: ...

        def errcheck(self, status: Any, function: Any, arguments: Any) -> Any: ...


def registered(library: Library, status_error: type[Error], particulars: Particulars) -> Adapter:
    catalogue = Catalogue(library, particulars, status_error)
    status_error._library = library.name
    _registry.add(catalogue)
    compose.OWN[library.name] = status_error
    return Adapter(catalogue)


def _number(library: Catalogue, status: Any) -> int:
    if type(status) is int:
        return status
    owner = library if type(status) is library.statuses else _registry.owner_of(status)
    if owner and owner is not library:
        raise TypeError(f"{status!r} is a status of {owner.name}, not of {library.name}")
    if isinstance(status, bool) or not hasattr(status, "__index__"):
        hint = ": was the function's restype set?" if status is None else ""
        raise TypeError(f"a status of {library.name} is an integer, not {status!r}{hint}")
    return int(operator.index(status))


def _functions(library: Catalogue) -> tuple[Callable[..., Any], ...]:
    def check(status: int, function: str | None = None, operation: str | None = None) -> None:
        """Returns on success. Otherwise raises, with the live detail and diagnosis."""
        # CPython has one zero, and `is` does not take None or False for it.
        if status is _SUCCESS:
            return
        if code := _number(library, status):
            raise live_error(library.info(code=code, function=function, operation=operation), {})

    def from_status(
        status: int | str,
        function: str | None = None,
        operation: str | None = None,
        detail: str | None = None,
    ) -> Error | None:
        """The error for a number, member or name; None for success. Touches no library."""
        facts: dict[str, Any] = {"function": function, "operation": operation, "detail": detail}
        if not isinstance(status, str):
            code = _number(library, status)
            return build.new_error(library.info(code=code, **facts)) if code else None
        if status not in library.numbers:
            raise ValueError(f"{library.title} has no status named {status!r}")
        return (
            build.new_error(library.info(name=status, **facts)) if library.numbers[status] else None
        )

    def errcheck(status: int, function: Any, arguments: Any) -> Any:
        """For a ctypes function's `errcheck` attribute."""
        check(status, getattr(function, "__name__", None))
        if forget := library.particulars.forget_last_error:
            forget()  # a success leaves an unchecked failure's text behind
        return arguments

    return check, from_status, errcheck
