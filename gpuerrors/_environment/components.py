"""The driver and the libraries that would be loaded, each as a child process found it."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import attrs

from gpuerrors import _registry

_PROBE_SECONDS = 60
# With neither the current folder nor this package's left on the path, to shadow an import.
_START = """
import sys
sys.path.insert(0, sys.argv[1])
import gpuerrors
del sys.path[0]
from gpuerrors._environment import probe
probe.main(sys.argv[2:])
"""


@attrs.define
class Component:
    name: str
    has_cuda_version: bool = False
    path: str | None = None
    version: str | None = None
    absent: str | None = None
    error: str | None = None
    status: int | None = None
    gpus: list[dict[str, Any]] = attrs.Factory(list)


def driver_and_libraries() -> tuple[Component, list[Component]]:
    with ThreadPoolExecutor(4) as pool:
        driver = pool.submit(_probed, Component("driver"))
        libraries = [
            pool.submit(
                _probed, Component(each.title, each.has_cuda_version), owner.name, each.name
            )
            for owner in _registry.libraries()
            for each in owner.particulars.binaries
        ]
    return driver.result(), [each.result() for each in libraries]


def _probed(component: Component, *arguments: str) -> Component:
    command = [sys.executable, "-P", "-c", _START, str(Path(__file__).parents[2]), *arguments]
    try:
        child = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_PROBE_SECONDS
        )
    except subprocess.TimeoutExpired:
        return attrs.evolve(component, error=f"loading it took over {_PROBE_SECONDS} s")
    said = [line for line in (child.stdout + child.stderr).splitlines() if line.strip()]
    for line in said:
        if line.startswith('{"'):
            component = attrs.evolve(component, **json.loads(line))
    if child.returncode:
        how = signal.strsignal(-child.returncode) if child.returncode < 0 else "it exited"
        last_words = [line for line in said if not line.startswith('{"')][-1:]
        component.error = ": ".join([f"loading it killed the process ({how})", *last_words])
    return component
