"""`register`: adds somebody's own library."""

from gpuerrors import _registry
from gpuerrors._adapter.checks import Adapter, registered
from gpuerrors._core import compose
from gpuerrors._core.error import Error
from gpuerrors._core.library import Library
from gpuerrors._core.particulars import Particulars

_RESERVED = ("code", "error", "status", "xid")  # words that `explain` takes before a number


def register(library: Library) -> Adapter:
    """Makes the library known to diagnosis, `parse` and `guard`, and returns its checks."""
    if not isinstance(library, Library):
        raise TypeError(f"register takes a gpuerrors.Library, not {library!r:.80}")
    if library.name.lower() in (*_registry.by_word(), *_RESERVED) or library.name in compose.OWN:
        raise ValueError(f"the name {library.name!r} is taken")

    class StatusError(Error):
        __module__, __qualname__ = f"gpuerrors.{library.name}", "StatusError"
        __doc__ = f"Base of every error that {library.title or library.name} reported."

    return registered(library, StatusError, Particulars(binding_enums=()))
