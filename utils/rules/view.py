"""A file's values as its rules see them: with the framework's defaults, and with what it derives from them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import MISSING
from typing import Any

from ..keytables.reading import Reader
from ..keytables.releases import Release, is_within
from ..problems import DEFAULT, Origin
from ..sources.nodes import Unknown
from .rule import DoubtfulError, Rule, Rulebook, UnknownError, Value
from .runner import Values

EACH = "each"  # In a rule about a list's sections, `each.path` is a key of one of them.


class KeyView(Values):
    """`view.value("a.b")` is a value with the user's own key for it, and `view["a.b"]` is the bare value.

    A derived value comes before a key of the same name. What is unset and has no default is None. If `more_flags` is a
    script's `"$@"` or the like, it may set any key, so a key that is not written is unknown.
    """

    def __init__(self, reader: Reader, rulebook: Rulebook, more_flags: Unknown | None = None) -> None:
        self.keys = reader.keys
        self.tree = reader.tree
        self.root = reader.root
        self.entries = reader.entries
        self.doubtful = reader.doubtful
        self.unknown = reader.unknown
        self.more_flags = more_flags
        self.element = ""  # The path that `each` stands for.
        self._derived = rulebook.derived
        self._values: dict[str, Value] = {}

    def __getitem__(self, name: str) -> Any:
        return self.value(name).value

    def value(self, name: str) -> Value:
        if name in self._values:
            return self._values[name]
        if name.startswith(f"{EACH}."):
            return self.own(self.element + name.removeprefix(EACH))
        if derive := self._derived.get(name):
            value = derive(self)
        else:
            value = self._underived(name)
        self._values[name] = value
        return value

    def _underived(self, name: str) -> Value:
        return self.own(name)

    def own(self, path: str) -> Value:
        """A key's value, whatever the framework derives from it."""
        if self.doubtful and any(f"{path}.".startswith(f"{doubtful}.") for doubtful in self.doubtful):
            raise DoubtfulError(path)
        for unknown, word in self.unknown.items():
            if f"{path}.".startswith(f"{unknown}."):
                raise UnknownError(self.entries[unknown].written if unknown in self.entries else unknown, word.reason)
        if entry := self.entries.get(path):
            return Value(entry.value, entry.written)
        if self.more_flags:
            raise UnknownError("the flags that are not written", self.more_flags.reason)
        default = self._default(path)
        return Value(None if default is MISSING else default, self.root.groups[0].spelt(path))

    def _default(self, path: str) -> Any:
        """Return the program's own default for a key, or else the framework's, or MISSING."""
        program = self.keys.program_keys
        if program is None or path not in program.defaults:
            return self.root.default(path)
        if program.defaults[path] is MISSING:
            raise UnknownError(path, f"{program.name} works out its default as it runs")
        return program.defaults[path]

    def is_given(self, name: str) -> bool:
        """Whether a layer set it to anything but null."""
        path = self.element + name.removeprefix(EACH) if name.startswith(f"{EACH}.") else name
        return path in self.unknown or (self.own(path).value is not None and path in self.entries)

    def is_chosen(self, path: str) -> bool:
        """Whether a layer has set it, or the program has given it a default of its own."""
        program = self.keys.program_keys
        has_own_default = program is not None and program.defaults.get(path) not in (None, MISSING)
        return self.is_given(path) or (has_own_default and path not in self.entries)

    def is_changed(self, path: str) -> bool:
        """Whether a layer asked for something: not for the default, nor for nothing where that is the default."""
        if not self.is_given(path):
            return False
        value, default = self.own(path).value, self.root.default(path)
        if default is MISSING or default is None:
            return bool(value)
        return bool(value != default)

    def first(self, *paths: str) -> Value:
        """Of several keys for one setting, the first that is set, else the first."""
        return self.own(next((path for path in paths if self.is_given(path)), paths[0]))

    def origin_of(self, value: Value) -> Origin:
        return next((entry.node.origin for entry in self.entries.values() if entry.written == value.key), DEFAULT)

    def release(self, package: str = "") -> Release:
        return self.keys.levels.release(self.keys.table(package))

    def is_release(self, package: str, span: str) -> bool:
        return is_within(self.release(package).label, span)

    def relevant(self, rules: Iterable[Rule]) -> Iterable[Rule]:
        """A rule runs if it reads a value that is set or derived, and if the release has that rule."""
        names = self.entries.keys() | self._derived.keys()
        reading = [rule for rule in rules if rule.runs_always or not names.isdisjoint(rule.reads)]
        return [rule for rule in reading if not rule.releases or self.is_release(*rule.releases.split())]
