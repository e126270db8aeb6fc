"""How a library is described, be it built in or anybody else's."""

import re
from collections.abc import Callable, Mapping
from enum import IntEnum
from typing import Any

import attrs

from gpuerrors._core.error import Error
from gpuerrors._model import Action, Condition, action_when_sticky, traits


@attrs.frozen(init=False)
class Meaning:
    """What a status means: its class, what happened, and advice.

    `action` defaults to the class's usual one. `sticky` says that the CUDA context is dead after
    it. `vague` says that the library also returns it when the cause lies elsewhere, such as a full
    card, so that diagnosis may give it another class.
    """

    __module__ = "gpuerrors"

    cls: type[Error]
    description: str
    hint: str | None
    action: Action
    sticky: bool
    vague: bool

    def __init__(
        self,
        cls: type[Error],
        description: str,
        hint: str | None = None,
        *,
        action: Action | str | None = None,
        sticky: bool = False,
        vague: bool = False,
    ) -> None:
        if not isinstance(cls, type) or not issubclass(cls, Error):
            raise TypeError(f"a Meaning starts with one of gpuerrors' classes, not {cls!r}")
        if not isinstance(description, str) or not isinstance(hint, str | None):
            raise TypeError("a Meaning's description and hint are text")
        usual = traits(cls._condition)
        if sticky and usual.recoverable:
            raise ValueError(f"{cls.__name__} cannot be sticky: handlers go on after it")
        chosen = Action(action or (Action.restart_process if sticky else usual.action))
        chosen = action_when_sticky(chosen) if sticky else chosen
        self.__attrs_init__(cls, description, hint, chosen, sticky, vague)

    @property
    def _condition(self) -> Condition:
        return self.cls._condition

    def _fields(self) -> dict[str, Any]:
        """The part of an `Info` that follows from the meaning."""
        return {
            "condition": self._condition,
            "description": self.description,
            "hint": self.hint,
            "action": self.action,
            "sticky": self.sticky,
        }


@attrs.frozen(eq=False)
class Library:
    """A library that returns statuses, as `register` takes it.

    `statuses` is its IntEnum, in which 0 is success. `meanings` is keyed by the members, or by
    name where an alias means something else. `title` is its name in prose. `last_error` is called
    after a failed call, on that thread, and its text becomes the error's `detail`.
    """

    __module__ = "gpuerrors"

    name: str
    statuses: type[IntEnum]
    meanings: Mapping[Any, Meaning]
    title: str | None = attrs.field(default=None, kw_only=True)
    last_error: Callable[[], str | bytes | None] | None = attrs.field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        # The name becomes part of class names, and a word on the command line.
        if not isinstance(self.name, str) or not re.fullmatch(r"[A-Za-z][\w-]*", self.name, re.A):
            raise ValueError(f"a library's name is one word, such as 'acme', not {self.name!r}")
        if not isinstance(self.statuses, type) or not issubclass(self.statuses, IntEnum):
            raise TypeError(f"statuses is an IntEnum class, not {self.statuses!r}")
        if not (self.last_error is None or callable(self.last_error)):
            raise TypeError(f"last_error is a function, not {self.last_error!r}")
        self._by_name()

    def _by_name(self) -> dict[str, Meaning]:
        table, members = {}, self.statuses.__members__
        for key, meaning in dict(self.meanings).items():
            is_own = type(key) in (int, self.statuses)
            name = self.statuses(key).name if is_own else key
            if not members.get(name):
                raise ValueError(f"{key!r} is not a failure among the statuses of {self.name}")
            if not isinstance(meaning, Meaning):
                raise TypeError(f"the meaning of {name} must be a Meaning, not {meaning!r}")
            table[name] = meaning
        return table
