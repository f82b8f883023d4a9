"""A file's values as its rules see them: with the framework's defaults, the model and the number of devices."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import MISSING
from typing import TYPE_CHECKING, Any, NamedTuple

from ...problems import DEFAULT, Origin
from ...schema.rules import Value
from ...sources.files import Files
from ...sources.nodes import Node, Scalar, Table, Unknown
from .reading import Reader, node_of_json
from .releases import is_within

if TYPE_CHECKING:
    from ..whole.parts import Part
    from ..whole.start import Start
    from .model import FoundModel

DEVICES = "devices"
MODEL = "the_model"  # Rules read its facts as `the_model.heads`.
EACH = "each"  # In a rule about a list's sections, `each.path` is a key of one of them.


class DoubtfulError(Exception):
    """A value has a problem of its own, so no rule judges it."""


class UnknownError(Exception):
    """The files do not say. `subject` is what rules are then skipped, and `reason` can stand alone."""

    def __init__(self, subject: str, reason: str) -> None:
        super().__init__(reason)
        self.subject = subject
        self.reason = reason


class Beside(NamedTuple):
    """What the layers gave apart from the framework's own keys."""

    devices: Value | None = None
    devices_origin: Origin = DEFAULT
    model_file: Table | None = None
    start: Start | None = None  # How a script starts the program.


class View:
    """`view.value("a.b")` is a value with the user's own key for it, and `view["a.b"]` is the bare value.

    A system's derived values come before its keys. What is unset and has no default is None.
    """

    def __init__(self, reader: Reader, beside: Beside, files: Files) -> None:
        self.system = reader.system
        self.tree = reader.tree
        self.root = reader.root
        self.entries = reader.entries
        self.doubtful = reader.doubtful
        self.unknown = reader.unknown
        self.more_flags: Unknown | None = None  # While rules run: words of a script that may set any other key.
        self.beside = beside
        self.files = files
        self.element = ""  # The path that `each` stands for.
        self._values: dict[str, Value] = {}

    def __getitem__(self, name: str) -> Any:
        return self.value(name).value

    def value(self, name: str) -> Value:
        if name.startswith(f"{EACH}."):
            return self.own(self.element + name.removeprefix(EACH))
        if name not in self._values:
            self._values[name] = self._find(name)
        return self._values[name]

    def _find(self, name: str) -> Value:
        if derive := self.system.rulebook.derived.get(name):
            return derive(self)
        if name == DEVICES:
            return self.given_devices()
        if name.startswith(f"{MODEL}."):
            return self.model.fact(name.partition(".")[2])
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
        default = self.root.default(path)
        return Value(None if default is MISSING else default, self.root.groups[0].spelt(path))

    def is_given(self, name: str) -> bool:
        """Whether a layer set it to anything but null."""
        path = self.element + name.removeprefix(EACH) if name.startswith(f"{EACH}.") else name
        return path in self.unknown or (self.own(path).value is not None and path in self.entries)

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

    def given_devices(self) -> Value:
        if self.beside.devices is not None:
            return self.beside.devices
        start = self.beside.start
        reason = start.processes.said if start else "the file does not say how many devices there are"
        raise UnknownError("the number of devices", f"{reason}; give --devices N")

    def as_written(self, path: str) -> Node:
        """A key's node. Where JSON in a text stands for a section, it is that section."""
        node, value = self.entries[path].node, self.entries[path].value
        return node_of_json(value, node.origin) if isinstance(node, Scalar) and isinstance(value, dict) else node

    @functools.cached_property
    def parts(self) -> list[Part]:
        """The other configs of its job."""
        if not self.beside.start and self.entries.keys().isdisjoint(self.system.links):
            return []
        from ..whole.links import linked_parts

        return linked_parts(self)

    @contextlib.contextmanager
    def with_more_flags(self) -> Iterator[None]:
        """While rules run, a key that is not written is unknown if a script's `"$@"` or the like may set it."""
        self.more_flags = self.beside.start.more_flags if self.beside.start else None
        yield
        self.more_flags, self._values = None, {}

    def is_release(self, package: str, span: str) -> bool:
        return is_within(self.system.levels.release(self.system.table(package)).label, span)

    @property
    def model(self) -> FoundModel:
        if isinstance(self._model, UnknownError):
            raise self._model
        return self._model

    @functools.cached_property
    def _model(self) -> FoundModel | UnknownError:
        from .model import find_model

        try:
            return find_model(self)
        except UnknownError as error:
            return error
