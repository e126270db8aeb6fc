"""Our calls into the driver, against tests/fake_driver.c, each in a process of its own."""

import textwrap

import pytest
from support import ROOT, build_library, python

import gpuerrors
from gpuerrors import testing

SOURCE = (ROOT / "tests/fake_driver.c").read_text()
PRELUDE = """
import ctypes, os, pickle, threading, gpuerrors
from concurrent.futures import ThreadPoolExecutor
cuda = ctypes.CDLL({path!r})
def setting(name, kind=ctypes.c_int): return kind.in_dll(cuda, name)
def start(): cuda.cuInit(0); setting("active").value = 1
def caught(call, *args):
    try:
        with gpuerrors.guard(): call(*args)
    except gpuerrors.Error as error: return error
def throw(text): raise RuntimeError(text)
def refuse_launch(size):
    cuda.say(b"Grid Dimension Y of %d exceeds maximum value of 65535" % size)
    cuda.say(b"Returning 1 (CUDA_ERROR_INVALID_VALUE) from cuLaunchKernel")
OOM = b"Returning 2 (CUDA_ERROR_OUT_OF_MEMORY) from cuMemAlloc_v2"
"""


@pytest.fixture
def driven(tmp_path):
    def run(code, *flags):
        path = build_library(tmp_path / "libcuda.so.1", SOURCE, *flags)
        return python(
            PRELUDE.format(path=str(path)) + textwrap.dedent(code), TZ="Asia/Kathmandu"
        ).split()

    return run


def test_health_through_a_contexts_life_creates_and_leaks_none(driven):
    assert driven("""
        print(gpuerrors.health().state)
        cuda.cuInit(0)
        caught(gpuerrors.cublas.check, 3)
        print(gpuerrors.health().state, setting("active").value)
        start()
        print(gpuerrors.health().state, gpuerrors.health(1).state)
        setting("fault").value = 710
        print(gpuerrors.health().state, gpuerrors.health().error.condition, setting("retained").value, flush=True)
        if not os.fork():
            print(gpuerrors.health().state, caught(gpuerrors.cublas.check, 13).condition, flush=True)
            os._exit(0)
        os.wait()
    """) == [
        "unused",
        "unused",
        "0",
        "ok",
        "unused",
        "dead",
        "device_assert",
        "0",
        "unknown",
        "execution_failed",
    ]


def test_evidence_is_used_once_and_translating_twice_agrees(driven):
    assert driven("""
        start()
        setting("free_bytes", ctypes.c_size_t).value = 1 << 20
        cuda.say_on_native_thread(OOM)
        try: throw("cuFFT error: CUFFT_INVALID_SIZE")
        except RuntimeError as exc: print(gpuerrors.translate(exc).condition, gpuerrors.translate(exc).condition)
        print(caught(throw, "cuFFT error: CUFFT_INVALID_SIZE").condition)
    """) == ["out_of_memory", "out_of_memory", "invalid_argument"]


def test_each_thread_gets_its_own_detail(driven):
    assert driven("""
        start()
        together = threading.Barrier(16)
        def fail(size):
            together.wait()
            refuse_launch(size)
            return str(size) in (caught(gpuerrors.driver.check, 1).detail or "")
        with ThreadPoolExecutor(16) as pool:
            print(all(pool.map(fail, range(70000, 70800))))
            print(caught(pool.submit(lambda: refuse_launch(1) or throw("CUDA error: invalid argument")).result).condition)
            pool.submit(refuse_launch, 1).result()
            print(caught(throw, "CUDA error: invalid argument").condition)
    """) == ["True", "launch_config", "invalid_argument"]


def test_a_read_between_a_calls_two_lines_loses_nothing(driven):
    assert driven("""
        start()
        with ThreadPoolExecutor(1) as pool:
            pool.submit(caught, gpuerrors.cublas.check, 7).result()
            cuda.say(b"Grid Dimension X must be nonzero")
            pool.submit(caught, gpuerrors.cublas.check, 7).result()
        cuda.say(b"Returning 1 (CUDA_ERROR_INVALID_VALUE) from cuLaunchKernel")
        print(caught(gpuerrors.driver.check, 1).condition)
    """) == ["launch_config"]


def test_a_driver_without_the_log_still_gives_a_dead_context(driven):
    code = """
        start()
        print(caught(gpuerrors.cudnn.check, 4000).condition)
        setting("fault").value = 700
        print(caught(gpuerrors.cudnn.check, 4000).condition)
    """
    assert driven(code, "-DWITHOUT_LOG") == ["internal", "illegal_access"]


def test_a_simulated_dead_context_acts_like_a_real_one():
    with testing.dead_context("device_assert"):
        first, second = (gpuerrors.translate(testing.failure("out_of_memory")) for _ in range(2))
        assert not gpuerrors.health().ok
        with pytest.raises(gpuerrors.DeviceAssertError), gpuerrors.guard(sync=True):
            pass
        assert gpuerrors.translate(RuntimeError("CUBLAS_STATUS_ALLOC_FAILED")).sticky is False
    assert gpuerrors.health().ok
    assert first.sticky and not isinstance(first, gpuerrors.OutOfMemoryError)
    assert "repeats" not in first.evidence[-1] and "test_driver.py" in second.evidence[-1]


def test_a_live_context_refutes_a_message_that_only_the_program_vouches_for(driven):
    assert driven("""
        from gpuerrors import testing
        start()
        illegal = "CUDA error: an illegal memory access was encountered"
        print(caught(throw, illegal).sticky, gpuerrors.translate(testing.failure("illegal_access")).sticky)
        setting("fault").value = 700
        print(caught(throw, illegal).sticky)
    """) == ["False", "True", "True"]
