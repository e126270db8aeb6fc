"""A dead context is never said to live, nor a live one to be dead."""

import pickle

import pytest
from support import framework_class, python, through_guard
from test_chaining import cleaned

import gpuerrors
from gpuerrors import testing

ILLEGAL = "CUDA error: an illegal memory access was encountered"
LOGGED = "\nThe CUDA driver logged these messages, which may provide useful details:\nSticky error detected\n"
RECOVERABLE = (gpuerrors.OutOfMemoryError, gpuerrors.NotSupportedError, gpuerrors.NotReadyError)


@pytest.mark.parametrize(
    "body",
    [
        lambda: gpuerrors.cublas.from_status(3),
        lambda: testing.failure("out_of_memory", "torch"),
        gpuerrors.NotSupportedError,
    ],
)
@pytest.mark.parametrize(
    "step", [lambda: gpuerrors.driver.from_status(700), lambda: RuntimeError(ILLEGAL)]
)
def test_a_sticky_step_leads_over_a_failure_that_invites_another_try(body, step):
    error = cleaned(first := body(), step(), other := OSError())
    assert isinstance(error, gpuerrors.IllegalAccessError) and error.sticky
    assert error.suppressed == (first, other)


def test_any_other_first_failure_keeps_the_lead_and_learns_of_the_fault():
    error = cleaned(first := gpuerrors.cublas.from_status(7), gpuerrors.driver.from_status(700))
    assert error is first and (error.sticky, error.action) == (True, "restart_process")
    assert cleaned(first := KeyError(), gpuerrors.driver.from_status(700)) is first


@pytest.mark.parametrize("leave", [through_guard, cleaned, gpuerrors.wrap])
@pytest.mark.parametrize("cls", RECOVERABLE)
def test_a_recoverable_error_does_not_leave_a_dead_context(leave, cls):
    class Ours(cls):
        pass

    original = Ours("no luck", operation="plan")
    with testing.dead_context("device_assert"):
        error = leave(original)
    assert type(error) is gpuerrors.DeviceAssertError and error.__cause__ is original
    assert (error.sticky, error.operation, str(error)) == (True, "plan", "no luck")


def test_any_other_error_raised_by_hand_keeps_its_class_and_is_sticky(dead_context):
    original = gpuerrors.InvalidArgumentError("bad", field="weight")
    assert through_guard(original) is original
    assert (original.sticky, original.action, original.field) == (True, "restart_process", "weight")


def test_an_earlier_diagnosis_does_not_outlive_the_context():
    original = testing.failure("out_of_memory")
    early = gpuerrors.translate(original)
    with testing.dead_context():
        again = [through_guard(original), through_guard(pickle.loads(pickle.dumps(early)))]
    assert [(error.sticky, isinstance(error, RECOVERABLE)) for error in again] == [
        (True, False)
    ] * 2


def test_another_processs_error_is_not_judged_by_this_context(dead_context):
    code = "import gpuerrors, pickle; print(pickle.dumps(gpuerrors.cublas.from_status(3)).hex())"
    error = pickle.loads(bytes.fromhex(python(code)))
    for stored in (error, gpuerrors.from_dict(error.to_dict())):
        assert through_guard(stored) is stored and not stored.sticky


def test_from_error_diagnoses(dead_context):
    for source in (testing.failure("out_of_memory"), testing.failure("execution_failed", "torch")):
        assert isinstance(
            gpuerrors.OutOfMemoryError.from_error(source), gpuerrors.IllegalAccessError
        )
        assert gpuerrors.TensorError.from_error(source).sticky


def test_from_error_gives_the_new_classs_advice():
    refusal = gpuerrors.cudnn.from_status(3000)
    recast = gpuerrors.HardwareError.from_error(refusal)
    assert (recast.action, recast.hint, recast.code) == ("replace_device", None, 3000)
    wider = gpuerrors.TensorError.from_error(refusal)
    assert (wider.action, wider.hint) == ("try_alternative", refusal.hint)
    fault = gpuerrors.driver.from_status(700)
    assert gpuerrors.TensorError.from_error(fault).action == "restart_process"


@pytest.mark.parametrize(
    ("last", "condition"),
    [
        ("", "execution_failed"),
        ("Returning 2 (CUDA_ERROR_OUT_OF_MEMORY) from cuCtxSynchronize_v2", "execution_failed"),
        ("Returning 710 (CUDA_ERROR_ASSERT) from cuMemAlloc_v2", "device_assert"),
    ],
)
def test_the_drivers_log_in_a_message_is_heeded(last, condition):
    text = f"CUDA error: out of memory{LOGGED}{last}"
    theirs = framework_class("torch.AcceleratorError", error_code=2)(text)
    for error in (gpuerrors.parse(text), through_guard(RuntimeError(text)), through_guard(theirs)):
        assert (error.condition, error.sticky, error.action) == (condition, True, "restart_process")
    assert gpuerrors.parse(f"CUDA error: invalid argument{LOGGED}").sticky


@pytest.mark.parametrize("failure", [ILLEGAL, "CUDA out of memory. Tried to allocate 2.00 GiB"])
@pytest.mark.parametrize(
    "form",
    [
        'Upstream returned 500: {{"error": "{}"}}',
        "{{'message': '{}', 'type': 'InternalServerError'}}",
        "HTTP 503 from http://gpu-3:8000/v1: {}",
        "500 Internal Server Error: {}",
        "Request failed with status 502:\n{}",
        "<_InactiveRpcError of RPC that terminated with:\n\tstatus = StatusCode.INTERNAL\n\tdetails = {}",
        "The model server said: {}",
        "job.py exited with status 1, stderr:\nTraceback\nRuntimeError: {}",
    ],
)
def test_a_quoted_failure_is_not_this_processs(form, failure):
    exc = RuntimeError(form.format(failure))
    assert through_guard(exc) is exc and gpuerrors.translate(exc) is None
    assert not gpuerrors.DeviceError.from_error(exc).sticky and not gpuerrors.wrap(exc).sticky
    assert gpuerrors.parse(str(exc)) is not None


def test_our_own_failure_in_a_wrappers_words_still_is():
    with pytest.raises(gpuerrors.IllegalAccessError), gpuerrors.guard():
        try:
            raise testing.failure("illegal_access", "torch")
        except RuntimeError as exc:
            raise RuntimeError(f"The server could not answer: {exc}") from exc
    for text in (
        f"Step 500 failed: {ILLEGAL}",
        "CUDA failure 401: out of memory",
        f"/opt/inference-service/ops.cu:88: {ILLEGAL}",
        "server.cpp:1 cudnnStatus: CUDNN_STATUS_NOT_SUPPORTED",
        "cuLaunchKernel returned 400 (CUDA_ERROR_INVALID_HANDLE)",
        "kernel.cu [412] CUDA error: out of memory",
        "generating response failed: CUDA out of memory.",
        "Build exited with status 1, stderr: ptxas fatal : bad",
    ):
        assert isinstance(through_guard(RuntimeError(text)), gpuerrors.Error)
