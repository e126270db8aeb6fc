"""The Python stack of a process that is writing a core dump.

faulthandler prints one at the abort, unless a library has taken that signal over, as LLVM does when
Lightning starts MPI. So each process is also asked for its stack as soon as a dump begins.
"""

import os
import re
import signal
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from gpuerrors._model import Frame
from gpuerrors._run.injection import STACKS, injected

_FRAME = re.compile(r'File "(.*)", line (\d+) in (.*)')
_THREAD = re.compile(r"(Current thread|Thread) 0x")
_LONGEST = 200_000


class Stacks:
    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self.were_asked = False

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        return injected(inherited, STACKS, str(self._folder))

    def ask(self) -> None:
        if self.were_asked:
            return
        self.were_asked = True
        for file in self._folder.glob("[0-9]*"):
            with suppress(OSError):
                # Its id may be another's by now, or the descriptor another file's.
                opened = map(os.path.realpath, Path("/proc", file.name, "fd").iterdir())
                if os.path.realpath(file) in opened:
                    os.kill(int(file.name), signal.SIGURG)

    def of(self, pid: int | None) -> list[Frame]:
        """With no dump to give the id, only if there was but one Python."""
        answers = [file for file in self._folder.glob(str(pid or "[0-9]*")) if file.stat().st_size]
        return _main_threads(answers[0].read_text(errors="replace")) if len(answers) == 1 else []


def at_abort(output: bytes) -> list[Frame]:
    start = output.find(b"Fatal Python error: ")
    if start < 0:
        return []
    text = output[start + 1 : start + _LONGEST].decode(errors="replace")
    return _main_threads(re.split("Extension modules:|Fatal Python error", text)[0])


def _main_threads(text: str) -> list[Frame]:
    """Outermost first. The main thread's, as the driver aborts on a thread of its own."""
    frames: list[Frame] = []
    is_current = False
    for line in text.splitlines():
        if thread := _THREAD.search(line):
            if is_current and frames:
                break
            frames, is_current = [], thread[1] == "Current thread"  # the main thread comes last
        elif frame := _FRAME.search(line):
            frames.append(Frame(frame[1], int(frame[2]), frame[3]))
    return frames[::-1]
