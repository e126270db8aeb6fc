"""Builds the callback, and subscribes it to CUPTI.

`gpuerrors run --trace` loads this file by its path into any Python, where gpuerrors may not be
installed. So it imports nothing but the standard library.
"""

import atexit
import ctypes
import glob
import hashlib
import os
import re
import sys
import threading
from collections.abc import Callable, Mapping
from typing import Any

SUPERVISOR = "GPUERRORS_TRACE_SOCKET"
DUMP_SETTING = "CUDA_ENABLE_COREDUMP_ON_EXCEPTION"
FAULTS = (214, 220, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911, 999)

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_SOURCES = ("callback.c", "stacks.h", "record.h")
_DRIVER_CALLS, _RESOURCES, _CONTEXT_ENDS, _HELD_BY_ANOTHER, _PER_THREAD = 1, 3, 2, 39, 8
# In the order of callback.c's roles, from 1. A fault is first seen in one of the watched calls.
_ROLES = (
    r"cuLaunch(Cooperative)?Kernel",
    r"cuLaunchKernelEx",
    r"cuGraphLaunch",
    r"cu(\w+Synchronize|(Event|Stream)Query|Mem(cpy|set|Alloc|Free)|(Module|Library)(Load|Unload))\w*",
    r"cuDevicePrimaryCtxGetState",
)
_BEFORE_BACKWARD = len(_ROLES)
_DRIVER_FUNCTIONS = {
    "get_device": "cuCtxGetDevice",
    "get_capture": "cuStreamGetCaptureInfo_v2",
    "exchange_capture_mode": "cuThreadExchangeStreamCaptureMode",
    "register_memory": "cuMemHostRegister_v2",
    "get_device_pointer": "cuMemHostGetDevicePointer_v2",
    "write_value": "cuStreamWriteValue32_v2",
    "set_memory": "cuMemsetD32Async",
}


class Unavailable(Exception):
    """Its arguments are a condition, what is wrong, and what to do."""


_changing = threading.Lock()
_callback: ctypes.CDLL | None = None
_subscription: tuple[ctypes.CDLL, ctypes.c_void_p] | None = None


def is_on() -> bool:
    return _subscription is not None


def is_dump_armed(environment: Mapping[str, str]) -> bool:
    return environment.get(DUMP_SETTING, "0") not in ("", "0")


def record_address() -> int | None:
    """None before the first launch."""
    return _callback.current_record() if _callback else None


def start() -> None:
    global _callback, _subscription
    with _changing:
        if _subscription:
            return
        if is_dump_armed(os.environ):
            advice = (
                f"Unset {DUMP_SETTING}, or use `gpuerrors run --trace` in place of plain `run`."
            )
            raise Unavailable(
                "invalid_state", "a GPU core dump is armed, and the two can hang", advice
            )
        cupti, driver = _dependencies()
        if _callback is None:
            _callback = _prepared(driver)
            atexit.register(_callback.stop_reading_stacks)
            _show_launches_of_uncaught_errors()
        _subscription = cupti, _subscribe(cupti, _callback)
        _backward.start()


def stop() -> None:
    global _subscription
    with _changing:
        if _subscription and _callback:
            (cupti, subscriber), _subscription = _subscription, None
            _backward.stop()
            cupti.cuptiUnsubscribe(subscriber)
            _callback.interrupt()


class _BackwardWatch:
    """Has the callback told of each backward(), by the thread that calls it.

    PyTorch asks the driver about its contexts then, which CUPTI can report. But it asks again at
    each node, which costs a small model 4%. So from Python 3.12 an event on its entry function
    takes over, once that is imported. This is on sys.meta_path only to learn when.
    """

    _tool: int | None = None
    _entry: Any = None

    def start(self) -> None:
        if hasattr(sys, "monitoring"):
            if self not in sys.meta_path:
                sys.meta_path.insert(0, self)
            self.find_spec()

    def find_spec(self, *_: object) -> None:
        graph, subscription = sys.modules.get("torch.autograd.graph"), _subscription
        if self._tool is not None or graph is None or not (subscription and _callback):
            return
        monitoring: Any = getattr(sys, "monitoring", None)
        self._entry = getattr(getattr(graph, "_engine_run_backward", None), "__code__", None)
        tool = next((each for each in (5, 3, 4) if monitoring.get_tool(each) is None), None)
        if self._entry is None or tool is None or "torch/autograd" not in self._entry.co_filename:
            return
        try:
            monitoring.use_tool_id(tool, "gpuerrors trace")
        except ValueError:  # another thread's import was first
            return
        self._tool, note = tool, _callback.note_backward
        note.argtypes, note.restype = (ctypes.py_object,) * 2, None
        monitoring.register_callback(tool, monitoring.events.PY_START, note)
        monitoring.set_local_events(tool, self._entry, monitoring.events.PY_START)
        cupti, subscriber = subscription
        for number, role in enumerate((ctypes.c_ubyte * 4096).in_dll(_callback, "roles")):
            if role == _BEFORE_BACKWARD:
                cupti.cuptiEnableCallback(0, subscriber, _DRIVER_CALLS, number)

    def stop(self) -> None:
        if self._tool is not None:
            monitoring: Any = getattr(sys, "monitoring", None)
            monitoring.set_local_events(self._tool, self._entry, 0)
            monitoring.register_callback(self._tool, monitoring.events.PY_START, None)
            monitoring.free_tool_id(self._tool)
            self._tool = None


_backward = _BackwardWatch()


def _dependencies() -> tuple[ctypes.CDLL, ctypes.CDLL]:
    """CUPTI and the driver. If both are missing, it says so at once."""
    cupti, driver = _first_loadable(_cupti_candidates()), _first_loadable(["libcuda.so.1"])
    if cupti and driver:
        return cupti, driver
    missing = ["CUPTI (libcupti)"] * (not cupti) + ["an NVIDIA driver (libcuda)"] * (not driver)
    advice = (
        "PyTorch's wheels bring CUPTI; otherwise install nvidia-cuda-cupti for CUDA 13, or "
        "nvidia-cuda-cupti-cu12. `gpuerrors doctor` checks the driver."
    )
    raise Unavailable(
        "no_device" if cupti else "library_load", f"it needs {' and '.join(missing)}", advice
    )


def _cupti_candidates() -> list[str]:
    """A copy that is loaded, then the one that a framework would load, since it will get ours."""
    with open("/proc/self/maps", errors="replace") as maps:
        loaded = re.findall(r"/.*/libcupti[^/\n]*\.so[.\d]*$", maps.read(), re.M)
    toolkit = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    places = [(folder, "nvidia/*/lib") for folder in sys.path if folder] + [(sys.prefix, "lib")]
    places += [
        (folder, "") for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder
    ]
    places += [(toolkit, "extras/CUPTI/lib64"), (toolkit, "lib64")]
    found = [
        file
        for folder, below in places
        for file in sorted(glob.glob(os.path.join(glob.escape(folder), below, "libcupti.so.1?")))[
            ::-1
        ]
    ]
    return [*loaded[:1], *found, "libcupti.so.13", "libcupti.so.12"]


def _first_loadable(paths: list[str]) -> ctypes.CDLL | None:
    for path in paths:
        try:
            return ctypes.CDLL(path)
        except OSError:
            continue
    return None


def _prepared(driver: ctypes.CDLL) -> ctypes.CDLL:
    callback = _built()
    callback.current_record.restype = ctypes.c_void_p
    for ours, theirs in _DRIVER_FUNCTIONS.items():
        if not hasattr(driver, theirs):
            raise Unavailable(
                "version_mismatch", f"the driver lacks {theirs}", "Update the driver."
            )
        ctypes.c_void_p.in_dll(callback, ours).value = ctypes.cast(
            driver[theirs], ctypes.c_void_p
        ).value
    is_fault = (ctypes.c_ubyte * 1024).in_dll(callback, "is_fault")
    for code in FAULTS:
        is_fault[code] = 1
    path = os.fsencode(os.environ.get(SUPERVISOR, ""))[:107]
    (ctypes.c_char * 110).in_dll(callback, "supervisor")[2 : 2 + len(path)] = path  # type: ignore[call-overload]
    return callback


def _subscribe(cupti: ctypes.CDLL, callback: ctypes.CDLL) -> ctypes.c_void_p:
    subscriber, name = ctypes.c_void_p(), ctypes.c_char_p()
    status = cupti.cuptiSubscribe(ctypes.byref(subscriber), callback.callback, None)
    if status == _HELD_BY_ANOTHER:
        advice = (
            "CUPTI serves one tool at a time. torch.profiler keeps it once it has run, and Nsight "
            "and compute-sanitizer hold it throughout: start the trace first, or run without them."
        )
        raise Unavailable("invalid_state", "a profiler holds CUPTI", advice)
    roles = (ctypes.c_ubyte * 4096).in_dll(callback, "roles")
    for number in range(1, len(roles)):
        if status or cupti.cuptiGetCallbackName(_DRIVER_CALLS, number, ctypes.byref(name)):
            continue
        function, per_thread, _ = (name.value or b"").decode().partition("_ptsz")
        for role, pattern in enumerate(_ROLES, 1):
            if re.fullmatch(pattern, function):
                roles[number] = role | _PER_THREAD * bool(per_thread)
                status = cupti.cuptiEnableCallback(1, subscriber, _DRIVER_CALLS, number)
    if status := status or cupti.cuptiEnableCallback(1, subscriber, _RESOURCES, _CONTEXT_ENDS):
        if subscriber:
            cupti.cuptiUnsubscribe(subscriber)
        cupti.cuptiGetResultString(status, ctypes.byref(name := ctypes.c_char_p()))
        said = f"{cupti._name} answered {(name.value or b'').decode()} ({status})"
        raise Unavailable("not_initialized", said, "It may be newer than the driver supports.")
    return subscriber


def _built() -> ctypes.CDLL:
    """From the cache, or else compiled for this very Python, whose frames it reads."""
    digest = hashlib.sha256(f"{sys.version} {sys.abiflags} {os.uname().machine}".encode())
    for source in _SOURCES:
        with open(os.path.join(_FOLDER, source), "rb") as file:
            digest.update(file.read())
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    kept = os.path.join(cache, "gpuerrors", f"trace-{digest.hexdigest()[:16]}.so")
    return _first_loadable([kept]) or _compiled(kept)


def _compiled(kept: str) -> ctypes.CDLL:
    import shutil  # these are slow to import, and needed once
    import tempfile
    from contextlib import suppress

    with tempfile.TemporaryDirectory(prefix="gpuerrors-") as folder:
        compile_to(made := os.path.join(folder, "trace.so"))
        with suppress(OSError):  # with no cache, each process builds its own
            os.makedirs(os.path.dirname(kept), exist_ok=True)
            os.replace(shutil.copy(made, f"{kept}.{os.path.basename(folder)}"), kept)
        if built := _first_loadable([kept, made]):
            return built
    advice = "Point XDG_CACHE_HOME at a folder from which programs may be run."
    raise Unavailable("library_load", "its C part was built, but cannot be loaded", advice)


def compile_to(output: str, *flags: str) -> None:
    import shlex
    import shutil
    import subprocess
    import sysconfig

    found = next(filter(shutil.which, ("cc", "gcc", "clang")), "cc")
    compiler, include = shlex.split(os.environ.get("CC") or found), sysconfig.get_path("include")
    advice = "Install a C compiler and Python's headers, such as Debian's gcc and python3-dev."
    if not shutil.which(compiler[0]):
        raise Unavailable(
            "library_load", f"it needs a C compiler, and there is no {compiler[0]}", advice
        )
    if not os.path.exists(os.path.join(include, "Python.h")):
        raise Unavailable("library_load", f"it needs Python.h, which is not in {include}", advice)
    options = [
        "-std=gnu11",
        "-O2",
        "-DNDEBUG",
        "-shared",
        "-fPIC",
        "-pthread",
        f"-isystem{include}",
        *flags,
    ]
    command = [*compiler, *options, os.path.join(_FOLDER, _SOURCES[0]), "-o", output]
    built = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if built.returncode:
        said = f"the C compiler ({compiler[0]}) failed on its C part: {built.stderr.strip()[:2000]}"
        raise Unavailable(
            "library_load", said, "It is written for CPython 3.11 to 3.14, and gcc or clang."
        )


def _show_launches_of_uncaught_errors() -> None:
    def noting(hook: Callable[..., Any], exception_in: Callable[..., Any]) -> Callable[..., Any]:
        def note_and_show(*arguments: Any) -> None:
            try:
                if record_address():
                    from importlib import import_module

                    import_module("gpuerrors._translate.uncaught").note(exception_in(*arguments))
            except ImportError:  # under `gpuerrors run`, whose own report follows
                pass
            finally:
                hook(*arguments)

        return note_and_show

    sys.excepthook = noting(sys.excepthook, lambda _, exc, __: exc)
    threading.excepthook = noting(threading.excepthook, lambda arguments: arguments.exc_value)
