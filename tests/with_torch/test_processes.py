import json
import os
import socket
import subprocess
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest
from support import cli_json

import gpuerrors
from gpuerrors import testing

pytestmark = pytest.mark.torch


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def assert_whole(error):
    import torch

    assert isinstance(error, gpuerrors.DeviceAssertError) and isinstance(
        error, torch.AcceleratorError
    )
    assert (error.code, error.error_code, error.sticky, error.operation) == (
        710,
        710,
        True,
        "forward",
    )
    assert [other.function for other in error.suppressed] == ["cufftDestroy"]


def raised(condition):
    from workers import fail

    with pytest.raises(gpuerrors.Error) as caught:
        fail(condition)
    return caught.value


@pytest.mark.parametrize("start", ["fork", "spawn"])
@pytest.mark.parametrize("condition", ["device_assert", "out_of_memory"])
def test_through_a_dataloader_worker(start, condition):
    import torch
    from workers import Failing

    loader = torch.utils.data.DataLoader(
        Failing(condition), num_workers=1, multiprocessing_context=start, timeout=60
    )
    expected = raised(condition)
    with pytest.raises(type(expected)) as caught:
        next(iter(loader))
    assert (caught.value.status, caught.value.sticky) == (expected.status, expected.sticky)


def raise_untranslated():
    raise testing.failure("out_of_memory", "torch")


def test_through_a_spawned_pool():
    from workers import fail

    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert_whole(pool.submit(fail, "device_assert").exception())
        assert pool.submit(raised, "device_assert").result().__cause__.errno == 5
        with testing.dead_context(), pytest.raises(gpuerrors.OutOfMemoryError), gpuerrors.guard():
            pool.submit(raise_untranslated).result()


def test_through_rays_task_error():
    from ray.exceptions import RayError, RayTaskError

    error = raised("device_assert")
    # With an address given, Ray does not go looking for one.
    sent = RayTaskError(
        "task", "".join(traceback.format_exception(error)), error, "worker", 1, "127.0.0.1"
    )
    received = RayError.from_bytes(sent.to_bytes()).as_instanceof_cause()
    assert_whole(received)
    assert received.cause.__cause__.errno == 5
    assert received.to_dict()["suppressed"] and gpuerrors.translate(received) is received


def test_accelerate_retries_a_cublas_allocation_failure():
    from accelerate.utils import find_executable_batch_size

    @find_executable_batch_size(starting_batch_size=64)
    @gpuerrors.guard()
    def train(size):
        if size > 16:
            raise RuntimeError(
                "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"
            )
        return size

    assert 0 < train() <= 16


@pytest.mark.parametrize("is_heard", [False, True])
def test_torch_compile_traces_through_guard(is_heard):
    import torch

    if is_heard:  # from then on, labels are followed
        gpuerrors.on_error(print)()

    def inside(x):
        with gpuerrors.guard(), gpuerrors.guard("labelled"):
            return x + 1

    for function in (inside, gpuerrors.guard("decorated")(lambda x: x + 1)):
        assert torch.compile(function, fullgraph=True, backend="eager")(torch.ones(1)).item() == 2


@pytest.mark.parametrize(
    ("how", "condition"),
    [("device_assert", "device_assert"), ("key", "foreign"), ("kill", "foreign")],
)
def test_a_broken_torchrun_job(tmp_path, how, condition):
    command = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={free_port()}",
    ]
    with (tmp_path / "job.log").open("wb") as log:
        subprocess.run(
            [
                *command,
                f"--log-dir={tmp_path / 'files'}",
                Path(__file__).with_name("workers.py"),
                how,
            ],
            stdout=log,
            stderr=log,
            env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
            timeout=120,
        )
    for evidence in ["job.log", "."] + ["files"] * (how != "kill"):
        cause = cli_json("triage", tmp_path / evidence)["cause"]
        assert (cause["rank"], cause["condition"]) == (1, condition)
    if how == "device_assert":
        (file,) = tmp_path.glob("files/*/attempt_0/1/error.json")
        recorded = json.loads(file.read_text())["message"]
        assert recorded["message"] == f"DeviceAssertError: {testing.failure(how, 'torch')}"
        assert "restart_process" in recorded["extraInfo"]["py_callstack"]


def test_words_in_native_codes_message_do_not_make_it_a_quotation():
    import torch

    with pytest.raises(gpuerrors.OutOfMemoryError), gpuerrors.guard():
        torch._assert_async(torch.zeros(1), "in the server:\nCUDA out of memory.")
