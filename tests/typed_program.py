"""A user's program, which test_types.py gives to mypy. Each deliberate mistake names its code."""

from enum import IntEnum
from typing import assert_type

import gpuerrors
from gpuerrors import cudnn, testing


class ShapeError(ValueError):
    pass


class Status(IntEnum):
    ACME_OK = 0
    ACME_FULL = 1


INTO = {gpuerrors.TensorError: ShapeError}
MIXED = {gpuerrors.TensorError: ShapeError, gpuerrors.Error: RuntimeError}
FULL = gpuerrors.Meaning(gpuerrors.OutOfMemoryError, "Full", action=gpuerrors.Action.retry)
acme: gpuerrors.Adapter = gpuerrors.register(
    gpuerrors.Library(name="acme", statuses=Status, meanings={Status.ACME_FULL: FULL})
)


class PlanError(cudnn.StatusError):
    pass


def describe(error: cudnn.StatusError) -> str:
    if error.condition in ("out_of_memory", gpuerrors.Condition.timeout):
        return error.condition.value
    return error.hint or error.condition


@gpuerrors.guard("forward", into=MIXED)
def forward(size: int) -> list[int]:
    library: gpuerrors.LoadedLibrary = cudnn.load("libcudnn.so.9", into=INTO)
    block: gpuerrors.Guard = gpuerrors.guard(into=INTO)
    try:
        with block:
            acme.check(library.cudnnCreate(None), "cudnnCreate")
    except cudnn.StatusError as error:
        describe(error)
    except acme.StatusError as error:
        raise gpuerrors.TensorError("bad", field="weight", sticky=error.sticky) from error
    return [size]


assert_type(gpuerrors.shrink_on_oom(forward, 8), tuple[list[int], int])
assert_type(cudnn.from_status(3), gpuerrors.Error | None)
assert_type(gpuerrors.DeviceError.from_error(testing.failure("timeout")), gpuerrors.DeviceError)


def mistakes(error: gpuerrors.Error) -> None:
    print(error.stickey)  # mistake: attr-defined
    print(error.info.stickey)  # mistake: attr-defined
    print(error.condition == "out_of_memroy")  # mistake: comparison-overlap
    print(error.info.condition == "out_of_memroy")  # mistake: comparison-overlap
    print(gpuerrors.OutOfMemroyError)  # mistake: attr-defined
    gpuerrors.TensorError("bad", feild="weight")  # mistake: call-arg
    gpuerrors.TensorError("bad", device="cuda:0")  # mistake: arg-type
    testing.failure("out_of_memroy")  # mistake: arg-type
    gpuerrors.guard(into={gpuerrors.Error: int})  # mistake: dict-item
    gpuerrors.Meaning(KeyError, "Bad")  # mistake: arg-type
    cudnn.check("3")  # mistake: arg-type
    acme.chekc(1)  # mistake: attr-defined
    describe(error)  # mistake: arg-type
    forward("8")  # mistake: arg-type
