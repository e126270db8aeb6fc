from gpuerrors._core.library import Library
from gpuerrors._core.particulars import Binary, Loading, Particulars
from gpuerrors._core.tree import (
    ExecutionFailedError,
    InternalError,
    InvalidArgumentError,
    NotSupportedError,
)
from gpuerrors._environment.versions import by_property
from gpuerrors.cudnn import _native
from gpuerrors.cudnn._meanings import MEANINGS
from gpuerrors.cudnn._numbers import OLD_NUMBERS, STRINGS, Status

_THOUSANDS = {2: InvalidArgumentError, 3: NotSupportedError, 5: ExecutionFailedError}

LIBRARY = Library("cudnn", Status, MEANINGS, title="cuDNN", last_error=_native.take_last_error)
PARTICULARS = Particulars(
    old_numbers=OLD_NUMBERS,
    strings=STRINGS,
    class_of_unlisted=lambda code: _THOUSANDS.get(code // 1000, InternalError),
    is_respelt=True,
    forget_last_error=_native.forget_last_error,
    binaries=(
        Binary("cudnn", "cuDNN", by_property("cudnnGetProperty"), check=_native.check_engines),
    ),
    loading=Loading("cudnnCreate", open_parts=_native.open_parts),
)
