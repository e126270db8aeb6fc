"""Which thread and which line raised an exception."""

import os
import sys
import threading
import traceback

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_NOT_THE_USERS = (_PACKAGE, os.path.dirname(os.__file__) + os.sep, "<frozen", "<gpuerrors")


def thread_of(exc: BaseException) -> int:
    """The thread that raised it first, which a future's `result()` hides."""
    frames = [frame for frame, _ in traceback.walk_tb(exc.__traceback__) if frame.f_back]
    if frames:
        root = frames[-1]
        while root.f_back:
            root = root.f_back
        if root.f_code is threading.Thread._bootstrap.__code__:  # type: ignore[attr-defined]
            return getattr(root.f_locals.get("self"), "ident", None) or threading.get_ident()
    return threading.get_ident()


def place(exc: BaseException | None) -> str:
    """The innermost line of the user's own code."""
    raised = reversed(list(traceback.walk_tb(exc.__traceback__))) if exc else ()
    lines = [
        (frame.f_code, line) for frame, line in (*raised, *traceback.walk_stack(sys._getframe()))
    ]
    outside = [each for each in lines if not each[0].co_filename.startswith(_NOT_THE_USERS)]
    own = [
        (code, line)
        for code, line in outside
        if "-packages" not in code.co_filename and not code.co_filename.endswith((".pyx", ".pxd"))
    ]
    code, line = (own or outside or lines)[0]
    return f"{code.co_filename}:{line} in {code.co_name}"
