from gpuerrors._frameworks.framework import Framework, from_number
from gpuerrors._model import Info


class PyNvml(Framework):
    def read(self, exc: BaseException) -> Info | None:
        return from_number("nvml", getattr(exc, "value", None))
