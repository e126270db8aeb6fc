"""A library's functions, constants and structs, as tools/generate.py took them from its headers."""

import ctypes
import json
import os
from functools import cache
from typing import Any

from gpuerrors import _registry

POINTERS = ("void_p", "const_p")
_SPELLINGS = {"status": "int", "const_p": "void_p"}


class Declarations:
    def __init__(self, data: dict[str, Any], major: int | None) -> None:
        """The newest version's, with whatever differs in version `major` in its place."""
        differences = data["older"].get(str(major), {})
        self.functions: dict[str, str] = data["functions"]
        self.aliases: dict[str, str] = data["aliases"]
        self.constants: dict[str, int] = data["constants"] | differences.get("constants", {})
        self.structs: dict[str, str] = data["structs"] | differences.get("structs", {})
        self._classes: dict[str, Any] = {}

    def c_type(self, name: str) -> Any:
        name, _, length = name.partition("*")
        if length:
            return self.c_type(name) * int(length)
        if name in self.structs:
            return self._classes.get(name) or self._classes.setdefault(name, self._struct(name))
        return None if name == "void" else getattr(ctypes, f"c_{_SPELLINGS.get(name, name)}")

    def _struct(self, name: str) -> type[ctypes.Structure]:
        members = (member.split(":") for member in self.structs[name].split())
        fields = [(member, self.c_type(kind)) for member, kind in members]
        # Without __dict__, a misspelt member is an error rather than a zero that the library reads.
        return type(name, (ctypes.Structure,), {"_fields_": fields, "__slots__": ()})


@cache
def declarations(library: str, major: int | None) -> Declarations:
    folder = os.path.dirname(_registry.module(library).__file__ or "")
    with open(os.path.join(folder, "declarations.json"), encoding="ascii") as file:
        return Declarations(json.load(file), major)
