import re
import subprocess
import sys

import attrs
from support import ROOT

import gpuerrors
from gpuerrors._core.error import Facts


def test_a_users_program_passes_but_for_each_of_its_mistakes():
    program = ROOT / "tests/typed_program.py"
    command = [sys.executable, "-m", "mypy", "--strict", program]
    printed = subprocess.run(command, capture_output=True, text=True, cwd=ROOT).stdout
    lines = enumerate(program.read_text().splitlines(), 1)
    expected = [(str(n), line.split()[-1]) for n, line in lines if "# mistake: " in line]
    assert re.findall(r":(\d+): error: .*\[([\w-]+)\]$", printed, re.M) == expected, printed


def test_every_field_is_typed_for_the_constructor_and_as_an_attribute():
    fields = attrs.fields_dict(gpuerrors.Info).keys()
    assert Facts.__annotations__.keys() == fields - {"condition"}
    assert fields <= vars(gpuerrors.Error).keys()
