import json
import linecache
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from children import ENVIRONMENT, torchrun

pytestmark = pytest.mark.gpu
PROGRAM = str(Path(__file__).with_name("traced.py"))
EMBEDDING = "indexSelect|gather_kernel|_embedding"
# case: the kernel, the comment on the user's line, and words of the report
CASES = {
    f"{library}_{bad}{mode}": (
        kernel,
        "trainer" if library == "trainer" else f"lightning{mode or '_' + bad}",
        [description, *[hint] * (not mode), *[inside] * (not mode and library == "trainer")],
    )
    for mode in ("_compiled", "")
    for library in ("trainer", "lightning")
    for bad, kernel, description, hint, inside in (
        ("token", EMBEDDING, "An embedding", "suggests tokens", "self.wte("),
        ("position", EMBEDDING, "An embedding", "suggests positions", "self.wpe("),
        ("label", "nll_loss", "A class label", "ignore_index", "cross_entropy("),
    )
} | {
    "triton": ("^scatter$", "triton", ["IllegalAccessError"]),
    "cupy": ("^wild$", "cupy", ["IllegalAccessError"]),
    "index": ("index_elementwise", "index", ["was indexed"]),
    "gather": ("gather", "gather", ["A gather"]),
    "scatter": ("scatter", "scatter", ["A scatter"]),
    "side": ("index_elementwise", "side", ["candidates"]),
    "thread": ("index_elementwise", "thread", []),
    "backward": ("scatter", "backward", ["picked.backward("]),
    "graph": ("index_elementwise", "graph", ["recorded.replay()  # replay"]),
    "long": ("index_elementwise", "long", []),
    "ranks": ("index_elementwise", "ranks", ["rank 1"]),
}


def outcome(folder, case, how):
    command = [*(torchrun() if case == "ranks" else [sys.executable]), PROGRAM, case]
    file = folder / f"{case}.json"
    if how == "run":
        command = [
            sys.executable,
            "-m",
            "gpuerrors",
            "run",
            "--trace",
            "--json",
            file,
            "--",
            *command,
        ]
    settings = ENVIRONMENT | {"TORCHINDUCTOR_COMPILE_THREADS": "1", "OMP_NUM_THREADS": "1"}
    child = subprocess.run(
        command + ["inside"] * (how == "inside"),
        capture_output=True,
        text=True,
        env=settings,
        timeout=240,
    )
    if how == "run":
        return child, json.loads(file.read_text())["cause"], child.stderr.rpartition("\nerror: ")[2]
    error = json.loads(child.stdout.partition("\nFOUND ")[2].partition("\n")[0] or "{}")
    return child, error, error.get("report")


@pytest.fixture(scope="module")
def outcomes(request, tmp_path_factory):
    chosen = [item.callspec.params for item in request.session.items if item.path == request.path]
    folder = tmp_path_factory.mktemp("traced")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return {
            (each["case"], each["how"]): pool.submit(outcome, folder, **each) for each in chosen
        }


@pytest.mark.parametrize("how", ["inside", "run"])
@pytest.mark.parametrize("case", CASES)
def test_kernel_and_line(outcomes, case, how):
    (child, error, report), (kernel, comment, words) = outcomes[case, how].result(), CASES[case]
    assert error and error["launches"], child.stderr[-3000:]
    print(report)
    first = error["launches"][0]
    line = [frame["line"] for frame in first["stack"] if frame["file"] == PROGRAM][-1]
    assert re.search(kernel, error["kernel"]) and first["certain"] == (case != "side")
    assert comment in linecache.getline(PROGRAM, line).partition("  # ")[2].split()
    assert re.search(rf"(?:launched|captured): \S*traced.py:{line} ", report)
    assert [each for each in words if each not in report] == []
    assert int(re.search(r"(\d+) launches later", error["noticed"])[1]) >= 200
    assert child.returncode == 1 and "finally ran" in child.stdout
    assert child.stderr.count(f"traced.py:{line} in ") >= 1 + (how == "run"), "not in the traceback"
