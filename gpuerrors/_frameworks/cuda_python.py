"""cuda.bindings, cuda.core and cuda.pathfinder, and nvmath, whose bindings are built alike."""

from gpuerrors._environment.opening import search_attempts
from gpuerrors._frameworks.framework import Framework, class_names, from_number
from gpuerrors._model import Info, changed
from gpuerrors._recognise import text
from gpuerrors._recognise.rules.installation import MISSING_LIBRARY, MISSING_SYMBOL


class CudaPython(Framework):
    def read(self, exc: BaseException) -> Info | None:
        names = class_names(exc)
        if "DynamicLibNotFoundError" in names:
            return Info(**MISSING_LIBRARY._fields(), attempts=search_attempts(exc))
        if "FunctionNotFoundError" in names:
            return text.recognise(str(exc)) or Info(**MISSING_SYMBOL._fields())
        if "NVRTCError" in names and (info := text.recognise(str(exc))):
            return changed(info, detail=str(exc).partition("log:")[2].strip("\0\n ") or None)
        for base in type(exc).__mro__:
            library = base.__module__.rpartition(".")[2]
            if info := from_number(library, getattr(exc, "status", None)):
                return info
        return None
