"""What must hold on a real GPU. Each scenario runs in a process of its own."""

import contextlib
import ctypes
import functools
import gc
import itertools
import os
import re
import threading
import time
import weakref
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from ctypes import byref, c_void_p
from multiprocessing import get_context
from pathlib import Path

import faults
import pytest

import gpuerrors

SCENARIOS = {}


def scenario(function=None, *, alone=False):
    def register(function):
        SCENARIOS[function.__name__] = function, alone
        return function

    return register(function) if function else register


def caught(call):
    with pytest.raises(gpuerrors.Error) as info, gpuerrors.guard():
        call()
    return info.value


def on_new_thread(call):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(call).result()


@scenario
def gemm_and_fft_give_the_right_numbers():
    import cupy
    import numpy

    random = numpy.random.default_rng(0)
    left, right = random.random((2, 16, 16), dtype="float32")
    a, b, c = cupy.asarray(left), cupy.asarray(right), cupy.zeros((16, 16), "float32")
    assert c.data.ptr > 1 << 32
    cublas, handle = gpuerrors.cublas.load(), ctypes.c_void_p()
    one, zero = (ctypes.byref(ctypes.c_float(value)) for value in (1, 0))
    cublas.cublasCreate(ctypes.byref(handle))
    cublas.cublasSgemm(
        handle, 0, 0, 16, 16, 16, one, b.data.ptr, 16, a.data.ptr, 16, zero, c.data.ptr, 16
    )
    numpy.testing.assert_allclose(c.get(), left @ right, rtol=1e-4)

    signal = (left + 1j * right).ravel().astype("complex64")
    data, cufft, plan = cupy.asarray(signal), gpuerrors.cufft.load(), ctypes.c_int()
    cufft.cufftPlan1d(ctypes.byref(plan), 256, cufft.CUFFT_C2C, 1)
    cufft.cufftExecC2C(plan, data.data.ptr, data.data.ptr, cufft.CUFFT_FORWARD)
    numpy.testing.assert_allclose(data.get(), numpy.fft.fft(signal), atol=1e-3)


def created(function, *arguments):
    function(byref(made := c_void_p()), *arguments)
    return made


ONE, ZERO = (byref(ctypes.c_float(value)) for value in (1, 0))


@scenario
def a_cudnn_convolution_matches_pytorchs():
    import torch

    torch.backends.cudnn.allow_tf32 = False
    image, weight = torch.randn(2, 4, 16, 16, device="cuda"), torch.randn(8, 4, 3, 3, device="cuda")
    expected = torch.nn.functional.conv2d(image, weight, padding=1)
    result, cudnn = torch.zeros_like(expected), gpuerrors.cudnn.load()
    handle, kind, layout = (
        created(cudnn.cudnnCreate),
        cudnn.CUDNN_DATA_FLOAT,
        cudnn.CUDNN_TENSOR_NCHW,
    )
    x, y = (created(cudnn.cudnnCreateTensorDescriptor) for _ in range(2))
    w, conv = (
        created(cudnn.cudnnCreateFilterDescriptor),
        created(cudnn.cudnnCreateConvolutionDescriptor),
    )
    cudnn.cudnnSetTensor4dDescriptor(x, layout, kind, *image.shape)
    cudnn.cudnnSetTensor4dDescriptor(y, layout, kind, *result.shape)
    cudnn.cudnnSetFilter4dDescriptor(w, kind, layout, *weight.shape)
    cudnn.cudnnSetConvolution2dDescriptor(conv, *[1] * 6, cudnn.CUDNN_CROSS_CORRELATION, kind)
    cudnn.cudnnSetConvolutionMathType(conv, cudnn.CUDNN_FMA_MATH)
    found, count = (cudnn.cudnnConvolutionFwdAlgoPerf_t * 2)(), ctypes.c_int()
    cudnn.cudnnGetConvolutionForwardAlgorithm_v7(handle, x, w, conv, y, 2, byref(count), found)
    assert (count.value, found[0].status) == (2, cudnn.CUDNN_STATUS_SUCCESS)
    space = torch.empty(found[0].memory, dtype=torch.uint8, device="cuda")
    operands = (x, image.data_ptr(), w, weight.data_ptr(), conv, found[0].algo)
    cudnn.cudnnConvolutionForward(
        handle, ONE, *operands, space.data_ptr(), len(space), ZERO, y, result.data_ptr()
    )
    torch.testing.assert_close(result, expected, atol=1e-3, rtol=1e-3)


@scenario
def the_documented_fallback_finds_a_cublaslt_matmul_that_matches_pytorchs():
    import torch

    page = (Path(__file__).parents[2] / "docs/framework-authors.md").read_text()
    exec(re.search(r"def first_that_works.*?raise refusal", page, re.S)[0], documented := globals())
    a, b = torch.randn(2, 64, 64, device="cuda", dtype=torch.float16)
    c, lt = torch.zeros_like(a), gpuerrors.cublas.load()
    handle, types = created(lt.cublasLtCreate), (lt.CUBLAS_COMPUTE_32F, lt.CUDA_R_32F)
    product = created(lt.cublasLtMatmulDescCreate, *types)
    square = created(lt.cublasLtMatrixLayoutCreate, lt.CUDA_R_16F, 64, 64, 64)
    types += (lt.CUDA_R_16F,) * 4

    def multiply(number, left=square):
        algo = lt.cublasLtMatmulAlgo_t()
        if number is not None:
            lt.cublasLtMatmulAlgoInit(handle, *types, number, byref(algo))
        operands = (b.data_ptr(), left, a.data_ptr(), square, ZERO, *(c.data_ptr(), square) * 2)
        chosen = None if number is None else byref(algo)
        return lt.cublasLtMatmul(handle, product, ONE, *operands, chosen, None, 0, None)

    numbers, count, refused = (ctypes.c_int * 100)(), ctypes.c_int(), {}
    lt.cublasLtMatmulAlgoGetIds(handle, *types, 100, numbers, byref(count))
    for number in numbers[: count.value]:
        try:
            multiply(number)
        except gpuerrors.Error as error:
            refused[number] = error.status.name
    print(refused)
    assert "CUBLAS_STATUS_ARCH_MISMATCH" in refused.values()
    c.zero_()
    order = sorted(numbers[: count.value], key=lambda number: number not in refused)
    documented["first_that_works"]([functools.partial(multiply, number) for number in order])
    torch.testing.assert_close(c, a @ b, atol=2e-2, rtol=2e-2)
    narrow = created(lt.cublasLtMatrixLayoutCreate, lt.CUDA_R_16F, 64, 32, 64)
    error = caught(lambda: multiply(None, narrow))
    print(error.detail)
    assert error.condition == "invalid_argument" and "32" in error.detail


@scenario
def a_capture_survives_diagnosis_health_and_sync():
    import torch

    value, graph = torch.zeros(1, device="cuda"), torch.cuda.CUDAGraph()
    value.add_(0)
    with torch.cuda.graph(graph):
        with gpuerrors.guard(sync=True):
            value.add_(1)
        for status in (3, 14):
            assert not caught(lambda status=status: gpuerrors.cublas.check(status)).sticky
        assert gpuerrors.health().state == on_new_thread(gpuerrors.health).state == "ok"
        value.add_(1)
    graph.replay()
    assert value.item() == 2


@scenario
def no_context_is_created():
    assert gpuerrors.health().state == "unused"
    caught(lambda: gpuerrors.cublas.check(14))
    with open("/proc/self/maps") as maps:
        assert "libcuda.so" not in maps.read()
    import cupy  # noqa: F401
    from cuda.bindings import driver

    cuda = gpuerrors.checked(driver)
    cuda.cuInit(0)
    with gpuerrors.guard(sync=True):
        caught(lambda: gpuerrors.cublas.check(3))
    assert gpuerrors.health().state == "unused"
    assert cuda.cuDevicePrimaryCtxGetState(0)[1] == 0
    assert int(cuda.cuCtxGetCurrent()) == 0


@scenario(alone=True)
def nothing_waits_for_a_long_kernel():
    import torch

    value = torch.zeros(1, device="cuda").add_(1)
    caught(lambda: gpuerrors.cublas.check(3))
    # Each of the last three holds the context's lock until the kernel ends.
    for busy in (
        int,
        value.item,
        torch.cuda.empty_cache,
        lambda: [value.add_(1) for _ in range(5000)],
    ):
        torch.empty(1 << 28, device="cuda")
        done = torch.cuda.Event()
        torch.cuda._sleep(2_000_000_000)
        done.record()
        (waiter := threading.Thread(target=busy)).start()
        time.sleep(0.1)
        start = time.monotonic()
        assert gpuerrors.health().state == on_new_thread(gpuerrors.health).state == "ok"
        assert caught(lambda: gpuerrors.cublas.check(3)).free
        answered = time.monotonic()
        done.synchronize()
        assert time.monotonic() - answered > answered - start, "the kernel had ended first"
        waiter.join()


@scenario
def a_fresh_thread_sees_the_dead_context():
    import torch

    torch.ones(1, device="cuda")
    assert on_new_thread(gpuerrors.health).state == "ok"
    assert gpuerrors.health(5).state == "unused"
    faults.trip_assert()
    found = on_new_thread(gpuerrors.health)
    assert (found.state, found.ok, found.error.condition) == ("dead", False, "device_assert")
    assert on_new_thread(lambda: caught(lambda: gpuerrors.cublas.check(13))).sticky


@scenario
def later_errors_say_where_the_first_was():
    import torch

    faults.trip_assert()
    first = caught(lambda: torch.cuda.synchronize())
    second = caught(lambda: torch.ones(1, device="cuda") + 1)
    assert not any("repeats" in line for line in first.evidence)
    assert any("repeats" in line and "scenarios.py" in line for line in second.evidence)


@scenario
def sixteen_threads_each_get_their_own_detail():
    import cupy

    kernel, data = faults.cupy_kernel("fill")
    together, errors = threading.Barrier(16), {}

    def fail(index):
        cupy.cuda.runtime.free(0)
        for attempt in range(50):
            size = 70000 + index * 100 + attempt
            together.wait(20)
            errors[size] = caught(lambda size=size: kernel((1, size), (1,), (data,))).info

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(fail, range(16)))
    for size, info in errors.items():
        assert info.condition == "launch_config", info
        assert info.detail == f"Grid Dimension Y of {size} exceeds maximum value of 65535", info


@scenario
def sync_blames_the_block_that_faulted():
    import torch

    table = torch.ones(4, 4, device="cuda")
    with gpuerrors.guard("innocent", sync=True):
        table.add_(1)
    with pytest.raises(gpuerrors.DeviceAssertError) as info, gpuerrors.guard("lookup", sync=True):
        torch.nn.functional.embedding(torch.tensor([9], device="cuda"), table)
    assert (info.value.operation, info.value.sticky) == ("lookup", True)


@scenario
def a_forked_child_steps_back():
    faults.raw_driver()
    assert gpuerrors.health().state == "ok"
    if not (child := os.fork()):
        error = caught(lambda: gpuerrors.cublas.check(14))
        os._exit(0 if (gpuerrors.health().state, error.condition) == ("unknown", "internal") else 1)
    assert os.waitpid(child, 0)[1] == 0


def run_out_of_memory():
    faults.torch_oom()()


@scenario
def a_workers_error_is_not_diagnosed_with_this_driver():
    faults.trip_assert()
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        error = caught(pool.submit(run_out_of_memory).result)
    assert (error.condition, error.sticky) == ("out_of_memory", False)


@scenario
def the_first_error_of_a_capture_leads():
    import torch

    error = caught(faults.torch_sync_in_capture())
    assert isinstance(error, torch.AcceleratorError)
    assert (error.code, [other.code for other in error.suppressed]) == (900, [901])


@scenario
def torch_compile_works_under_guard_and_install():
    import torch

    @torch.compile(fullgraph=True)
    def guarded_inside(x):
        with gpuerrors.guard():
            return (x * 2).sin()

    x = torch.ones(8, device="cuda")
    with gpuerrors.guard():
        assert torch.allclose(guarded_inside(x), (x * 2).sin())
    gpuerrors.install()
    assert torch.allclose(torch.compile(lambda x: x.cos() + 1)(x), x.cos() + 1)
    with pytest.raises(gpuerrors.OutOfMemoryError) as info:
        torch.compile(lambda x: x.repeat(1 << 38) + 1)(x)
    assert isinstance(info.value, torch.OutOfMemoryError)


@scenario(alone=True)
def shrinking_trains_a_model_and_leaves_no_memory():
    import torch

    model = torch.nn.Sequential(
        torch.nn.Linear(8, 4096), torch.nn.ReLU(), torch.nn.Linear(4096, 1)
    ).cuda()
    optimiser, kept, at_start = torch.optim.SGD(model.parameters(), lr=1e-4), [], []

    def train(batch):
        at_start.append(torch.cuda.memory_allocated())
        inputs, losses = torch.ones(batch, 8, device="cuda"), []
        for _ in range(3):
            optimiser.zero_grad()
            (loss := (model(inputs) - 1).square().mean()).backward()
            optimiser.step()
            losses.append(loss.item())
        return losses

    train(8)
    losses, size = gpuerrors.shrink_on_oom(
        train, 1 << 24, on_retry=lambda error, _: kept.append(error)
    )
    assert size < 1 << 24 and len(kept) >= 2 and losses[-1] < losses[0]
    assert max(at_start[1:]) - at_start[1] < 1 << 20, at_start


@scenario
def a_caught_error_keeps_no_tensor():
    import torch

    tensors = []

    def step():
        tensors.append(weakref.ref(held := torch.ones(1 << 20, device="cuda")))
        return held, torch.empty(1 << 40, device="cuda")

    gc.disable()
    for prepare in (int, gpuerrors.install):
        prepare()
        try:
            with gpuerrors.guard():
                step()
        except gpuerrors.OutOfMemoryError:
            assert tensors[-1]() is not None
        assert tensors[-1]() is None


def trained():
    import torch

    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(64, 4, 128, batch_first=True).cuda()
    optimiser, losses = torch.optim.AdamW(layer.parameters()), []
    for _ in range(20):
        optimiser.zero_grad()
        (loss := layer(torch.randn(4, 16, 64, device="cuda"))[..., 0].square().mean()).backward()
        optimiser.step()
        losses.append(loss.item())
    return losses, [each.tolist() for each in layer.parameters()]


@scenario
def training_under_the_trace_gives_the_same_numbers():
    plain = trained()
    gpuerrors.start_trace()
    assert trained() == plain


@scenario
def memory_stays_flat_over_a_million_traced_launches():
    import psutil
    import torch

    gpuerrors.start_trace()
    value, sizes = torch.zeros(1, device="cuda", dtype=torch.int32), []
    for _ in range(10):
        for _ in range(100_000):
            value.add_(1)
        sizes.append(psutil.Process().memory_info().rss)
    print("resident bytes", sizes)
    assert value.item() == 1_000_000 and sizes[-1] - sizes[0] < 1 << 20


def is_traced():
    faults.trip_assert()
    return gpuerrors.health().error.launches[0].stack[-2].function == "trip_assert"


@scenario
def the_trace_does_not_start_cuda_so_a_forked_child_can():
    gpuerrors.start_trace()
    assert ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(byref(c_void_p())) == 3
    if not (child := os.fork()):
        os._exit(0 if is_traced() else 1)
    assert os.waitpid(child, 0)[1] == 0


def profiled_kernels():
    import torch

    with torch.profiler.profile() as profile:
        torch.ones(8, device="cuda").add_(1).sum().item()
    return [event for event in profile.events() if "elementwise_kernel" in event.name]


@scenario
def the_trace_and_a_profiler_take_turns():
    import torch

    gpuerrors.start_trace()
    torch.ones(8, device="cuda").add_(1)
    gpuerrors.stop_trace()
    assert profiled_kernels()
    with pytest.raises(gpuerrors.InvalidStateError, match="a profiler holds CUPTI"):
        gpuerrors.start_trace()


@scenario
def graphs_streams_and_other_frameworks_work_under_the_trace():
    import cupy
    import jax
    import torch

    value, graph, side = (
        torch.zeros(8, device="cuda").add_(0),
        torch.cuda.CUDAGraph(),
        torch.cuda.Stream(),
    )
    gpuerrors.start_trace()
    with torch.cuda.graph(graph):  # so the first launch that the trace sees is in a capture
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            value[:4].add_(1)
        value[4:].add_(1)
        torch.cuda.current_stream().wait_stream(side)
    graph.replay()
    compiled = torch.compile(lambda x: x * 2 + 1, mode="reduce-overhead")
    assert [compiled(value).sum().item() for _ in range(4)] == [24] * 4
    for _ in range(3000):
        with cupy.cuda.Stream() as stream:
            assert (cupy.ones(4) * 2).sum().get(stream) == 8
    with cupy.cuda.Stream.ptds:
        assert cupy.ones(4).sum().get() == 4
    loop = jax.jit(lambda x: jax.lax.while_loop(lambda y: y.sum() < 99, lambda y: y @ y + 1, x))
    assert loop(jax.numpy.ones((4, 4))).sum() == 1616
    gpuerrors.stop_trace()
    graph.replay()
    gpuerrors.start_trace()
    assert value.sum().item() == 16 and is_traced()


@scenario
def labels_reach_listeners_under_install_and_torch_compile():
    import torch

    heard, failures = [], {"infer": faults.torch_oom(), "build": faults.cupy_compile()}
    gpuerrors.on_error(heard.append)
    gpuerrors.install()
    step = torch.compile(gpuerrors.guard("step")(lambda x: x + 1), fullgraph=True, backend="eager")
    assert step(torch.ones(1, device="cuda")).item() == 2
    for label, fail in failures.items():
        with pytest.raises(gpuerrors.Error), gpuerrors.guard(label):
            fail()
    # install() also hears of the optional libraries that CuPy looks for.
    found = [
        (error.operation, error.condition) for error in heard if error.condition != "library_load"
    ]
    print(heard)
    assert found == [("infer", "out_of_memory"), ("build", "compile")]


@scenario
def a_guarded_function_frees_its_tensor():
    import torch

    @gpuerrors.guard()
    def step(x):
        del x
        return torch.cuda.memory_allocated()

    held = step(torch.ones(1 << 20, device="cuda"))
    assert held == 0


@scenario
def nothing_retryable_leaves_a_dead_context_and_a_quoted_fault_kills_none():
    import torch

    def gateway():
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    run_out = faults.torch_oom()
    torch.ones(1, device="cuda")
    assert not caught(gateway).sticky
    with pytest.raises(gpuerrors.DeviceAssertError) as info, gpuerrors.Cleanup() as cleanup:
        cleanup.callback(torch.cuda.synchronize)
        cleanup.callback(faults.trip_assert)
        run_out()
    assert info.value.sticky and isinstance(info.value.suppressed[0], torch.OutOfMemoryError)
    with pytest.raises(gpuerrors.DeviceAssertError), gpuerrors.guard():
        raise gpuerrors.OutOfMemoryError("by hand")


@scenario(alone=True)
def no_mark_overtakes_a_wild_access():
    """Each kind of mark, after each kind of access, in children that start CUDA for themselves."""
    import cupy

    gpuerrors.start_trace()
    for name, backlog in [*itertools.product(("wild", "crooked"), (0, 64))] * 3:
        if not (child := os.fork()):
            (kernel, data), (spin, _), (fill, _) = map(faults.cupy_kernel, (name, "spin", "fill"))
            with contextlib.suppress(Exception):
                for _ in range(backlog):
                    spin((1,), (1,), (cupy.int64(1_000_000),))
                kernel((1,), (1,), (data,))
                for _ in range(backlog):
                    fill((1,), (1,), (data,))
                cupy.cuda.runtime.deviceSynchronize()
            os._exit(gpuerrors.health().error.kernel != name)
        assert os.waitpid(child, 0)[1] == 0, (name, backlog)
