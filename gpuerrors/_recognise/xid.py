"""The kernel driver's Xid lines."""

import re
from collections.abc import Iterator

import attrs

from gpuerrors._model import Weight
from gpuerrors._recognise.finding import Finding, weight_of
from gpuerrors._recognise.page import Page
from gpuerrors._recognise.xid_meanings import MEANINGS, UNLISTED

XID = re.compile(
    r"xid(?<!\wxid)(?: \((?:pci:)?[\da-f:.]{5,20}\): |(?: error| code)?[ :=]{1,3})(\d{1,3})\b"
)
_CONTEXT = re.compile(r"nvrm|gpu|nvidia|xid \(|xid error")


def find(page: Page) -> Iterator[Finding]:
    seen = {0}
    for found in XID.finditer(page.lower):
        number, line = int(found[1]), page.line(found.start())
        if number in seen or not _CONTEXT.search(line) or page.is_harmless(found.start()):
            continue
        seen.add(number)
        meaning = MEANINGS.get(number, UNLISTED)
        weight = weight_of(meaning)
        if meaning.vague or "nonfatal" in line:
            weight = Weight.NOTICE
        described = attrs.evolve(meaning, description=f"{meaning.description} (Xid {number})")
        yield Finding(found.start(), weight, described)
