"""Calls into the installed cuDNN, cuBLAS, cuFFT, runtime, NVRTC, nvJitLink and NVML."""

import ctypes
from ctypes import byref, c_int, c_void_p
from importlib import import_module

import pynvml
import pytest
from cuda.bindings import driver, nvjitlink, nvrtc, runtime
from cuda.core import Program, ProgramOptions
from cuda.pathfinder import load_nvidia_dynamic_lib
from support import cudnn_without, installed, python, through_guard

import gpuerrors

PTX = b".version 8.0\n.target sm_90\n.address_size 64\n.extern .func f();\n.visible .entry k() {\n  %s;\n}\n\0"


def failure(call, *arguments):
    with pytest.raises(gpuerrors.Error) as caught, gpuerrors.guard():
        call(*arguments)
    return caught.value


@pytest.fixture
def cudnn():
    return gpuerrors.cudnn.load()


@pytest.fixture
def tensor(cudnn):
    cudnn.cudnnCreateTensorDescriptor(byref(descriptor := c_void_p()))
    return descriptor


def test_cudnn_carries_its_last_error_text(cudnn, tensor):
    error = failure(cudnn.cudnnSetTensor4dDescriptor, tensor.value, 0, 0, -1, 1, 1, 1)
    assert (error.code, error.function) == (2000, "cudnnSetTensor4dDescriptor")
    assert "n <= 0" in error.detail
    assert cudnn.cudnnGetVersion() > 90000
    assert cudnn.cudnnGetErrorString(3000) == b"CUDNN_STATUS_NOT_SUPPORTED"


def test_cudnn_never_carries_an_earlier_calls_text(cudnn, tensor):
    raw, sizes = ctypes.CDLL(installed("cudnn")), (c_int * 99)(*[1] * 99)
    assert raw.cudnnBackendFinalize(None) == 2002
    error = failure(cudnn.cudnnSetTensorNdDescriptor, tensor, 0, 99, sizes, sizes)
    assert (error.condition, error.detail) == ("not_supported", None)


def test_errcheck_on_ones_own_prototype():
    finalize = ctypes.CDLL(installed("cudnn")).cudnnBackendFinalize
    finalize.errcheck = gpuerrors.cudnn.errcheck
    error = failure(finalize, None)
    assert (error.code, error.function) == (2002, "cudnnBackendFinalize") and error.detail


def test_cublas_has_aliases_and_cublaslt():
    cublas = gpuerrors.cublas.load()
    assert cublas.cublasSgemm.__name__ == "cublasSgemm_v2"
    assert cublas.cublasSgemm.argtypes[7] is c_void_p
    assert cublas.cublasLtGetVersion() > 120000
    assert failure(cublas.cublasGetProperty, 99, byref(c_int())).code == 7
    assert isinstance(
        failure(cublas.cublasLtGetProperty, 99, byref(c_int())), gpuerrors.cublas.StatusError
    )


def test_cufft_into_a_frameworks_class():
    cufft = gpuerrors.cufft.load(into={gpuerrors.DriverError: LookupError})
    error = failure(cufft.cufftDestroy, 12345)
    assert isinstance(error, LookupError) and error.status.name == "CUFFT_INVALID_PLAN"


def test_a_missing_function(cudnn):
    error = failure(getattr, cudnn, "cudnnNoSuchThing")
    assert isinstance(error, gpuerrors.SymbolLoadError) and error.symbol == "cudnnNoSuchThing"
    assert not hasattr(cudnn, "cudnnNoSuchThing")


def test_a_failed_load_says_why_for_each_path(tmp_path):
    (tmp_path / "text.so").write_text("not a library, " * 9)
    with installed("cufft").open("rb") as whole:
        (tmp_path / "cut.so").write_bytes(whole.read(100_000))
    paths = [tmp_path / "absent.so", tmp_path / "text.so", tmp_path / "cut.so", installed("cublas")]
    error = failure(gpuerrors.cufft.load, paths)
    assert isinstance(error, gpuerrors.LibraryLoadError) and isinstance(error.__cause__, OSError)
    for attempt, path, reason in zip(
        error.attempts, paths, ["No such file", "ELF", "cut off", "not cufft"], strict=True
    ):
        assert attempt.path == str(path) and reason in attempt.reason
    assert gpuerrors.cufft.load([*paths, installed("cufft")]).cufftGetVersion(byref(c_int())) == 0
    assert "no candidates" in str(failure(gpuerrors.cufft.load, []))


@pytest.mark.parametrize("part", ["graph", "ops"])
def test_a_cudnn_that_would_abort_is_refused(tmp_path, part):
    printed = python(f"""
        import gpuerrors
        try:
            gpuerrors.cudnn.load([{str(cudnn_without(part, tmp_path))!r}])
        except gpuerrors.LibraryLoadError as error:
            print(error)
    """)
    assert f"libcudnn_{part}.so.9" in printed


def test_check_and_ready_unpack_results():
    ok = driver.CUresult(0)
    for _ in range(2):  # the second time takes the fast path
        assert [gpuerrors.check(r) for r in (ok, (ok,), (ok, 1), (ok, 1, 2))] == [
            None,
            None,
            1,
            (1, 2),
        ]
    assert failure(gpuerrors.check, (driver.CUresult(2), 0)).library == "driver"
    assert failure(gpuerrors.check, runtime.cudaError_t(2)).library == "runtime"
    assert failure(gpuerrors.check, nvjitlink.Result(4)).library == "nvjitlink"
    waiting = (runtime.cudaError_t(600), gpuerrors.nccl.Status(7), gpuerrors.cudnn.Status(1006))
    assert [gpuerrors.ready((status,)) for status in (ok, *waiting)] == [True, False, False, False]
    assert failure(gpuerrors.ready, gpuerrors.nvml.Status.NVML_ERROR_NOT_READY).code == 27
    for wrong in (0, None, (), (0, 1), (None, 1)):
        with pytest.raises(TypeError):
            gpuerrors.check(wrong)
    with pytest.raises(TypeError, match="runtime, not of driver"):
        gpuerrors.driver.check(runtime.cudaError_t(0))


def test_checked_runtime():
    cuda = gpuerrors.checked(runtime)
    assert cuda.cudaGetErrorName(cuda.cudaError_t(2)) == b"cudaErrorMemoryAllocation"
    assert failure(cuda.cudaSetDevice, 99).function == "cudaSetDevice"


def test_nvrtc_carries_its_log():
    compiler = gpuerrors.checked(nvrtc)
    program = compiler.nvrtcCreateProgram(
        b"__global__ void k() {\n  int x = y;\n}", b"k.cu", 0, [], []
    )
    error = failure(compiler.nvrtcCompileProgram, program, 0, [])
    assert error.diagnostics[0] == gpuerrors.Diagnostic(
        "k.cu", 2, 11, "error", 'identifier "y" is undefined', "  int x = y;"
    )
    assert "int x = y;" in gpuerrors.report(error)
    assert (
        "--bogus"
        in failure(compiler.nvrtcCompileProgram, program, 1, [b"--bogus"]).diagnostics[0].message
    )
    assert (
        failure(compiler.nvrtcCompileProgram, program, 1, [b"-arch=sm_11"]).condition
        == "arch_mismatch"
    )


def test_nvjitlink_carries_each_calls_own_log():
    linker = gpuerrors.checked(nvjitlink)
    assert "-bogus" in failure(linker.create, 1, ["-bogus"]).detail
    handle, bad = linker.create(1, ["-arch=sm_90"]), PTX % b"bogus"
    error = failure(linker.add_data, handle, linker.InputType.PTX, bad, len(bad), "bad.ptx")
    assert isinstance(error, gpuerrors.CompileError) and isinstance(error, nvjitlink.nvJitLinkError)
    assert error.diagnostics[0].line == 6 and "  bogus;" in gpuerrors.report(error)
    assert (
        "bogus"
        not in failure(linker.add_data, handle, linker.InputType.CUBIN, b"junk", 4, "junk").detail
    )
    handle, calls = linker.create(1, ["-arch=sm_90"]), PTX % b"call f"
    linker.add_data(handle, linker.InputType.PTX, calls, len(calls), "calls.ptx")
    error = failure(linker.complete, handle)
    assert (
        isinstance(error, gpuerrors.LinkError)
        and "Undefined reference" in error.diagnostics[0].message
    )


def test_real_exceptions_of_cuda_core_pathfinder_and_pynvml():
    program = Program("__global__ void k() { int x = y; }", "c++", ProgramOptions(arch="sm_90"))
    assert failure(program.compile, "cubin").diagnostics[0].line == 1
    assert failure(load_nvidia_dynamic_lib, "cudss").attempts
    error = failure(pynvml._nvmlCheckReturn, 3)
    assert isinstance(error, gpuerrors.NotSupportedError) and isinstance(
        error, pynvml.NVMLError_NotSupported
    )


@pytest.mark.parametrize(
    ("module", "name", "code", "library", "condition"),
    [
        ("nvmath.bindings.cutensor", "cuTENSORError", 15, "cutensor", "not_supported"),
        ("nvmath.bindings.cutensorMp", "cuTENSORMpError", 3, "cutensor", "out_of_memory"),
        ("nvmath.bindings.cudss", "cuDSSError", 2, "cudss", "out_of_memory"),
        ("nvmath.bindings.nvshmem", "NvshmemError", 4, "nvshmem", "invalid_argument"),
        ("nvmath.bindings.cusparseLt", "cuSPARSELtError", 10, "cusparse", "not_supported"),
        ("cuda.bindings.cufile", "cuFileError", 5020, "cufile", "invalid_argument"),
    ],
)
def test_the_bindings_own_exceptions(module, name, code, library, condition):
    original = getattr(import_module(module), name)(code)
    error = through_guard(original)
    assert isinstance(error, type(original)) and isinstance(
        error, getattr(gpuerrors, library).StatusError
    )
    assert (error.info.code, error.condition) == (code, condition) and "CSR" not in error.hint


def test_the_bindings_own_enums():
    from cuda.bindings import cufile
    from nvmath.bindings import cudss, cutensor, nvshmem

    for theirs in (cudss.Status, cutensor.Status, nvshmem.Status, cufile.OpError):
        for status in theirs:
            if status and not status.name.endswith(("SENTINEL", "MAX_ERROR")):
                assert failure(gpuerrors.check, status).status.name.endswith(status.name)
    with pytest.raises(TypeError):
        gpuerrors.check(cufile.Status.PENDING)


def test_the_demo():
    printed = python("import runpy; runpy.run_path('examples/demo.py')")
    for expected in (
        "CUDNN_STATUS_",
        "CUBLAS_STATUS_",
        "CUFFT_",
        "cudaError",
        "NVRTC_ERROR_",
        "suppressed: ",
    ):
        assert expected in printed
    assert printed.count("\nerror: ") == 6
