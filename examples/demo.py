"""Real failing calls into five NVIDIA libraries, all caught by one `except`. Needs no GPU."""

from ctypes import byref, c_int, c_void_p

from cuda.bindings import driver, nvrtc, runtime

import gpuerrors

KERNEL = b"""\
__global__ void scale(float* x) {
    x[threadIdx.x] *= factor;
}
"""


def cudnn_with_a_negative_batch():
    cudnn, tensor = gpuerrors.cudnn.load(), c_void_p()
    cudnn.cudnnCreateTensorDescriptor(byref(tensor))
    with gpuerrors.Cleanup() as cleanup:
        cleanup.callback(cudnn.cudnnDestroyTensorDescriptor, tensor)
        cudnn.cudnnSetTensor4dDescriptor(tensor, 0, 0, -1, 3, 224, 224)


def cublas_with_an_unknown_property():
    gpuerrors.cublas.load().cublasGetProperty(99, byref(c_int()))


def cufft_whose_cleanup_fails_too():
    cufft, never_made = gpuerrors.cufft.load(), 12345
    with gpuerrors.Cleanup() as cleanup:
        cleanup.callback(cufft.cufftDestroy, never_made)
        cufft.cufftPlan1d(byref(c_int()), -1, cufft.CUFFT_C2C, 1)


def runtime_on_a_device_that_is_not_there():
    gpuerrors.check(runtime.cudaSetDevice(99), "cudaSetDevice")


def nvrtc_with_an_undefined_name():
    compiler = gpuerrors.checked(nvrtc)
    program = compiler.nvrtcCreateProgram(KERNEL, b"scale.cu", 0, [], [])
    with gpuerrors.Cleanup() as cleanup:
        cleanup.callback(compiler.nvrtcDestroyProgram, program)
        compiler.nvrtcCompileProgram(program, 0, [])


def driver_asked_for_four_terabytes():
    cuda = gpuerrors.checked(driver)
    cuda.cuInit(0)
    cuda.cuCtxSetCurrent(cuda.cuDevicePrimaryCtxRetain(0))
    cuda.cuMemAlloc(1 << 42)


for call in (
    cudnn_with_a_negative_batch,
    cublas_with_an_unknown_property,
    cufft_whose_cleanup_fails_too,
    runtime_on_a_device_that_is_not_there,
    nvrtc_with_an_undefined_name,
    driver_asked_for_four_terabytes,
):
    print(f"--- {call.__name__}")
    try:
        call()
    except gpuerrors.Error as error:
        print(gpuerrors.report(error), end="\n\n")
    else:
        raise SystemExit("that call should have failed")
