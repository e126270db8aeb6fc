"""Which library a line is about."""

import re

from gpuerrors import _registry
from gpuerrors._core.catalogue import Catalogue

CUDA = "cuda"  # the word for the libraries that have the driver's codes


@_registry.derived
def names() -> str:
    """A pattern of the libraries' names, but for those that CUDA's name stands for."""
    others = (each for each in _registry.libraries() if not each.particulars.has_driver_codes)
    return "|".join(re.escape(each.name.lower()) for each in others)


def driver_calls() -> str:
    return _registry.driver().particulars.calls or ""


def named(word: str, line: str) -> Catalogue:
    """The driver and the runtime share a name and their words; the line tells them apart."""
    *particular, usual = _registry.by_word()[word]
    speaking = (each for each in particular if re.search(each.particulars.speaks_in or "", line))
    return next(speaking, usual)


def share_numbers(first: Catalogue, second: Catalogue) -> bool:
    both_cuda = first.particulars.has_driver_codes and second.particulars.has_driver_codes
    return first is second or both_cuda
