from gpuerrors._core.library import Library
from gpuerrors._core.particulars import Binary, Loading, Particulars, in_words
from gpuerrors._environment.versions import by_property
from gpuerrors.cufft._meanings import MEANINGS
from gpuerrors.cufft._numbers import OLD_NUMBERS, STRINGS, Status

_WORDINGS = {  # JAX's
    "cufft allocation failed": "CUFFT_ALLOC_FAILED",
    "cufft execution failed": "CUFFT_EXEC_FAILED",
}

LIBRARY = Library("cufft", Status, MEANINGS, title="cuFFT")
PARTICULARS = Particulars(
    old_numbers=OLD_NUMBERS,
    strings=STRINGS,
    other_names=("cufftmp",),
    is_respelt=True,
    wordings=in_words(Status) | _WORDINGS,
    binaries=(Binary("cufft", "cuFFT", by_property("cufftGetProperty")),),
    loading=Loading("cufftPlan1d"),
)
