"""Names the installation's faults."""

from collections.abc import Iterator

import attrs

from gpuerrors import _registry
from gpuerrors._environment import wheels
from gpuerrors._environment.components import Component, driver_and_libraries
from gpuerrors._environment.wheels import Wheel

_REINSTALL = "Reinstall it whole, with pip's --force-reinstall if it is a wheel."


@attrs.frozen
class Finding:
    kind: str
    message: str
    hint: str


@attrs.frozen
class Examination:
    driver: Component
    libraries: list[Component]
    findings: list[Finding]


def examine() -> Examination:
    driver, libraries = driver_and_libraries()
    installed = wheels.installed()
    findings = [
        *_driver_faults(driver, libraries),
        *_clashes(installed),
        *_shadows(installed),
        *_broken(libraries, installed),
    ]
    return Examination(driver, libraries, findings)


def _major(component: Component) -> int | None:
    return int(component.version.partition(".")[0]) if component.version else None


def _driver_faults(driver: Component, libraries: list[Component]) -> Iterator[Finding]:
    if driver.absent:
        hint = "Install it, or start the container with --gpus. pip cannot supply it."
        yield Finding("no_driver", "No NVIDIA driver was found", hint)
    elif driver.error:
        hint = _registry.driver().info(code=driver.status or 999).hint or ""
        yield Finding("driver_failed", f"The driver does not start: {driver.error}", hint)
    # Within one major version, any driver will do.
    versioned = [each for each in libraries if each.has_cuda_version]
    supported = _major(driver)
    for library in versioned:
        if supported and (_major(library) or 0) > supported:
            yield Finding(
                "driver_too_old",
                f"The driver is too old: it supports CUDA {driver.version}, "
                f"and {library.name} is {library.version}",
                f"Update the driver, or install the packages built for CUDA {supported}.",
            )
            break


def _clashes(installed: list[Wheel]) -> Iterator[Finding]:
    for first, second in wheels.clashes(installed):
        yield Finding(
            "wheels_clash",
            f"{first.name} and {second.name} overwrite each other's files",
            "Uninstall both, since removing one deletes the shared files, and install the "
            "one that your framework needs.",
        )


def _shadows(installed: list[Wheel]) -> Iterator[Finding]:
    for wheel, other in wheels.shadows(installed):
        yield Finding(
            "shadowed",
            f"{other} shadows the copy in {wheel.name} {wheel.version}, through LD_LIBRARY_PATH",
            f"Take {other.parent} out of LD_LIBRARY_PATH, or programs will mix the two.",
        )


def _broken(libraries: list[Component], installed: list[Wheel]) -> Iterator[Finding]:
    errors = " ".join(library.error or "" for library in libraries)
    for library in libraries:
        if library.error:
            yield Finding(
                "broken_library", f"{library.name} is broken: {library.error}", _REINSTALL
            )
    for wheel in installed:
        missing = sorted(file.name for file in wheel.libraries if not file.exists())
        if missing and not any(name in errors for name in missing):
            yield Finding(
                "broken_library", f"{wheel.name} is missing {', '.join(missing)}", _REINSTALL
            )
