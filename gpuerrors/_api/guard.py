"""`guard`: translates the exceptions that leave a block or a function."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from types import MappingProxyType, TracebackType
from typing import Any, TypeVar, cast

from gpuerrors._translate.into import Into, validated
from gpuerrors._translate.sync import wait_for_device
from gpuerrors._translate.translation import Unchanged, replacement

F = TypeVar("F", bound=Callable[..., Any])


class Guard:
    """What `guard` returns. One instance serves nested blocks and all threads."""

    __module__ = "gpuerrors"

    # No __init__, which would double the cost of a plain `with guard():`.
    _operation: str | None = None
    _sync = False
    _into: Into = MappingProxyType({})

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: type[BaseException] | None, exc: BaseException | None, tb: TracebackType | None
    ) -> None:
        if exc is None:
            if self._sync:
                wait_for_device(self._operation, self._into)
            return
        error = replacement(exc, self._operation, self._into)
        if error is not None:
            with Unchanged(error):
                raise error

    def __call__(self, function: F) -> F:
        if isinstance(function, type | staticmethod | classmethod):
            raise TypeError("guard decorates a function: put it below any other decorator")
        if inspect.isasyncgenfunction(function):
            wrapper = _async_generator(self, function)
        elif inspect.iscoroutinefunction(function):
            wrapper = _coroutine(self, function)
        elif inspect.isgeneratorfunction(function):
            wrapper = _generator(self, function)
        else:
            wrapper = _function(self, function)
        return cast(F, functools.wraps(function)(wrapper))


def guard(operation: str | None = None, *, sync: bool = False, into: Into | None = None) -> Guard:
    """Translates GPU failures that leave a `with` block or a decorated function.

    `operation` labels them. `sync=True` waits for the device at the end, so that an asynchronous
    fault is raised by the block that caused it. `into` maps our classes to the caller's own.
    """
    if operation is None and into is None and not sync:
        return Guard()  # not a shared one, which torch.compile could not enter
    if operation is not None and not isinstance(operation, str):
        raise TypeError("guard's operation is a str; as a decorator, write @guard()")
    block = Guard()
    block._operation, block._sync, block._into = operation, sync, validated(into) if into else {}
    return block


def _function(block: Guard, function: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(*args: Any, **kwargs: Any) -> Any:
        # Made here, since torch.compile can only enter what was made in the code that it traces.
        inner = Guard()
        inner._operation, inner._sync, inner._into = block._operation, block._sync, block._into
        with inner:
            return function(*args, **kwargs)

    return guarded


def _generator(block: Guard, function: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with block:
            return (yield from function(*args, **kwargs))

    return guarded


def _coroutine(block: Guard, function: Callable[..., Any]) -> Callable[..., Any]:
    async def guarded(*args: Any, **kwargs: Any) -> Any:
        with block:
            return await function(*args, **kwargs)

    return guarded


def _async_generator(block: Guard, function: Callable[..., Any]) -> Callable[..., Any]:
    # There is no `yield from` here, so sending, throwing and closing are passed on by hand.
    async def guarded(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        with block:
            inner = function(*args, **kwargs)
            step = inner.asend(None)
            while True:
                try:
                    item = await step
                except StopAsyncIteration:
                    return
                try:
                    step = inner.asend((yield item))
                except GeneratorExit:
                    await inner.aclose()
                    raise
                except BaseException as thrown:
                    step = inner.athrow(thrown)

    return guarded
