from gpuerrors._core.library import Meaning
from gpuerrors._core.tree import (
    InternalError,
    InvalidArgumentError,
    InvalidStateError,
    KernelLaunchError,
    NotSupportedError,
    OutOfMemoryError,
)

MEANINGS = {
    "NVSHMEMX_ERROR_INVALID_VALUE": Meaning(
        InvalidArgumentError,
        "NVSHMEM rejected an argument or setting",
        "Check the team, the PE's number and the NVSHMEM_ variables; NVSHMEM_DEBUG=WARN prints the reason.",
    ),
    "NVSHMEMX_ERROR_OUT_OF_MEMORY": Meaning(
        OutOfMemoryError,
        "NVSHMEM could not allocate memory",
        "Its symmetric heap lies outside the framework's pool, and every PE must have the room. Where the heap has a fixed size, NVSHMEM_SYMMETRIC_SIZE sets it.",
    ),
    "NVSHMEMX_ERROR_NOT_SUPPORTED": Meaning(
        NotSupportedError,
        "NVSHMEM cannot do this with this build or transport",
        "NVSHMEM_DEBUG=INFO lists the transports that started. Between hosts, device-side calls need GPUDirect RDMA.",
    ),
    "NVSHMEMX_ERROR_SYMMETRY": Meaning(
        InvalidArgumentError,
        "The PEs did not make the same symmetric allocation",
        "Every PE must allocate and free the same sizes in the same order: use the largest size that any of them needs.",
    ),
    "NVSHMEMX_ERROR_GPU_NOT_SELECTED": Meaning(
        InvalidStateError,
        "No GPU was chosen before NVSHMEM needed one",
        "Set the device in each process before its first allocation or barrier.",
    ),
    "NVSHMEMX_ERROR_COLLECTIVE_LAUNCH_FAILED": Meaning(
        KernelLaunchError,
        "A collective kernel launch failed on some PE",
        "All its blocks must be resident at once: nvshmemx_collective_launch_query_gridsize gives the largest grid. The PE at fault may be another.",
    ),
    "NVSHMEMX_ERROR_INTERNAL": Meaning(
        InternalError,
        "NVSHMEM failed without saying why",
        "It returns this for most failures of its network or bootstrap: the first 'non-zero status' line, on any PE, names the real one.",
        vague=True,
    ),
}
