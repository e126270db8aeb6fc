import json
import pickle
import threading
import traceback

import pytest
from support import framework_class, python, through_guard

import gpuerrors

CLASSES = [getattr(gpuerrors, name) for name in gpuerrors.__all__ if name.endswith("Error")]
ILLEGAL = "CUDA error: an illegal memory access was encountered"


@pytest.mark.parametrize("cls", CLASSES)
def test_every_class_is_raised_by_hand(cls):
    error = cls("went wrong", operation="load")
    assert (str(error), error.args, error.operation, error.status) == (
        "went wrong",
        ("went wrong",),
        "load",
        None,
    )
    for twin in (
        pickle.loads(pickle.dumps(error)),
        gpuerrors.from_dict(json.loads(json.dumps(error.to_dict()))),
    ):
        assert (type(twin), twin.info, str(twin)) == (cls, error.info, str(error))


def test_a_bare_variant_has_its_own_condition():
    variants = (
        gpuerrors.TensorError,
        gpuerrors.KernelLaunchError,
        gpuerrors.JITError,
        gpuerrors.DeviceError,
        gpuerrors.DriverError,
    )
    assert [cls("x").condition for cls in variants] == [
        "tensor",
        "kernel_launch",
        "jit",
        "device",
        "driver",
    ]


def test_fields_by_hand_are_checked():
    with pytest.raises(TypeError, match="colour"):
        gpuerrors.TensorError("x", colour=1)
    with pytest.raises(TypeError, match="from_status"):
        gpuerrors.TensorError("x", status=3)
    assert gpuerrors.TensorError("x", evidence=None, action=None).evidence == ()
    with pytest.raises(ValueError, match="sticky"):
        gpuerrors.OutOfMemoryError("x", sticky=True)
    assert gpuerrors.DeviceError("x", sticky=True, action="retry").action == "restart_process"
    assert isinstance(
        gpuerrors.TensorError("x", status=gpuerrors.cudnn.Status(2000)), gpuerrors.cudnn.StatusError
    )


def test_from_error_recasts_and_keeps_the_facts():
    first = gpuerrors.cudnn.from_status(2000, "cudnnFoo")
    recast = gpuerrors.DeviceError.from_error(first)
    assert isinstance(recast, gpuerrors.cudnn.StatusError) and not isinstance(
        recast, gpuerrors.TensorError
    )
    assert (recast.condition, recast.code, recast.function, recast.__cause__) == (
        "device",
        2000,
        "cudnnFoo",
        first,
    )
    assert gpuerrors.DeviceError.from_error(RuntimeError(ILLEGAL)).sticky
    assert gpuerrors.TensorError.from_error(KeyError("x")).condition == "tensor"
    assert isinstance(
        gpuerrors.OutOfMemoryError.from_error(gpuerrors.driver.from_status(700)),
        gpuerrors.IllegalAccessError,
    )


def test_the_report_and_the_traceback_show_the_same_facts():
    error = gpuerrors.cufft.from_status(1, "cufftExecC2C", "forward", "two\nlines\x1b[0m")
    rows = """\
  reported: CUFFT_INVALID_PLAN (1) from cufftExecC2C
  during:   forward
  detail:   two
            lines\\x1b[0m
  action:   fix_call
  hint:     It was destroyed already, or its creation failed unchecked. A handle takes one cufftMakePlan call only."""
    assert (
        gpuerrors.report(error) == "error: InvalidStateError: The plan handle is not valid\n" + rows
    )
    assert rows in "".join(traceback.format_exception(error))


def test_what_cannot_be_pickled_costs_only_itself():
    class LocalError(Exception):
        pass

    error = gpuerrors.driver.from_status(2)
    error.lock, error.step, error.itself = threading.Lock(), 7, error
    error.__cause__ = LocalError("local")
    error.__cause__.__cause__ = UnicodeDecodeError("ascii", b"\xff", 0, 1, "bad")
    twin = pickle.loads(pickle.dumps(error))
    assert (twin.step, twin.itself, hasattr(twin, "lock")) == (7, twin, False)
    assert str(twin.__cause__) == "LocalError: local"
    assert str(twin.__cause__.__cause__) == str(error.__cause__.__cause__)


def test_an_exception_group_in_the_chain_travels():
    error = gpuerrors.DeviceError("x")
    error.__cause__ = ExceptionGroup("tasks", [KeyError(1), gpuerrors.driver.from_status(700)])
    group = pickle.loads(pickle.dumps(error)).__cause__
    assert (type(group), group.exceptions[1].sticky) == (ExceptionGroup, True)


def test_a_pickle_opens_where_the_framework_is_not_imported():
    error = through_guard(framework_class("cupy.cuda.Fault", Exception)(ILLEGAL))
    printed = python(f"""
        import pickle, sys
        error = pickle.loads({pickle.dumps(error)!r})
        print(type(error).__qualname__, error.sticky, "cupy" in sys.modules)
    """)
    assert printed == "IllegalAccessError[runtime] True False\n"


def test_classes_with_one_name_stay_apart():
    classes = [framework_class("torch.Fault") for _ in range(2)]
    for cls in classes:
        combined = type(through_guard(cls(ILLEGAL)))
        assert issubclass(combined, cls) and pickle.loads(pickle.dumps(combined)) is combined


def test_a_later_schema_is_refused_clearly():
    with pytest.raises(ValueError, match="schema 1, not 2"):
        gpuerrors.from_dict({"schema": 2})


def test_a_field_that_is_assigned_is_kept_everywhere():
    error = gpuerrors.cudnn.from_status(2000)
    error.operation, error.rank, error.evidence, error.sticky = "conv", 3, ["seen"], True
    for twin in (error, pickle.loads(pickle.dumps(error)), gpuerrors.from_dict(error.to_dict())):
        assert (twin.operation, twin.info.rank, twin.evidence) == ("conv", 3, ("seen",))
        assert twin.action == "restart_process" and "during:   conv" in gpuerrors.report(twin)
    assert "".join(traceback.format_exception(error)).count("during:   conv") == 1
    del error.operation
    assert error.to_dict()["operation"] is None


def test_an_assignment_cannot_break_the_guarantees():
    error = gpuerrors.OutOfMemoryError("full")
    with pytest.raises(ValueError, match="sticky"):
        error.sticky = True
    with pytest.raises(AttributeError, match="from_error"):
        error.condition = "hardware"


def test_a_subclass_may_use_a_fields_name_for_its_own_ends():
    class ApiError(gpuerrors.DeviceError):
        def __init__(self):
            self.operation = "serve"
            super().__init__("down")
            self.status, self.device = 503, "cuda:0"

    error = ApiError()
    assert (error.status, error.device, error.info.status) == (503, "cuda:0", None)
    assert error.to_dict()["operation"] == "serve"
