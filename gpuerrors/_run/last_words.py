"""What a failed command's output says of its Python stack, its assertion and its dump."""

import re

from gpuerrors._model import Frame
from gpuerrors._recognise import details

_FRAME = re.compile(r'File "(.*)", line (\d+) in (.*)')
_THREAD = re.compile(r"(Current thread|Thread) 0x")
_LONGEST = 200_000


def python_stack(output: bytes) -> list[Frame]:
    """Outermost first. The main thread's, as the driver aborts on a thread of its own."""
    start = output.find(b"Fatal Python error: ")
    if start < 0:
        return []
    text = output[start + 1 : start + _LONGEST].decode(errors="replace")
    frames: list[Frame] = []
    is_current = False
    for line in re.split("Extension modules:|Fatal Python error", text)[0].splitlines():
        if thread := _THREAD.search(line):
            if is_current and frames:
                break
            frames, is_current = [], thread[1] == "Current thread"  # the main thread comes last
        elif frame := _FRAME.search(line):
            frames.append(Frame(frame[1], int(frame[2]), frame[3]))
    return frames[::-1]


def assertion(output: bytes) -> str | None:
    """The first. Triage may pass it over, since a progress bar goes on after it."""
    found = output.find(b"] Assertion `")
    if found < 0:
        return None
    text = output[max(0, found - 200) : found + 2000].decode(errors="replace")
    return details.assertion(text).get("assertion")


def has_begun_a_dump(output: bytes) -> bool:
    return b"Starting GPU coredump generation" in output
