"""Finalisers run after imports have stopped working, and may be the first to use gpuerrors."""

import gc
import sys
import weakref
from types import AsyncGeneratorType, CoroutineType, GeneratorType

_MOST_OBJECTS = 200_000  # beyond which looking costs more than importing


def may_run_users_code() -> bool:
    """Whether anything but the standard library's code is still to run as objects are freed."""
    objects = gc.get_objects()
    return len(objects) > _MOST_OBJECTS or any(map(_has_finaliser, objects))


def _has_finaliser(each: object) -> bool:
    kind = type(each)  # not isinstance, which would run a proxy's code
    if kind is GeneratorType or kind is CoroutineType or kind is AsyncGeneratorType:
        return True
    if issubclass(kind, weakref.ref):
        finaliser = weakref.ref.__dict__["__callback__"].__get__(each)
    else:  # an inherited one may call the class's own methods, as a file's calls close()
        bases = type.__dict__["__mro__"].__get__(each) if issubclass(kind, type) else ()
        finaliser = each if any("__del__" in vars(base) for base in bases) else None
    module = getattr(finaliser, "__module__", None)
    return isinstance(module, str) and module.partition(".")[0] not in sys.stdlib_module_names
