from gpuerrors._core.library import Library
from gpuerrors._core.particulars import Binary, Particulars
from gpuerrors._environment.versions import by_major_and_minor
from gpuerrors.nvjitlink import _logs
from gpuerrors.nvjitlink._meanings import MEANINGS
from gpuerrors.nvjitlink._numbers import OLD_NUMBERS, STRINGS, Status

LIBRARY = Library("nvjitlink", Status, MEANINGS, title="nvJitLink")
PARTICULARS = Particulars(
    old_numbers=OLD_NUMBERS,
    strings=STRINGS,
    is_respelt=True,
    watch_call=_logs.watch_call,
    binaries=(Binary("nvJitLink", "nvJitLink", by_major_and_minor("nvJitLinkVersion")),),
)
