from gpuerrors._frameworks.framework import Framework, class_names, from_number
from gpuerrors._model import Info
from gpuerrors._recognise import text


class Numba(Framework):
    def read(self, exc: BaseException) -> Info | None:
        if "CudaAPIError" not in class_names(exc):
            return None
        said = text.recognise(str(exc))
        return from_number("driver", getattr(exc, "code", None), function=said and said.function)
