"""Records the real exceptions that gpuerrors.testing imitates. It fills the card, so run it alone.

python tests/gpu/record_imitations.py > gpuerrors/testing/recorded.json
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import faults
from children import ENVIRONMENT

from gpuerrors._translate.exception import recognise

SIZE = 2 << 30


def leave_one_gib():
    import torch

    faults.held.append(
        torch.empty(torch.cuda.mem_get_info()[0] - SIZE // 2, dtype=torch.uint8, device="cuda")
    )


def torch_oom():
    import torch

    leave_one_gib()
    return lambda: torch.empty(SIZE, dtype=torch.uint8, device="cuda")


def cupy_oom():
    import cupy

    leave_one_gib()
    return lambda: cupy.empty(SIZE, "uint8")


def jax_oom():
    import jax.numpy as jnp

    jnp.ones(1).block_until_ready()
    leave_one_gib()
    return lambda: jnp.zeros(SIZE // 4).block_until_ready()


def torch_nccl():
    import torch

    os.environ["NCCL_NET"] = "absent"
    torch.distributed.init_process_group(
        "nccl", store=torch.distributed.HashStore(), rank=0, world_size=1
    )

    def fail():
        try:
            torch.distributed.all_reduce(torch.ones(1, device="cuda"))
        except torch.distributed.DistBackendError as error:
            error.args = (str(error).partition("\n")[0],)  # the rest is about this very cause
            raise

    return fail


def cupy_nccl():
    from cupy.cuda import nccl

    def fail():
        raise nccl.NcclError(6)  # which words itself, and respells the status's name

    return fail


def cupy_cublas():
    import cupy
    from cupy_backends.cuda.libs import cublas

    return lambda: cublas.setPointerMode(cupy.cuda.device.get_cublas_handle(), 99)


ALONE = ["torch_oom", "cupy_oom", "jax_oom"]
OTHERS = [
    "torch_assert",
    "torch_assert_then_matmul",
    "torch_nccl",
    "cupy_illegal",
    "cupy_cublas",
    "cupy_nccl",
]
OTHERS += ["jax_after_illegal", "triton_shared", "triton_grid_too_big", "numba_oom"]


def recorded(name):
    call = (globals().get(name) or faults.FAULTS[name].prepare)()
    try:
        call()
    except Exception as exc:
        info, cls = recognise(exc), type(exc)
        plain = {
            key: getattr(exc, key, None)
            for key in (*vars(exc), "status", "_size", "_total", "_limit")
        }
        return {
            "framework": name.partition("_")[0],
            "class": f"{cls.__module__}.{cls.__name__}",
            "base": next(base.__name__ for base in cls.__mro__ if base.__module__ == "builtins"),
            "text": re.sub(r"Process \d+ has [\d.]+ \w+ memory in use\. ", "", str(exc)),
            "attributes": {
                key: value for key, value in plain.items() if isinstance(value, int | str)
            },
            "condition": info.condition,
            "status": info.status and info.status.name,
        }


def in_child(name):
    settings = ENVIRONMENT | {
        "NCCL_SOCKET_IFNAME": "lo",
        "NCCL_IB_DISABLE": "1",
        "NCCL_RAS_ENABLE": "0",
    }
    child = subprocess.run(
        [sys.executable, __file__, name], stdout=subprocess.PIPE, env=settings, timeout=90
    )
    return json.loads(child.stdout.splitlines()[-1]) if child.stdout else name


if sys.argv[1:]:
    print("\n" + json.dumps(recorded(sys.argv[1])), flush=True)
else:
    with ThreadPoolExecutor(len(OTHERS)) as pool:
        others = list(pool.map(in_child, OTHERS))
    print(json.dumps([*map(in_child, ALONE), *others], indent=1))
