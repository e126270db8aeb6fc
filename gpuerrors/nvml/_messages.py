"""What nvidia-smi and NVML's Go binding print in place of a status's name."""

from gpuerrors._recognise.rule import Rule
from gpuerrors.nvml._meanings import MEANINGS
from gpuerrors.nvml._numbers import Status

RULES = [
    Rule(MEANINGS["NVML_ERROR_CORRUPTED_INFOROM"], "inforom is corrupt"),
    Rule(MEANINGS["NVML_ERROR_INSUFFICIENT_POWER"], "necessary power cables"),
]
WORDINGS = {status.name.lower().replace("_", ": ", 1): status.name for status in Status if status}
