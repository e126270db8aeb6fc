import attrs

from gpuerrors._frameworks.framework import Framework, class_names
from gpuerrors._model import Diagnostic, Info
from gpuerrors._recognise import text
from gpuerrors._recognise.rules.building import COMPILE, RESOURCES

_COMPILE = attrs.evolve(
    COMPILE,
    hint="The line counts from the kernel's `def`. Shapes are fixed when compiling: block sizes "
    "are tl.constexpr powers of two, and a variable keeps its type through a loop.",
)


class Triton(Framework):
    def read(self, exc: BaseException) -> Info | None:
        names = class_names(exc)
        if "OutOfResources" in names:
            name, required, limit = (
                getattr(exc, key, "?") for key in ("name", "required", "limit")
            )
            return Info(
                **RESOURCES._fields(), detail=f"{name}: {required} needed, {limit} available"
            )
        if "CompilationError" in names:
            return Info(**_COMPILE._fields(), diagnostics=_diagnostics(exc))
        if "PTXASError" in names:
            return text.recognise(str(exc)) or Info(**COMPILE._fields())
        return None


def _diagnostics(exc: BaseException) -> tuple[Diagnostic, ...]:
    node, message = getattr(exc, "node", None), getattr(exc, "error_message", None)
    line, offset = getattr(node, "lineno", None), getattr(node, "col_offset", 0)
    if not message or not line:
        return ()
    source = "".join((getattr(exc, "src", None) or "").splitlines()[line - 1 : line])
    return (Diagnostic(None, line, offset + 1, "error", str(message), source or None),)
