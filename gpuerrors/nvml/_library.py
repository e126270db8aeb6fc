from gpuerrors._core.library import Library
from gpuerrors._core.particulars import Particulars
from gpuerrors.nvml import _messages
from gpuerrors.nvml._meanings import MEANINGS
from gpuerrors.nvml._numbers import OLD_NUMBERS, STRINGS, Status

LIBRARY = Library("nvml", Status, MEANINGS, title="NVML")
PARTICULARS = Particulars(
    old_numbers=OLD_NUMBERS,
    strings=STRINGS,
    uses_context=False,
    is_respelt=True,
    rules=_messages.RULES,
    wordings=_messages.WORDINGS,
    introductions=("device handle for",),
)
