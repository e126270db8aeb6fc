"""Loads one library, in a child process that may die of it.

It takes a library and one of its binaries, or nothing for the driver.
Each fact is printed as soon as it is known, as one JSON object on a line.
"""

import json
from ctypes import CDLL, byref, c_int, c_size_t, create_string_buffer
from pathlib import Path

from gpuerrors import _registry
from gpuerrors._environment import opening
from gpuerrors._environment.versions import cuda_version

_COMPUTE_CAPABILITY = (75, 76)


def _say(**facts: object) -> None:
    print("\n" + json.dumps(facts), flush=True)


def _mapped(prefix: str) -> str | None:
    paths = (
        line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()
    )
    return next((path for path in paths if Path(path).name.startswith(prefix)), None)


def _driver() -> None:
    try:
        cuda = CDLL("libcuda.so.1")
    except OSError as error:
        _say(absent=str(error))
        return
    number, count = c_int(), c_int()
    cuda.cuDriverGetVersion(byref(number))
    _say(path=_mapped("libcuda.so"), version=cuda_version(number.value) if number else None)
    if status := cuda.cuInit(0) or cuda.cuDeviceGetCount(byref(count)):
        _say(status=status, error=_registry.driver().names.get(status, str(status)))
        return
    _say(gpus=[_gpu(cuda, index) for index in range(count.value)])


def _gpu(cuda: CDLL, index: int) -> dict[str, object]:
    name, memory, major, minor = create_string_buffer(256), c_size_t(), c_int(), c_int()
    cuda.cuDeviceGetName(name, len(name), index)
    cuda.cuDeviceTotalMem_v2(byref(memory), index)
    for value, attribute in zip((major, minor), _COMPUTE_CAPABILITY, strict=True):
        cuda.cuDeviceGetAttribute(byref(value), attribute, index)
    capability = f"{major.value}.{minor.value}"
    return {"name": name.value.decode(), "capability": capability, "memory": memory.value}


def _library(owner: str, name: str) -> None:
    library = _registry.library(owner)
    binary = next(each for each in library.particulars.binaries if each.name == name)
    try:
        path = opening.search(name)
    except Exception as error:
        is_absent = type(error).__name__ == "DynamicLibNotFoundError"
        _say(**{"absent" if is_absent else "error": str(error).partition("\n")[0]})
        return
    _say(path=path)
    try:
        opened = opening.open_library(library, path) if name == owner else CDLL(path)
        _say(version=binary.version(opened))
        if binary.check:
            binary.check(path)
    except (OSError, AttributeError) as error:
        _say(error=str(error))


def main(arguments: list[str]) -> None:
    _library(*arguments) if arguments else _driver()
