from gpuerrors._core.library import Library
from gpuerrors._core.particulars import Particulars
from gpuerrors.cutensor._meanings import MEANINGS
from gpuerrors.cutensor._numbers import OLD_NUMBERS, STRINGS, Status

LIBRARY = Library("cutensor", Status, MEANINGS, title="cuTENSOR")
PARTICULARS = Particulars(
    old_numbers=OLD_NUMBERS,
    strings=STRINGS,
    other_names=("cutensormp",),
)
