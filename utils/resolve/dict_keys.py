"""The keys of a dict in a layer: which entry each one means, and the markers among them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..problems import DEFAULT
from ..schema.paths import REMOVE, REPLACE, UNQUOTED
from ..schema.types import Refused, Type
from ..sources.nodes import PLAIN, QUOTED, AnyCase, Items, Quoted, Scalar, Table
from .convert import convert, untyped


def dict_key(text: str, type_: Type) -> Any:
    """A key as its dict's type reads it. Raises Refused."""
    if isinstance(text, Quoted) or type_.kind == "str":
        style = QUOTED
    else:
        style = PLAIN
    return convert(Scalar(str(text), style, DEFAULT), type_)


class Markers:
    """A layer's entries apart from its markers."""

    def __init__(self, table: Table) -> None:
        self.entries = dict(table.entries)
        marker = self.entries.get(REPLACE)
        self.replaces = not self.entries  # `{}` empties a dict.
        if isinstance(marker, Scalar) and untyped(marker.text) is True:
            self.replaces = True
            del self.entries[REPLACE]
        self.removed = self._listed(REMOVE)
        if unquoted := {key.text for key in self._listed(UNQUOTED)}:
            self.entries = {str(key) if key in unquoted else key: node for key, node in self.entries.items()}

    def _listed(self, marker: str) -> list[Scalar]:
        node = self.entries.get(marker)
        if node is None or isinstance(node, Table):
            return []
        del self.entries[marker]
        if isinstance(node, Items):
            return [item for item in node.items if isinstance(item, Scalar)]
        if node.style == QUOTED:
            words = [node.text]
        else:
            words = node.text.strip("[]").split(",")
        return [Scalar(word.strip(), PLAIN, node.origin) for word in words]


class Matcher:
    """Finds the entry of the lower layers that a key means: `train` is `Split.train`, and `0x10` is `16`."""

    def __init__(self, keys: Iterable[str], type_: Type) -> None:
        self.keys = dict.fromkeys(keys)
        self.type = type_
        self._by_value: dict[Any, str] | None = None

    def key(self, written: str) -> str:
        if written in self.keys:
            return written
        if isinstance(written, AnyCase):
            spelt_alike = [key for key in self.keys if key.lower() == written.lower()]
            written = spelt_alike[0] if len(spelt_alike) == 1 else written.lower()
        if self.type.kind == "str":
            return written
        if self._by_value is None:
            self._by_value = {self._value(key): key for key in self.keys}
        return self._by_value.get(self._value(written), written)

    def _value(self, text: str) -> Any:
        try:
            value = dict_key(text, self.type)
            hash(value)
        except (Refused, TypeError):
            return text
        return type(value), value
