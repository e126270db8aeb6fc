"""Waits for the device, for `guard(sync=True)`."""

from gpuerrors import _registry
from gpuerrors._live import driver
from gpuerrors._translate.failed_call import live_error
from gpuerrors._translate.into import Into


def wait_for_device(operation: str | None, into: Into) -> None:
    for answer in driver.current.synchronise():
        if answer.status:
            info = _registry.driver().info(
                code=answer.status,
                function="cuCtxSynchronize",
                operation=operation,
                device=answer.device,
            )
            raise live_error(info, into)
