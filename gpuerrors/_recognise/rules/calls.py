"""Calls that a library or framework refused, and failures with no more than a library's name."""

from gpuerrors._core.error import KINDS
from gpuerrors._core.library import Meaning
from gpuerrors._core.tree import (
    ExecutionFailedError,
    InvalidArgumentError,
    InvalidStateError,
    NotSupportedError,
    UnknownError,
)
from gpuerrors._model import Weight, traits
from gpuerrors._recognise.rule import Rule

_FAILED = ("error", "failed", "failure")
_LIBRARIES = ("cuda", "cudnn", "cublas", "cufft", "cusolver", "cusparse", "curand", "nvrtc")
_SUCCESS = r"(?:(?:cu|nvml|nvrtc)\w*_success|cudasuccess)"
_EXPECTED = rf"(?:== ?\(?{_SUCCESS}|{_SUCCESS}\)? ?==)"
NO_STATUS = Meaning(
    UnknownError,
    "A CUDA library failed, and the message leaves out its status",
    "Run again with CUDA_LOG_FILE=stderr, which makes the driver print each call that it refuses.",
)
_DID_NOT_RUN = Meaning(
    ExecutionFailedError,
    "A library's kernel did not run",
    "Look above for an earlier fault. Otherwise the card is full, or too new for this build.",
)
# NVIDIA's other libraries name their statuses alike, so the name's ending places them.
_UNCATALOGUED = (
    "cutensor_status_", "cutensornet_status_", "custatevec_status_", "cudss_status_",
    "nvjpeg_status_", "cupti_error_", "optix_error_", "nv_enc_err_",
)  # fmt: skip
_ENDINGS = {
    "out_of_memory": r"alloc\w*_fail|out_of_memory",
    "invalid_argument": r"invalid_(?:value|param)",
    "not_supported": r"not_supported|unsupported_(?:device|param)",
    "arch_mismatch": r"arch_mismatch",
    "version_mismatch": r"insufficient_driver|abi_version|invalid_version",
    "library_load": r"library_not_found",
    "not_initialized": r"not_initialized|insufficient_privileges",
    "compile": r"compil",
    "execution_failed": r"execution_failed|launch_failure",
    "internal": r"internal_error",
}

RULES = [
    Rule(
        Meaning(
            NotSupportedError,
            "No cuDNN algorithm could run this operation",
            "Each candidate failed, most often for want of workspace, so try a smaller batch first. Then try contiguous inputs, another data type, or another back end.",
        ),
        "unable to find a valid cudnn algorithm",
        "was unable to find an engine",
        "no execution plans support the graph",
        "no valid execution plans",
        "no valid engine configs",
        "no algorithm worked",
        "failed to determine best cudnn convolution algorithm",
        "failed to get convolution algorithm",
        "find any forward convolution algorithm",
        "find any backprop-to-",
        "no suitable convolution algorithm",
        "no available kernel. aborting",
        unless=r"failed to initialize",
        weight=Weight.VAGUE,
    ),
    Rule(
        Meaning(
            NotSupportedError,
            "No implementation on this GPU takes these inputs or settings",
            "The lines around it say what each candidate lacks. Try another data type or back end; older and cut-down GPUs leave out some formats.",
        ),
        "no operator found for `memory_efficient_attention",
        "no operator found for memory_efficient_attention",
        "could not find any implementation for node",
        "compute type, but the target device or backend do not support",
        "doesn't support required nvenc features",
        "openencodesessionex failed: unsupported device",
        weight=Weight.VAGUE,
    ),
    Rule(
        Meaning(
            InvalidArgumentError,
            "A library rejected one of its parameters",
            "Count the parameter's number from 1 in the routine's signature; cuBLAS leaves the handle out. A leading dimension or an empty array's null pointer is usual.",
        ),
        "had an illegal value",
        needs=r"on entry to (?:cu|gemm|\w*gemm\w*(?:ex|batched))",
        weight=Weight.VAGUE,
    ),
    Rule(
        Meaning(
            InvalidStateError,
            "CUDA was used in a forked process after its parent had used it",
            "A context does not survive fork. Use the 'spawn' start method, or keep the workers on the CPU and move tensors in the parent.",
        ),
        "re-initialize cuda in forked",
        "cuda initialized before forking",
        "cuda has been initialized before the",
    ),
    Rule(
        Meaning(
            InvalidStateError,
            "The operation cannot be part of a CUDA graph capture",
            "Move it before the capture, and capture on a side stream after a warm-up run.",
        ),
        "during cuda graph capture",
        "cuda graphs must be captured on a non-default stream",
        "outside graph capture",
        "captures_underway",
        "prepare for replay during capturing",
        needs=r"cannot|error|must|attempt|assert",
        unless=r"\binfo\b|if out-of-memory",
    ),
    Rule(
        Meaning(
            InvalidStateError,
            "A context was still on the stack at exit",
            "Pop each context that was pushed, on the thread that pushed it.",
        ),
        "context stack was not empty",
    ),
    Rule(
        _DID_NOT_RUN,
        "gemm launch failed",
        "gemv launch failed",
        "gemmbatched launch failed",
        "cudnn launch failure",
        "cublaslt ran into an error",
        "failed to launch cuda kernel",
        "failed to call thenrnn",
        "failed to run cublas routine",
        "cuda kernel failed",
        "error code 1: cask",
        "cask error in",
        "platform (cuda) error",
        "failed to enqueue convolution",
        "failed to run cutlass",
        "cutlass error",
        weight=Weight.NOTICE,
    ),
    Rule(
        _DID_NOT_RUN,
        "launch failed",
        "launch failure",
        "failed to launch",
        needs=r"(?:cuda|cudnn|cublas|gpu|triton) (?:\w+ ){0,3}launch fail|failed to launch (?:\w+ ){0,3}(?:cuda|gpu)? ?kernel\b.*(?:cuda|gpu)",
        weight=Weight.NOTICE,
    ),
    Rule(_DID_NOT_RUN, "error internal", needs=r"cutlass", weight=Weight.NOTICE),
    *(
        Rule(
            Meaning(
                KINDS[condition],
                traits(condition).description,
                "gpuerrors does not list this status: its library's manual lists its causes under the failed call.",
            ),
            *_UNCATALOGUED,
            needs=rf"(?<![=!]= )(?:{'|'.join(_UNCATALOGUED)})\w*(?:{endings})",
            weight=Weight.NOTICE,
        )
        for condition, endings in _ENDINGS.items()
    ),
    Rule(
        NO_STATUS,
        *(f"{library} {word}" for library in _LIBRARIES for word in _FAILED),
        "cuda runtime error",
        "cuda driver error",
        "cublas api failed",
        "cuda api error",
        "::cuda_error",
        "::cublas_error",
        "::cusolver_error",
        "::cusparse_error",
        "::cudnn_error",
        "cuda call failed",
        "cuda exception!",
        "cuda kernel error",
        "gpuassert: ",
        ":gpu api call)",
        "cuerror(",
        "[cuda] error",
        "a gpu-function failed to execute",
        "cudadevicesynchronize failed",
        "cudastreamsynchronize failed",
        "cudamemcpy failed",
        "failed to create cufft",
        "failed to make cufft",
        "cufft plan creation failed",
        unless=r"\bno cu|\b0 cu|without|errors|error (?:check|handl|count|report)|\binfo\b|if (?:you|a)|error: (?:no error|success)|(?:error|code|status|failed|failure)[ :=(]+0\b(?![.:\]])|test_",
        weight=Weight.MENTION,
    ),
    Rule(
        NO_STATUS,
        "_success",
        "cudasuccess",
        needs=rf"(?:assert|check failed).*{_EXPECTED}|{_EXPECTED}.*failed",
        weight=Weight.MENTION,
    ),
]
