"""Loads the libraries that installed packages offer through an entry point."""

import sys
from contextlib import redirect_stdout
from importlib import metadata

from gpuerrors import _registry
from gpuerrors._adapter.checks import Adapter
from gpuerrors._api.register import register
from gpuerrors._cli.screen import complain
from gpuerrors._core import record
from gpuerrors._core.library import Library

GROUP = "gpuerrors.libraries"


def load() -> None:
    try:
        entries = metadata.entry_points(group=GROUP)
    except Exception as error:  # any package's list may be malformed
        complain(f"the entry points could not be read: {record.summary(error)}")
        return
    for entry in entries:
        try:
            with redirect_stdout(sys.stderr):  # or it would spoil --json
                _load(entry)
        except (Exception, SystemExit) as error:
            complain(
                f"the entry point {entry.name} = {entry.value} is broken: {record.summary(error)}"
            )


def _load(entry: metadata.EntryPoint) -> None:
    found = entry.load()
    if isinstance(found, Library):
        known = _registry.find(found.name)
        if known is None or known.statuses is not found.statuses:  # its module may have done it
            register(found)
    elif not isinstance(found, Adapter) and entry.attr:
        raise TypeError(f"it is a {type(found).__name__}, not a Library or an Adapter")
