from gpuerrors._core.library import Meaning
from gpuerrors._core.tree import (
    CommunicationError,
    DeviceTimeoutError,
    InternalError,
    InvalidArgumentError,
    NotReadyError,
)

MEANINGS = {
    "ncclUnhandledCudaError": Meaning(
        CommunicationError,
        "A CUDA call inside NCCL failed",
        "NCCL_DEBUG=WARN prints which. It is often memory, since NCCL allocates outside the framework's pool, or this rank's own earlier fault.",
        vague=True,
    ),
    "ncclSystemError": Meaning(
        CommunicationError,
        "A socket, shared-memory or network call inside NCCL failed",
        "In a container, enlarge /dev/shm and the locked-memory limit. Across hosts, set NCCL_SOCKET_IFNAME. A peer that died first gives this too.",
    ),
    "ncclInternalError": Meaning(
        InternalError,
        "NCCL met a state that it did not expect",
        "See that all ranks run one NCCL version with the same settings, and read NCCL_DEBUG=WARN for the first warning.",
    ),
    "ncclInvalidArgument": Meaning(
        InvalidArgumentError,
        "NCCL rejected an argument",
        "Look for a host or null buffer, a root or peer beyond the communicator's size, or a type that this NCCL lacks.",
    ),
    "ncclInvalidUsage": Meaning(
        InvalidArgumentError,
        "NCCL was used in a way that it forbids",
        "Most often two ranks chose the same GPU: set the device from LOCAL_RANK before the first collective.",
    ),
    "ncclRemoteError": Meaning(
        CommunicationError,
        "A peer exited, or the network to it failed",
        "This rank is a bystander. Give all ranks' logs to `gpuerrors triage` to find the one that failed first.",
    ),
    "ncclInProgress": Meaning(
        NotReadyError,
        "The non-blocking operation has not finished",
        "Poll ncclCommGetAsyncError until it succeeds before using the communicator again.",
    ),
    "ncclTimeout": Meaning(
        DeviceTimeoutError,
        "A NCCL operation ran out of time",
        "Some rank never made the matching call: find the one that is silent, rather than raising the limit.",
    ),
}
