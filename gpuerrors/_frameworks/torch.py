import re
import sys

from gpuerrors._frameworks.framework import Framework, class_names, from_number
from gpuerrors._model import Info
from gpuerrors._recognise import text
from gpuerrors._recognise.rules.memory import ALLOCATOR

_SIZE = r"([\d.]{1,20}) (b|[KMG])\w+"
_ALLOCATOR_FAILED = re.compile(
    rf"CUDA out of memory. Tried to allocate {_SIZE}. GPU (\d{{1,3}}) has a total capacity of "
    rf"{_SIZE} of which {_SIZE} is free"
)


def _bytes(number: str, unit: str) -> int:
    return int(float(number) * (1 << 10 * "bKMG".index(unit)))


class PyTorch(Framework):
    couriers = ("ProcessRaisedException", "ChildFailedError")
    relayed = (r"Caught \w+ in DataLoader worker", r"On WorkerInfo\(")
    generated = (r"/torchinductor_", r"/[a-z\d]{2}/c[a-z\d]{51}\.py$", r"^<eval_with_key>")
    stock_advice = (
        "CUDA kernel errors might",
        "For debugging consider",
        "Compile with `TORCH",
        "Search for `",
    )

    def read(self, exc: BaseException) -> Info | None:
        names, message = class_names(exc), str(exc)
        # The same classes serve ROCm and other accelerators, whose numbers differ.
        if "AcceleratorError" in names and not message.startswith(("HIP", "XPU", "MPS")):
            return from_number("runtime", getattr(exc, "error_code", None))
        # The commonest failure of all, at a tenth of the general parser's cost.
        if found := _ALLOCATOR_FAILED.match(message):
            requested, total, free = (_bytes(*found.group(n, n + 1)) for n in (1, 4, 6))
            return Info(
                **ALLOCATOR._fields(),
                device=int(found[3]),
                requested=requested,
                total=total,
                free=free,
            )
        if "CudaError" in names:
            return text.recognise(f"CUDA error: {message}")
        return None

    def empty_cache(self) -> None:
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            torch.cuda.empty_cache()

    def is_capturing(self) -> bool:
        torch = sys.modules.get("torch")
        return bool(
            torch and torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()
        )

    def is_compiling(self) -> bool:
        compiler = sys.modules.get("torch.compiler")
        return hasattr(compiler, "is_dynamo_compiling") and compiler.is_dynamo_compiling()  # type: ignore[union-attr]

    def world_size(self) -> int | None:
        distributed = sys.modules.get("torch.distributed")
        if distributed and distributed.is_available() and distributed.is_initialized():
            return int(distributed.get_world_size())
        return None
