"""A file's values as its rules see them: with the framework's defaults, the model and the number of devices."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from ...keytables.reading import Reader, node_of_json
from ...rules.rule import UnknownError, Value
from ...rules.view import KeyView
from ...sources.files import Files
from ...sources.nodes import Node, Scalar, Unknown

if TYPE_CHECKING:
    from ...rules.facts import Fact
    from ..context import JobContext, LinkedConfig
    from .model import FoundModel
    from .system import TableSystem

DEVICES = "devices"
MODEL = "the_model"  # Rules read its facts as `the_model.heads`.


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
        """Return the number of devices that `--devices` or the script gives."""
        if self.context.devices is not None:
            return self.context.devices
        reason = "the file does not say how many devices there are"
        if self.context.job:
            reason = self.context.job.devices.description
        raise UnknownError("the number of devices", f"{reason}; give --devices N")

    def named_file(self, key: str) -> Node | None:
        """Return the node of a key that names a file or holds a section in its place, or None if it has neither."""
        entry = self.entries.get(key)
        if entry is None or not entry.value or key in self.doubtful:
            return None
        if isinstance(entry.node, Scalar) and isinstance(entry.value, dict):  # It is JSON in a text.
            return node_of_json(entry.value, entry.node.origin)
        return entry.node

    def linked_config(self, system: str) -> LinkedConfig | None:
        """Return the job's first config of another system. One that this config names comes before the script's."""
        return next((linked for linked in self.context.linked if linked.system == system), None)

    def view_of(self, system: str) -> View | None:
        """Return the view of the job's config for a system, which may be this one, or None if there is none."""
        if self.system.name == system:
            return self
        if linked := self.linked_config(system):
            return linked.view
        return None

    def linked_split_sizes(self) -> list[Fact]:
        """Return the sizes that the job's other files give to axes whose devices share their samples."""
        sizes: dict[str, Fact] = {}
        for system in sorted({linked.system for linked in self.context.linked} - {self.system.name}):
            if view := self.view_of(system):
                sizes = view.system.split_sizes(view) | sizes
        return list(sizes.values())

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
