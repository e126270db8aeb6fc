"""A native function that refuses what ctypes would silently mangle, and checks its status."""

import ctypes
import operator
import time
from typing import Any

from gpuerrors._adapter.declarations import POINTERS, Declarations
from gpuerrors._core.catalogue import Catalogue
from gpuerrors._translate.failed_call import live_error
from gpuerrors._translate.into import Into

_LIMITS = {
    **dict.fromkeys(("int", "status"), (-(1 << 31), 1 << 31)),
    "uint": (0, 1 << 32),
    "int64": (-(1 << 63), 1 << 63),
    **dict.fromkeys(("uint64", "size_t", *POINTERS), (0, 1 << 64)),
}
_SAFE = {ctypes.c_void_p, type(ctypes.byref(ctypes.c_int())), type(None), float}
_ANY_NUMBER = (-float("inf"), float("inf"))


class Function(ctypes._CFuncPtr):  # type: ignore[misc,name-defined]
    _flags_ = ctypes._FUNCFLAG_CDECL  # type: ignore[attr-defined]
    _restype_ = ctypes.c_int

    def declare(self, symbol: str, declared: Declarations, library: Catalogue, into: Into) -> None:
        result, *self._kinds = declared.functions[symbol].split()
        self.__name__, self._library, self._into = symbol, library, into
        self._returns_status = result == "status"
        self._limits = [_LIMITS.get(kind, _ANY_NUMBER) for kind in self._kinds]
        self.restype = declared.c_type(result)
        self.argtypes = [declared.c_type(kind) for kind in self._kinds]

    def __call__(self, *args: Any) -> Any:
        if len(args) != len(self._kinds):
            raise TypeError(f"{self.__name__} takes {len(self._kinds)} arguments, not {len(args)}")
        for index, value in enumerate(args):
            if type(value) is int:
                low, high = self._limits[index]
                if low <= value < high:
                    continue
            if type(value) not in _SAFE:
                self._check_argument(index, value)
        if not self._returns_status:
            return super().__call__(*args)
        if forget := self._library.particulars.forget_last_error:
            forget()  # some failures write no text, and would get an old one
        start = time.time()
        if code := super().__call__(*args):
            raise live_error(
                self._library.info(code=code, function=self.__name__), self._into, start
            )
        return code

    def _check_argument(self, index: int, value: Any) -> None:
        if hasattr(value, "__index__") and not getattr(value, "ndim", 0):
            low, high = self._limits[index]
            if not low <= operator.index(value) < high:
                kind = "pointer" if self._kinds[index] in POINTERS else self._kinds[index]
                raise OverflowError(f"{self._argument(index)} does not fit a C {kind}: {value:#x}")
        elif isinstance(value, str) and self._kinds[index] in POINTERS:
            advice = "pass byref(...) or a buffer, or bytes for text that it reads"
            raise TypeError(f"{self._argument(index)} is a pointer, not a str: {advice}")
        elif isinstance(value, bytes) and self._kinds[index] == "void_p":
            advice = "pass byref(...) or a buffer"
            raise TypeError(f"{self._argument(index)} may be written to, unlike bytes: {advice}")

    def _argument(self, index: int) -> str:
        return f"argument {index + 1} of {self.__name__}"
