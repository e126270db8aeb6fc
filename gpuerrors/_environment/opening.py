"""Finds and opens a library, and refuses a copy that would take the process down."""

import ctypes
import os
import struct

from gpuerrors._core.catalogue import Catalogue
from gpuerrors._model import Attempt


def search(name: str) -> str:
    """The path that cuda.pathfinder picks. It prefers a copy that is already loaded."""
    from cuda.pathfinder import load_nvidia_dynamic_lib  # slow to import, and runs ldconfig

    return str(load_nvidia_dynamic_lib(name).abs_path)


def search_attempts(exc: BaseException) -> tuple[Attempt, ...]:
    """Pathfinder joins the places that it tried into its message's first line."""
    first = str(exc).partition("\n")[0]
    wanted, _, reasons = first.removeprefix("Failure finding ").partition('": ')
    if not reasons:
        return (Attempt(first.split('"')[1] if first.count('"') > 1 else "the search path", first),)
    return tuple(Attempt(wanted.strip('"'), each) for each in dict.fromkeys(reasons.split(", ")))


def open_library(library: Catalogue, path: str) -> ctypes.CDLL:
    """Raises OSError, as the loader does, for every reason that `path` will not do."""
    opened, loading = open_file(path), library.particulars.loading
    if loading and not hasattr(opened, loading.landmark):
        raise OSError(f"not {library.name}: it has no function {loading.landmark}")
    if loading and loading.open_parts:
        loading.open_parts(opened, path)
    return opened


def open_file(path: str) -> ctypes.CDLL:
    if os.path.isfile(path) and _is_cut_off(path):
        raise OSError(f"{path}: the file is cut off")
    return ctypes.CDLL(path)


def _is_cut_off(path: str) -> bool:
    """The loader maps such a file regardless, and the process dies of SIGBUS."""
    with open(path, "rb") as file:
        header = file.read(64)
    if len(header) < 64 or not header.startswith(b"\x7fELF\x02"):
        return False
    table_offset, entry_size, entries = struct.unpack_from("<Q10xHH", header, 40)
    return bool(table_offset + entry_size * entries > os.path.getsize(path))
