"""T5X's config: imports and bindings as they were written."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any

from ...models.parameters import parameters
from ...schema.declare import field
from ...schema.fields import FLAG_PREFIX, TRANSPARENT
from ...schema.types import Codec
from ..parts import Part
from .gin_values import from_plain, parse_value, to_plain
from .view import Network, Partitioner, View

GinValue = Annotated[Any, Codec(from_plain, to_plain, parse_value)]


@dataclass
class T5XConfig(Part):
    """A T5X run. Override a binding with --gin.NAME=VALUE."""

    imports: list[str] = field([], cmd=False)
    """The import statements of all files. runcard never runs them."""
    bindings: dict[str, GinValue] = field({}, metadata={TRANSPARENT: True, FLAG_PREFIX: "gin"})
    """Each macro and argument, by its selector."""

    def _view(self) -> View:
        return View(self.imports, self.bindings)

    @property
    def devices(self) -> int:
        """Those of a mesh that is given whole, else of one replica: T5X makes as many as its devices allow."""
        return self._view().devices()

    @property
    def parameters(self) -> int:
        return parameters(self._view().shape())

    @property
    def model(self) -> Network:
        return self._view().typed_network()

    @property
    def partitioner(self) -> Partitioner:
        return self._view().typed_partitioner()
