from gpuerrors._core.library import Library
from gpuerrors._core.particulars import Particulars
from gpuerrors.cufile._meanings import MEANINGS
from gpuerrors.cufile._numbers import OLD_NUMBERS, STRINGS, Status

LIBRARY = Library("cufile", Status, MEANINGS, title="cuFile")
PARTICULARS = Particulars(
    old_numbers=OLD_NUMBERS,
    strings=STRINGS,
    # Its enum Status is for the state of a batch.
    binding_enums=("OpError",),
)
