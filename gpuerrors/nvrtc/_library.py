from gpuerrors._core.library import Library
from gpuerrors._core.particulars import Binary, Particulars
from gpuerrors._environment.versions import by_major_and_minor
from gpuerrors.nvrtc import _logs
from gpuerrors.nvrtc._meanings import MEANINGS
from gpuerrors.nvrtc._numbers import OLD_NUMBERS, STRINGS, Status

LIBRARY = Library("nvrtc", Status, MEANINGS, title="NVRTC")
PARTICULARS = Particulars(
    old_numbers=OLD_NUMBERS,
    strings=STRINGS,
    is_respelt=True,
    watch_call=_logs.watch_call,
    binaries=(Binary("nvrtc", "NVRTC", by_major_and_minor("nvrtcVersion"), has_cuda_version=True),),
)
