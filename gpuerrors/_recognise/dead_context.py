"""Words that say that the context is dead, whatever failure they come with."""

from gpuerrors._core.library import Meaning
from gpuerrors._core.tree import ExecutionFailedError
from gpuerrors._model import Info, as_sticky, changed, traits

_DRIVERS_WORDS = "Sticky error detected"  # in its log, which PyTorch appends from 2.14
_DEAD = Meaning(
    ExecutionFailedError,
    "An earlier failure on the device has killed the context",
    "Whatever the status says, neither a smaller batch nor another try can succeed in this "
    "process. Look above for the first failure.",
    sticky=True,
)


def heeded(info: Info, text: str) -> Info:
    if info.sticky or _DRIVERS_WORDS not in text:
        return info
    info = changed(info, evidence=(*info.evidence, f"the driver logged: {_DRIVERS_WORDS}"))
    return (
        changed(info, **_DEAD._fields()) if traits(info.condition).recoverable else as_sticky(info)
    )
