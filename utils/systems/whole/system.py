"""The system of a script whose program is of no framework that runcard knows. It has processes, and no keys."""

from __future__ import annotations

from ...keytables.levels import KeyGroups
from ...keytables.table import Group, KeyTable
from ...rules.rule import Rulebook, UnknownError
from ..tables.settings import Settings
from ..tables.system import TableSystem
from ..tables.view import View


def _no_batch(view: View) -> None:
    raise UnknownError("the batch", "the script's program is of no framework that runcard knows")


class ScriptSettings(Settings):
    """A script that starts a program of its own."""


class _Script(TableSystem):
    name = "script"
    title = "a script"
    takes_flags = False
    rulebook = Rulebook([], {"global_batch_size": _no_batch})  # type: ignore[dict-item]
    _keys = Group(KeyTable("script\t0.0"), "Root", "refuses", "raw")

    def table(self, package: str = "") -> KeyTable:
        return self._keys.table

    def all_key_groups(self) -> list[KeyGroups]:
        return [(self._keys,)]


SCRIPT = _Script(ScriptSettings)
