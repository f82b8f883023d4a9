"""A file's values as its rules see them: with the framework's defaults, the model and the number of devices."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from ...keytables.reading import Reader, node_of_json
from ...problems import DEFAULT, Origin
from ...rules.rule import UnknownError, Value
from ...rules.view import KeyView
from ...sources.files import Files
from ...sources.nodes import Node, Scalar, Table, Unknown

if TYPE_CHECKING:
    from ..whole.parts import Part
    from ..whole.start import Start
    from .model import FoundModel
    from .system import TableSystem

DEVICES = "devices"
MODEL = "the_model"  # Rules read its facts as `the_model.heads`.


class JobContext(NamedTuple):
    """What the layers gave apart from the framework's own keys."""

    devices: Value | None = None
    devices_origin: Origin = DEFAULT
    model_file: Table | None = None
    job: Start | None = None  # How a script starts the program.


class View(KeyView):
    """A config's values, together with its model, its number of devices and the rest of its job."""

    def __init__(
        self, system: TableSystem, reader: Reader, context: JobContext, files: Files, more_flags: Unknown | None = None
    ) -> None:
        super().__init__(reader, system.rulebook, more_flags)
        self.system = system
        self.context = context
        self.files = files

    def _underived(self, name: str) -> Value:
        if name == DEVICES:
            return self.given_devices()
        if name.startswith(f"{MODEL}."):
            return self.model.fact(name.partition(".")[2])
        return self.own(name)

    def given_devices(self) -> Value:
        if self.context.devices is not None:
            return self.context.devices
        start = self.context.job
        reason = start.processes.said if start else "the file does not say how many devices there are"
        raise UnknownError("the number of devices", f"{reason}; give --devices N")

    def as_written(self, path: str) -> Node:
        """A key's node. Where JSON in a text stands for a section, it is that section."""
        node, value = self.entries[path].node, self.entries[path].value
        return node_of_json(value, node.origin) if isinstance(node, Scalar) and isinstance(value, dict) else node

    @functools.cached_property
    def parts(self) -> list[Part]:
        """The other configs of its job."""
        if not self.context.job and self.entries.keys().isdisjoint(self.system.links):
            return []
        from ..whole.links import linked_parts

        return linked_parts(self)

    @contextlib.contextmanager
    def with_more_flags(self) -> Iterator[None]:
        """While rules run, a key that is not written is unknown if a script's `"$@"` or the like may set it."""
        self.more_flags = self.context.job.more_flags if self.context.job else None
        yield
        self.more_flags, self._values = None, {}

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
