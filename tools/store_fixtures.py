"""Writes what this release stores, for later releases' tests to read. Run it once for a release."""

import pickle
import subprocess
import sys
from importlib.metadata import version
from json import dumps
from pathlib import Path
from typing import Any

import gpuerrors
from gpuerrors import testing

ROOT = Path(__file__).parent.parent
DUMP = "tests/fixtures/dumps/assert.core"
COMMANDS = {
    "explain": ["explain", "--json", "cudnn", "3"],
    "triage": ["triage", "--json", "examples/failed-job.log"],
    "dump": ["triage", "--json", DUMP],
}


def errors() -> dict[str, gpuerrors.Error]:
    chained = gpuerrors.DeviceError.from_error(gpuerrors.wrap(OSError(5, "disk"), "load"))
    old_number = gpuerrors.cudnn.from_status(2, "cudnnCreate", "set-up", "no room")
    assert old_number is not None
    chained.add_suppressed(old_number)
    chained.add_suppressed(KeyError("plan"))
    plain: dict[str, Any] = dict.fromkeys(("code", "device", "rank", "requested", "free"), 7)
    plain |= {name: name for name in ("host", "field", "kernel", "assertion", "symbol", "hint")}
    every_field = gpuerrors.SymbolLoadError(
        "every field",
        status=gpuerrors.cublas.Status(7),
        sticky=True,
        evidence=["seen"],
        diagnostics=[gpuerrors.Diagnostic("k.cu", 1, 2, "error", "bad", "x;")],
        attempts=[gpuerrors.Attempt("libx.so", "absent")],
        time=1.5,
        total=7,
        **plain,
    )
    remote = testing.failure("device_assert", "torch").with_traceback(None)
    return {"chained": chained, "fields": every_field, "framework": gpuerrors.wrap(remote)}


def main() -> None:
    folder = ROOT / "tests/fixtures/stored" / version("gpuerrors")
    folder.mkdir(parents=True)
    for name, error in errors().items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(error))
        (folder / f"{name}.json").write_text(dumps(error.to_dict(), indent=1) + "\n")
    for name, words in COMMANDS.items():
        with (folder / f"{name}.output.json").open("w") as file:
            subprocess.run([sys.executable, "-m", "gpuerrors", *words], stdout=file, cwd=ROOT)


if __name__ == "__main__":
    main()
