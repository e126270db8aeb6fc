"""Finalisers run after imports have stopped working, and may be the first to use gpuerrors."""

import gc
import sys
import weakref
from types import AsyncGeneratorType, CoroutineType, GeneratorType

_MOST_OBJECTS = 200_000  # beyond which looking costs more than importing


def may_run_users_code() -> bool:
    """Whether anything but the standard library's code is still to run as objects are freed."""
    objects = gc.get_objects()
    if len(objects) > _MOST_OBJECTS:
        return True
    kinds = dict(zip(map(id, map(type, objects)), map(type, objects), strict=True)).values()
    if any(kind in (GeneratorType, CoroutineType, AsyncGeneratorType) for kind in kinds):
        return True
    # An inherited __del__ may call the class's own methods, as a file's calls close().
    finalisers: list[object] = [
        kind for kind in kinds if any("__del__" in vars(base) for base in kind.__mro__)
    ]
    finalisers += [each.__callback__ for each in objects if type(each) is weakref.ref]
    modules = {getattr(each, "__module__", None) for each in finalisers} - {None}
    return any(str(name).partition(".")[0] not in sys.stdlib_module_names for name in modules)
