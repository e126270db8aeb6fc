"""The statuses of cuTENSOR, as typed errors."""

from gpuerrors._adapter import checks as _checks
from gpuerrors._core.error import Error as _Error
from gpuerrors.cutensor import _library
from gpuerrors.cutensor._numbers import Status

__all__ = ["Status", "StatusError", "check", "errcheck", "from_status"]


class StatusError(_Error):
    """Base of every error that cuTENSOR reported."""


_adapter = _checks.registered(_library.LIBRARY, StatusError, _library.PARTICULARS)
check, errcheck, from_status = _adapter.check, _adapter.errcheck, _adapter.from_status
