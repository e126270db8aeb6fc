"""Runs any kind of function inside a block, and keeps none of its arguments or results alive."""

import inspect
import sys
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import AbstractContextManager
from types import CodeType, FunctionType, MethodType
from typing import Any

Function = Callable[..., Any]
Block = Callable[[], AbstractContextManager[None]]

_SOURCE = """
def make(_gpuerrors_function, _gpuerrors_block):
    def guarded({parameters}):
        with _gpuerrors_block():
            if {has_extras}:
                return _gpuerrors_function({everything})
            return _gpuerrors_function({named})
    return guarded
"""


def around(function: Function, block: Block) -> Function:
    if inspect.isasyncgenfunction(function):
        return _async_generator(function, block)
    if inspect.iscoroutinefunction(function):
        return _coroutine(function, block)
    if inspect.isgeneratorfunction(function):
        return _generator(function, block)
    return _function(function, block)


def _function(function: Function, block: Block) -> Function:
    """Written out with the function's own parameters: `*args` holds each until the call ends."""
    positional, only, keywords, args, kwargs = _parameters(function)

    def given_up(name: str) -> str:
        return f"({name}, {name} := None)[0]"

    by_position = [*map(given_up, positional)]
    by_keyword = [f"{name}={given_up(name)}" for name in keywords]
    starred = [f"*{given_up(args)}"] if args else []
    double_starred = [f"**{given_up(kwargs)}"] if kwargs else []
    parameters = [*positional[:only], *["/"] * bool(only), *positional[only:]]
    parameters += (
        [f"*{args}"] * bool(args or keywords) + [*keywords] + [f"**{kwargs}"] * bool(kwargs)
    )
    source = _SOURCE.format(
        parameters=", ".join(parameters),
        has_extras=" or ".join(filter(None, (args, kwargs))) or "False",
        everything=", ".join(by_position + starred + by_keyword + double_starred),
        named=", ".join(by_position + by_keyword),
    )
    made: dict[str, Any] = {}
    exec(compile(source, "<gpuerrors guard>", "exec"), globals(), made)
    guarded: Function = made["make"](function, block)
    if _code_of(function):
        guarded.__defaults__ = (
            (function.__defaults__ or ())[-len(positional) :] if positional else None
        )
        guarded.__kwdefaults__ = function.__kwdefaults__
    return guarded


def _code_of(function: Function) -> CodeType | None:
    plain = function.__func__ if isinstance(function, MethodType) else function
    return plain.__code__ if isinstance(plain, FunctionType) else None


def _parameters(function: Function) -> tuple[tuple[str, ...], int, tuple[str, ...], str, str]:
    """The positional names, how many are only that, the keyword-only ones, and the starred two."""
    if (code := _code_of(function)) is None:
        return (), 0, (), "args", "kwargs"
    names, args, kwargs = inspect.getargs(code)
    bound = int(isinstance(function, MethodType))
    positional, keywords = names[bound : code.co_argcount], names[code.co_argcount :]
    only = max(0, code.co_posonlyargcount - bound)
    return tuple(positional), only, tuple(keywords), args or "", kwargs or ""


def _generator(function: Function, block: Block) -> Function:
    def guarded(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with block():
            inner = function(*args, **kwargs)
            del args, kwargs
            return (yield from inner)

    return guarded


def _coroutine(function: Function, block: Block) -> Function:
    async def guarded(*args: Any, **kwargs: Any) -> Any:
        with block():
            inner = function(*args, **kwargs)
            del args, kwargs
            return await inner

    return guarded


def _async_generator(function: Function, block: Block) -> Function:
    # There is no `yield from` here, so sending, throwing and closing are passed on by hand.
    async def guarded(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        with block():
            inner = function(*args, **kwargs)
            del args, kwargs
            steps = [_first_step(inner)]  # lists, so that no name holds what has been passed on
            while True:
                try:
                    items = [await steps.pop()]
                except StopAsyncIteration:
                    return
                try:
                    steps.append(inner.asend((yield items.pop())))
                except GeneratorExit:
                    await inner.aclose()
                    raise
                except BaseException as thrown:
                    steps.append(inner.athrow(thrown))

    return guarded


def _first_step(inner: AsyncGenerator[Any, Any]) -> Any:
    """Hides `inner` from the event loop, which would close it while the wrapper does so too."""
    hooks = sys.get_asyncgen_hooks()
    try:
        sys.set_asyncgen_hooks(firstiter=None, finalizer=hooks.finalizer and (lambda _: None))
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
