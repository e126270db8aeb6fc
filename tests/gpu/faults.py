"""Real failures, each with the class that its construction makes true.

A fault does its set-up and returns the call that fails, so that a handler wraps that call alone.
"""

import contextlib
import ctypes
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

SOURCE = r"""
extern "C" __global__ void fill(float* p) { p[threadIdx.x] = 1; }
extern "C" __global__ void wild(float* p) { p[(1ll << 40) + threadIdx.x] = 1; }
extern "C" __global__ void crooked(char* p) { *(volatile float*)(p + 1) = 1; }
extern "C" __global__ void spin(long long cycles) {
  long long start = clock64();
  while (clock64() - start < cycles) {}
}
"""


class Fault(NamedTuple):
    prepare: object
    expected: str
    sticky: bool
    fills_card: bool
    detail: str


FAULTS = {}


def fault(expected, *, sticky=False, fills_card=False, detail=""):
    def register(prepare):
        FAULTS[prepare.__name__] = Fault(prepare, expected, sticky, fills_card, detail)
        return prepare

    return register


held = []


def fill_card():
    import torch

    size = 1 << 36
    while size >= 1 << 20:
        try:
            held.append(torch.empty(size, dtype=torch.uint8, device="cuda"))
        except torch.OutOfMemoryError:
            size //= 2


def trip_assert():
    import torch

    table, rows = torch.ones(4, 4, device="cuda"), torch.tensor([9], device="cuda")
    torch.nn.functional.embedding(rows, table)
    time.sleep(0.5)


def cupy_kernel(name):
    import cupy

    kernel = cupy.RawKernel(SOURCE, name)
    kernel.compile()
    return kernel, cupy.zeros(2048, dtype="float32")


def write_out_of_bounds():
    kernel, data = cupy_kernel("wild")
    kernel((1,), (1,), (data,))
    time.sleep(0.5)


def torch_operations():
    import torch

    square, image = torch.ones(64, 64, device="cuda"), torch.ones(1, 4, 16, 16, device="cuda")
    weight, out = torch.ones(4, 4, 3, 3, device="cuda"), torch.empty(64, 64, device="cuda")
    signal = torch.ones(1024, dtype=torch.complex64, device="cuda")
    return {
        "matmul": lambda: torch.mm(square, square, out=out),
        "conv": lambda: torch.nn.functional.conv2d(image, weight),
        "fft": lambda: torch.fft.fft(signal),
        "solver": lambda: torch.linalg.cholesky(square),
    }


def after(cause, operation, *, warm=False):
    call = torch_operations()[operation]
    if warm:
        call()
    cause()
    return call


# PyTorch


@fault("OutOfMemoryError")
def torch_oom():
    import torch

    return lambda: torch.empty(1 << 40, device="cuda")


@fault("DeviceAssertError", sticky=True)
def torch_assert():
    import torch

    trip_assert()
    return torch.cuda.synchronize


@fault("DeviceAssertError", sticky=True)
def torch_assert_then_matmul():
    return after(trip_assert, "matmul", warm=True)


@fault("DeviceAssertError", sticky=True)
def torch_assert_then_first_matmul():
    return after(trip_assert, "matmul")


@fault("DeviceAssertError", sticky=True)
def torch_assert_then_conv():
    return after(trip_assert, "conv", warm=True)


@fault("DeviceAssertError", sticky=True)
def torch_assert_then_fft():
    return after(trip_assert, "fft", warm=True)


@fault("IllegalAccessError", sticky=True)
def torch_illegal_then_matmul():
    return after(write_out_of_bounds, "matmul", warm=True)


@fault("OutOfMemoryError", fills_card=True)
def torch_full_then_matmul():
    return after(fill_card, "matmul")


@fault("OutOfMemoryError", fills_card=True)
def torch_full_then_conv():
    return after(fill_card, "conv")


@fault("OutOfMemoryError", fills_card=True)
def torch_full_then_fft():
    return after(fill_card, "fft")


@fault("OutOfMemoryError", fills_card=True)
def torch_full_then_solver():
    return after(fill_card, "solver")


@fault("OutOfMemoryError", fills_card=True)
def torch_full_in_backward():
    import torch

    image = torch.ones(1, 4, 16, 16, device="cuda", requires_grad=True)
    with torch.backends.cudnn.flags(enabled=False):
        result = torch.nn.functional.conv2d(image, torch.ones(4, 4, 3, 3, device="cuda"))
    gradient = torch.ones_like(result)
    fill_card()
    return lambda: result.backward(gradient)


@fault("NoDeviceError")
def torch_bad_ordinal():
    import torch

    return lambda: torch.ones(1, device="cuda:63")


@fault("NoDeviceError")
def torch_hidden_device():
    import torch

    return lambda: torch.ones(1, device="cuda")


@fault("InvalidStateError")
def torch_sync_in_capture():
    import torch

    value = torch.ones(1, device="cuda")

    def capture():
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            (value + 1).item()

    return capture


@fault("InvalidStateError")
def torch_forked_loader():
    import torch

    torch.ones(1, device="cuda")
    loader = torch.utils.data.DataLoader(
        [1],
        num_workers=1,
        multiprocessing_context="fork",
        collate_fn=lambda _: torch.ones(1).cuda(),
    )
    return lambda: next(iter(loader))


@fault("LaunchConfigError")
def torch_grid_too_big():
    import torch

    kernel = torch.cuda._compile_kernel(SOURCE, "fill")
    data = torch.ones(8, device="cuda")
    return lambda: kernel(grid=(1, 70000, 1), block=(1, 1, 1), args=[data])


@fault("NotSupportedError")
def torch_int_mm_layout():
    import torch

    left = torch.ones(17, 8, dtype=torch.int8, device="cuda")
    right = torch.ones(8, 8, dtype=torch.int8, device="cuda")
    return lambda: torch._int_mm(left.t().contiguous().t(), right)


@fault("LaunchConfigError", detail="2048")
def torch_launch_in_backward():
    import torch

    kernel, data = cupy_kernel("fill")
    leaf = torch.ones(1, device="cuda", requires_grad=True)
    leaf.register_hook(lambda _: kernel((1,), (2048,), (data,)))
    return (leaf * 2).sum().backward


# CuPy


@fault("OutOfMemoryError")
def cupy_oom():
    import cupy

    return lambda: cupy.empty(1 << 40)


@fault("IllegalAccessError", sticky=True)
def cupy_illegal():
    import cupy

    write_out_of_bounds()
    return cupy.cuda.runtime.deviceSynchronize


@fault("IllegalAccessError", sticky=True)
def cupy_misaligned():
    import cupy

    kernel, data = cupy_kernel("crooked")
    kernel((1,), (1,), (data,))
    return cupy.cuda.runtime.deviceSynchronize


@fault("LaunchConfigError", detail="2048")
def cupy_block_too_big():
    kernel, data = cupy_kernel("fill")
    return lambda: kernel((1,), (2048,), (data,))


@fault("LaunchConfigError", detail="70000")
def cupy_grid_too_big():
    kernel, data = cupy_kernel("fill")
    return lambda: kernel((1, 70000), (1,), (data,))


@fault("LaunchConfigError")
def cupy_too_many_threads():
    kernel, data = cupy_kernel("fill")
    return lambda: kernel((1,), (64, 64), (data,))


@fault("LaunchConfigError")
def cupy_shared_attribute_too_big():
    kernel, _ = cupy_kernel("fill")
    return lambda: setattr(kernel, "max_dynamic_shared_size_bytes", 1 << 20)


@fault("LaunchConfigError", detail="1048576")
def cupy_shared_too_big():
    kernel, data = cupy_kernel("fill")
    return lambda: kernel((1,), (1,), (data,), shared_mem=1 << 20)


@fault("LaunchConfigError", detail="2048")
def cupy_launch_in_thread_pool():
    launch = cupy_block_too_big()
    held.append(pool := ThreadPoolExecutor(1))
    return lambda: pool.submit(launch).result()


@fault("CompileError", detail="missing")
def cupy_compile():
    import cupy

    return cupy.RawKernel('extern "C" __global__ void k(float* p) { *p = missing; }', "k").compile


@fault("InvalidArgumentError")
def cupy_cufft_size():
    import cupy
    from cupy.cuda import cufft

    cupy.zeros(1)
    return lambda: cufft.Plan1d(-1, cufft.CUFFT_C2C, 1)


# JAX


@fault("OutOfMemoryError")
def jax_oom():
    import jax.numpy as jnp

    return lambda: jnp.ones(1 << 38).block_until_ready()


@fault("NoDeviceError")
def jax_hidden_device():
    import jax

    jax.config.update("jax_platforms", "cuda")
    return jax.devices


@fault("IllegalAccessError", sticky=True)
def jax_after_illegal():
    import jax.numpy as jnp

    square = jnp.ones((64, 64))
    (square @ square).block_until_ready()
    write_out_of_bounds()
    return lambda: (square @ square).block_until_ready()


# Triton


@fault("LaunchConfigError")
def triton_shared():
    import torch
    from triton_kernels import deep_product

    data = torch.ones(1 << 20, device="cuda", dtype=torch.float16)
    return lambda: deep_product[(1,)](data, 64, num_stages=16)


@fault("LaunchConfigError", detail="70000")
def triton_grid_too_big():
    import torch
    from triton_kernels import scatter

    data = torch.ones(8, device="cuda")
    return lambda: scatter[(1, 70000)](data, 1)


@fault("CompileError")
def triton_compile():
    import torch
    from triton_kernels import odd_range

    data = torch.ones(8, device="cuda")
    return lambda: odd_range[(1,)](data)


@fault("IllegalAccessError", sticky=True)
def triton_illegal():
    import torch
    from triton_kernels import scatter

    scatter[(1,)](torch.ones(8, device="cuda"), 1 << 40)
    return torch.cuda.synchronize


# Numba, cuda.core and pynvml


@fault("OutOfMemoryError")
def numba_oom():
    from numba import cuda

    return lambda: cuda.device_array(1 << 40)


def core_device():
    from cuda.core import Device

    device = Device()
    device.set_current()
    return device


def core_kernel(arch):
    from cuda.core import Program, ProgramOptions

    return Program(SOURCE, "c++", ProgramOptions(arch=arch)).compile("cubin").get_kernel("fill")


@fault("CompileError", detail="missing")
def core_compile():
    from cuda.core import Program

    core_device()
    return lambda: Program("__global__ void k() { int x = missing; }", "c++").compile("cubin")


@fault("ArchMismatchError")
def core_wrong_arch():
    core_device()
    return lambda: core_kernel("sm_75")


@fault("LaunchConfigError", detail="70000")
def core_grid_too_big():
    from cuda.core import LaunchConfig, launch

    device = core_device()
    kernel, stream = core_kernel(f"sm_{device.arch}"), device.create_stream()
    return lambda: launch(stream, LaunchConfig(grid=(1, 70000), block=1), kernel, 0)


@fault("OutOfMemoryError")
def core_oom():
    device = core_device()
    return lambda: device.allocate(1 << 42, stream=device.default_stream)


@fault("InvalidArgumentError")
def pynvml_bad_index():
    import pynvml

    pynvml.nvmlInit()
    return lambda: pynvml.nvmlDeviceGetHandleByIndex(99)


# The raw libraries


def raw_driver():
    from cuda.bindings import driver

    import gpuerrors

    cuda = gpuerrors.checked(driver)
    cuda.cuInit(0)
    cuda.cuCtxSetCurrent(cuda.cuDevicePrimaryCtxRetain(0))
    return cuda


def raw_library(name):
    import gpuerrors

    raw_driver()
    return getattr(gpuerrors, name).load()


@fault("OutOfMemoryError")
def driver_oom():
    cuda = raw_driver()
    return lambda: cuda.cuMemAlloc(1 << 42)


@fault("CompileError")
def driver_bad_ptx():
    cuda = raw_driver()
    return lambda: cuda.cuModuleLoadData(b".version 8.0\n.target sm_75\nnonsense\0")


@fault("LaunchConfigError")
def driver_empty_grid():
    cuda, (kernel, data) = raw_driver(), cupy_kernel("fill")
    arguments = ((data.data.ptr,), (ctypes.c_void_p,))
    return lambda: cuda.cuLaunchKernel(kernel.kernel.ptr, 0, 1, 1, 1, 1, 1, 0, 0, arguments, 0)


@fault("NoDeviceError")
def cublas_hidden_device():
    import gpuerrors

    cublas = gpuerrors.cublas.load()
    return lambda: cublas.cublasCreate(ctypes.byref(ctypes.c_void_p()))


@fault("InvalidArgumentError")
def cudnn_negative_size():
    cudnn, tensor = raw_library("cudnn"), ctypes.c_void_p()
    cudnn.cudnnCreateTensorDescriptor(ctypes.byref(tensor))
    return lambda: cudnn.cudnnSetTensor4dDescriptor(tensor, 0, 0, -1, 1, 1, 1)


@fault("OutOfMemoryError", fills_card=True)
def cudnn_full():
    import torch  # noqa: F401  (first, so that both use one copy of cuDNN)

    cudnn = raw_library("cudnn")
    fill_card()
    return lambda: cudnn.cudnnCreate(ctypes.byref(ctypes.c_void_p()))


@fault("InvalidArgumentError")
def cublas_leading_dimension():
    cublas, handle = raw_library("cublas"), ctypes.c_void_p()
    cublas.cublasCreate(ctypes.byref(handle))
    one = ctypes.byref(ctypes.c_float(1))
    return lambda: cublas.cublasSgemm(handle, 0, 0, 4, 4, 4, one, 8, 1, 8, 4, one, 8, 4)


@fault("IllegalAccessError", sticky=True)
def cublas_after_illegal():
    cublas = raw_library("cublas")
    write_out_of_bounds()
    return lambda: cublas.cublasCreate(ctypes.byref(ctypes.c_void_p()))


@fault("InvalidArgumentError")
def cufft_negative_size():
    cufft = raw_library("cufft")
    return lambda: cufft.cufftPlan1d(ctypes.byref(ctypes.c_int()), -1, cufft.CUFFT_C2C, 1)


# Traps: the driver's log holds an earlier, handled failure that is not this one's cause.


def handled(earlier, later):
    def call():
        with contextlib.suppress(Exception):
            earlier()
        later()

    return call


@fault("InvalidArgumentError")
def trap_handled_oom_then_bad_fft():
    return handled(torch_oom(), cupy_cufft_size())


@fault("InvalidArgumentError")
def trap_handled_oom_then_raw_bad_fft():
    return handled(torch_oom(), cufft_negative_size())


@fault("InvalidArgumentError", fills_card=True)
def trap_card_filled_and_freed():
    import torch

    call = cupy_cufft_size()
    fill_card()
    held.clear()
    torch.cuda.empty_cache()
    return call


@fault("InvalidArgumentError", fills_card=True)
def trap_full_card_then_bad_gemm():
    import torch  # noqa: F401

    return handled(fill_card, cublas_leading_dimension())


@fault("InvalidArgumentError", fills_card=True)
def trap_full_card_then_raw_bad_fft():
    import torch  # noqa: F401

    return handled(fill_card, cufft_negative_size())


@fault("InvalidArgumentError")
def trap_launch_then_bad_memset():
    cuda = raw_driver()
    return handled(cupy_block_too_big(), lambda: cuda.cuMemsetD8(1, 0, 8))


@fault("InvalidArgumentError")
def trap_launch_then_runtime_argument():
    import cupy

    return handled(cupy_block_too_big(), lambda: cupy.cuda.runtime.eventCreateWithFlags(0xFFFF))


@fault("InvalidArgumentError")
def trap_launch_then_torch_argument():
    import torch

    torch.ones(1, device="cuda")
    runtime = torch.cuda.cudart()
    return handled(
        cupy_block_too_big(), lambda: torch.cuda.check_error(runtime.cudaHostRegister(0, 0, 0xFF))
    )
