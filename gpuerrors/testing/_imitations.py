"""The exceptions that frameworks raise, rebuilt for gpuerrors.testing."""

from importlib import import_module
from typing import Any

from gpuerrors import _registry
from gpuerrors._core import compose

# By condition: the library and number of a typical failure.
_TYPICAL = {
    "invalid_argument": ("runtime", 1),
    "not_supported": ("cublas", 15),
    "launch_config": ("runtime", 701),
    "compile": ("runtime", 218),
    "link": ("runtime", 500),
    "arch_mismatch": ("runtime", 209),
    "out_of_memory": ("runtime", 2),
    "illegal_access": ("runtime", 700),
    "device_assert": ("runtime", 710),
    "execution_failed": ("cublas", 13),
    "timeout": ("runtime", 702),
    "hardware": ("runtime", 214),
    "communication": ("nccl", 6),
    "not_ready": ("runtime", 600),
    "no_device": ("runtime", 100),
    "not_initialized": ("cublas", 1),
    "version_mismatch": ("runtime", 803),
    "library_load": ("runtime", 34),
    "invalid_state": ("runtime", 900),
    "license": ("runtime", 102),
    "internal": ("cublas", 14),
    "unknown": ("runtime", 999),
}
_KILL_THE_CONTEXT = ("illegal_access", "device_assert", "timeout", "hardware")
_FRAMEWORKS = (None, "torch", "cupy", "jax", "triton", "numba")
_TORCH_OOM = (
    "CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 80.00 GiB of "
    "which 1.00 GiB is free."
)
_CUPY_CLASSES = {
    "runtime": "cupy_backends.cuda.api.runtime.CUDARuntimeError",
    "cublas": "cupy_backends.cuda.libs.cublas.CUBLASError",
    "nccl": "cupy_backends.cuda.libs.nccl.NcclError",
}


def _require(value: object, choices: Any, what: str) -> None:
    if value not in choices:
        raise ValueError(f"{what} must be one of {', '.join(map(str, choices))}; not {value!r}")


def sticky_code(condition: str) -> int:
    _require(condition, _KILL_THE_CONTEXT, "a dead context's condition")
    return _TYPICAL[condition][1]


def _make(
    path: str, text: str, base: type[Exception] = RuntimeError, **attributes: Any
) -> Exception:
    module, _, name = path.rpartition(".")
    try:
        cls = getattr(import_module(module), name)
    except (ImportError, AttributeError):
        cls = type(name, (base,), {"__module__": module})
    exc: Exception = compose.blank(cls) if attributes else cls(text)
    exc.args = (text,)
    vars(exc).update(attributes)
    return exc


def exception(condition: str, framework: str | None) -> Exception:
    _require(condition, _TYPICAL, "condition")
    _require(framework, _FRAMEWORKS, "framework")
    owner, code = _TYPICAL[condition]
    library, is_oom = _registry.library(owner), condition == "out_of_memory"
    name, words = library.names[code], library.particulars.strings[code]
    driver_name = (
        _registry.library("driver").names[code] if library.particulars.has_driver_codes else name
    )
    match framework, owner:
        case "torch", _ if is_oom:
            return _make("torch.OutOfMemoryError", _TORCH_OOM)
        case "torch", "runtime":
            return _make("torch.AcceleratorError", f"CUDA error: {words}", error_code=code)
        case "cupy", _ if is_oom:
            text = "Out of memory allocating 2,147,483,648 bytes (allocated so far: 0 bytes)."
            sizes = {"_size": 1 << 31, "_total": 0, "_limit": 0}
            return _make("cupy.cuda.memory.OutOfMemoryError", text, MemoryError, **sizes)
        case "cupy", _:
            return _make(_CUPY_CLASSES[owner], f"{name}: {words}", status=code)
        case "jax", _:
            text = f"INTERNAL: {driver_name}: {words}"
            if is_oom:
                text = (
                    "RESOURCE_EXHAUSTED: Out of memory while trying to allocate 2147483648 bytes."
                )
            return _make("jax.errors.JaxRuntimeError", text)
        case "triton", _ if condition == "launch_config":
            text = "out of resource: shared memory, Required: 262144, Hardware limit: 232448."
            needs = {"name": "shared memory", "required": 262144, "limit": 232448}
            return _make("triton.runtime.errors.OutOfResources", text, Exception, **needs)
        case "triton", "runtime":
            return RuntimeError(f"Triton Error [CUDA]: {words}")
        case "numba", "runtime":
            text = f"Call to cuCtxSynchronize results in {driver_name}"
            path = "numba.cuda.cudadrv.driver.CudaAPIError"
            return _make(path, f"[{code}] {text}", Exception, code=code, msg=text)
        case _, "runtime":
            return RuntimeError(_TORCH_OOM if is_oom else f"CUDA error: {words}")
        case _, "nccl":
            return RuntimeError(f"NCCL error: {words}\n{name}")
    return RuntimeError(f"CUDA error: {name} when calling `cublasSgemm(handle)`")
