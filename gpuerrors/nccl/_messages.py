"""What NCCL and its callers print when a collective fails, with no status."""

from gpuerrors._core.library import Meaning
from gpuerrors._core.tree import CommunicationError, DeviceTimeoutError
from gpuerrors._model import Action, Weight
from gpuerrors._recognise.rule import Rule
from gpuerrors.nccl._meanings import MEANINGS

RULES = [
    Rule(
        Meaning(
            DeviceTimeoutError,
            "A collective waited too long for the other ranks",
            "The ranks that report this were only waiting. Find the one that is silent: it died, hung, or made a different call. `gpuerrors triage` names it.",
        ),
        "collective operation timeout",
        "watchdog got stuck",
        "heartbeat monitor timed out",
        "nccl operations have failed or timed out",
        "timeout at nccl work",
        "nccl timeout",
        "nccl operation timed out",
        "nccl communicator was aborted",
        "dump signal due to a collective timeout",
        unless=r"nccl timeout(?: is| to|:|=| set| of)|set(?:ting)? nccl timeout|aborted(?!.*time)",
    ),
    Rule(MEANINGS["ncclInvalidUsage"], "duplicate gpu detected"),
    Rule(
        MEANINGS["ncclRemoteError"],
        "nccl communicator was aborted",
        "retrieving nccluniqueid",
        "got completion from peer",
        "got completion with error",
        "connection closed by remote peer",
        "nccl communicator encountered error",
    ),
    Rule(
        Meaning(
            CommunicationError,
            "NCCL could not set up its shared memory or network",
            "In a container, raise --shm-size and the locked-memory limit. Across hosts, set NCCL_SOCKET_IFNAME to an interface that they share.",
            action=Action.fix_environment,
        ),
        "nccl warn",
        needs=r"shared memory|/dev/shm|posix_fallocate|no socket interface|ibv_(?:reg|create|modify)\w+ failed|no interface found",
        weight=Weight.SPECIFIC,
    ),
    Rule(
        MEANINGS["ncclSystemError"],
        "nccl warn",
        needs=r"(?:socket|connect|net/(?:ib|ofi)|net :|proxy|bootstrap|call to).*(?:fail|refused|reset|closed|timed out|error|no route|truncated|wrong (?:type|magic))|nccl warn.*async event",
        unless=r"plugin|libibverbs|initialization failed",
    ),
    Rule(
        MEANINGS["ncclSystemError"],
        "nccl error",
        "nccl failure",
        "nccl failed",
        "nccl watchdog thread terminated",
        "failed to initialize nccl",
        "nccl communicator has failed",
        unless=r"\bno nccl|\b0 nccl|errors|error handl|\binfo\b",
        weight=Weight.MENTION,
    ),
]

WORDINGS = {
    "unhandled cuda error": "ncclUnhandledCudaError",
    "remote process exited or there was a network error": "ncclRemoteError",
}
NUMBER_FORM = r"nccl info [\w/.]{1,80}:\d+ -> ([1-8])\b"
