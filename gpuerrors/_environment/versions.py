"""The ways in which libraries tell their version."""

from collections.abc import Callable
from ctypes import CDLL, byref, c_int

Reader = Callable[[CDLL], str | None]


def cuda_version(number: int) -> str:
    return f"{number // 1000}.{number % 1000 // 10}"


def by_property(function: str) -> Reader:
    def read(library: CDLL) -> str:
        parts = [c_int(), c_int(), c_int()]
        for index, part in enumerate(parts):
            library[function](index, byref(part))
        return ".".join(str(part.value) for part in parts)

    return read


def by_major_and_minor(function: str) -> Reader:
    def read(library: CDLL) -> str | None:
        if not hasattr(library, function):  # in older releases
            return None
        major, minor = c_int(), c_int()
        library[function](byref(major), byref(minor))
        return f"{major.value}.{minor.value}"

    return read
