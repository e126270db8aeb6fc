"""Kernels that faulted, and hardware that failed."""

from gpuerrors._core.library import Meaning
from gpuerrors._core.tree import ExecutionFailedError, HardwareError, IllegalAccessError
from gpuerrors._model import Action
from gpuerrors._recognise.rule import Rule
from gpuerrors._recognise.xid_meanings import MEANINGS as XID

RULES = [
    Rule(
        Meaning(
            IllegalAccessError,
            "A checking tool saw a kernel touch memory that it does not own",
            "The lines after it give the kernel, the thread and the distance from the nearest allocation. Build with -lineinfo to get the source line.",
            sticky=True,
        ),
        "invalid __global__",
        "invalid __shared__",
        "invalid __local__",
        "warp illegal address",
        "warp out-of-range address",
        "warp misaligned address",
        "warp illegal instruction",
        "warp mmu fault",
        "lane illegal address",
        "device illegal address",
        "cuda_exception_",
        "out-of-range shared or local address",
        "misaligned shared or local address",
        "mmu fault: engine",
        "sm warp exception",
    ),
    Rule(
        Meaning(
            ExecutionFailedError,
            "A checking tool saw a kernel race, diverge at a barrier, or read unwritten memory",
            "The results cannot be trusted even if the kernel finishes. Build with -lineinfo to get the source lines, and look for a missing __syncthreads() or memset.",
            action=Action.fix_call,
        ),
        "race reported between",
        "barrier error detected",
        "uninitialized __global__",
        needs="=====",
    ),
    Rule(XID[8], "gpu is probably locked", "nvlddmkm stopped responding"),
    Rule(
        XID[46],
        "waiting for gpu progress",
        "gpu is likely in a bad state",
        "idling display engine timed out",
    ),
    Rule(
        XID[79],
        "fallen off the bus",
        "gpu is lost",
        "unable to determine the device handle for gpu",
    ),
    Rule(
        Meaning(
            HardwareError,
            "The kernel driver could not bring the GPU up",
            "Power-cycle the node. If it recurs, look at power, seating and the firmware's 64-bit addressing settings, then at the card.",
        ),
        "rminitadapter failed",
        "rm_init_adapter failed",
        "gpu requires reset",
        "rpc response from gpu",
        "cannot initialize gsp firmware",
        "region assigned to your nvidia device is invalid",
        "nvidia probe routine failed",
    ),
    Rule(
        XID[48],
        "double bit ecc error",
        "double-bit ecc error",
        "uncorrectable double bit",
        "row remapping failure",
        unless=r"(?:errors?|failure|occurred) *[:=] *(?:0|n/a)|\bno\b|number of",
    ),
    Rule(XID[74], "nvlink: fatal error", "sxid (pci", unless=r"non-?fatal"),
    Rule(XID[74], "nvlink error", needs=r"detected [1-9]\d* .*nvlink error|nvlink error detected"),
]
