"""Passes signals on to the child, but not those that it has had already.

The child shares our process group, so that the terminal's input and job control reach it. Ctrl-C,
and a scheduler's signal to the whole job, therefore reach it without us, and a second copy would
interrupt its clean-up. A signal does not say whom else it was sent to, so a witness process in the
same group is asked whether it got one too.
"""

import signal
import subprocess
import sys
from types import FrameType
from typing import Self

# All that would end us and leave the child behind, but for those that report a fault of our own.
_PASSED_ON = (
    signal.SIGINT,
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGQUIT,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
    signal.SIGVTALRM,
    signal.SIGPROF,
    signal.SIGXCPU,
    signal.SIGIO,
    signal.SIGPWR,
    signal.SIGSTKFLT,
    signal.SIGABRT,
    *range(signal.SIGRTMIN, signal.SIGRTMAX + 1),
)
_WITNESS = """
import os, signal
while asked := os.read(0, 1):
    os.write(1, b"y" if signal.sigtimedwait(asked, 0.05) else b"n")
"""


class Relay:
    def __init__(self) -> None:
        self.received: list[int] = []
        self._child: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        # A signal that is ignored, as under nohup, must stay so for the child.
        caught = [each for each in _PASSED_ON if signal.getsignal(each) is not signal.SIG_IGN]
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _PASSED_ON)  # the witness inherits this
        self._witness = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _WITNESS],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self._handlers = {each: signal.signal(each, self._receive) for each in caught}
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return self

    def __exit__(self, *_: object) -> None:
        self._child = None
        self._witness.communicate()
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def start(self, child: "subprocess.Popen[bytes]") -> None:
        self._child = child
        for number in self.received:  # while it was starting
            child.send_signal(number)

    def _receive(self, number: int, _: FrameType | None) -> None:
        self.received.append(number)
        if self._child and not self._was_witnessed(number):
            self._child.send_signal(number)

    def _was_witnessed(self, number: int) -> bool:
        assert self._witness.stdin and self._witness.stdout
        try:
            self._witness.stdin.write(bytes([number]))
            return self._witness.stdout.read(1) == b"y"
        except OSError:
            return False
