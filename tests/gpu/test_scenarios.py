import subprocess
import sys

import pytest
from children import ENVIRONMENT, ROOT, run_all
from scenarios import SCENARIOS

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def children():
    return run_all([("scenario", name) for name in SCENARIOS])


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(children, name):
    child = children["scenario", name]
    print(child.stdout)
    assert child.returncode == 0, child.stderr[-3000:]


def python(*arguments):
    return subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, env=ENVIRONMENT
    )


def test_the_demo_fails_in_the_driver_too():
    demo = python(ROOT / "examples/demo.py")
    assert demo.returncode == 0, demo.stderr
    assert demo.stdout.count("\nerror: ") == 6
    assert "CUDA_ERROR_OUT_OF_MEMORY (2) from cuMemAlloc" in demo.stdout
    assert "suppressed: " in demo.stdout


def test_doctor_passes_a_healthy_machine():
    doctor = python("-m", "gpuerrors", "doctor")
    print(doctor.stdout)
    assert doctor.returncode == 0
    assert "compute capability" in doctor.stdout
