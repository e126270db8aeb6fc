"""The statuses of cuDNN, as typed errors."""

from gpuerrors._adapter import checks as _checks
from gpuerrors._adapter import loading as _loading
from gpuerrors._core.error import Error as _Error
from gpuerrors.cudnn import _library
from gpuerrors.cudnn._numbers import Status

__all__ = ["Status", "StatusError", "category", "check", "errcheck", "from_status", "load"]


class StatusError(_Error):
    """Base of every error that cuDNN reported."""


_adapter = _checks.registered(_library.LIBRARY, StatusError, _library.PARTICULARS)
check, errcheck, from_status = _adapter.check, _adapter.errcheck, _adapter.from_status


def load(
    paths: _loading.Paths | None = None, *, into: _loading.Into | None = None
) -> _loading.LoadedLibrary:
    """The real library, checked. `paths` are tried in order; None searches with pathfinder."""
    return _loading.load("cudnn", paths, into)


def category(status: int | str) -> Status | None:
    """A sub-code's parent: BAD_PARAM for BAD_PARAM_NULL_POINTER, and for an unlisted 2xxx.

    A status with no parent, as in the 1xxx range, is its own category. Any other number has none.
    """
    error = from_status(status)
    if error is None:
        return Status.CUDNN_STATUS_SUCCESS
    number = int(error.status or error.code or 0)
    if 2000 <= number < 6000:
        return Status(number // 1000 * 1000)
    return None if error.status is None else Status(number)
