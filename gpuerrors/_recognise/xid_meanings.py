"""Xid numbers in the kernel log. A vague one is a notice that fails no job by itself."""

from gpuerrors._core.library import Meaning
from gpuerrors._core.tree import (
    DeviceTimeoutError,
    ExecutionFailedError,
    HardwareError,
    IllegalAccessError,
    UnknownError,
)
from gpuerrors._model import Action

MEANINGS = {
    8: Meaning(
        DeviceTimeoutError,
        "The GPU stopped making progress",
        "On a display GPU, a kernel ran past the watchdog. On a server, suspect heat or the driver if it recurs.",
        sticky=True,
    ),
    13: Meaning(
        IllegalAccessError,
        "A kernel raised an exception",
        "It is nearly always the program's bug, which `gpuerrors run --trace` will name. Suspect the card only if different programs fail on the same SM.",
        sticky=True,
    ),
    31: Meaning(
        IllegalAccessError,
        "A kernel or copy touched an unmapped address",
        "This is the kernel log's side of an illegal memory access: fix the program. Suspect the card only if it follows one GPU across programs.",
        sticky=True,
    ),
    32: Meaning(
        HardwareError,
        "The command stream to the GPU was corrupted",
        "This points at the PCIe link: reseat the card or riser, and look for PCIe errors beside it.",
    ),
    38: Meaning(
        HardwareError,
        "The GPU's firmware reported an error",
        "Reset the GPU, and update the driver if it recurs.",
    ),
    43: Meaning(
        ExecutionFailedError,
        "A program's work was stopped after its own fault",
        "The GPU is healthy. That process's output has the real error, often an assertion.",
        sticky=True,
    ),
    45: Meaning(
        ExecutionFailedError,
        "The driver cleaned up after a process that ended or an earlier fault",
        "By itself it is harmless, and follows Ctrl-C or a kill. Look for another Xid just before it.",
        vague=True,
    ),
    46: Meaning(
        HardwareError,
        "The GPU stopped processing",
        "Drain the node and reset the GPU; have it serviced if this recurs.",
    ),
    48: Meaning(
        HardwareError,
        "GPU memory had a double-bit ECC error",
        "Drain the node and reset the GPU, which retires the bad memory. Replace the card if it recurs.",
    ),
    61: Meaning(
        HardwareError,
        "The GPU's microcontroller hit a breakpoint",
        "Reset the GPU; report it with nvidia-bug-report.sh if it recurs.",
    ),
    62: Meaning(
        HardwareError,
        "The GPU's microcontroller halted",
        "Drain the node and reset the GPU; look at cooling if it recurs.",
    ),
    63: Meaning(
        HardwareError,
        "The GPU marked a piece of memory for retirement",
        "This is self-repair, and takes effect at the next reset. Jobs are affected only if Xid 48 or 94 stands beside it.",
        action=Action.investigate,
        vague=True,
    ),
    64: Meaning(
        HardwareError,
        "The GPU could not retire bad memory",
        "Drain the node now; the card needs replacing.",
    ),
    68: Meaning(
        ExecutionFailedError,
        "The video decoder raised an exception",
        "Try another input first; if any stream does it, suspect the card.",
    ),
    69: Meaning(
        ExecutionFailedError,
        "The graphics engine was given an illegal command",
        "Restart the program, and update the driver if it recurs.",
        sticky=True,
    ),
    74: Meaning(
        HardwareError,
        "An NVLink reported an error",
        "Drain the node. The fault may be at the link's other end, so read the neighbouring GPUs' and switches' lines too.",
    ),
    79: Meaning(
        HardwareError,
        "The GPU has fallen off the bus",
        "Drain and power-cycle the node. If it recurs, look at power, cooling and seating before replacing the card.",
    ),
    92: Meaning(
        HardwareError,
        "GPU memory is correcting many single-bit errors",
        "Results are still right. Schedule diagnostics before it becomes uncorrectable.",
        action=Action.investigate,
        vague=True,
    ),
    94: Meaning(
        HardwareError,
        "An uncorrectable memory error was contained to one process",
        "That process must restart; others are safe. Reset the GPU when it is idle, and replace it if this recurs.",
    ),
    95: Meaning(
        HardwareError,
        "An uncorrectable memory error could not be contained",
        "Distrust every process on this GPU. Drain the node and reset it.",
    ),
    109: Meaning(
        DeviceTimeoutError,
        "The GPU could not switch away from a context in time",
        "A kernel hung or had just faulted. If different programs do this on one GPU, drain the node.",
        sticky=True,
    ),
    110: Meaning(
        HardwareError,
        "The GPU reported a security fault",
        "Undo recent hardware changes, and power-cycle the node.",
    ),
    119: Meaning(
        HardwareError,
        "The GPU's system processor did not answer",
        "Drain and power-cycle the node, then update the driver; replace the card if it recurs.",
    ),
    120: Meaning(
        HardwareError,
        "The GPU's system processor failed",
        "Drain and power-cycle the node, then update the driver; replace the card if it recurs.",
    ),
    121: Meaning(
        HardwareError,
        "The link between CPU and GPU corrected errors",
        "Jobs are not affected. Reset the GPU at the next maintenance.",
        action=Action.investigate,
        vague=True,
    ),
    137: Meaning(
        IllegalAccessError,
        "An NVLink peer refused an access",
        "A program used peer memory that was no longer mapped: look for a rank that freed it or exited.",
        sticky=True,
    ),
    140: Meaning(
        HardwareError,
        "An ECC error could not be recovered",
        "Drain the node and reset the GPU; replace the card if it recurs.",
    ),
    143: Meaning(
        HardwareError,
        "The GPU failed to initialise",
        "Power-cycle the node; replace the card if it fails again.",
    ),
    144: Meaning(
        HardwareError,
        "An NVLink reported an error in its SAW unit",
        "If the line says Fatal, drain the node and reset the GPU.",
    ),
    145: Meaning(
        HardwareError,
        "An NVLink reported an error in its RLW unit",
        "If the line says Fatal, drain the node and reset the GPU.",
    ),
    146: Meaning(
        HardwareError,
        "An NVLink reported an error in its TLW unit",
        "If the line says Fatal, drain the node and reset the GPU.",
    ),
    147: Meaning(
        HardwareError,
        "An NVLink reported an error in its TREX unit",
        "If the line says Fatal, drain the node and reset the GPU.",
    ),
    148: Meaning(
        HardwareError,
        "An NVLink reported an error in its power control",
        "If the line says Fatal, drain the node and reset the GPU.",
    ),
    149: Meaning(
        HardwareError,
        "An NVLink went down or reported a network fault",
        "Drain the node, and have the cable and the switch at the other end looked at too.",
    ),
    150: Meaning(
        HardwareError,
        "An NVLink's management engine reported an error",
        "Drain the node and reset the GPU.",
    ),
    154: Meaning(
        HardwareError,
        "The driver now asks for a recovery action on this GPU",
        "The line names the action, such as a reset or reboot. The Xid before it is the reason.",
    ),
}

UNLISTED = Meaning(
    UnknownError,
    "The driver logged an Xid that this release of gpuerrors does not list",
    "Look it up in NVIDIA's Xid catalogue, and keep the output of nvidia-bug-report.sh.",
)
