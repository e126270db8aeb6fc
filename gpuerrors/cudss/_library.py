from gpuerrors._core.library import Library
from gpuerrors._core.particulars import Particulars
from gpuerrors.cudss._meanings import MEANINGS
from gpuerrors.cudss._numbers import OLD_NUMBERS, STRINGS, Status

LIBRARY = Library("cudss", Status, MEANINGS, title="cuDSS")
PARTICULARS = Particulars(old_numbers=OLD_NUMBERS, strings=STRINGS)
