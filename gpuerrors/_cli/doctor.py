"""`gpuerrors doctor`."""

import argparse
from typing import Any

import attrs

from gpuerrors._cli.screen import Screen, as_json
from gpuerrors._core.render import size
from gpuerrors._doctor.checks import Examination, examine
from gpuerrors._environment.components import Component


def _data(component: Component) -> dict[str, Any]:
    return {key: getattr(component, key) for key in ("name", "version", "path", "error")}


def _state(component: Component, prefix: str = "") -> str:
    if component.absent:
        return "not installed"
    version = prefix + component.version if component.version else "unusable"
    return "  ".join(filter(None, (version, component.path)))


def show(screen: Screen, found: Examination) -> None:
    screen.heading("Driver")
    gpus = [
        (
            f"GPU {index}",
            f"{gpu['name']}, compute capability {gpu['capability']}, {size(gpu['memory'])}",
        )
        for index, gpu in enumerate(found.driver.gpus)
    ]
    screen.rows([("libcuda", _state(found.driver, "CUDA ")), *gpus])
    screen.blank()
    screen.heading("Libraries")
    screen.rows((each.name.removeprefix("CUDA "), _state(each)) for each in found.libraries)
    screen.blank()
    for finding in found.findings:
        screen.heading("problem:", finding.message, "bold red")
        screen.rows([("hint", finding.hint)])
    if not found.findings:
        screen.heading("ok:", "No problem was found.", "bold green")


def main(arguments: argparse.Namespace) -> int:
    found = examine()
    if arguments.json:
        result = {
            "ok": not found.findings,
            "driver": _data(found.driver),
            "gpus": found.driver.gpus,
            "libraries": list(map(_data, found.libraries)),
            "findings": list(map(attrs.asdict, found.findings)),
        }
        print(as_json(result))
    else:
        show(Screen(), found)
    return int(bool(found.findings))
