import re
import sys
import traceback

from gpuerrors._frameworks.framework import Framework, class_names, from_number
from gpuerrors._model import Info, changed
from gpuerrors._recognise import compiler_log, text
from gpuerrors._recognise.rules.building import COMPILE

_LIBRARYS_CLASS = re.compile(r"(?!Runtime)\w+Error")  # such as CUDADriverError and CuFFTError
_PREFIXES = {"cupy_backends.cuda.api.driver": "cu", "cupy_backends.cuda.api.runtime": "cuda"}


class CuPy(Framework):
    def read(self, exc: BaseException) -> Info | None:
        names = class_names(exc)
        if "CompileException" in names:
            log = str(exc)
            info = text.recognise(log) or Info(**COMPILE._fields())
            return changed(info, detail=log.strip(), diagnostics=compiler_log.diagnostics(log))
        number = getattr(exc, "status", getattr(exc, "result", None))
        for name in filter(_LIBRARYS_CLASS.fullmatch, names):
            library = name.removeprefix("CUDA").removesuffix("Error")
            if status := from_number(library, number):
                return changed(status, function=_function(exc))
        return None

    def empty_cache(self) -> None:
        if cupy := sys.modules.get("cupy"):
            cupy.get_default_memory_pool().free_all_blocks()

    def is_capturing(self) -> bool:
        cupy = sys.modules.get("cupy")
        return bool(cupy and cupy.cuda.get_current_stream().is_capturing())


def _function(exc: BaseException) -> str | None:
    """CuPy's wrappers are in the traceback, named after their functions without the prefix."""
    for frame, _ in reversed(list(traceback.walk_tb(exc.__traceback__))):
        module, _, name = frame.f_code.co_name.rpartition(".")
        if module in _PREFIXES and name[:1].islower() and "_" not in name:
            return _PREFIXES[module] + name[0].upper() + name[1:]
    return None
