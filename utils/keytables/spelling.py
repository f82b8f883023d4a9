"""Makes layers ready to be merged: a key with several names must have one, so that a later layer overrides it."""

from __future__ import annotations

from ..problems import KeyPath
from ..schema.paths import is_index
from ..sources.nodes import QUOTED, WORD, Dotted, Node, Scalar, Table
from .levels import Level


class Speller:
    """Gives each key, in every layer, the spelling that it was first written with."""

    def __init__(self, root: Level) -> None:
        self.root = root
        self._first: dict[KeyPath, str] = {}

    def layer(self, layer: Table) -> Table:
        return self._table(layer, self.root, ())

    def _table(self, table: Table, level: Level, path: KeyPath) -> Table:
        entries: dict[str, Node] = {}
        for key, node in table.entries.items():
            spelt, node = self._entry(key, node, level, path)
            is_taken = spelt != key and (spelt in table.entries or spelt in entries)  # The reader reports that.
            entries[key if is_taken or spelt == key else type(key)(spelt)] = node
        return Table(entries, table.origin)

    def _entry(self, key: str, node: Node, start: Level, path: KeyPath) -> tuple[str, Node]:
        level: Level | None = start
        parts = key.split(".") if isinstance(key, Dotted) else [key]
        match = None
        for index, part in enumerate(parts):
            if is_index(part):
                continue
            match = level.match(part) if level else None
            if level is None or match is None:
                return ".".join(parts), node
            path = (*path, match.name)
            parts[index] = self._first.setdefault(path, str(part))
            level = level.below(match)
        if isinstance(node, Table) and level:
            node = self._table(node, level, path)
        elif match and _has_a_bracket(node) and not match.type.only("list", "dict", "section", "any"):
            assert isinstance(node, Scalar)
            node = Scalar(node.text, QUOTED, node.origin)  # It is text, such as a chat template.
        return ".".join(parts), node


def _has_a_bracket(node: Node) -> bool:
    return isinstance(node, Scalar) and node.style == WORD and node.text.lstrip().startswith(("[", "{"))
