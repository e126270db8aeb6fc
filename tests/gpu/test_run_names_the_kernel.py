import functools
import json
import subprocess
import sys
from pathlib import Path

import pytest
from children import ENVIRONMENT, torchrun

pytestmark = pytest.mark.gpu
HERE = Path(__file__).parent
CRASH = [sys.executable, str(HERE / "crash.py")]
TRITON_LINE = ("triton_kernels.py", "faults here")
# name: command, kernel, kind of fault, the file and the comment on the faulting line
CASES = {
    "triton": ([*CRASH, "triton"], "scatter", "illegal address", TRITON_LINE),
    "graph": ([*CRASH, "graph"], "scatter", "illegal address", TRITON_LINE),
    "cupy": ([*CRASH, "cupy"], "wild", "illegal address", None),
    "cupy_misaligned": ([*CRASH, "misaligned"], "crooked", "misaligned address", None),
    "torch_index": (
        [*CRASH, "index"],
        "at::native::index_elementwise_kernel",
        "device assert",
        None,
    ),
    "torchrun": ([*torchrun(), CRASH[1], "rank"], "scatter", "illegal address", TRITON_LINE),
    "nvcc": (
        ["./kernels", "illegal"],
        "demo::scatter_rows<float>",
        "illegal address",
        ("kernels.cu", "// illegal"),
    ),
    "nvcc_misaligned": (
        ["./kernels", "misaligned"],
        "load_crooked",
        "misaligned address",
        ("kernels.cu", "// misaligned"),
    ),
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    subprocess.run(
        ["nvcc", "-arch=native", "-lineinfo", HERE / "kernels.cu", "-o", folder / "kernels"],
        check=True,
    )

    def run(name):
        command = [
            sys.executable,
            "-m",
            "gpuerrors",
            "run",
            "--json",
            f"{name}.json",
            "--",
            *CASES[name][0],
        ]
        child = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, env=ENVIRONMENT, timeout=120
        )
        return child, json.loads((folder / f"{name}.json").read_text())

    return functools.cache(run)  # one at a time: dumps side by side can stall the card


@pytest.mark.parametrize("name", CASES)
def test_kernel_and_line(runs, name):
    (child, result), (_, kernel, kind, source) = runs(name), CASES[name]
    assert "\nerror: " in child.stderr, f"status {child.returncode}\n{child.stderr}"
    report = child.stderr[child.stderr.index("\nerror: ") :]
    print(report)
    assert child.returncode != 0
    assert kernel in result["cause"]["kernel"] and kernel in report
    assert (result["fault"]["kind"], result["cause"]["device"]) == (kind, 0)
    assert not Path(result["fault"]["dump"]).exists()
    if source:
        lines = (HERE / source[0]).read_text().splitlines()
        assert result["fault"]["file"].endswith(source[0])
        assert source[1] in lines[result["fault"]["line"] - 1]
    else:
        assert "-lineinfo" in report


def test_what_the_output_adds(runs):
    _, index = runs("torch_index")
    assert "index out of bounds" in index["cause"]["assertion"]
    assert "crash.py" in index["python_stack"][0]
    assert runs("torchrun")[1]["cause"]["rank"] == 1


def test_lightning_keeps_its_stack_and_a_compiled_kernel_its_assertion(tmp_path):
    command = [sys.executable, "-m", "gpuerrors", "run", "--", sys.executable, HERE / "traced.py"]
    child = subprocess.run(
        [*command, "lightning_token_compiled"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        env=ENVIRONMENT,
        timeout=180,
    )
    print(report := child.stderr.rpartition("\nerror: ")[2])
    assert "assert:   index out of bounds" in report
    assert "trainer.fit(" in report.partition("  python:")[2]
