"""How much of some files a schema knows, allowing for typos and for keys in the wrong place."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import NamedTuple

from ...problems import closest
from ...schema.paths import all_fields, follow
from ...schema.sections import Section
from ...schema.types import Type
from ...sources.nodes import Anchored, Items, Node, Table, is_blank
from ...sources.presets import EXTENDS, presets_of

# What a key counts for, where one that the schema has in that place counts 1.
_MISSPELT = 0.9
_MISPLACED = 0.75
_MISSPELT_AND_MISPLACED = 0.5
_OTHER_KIND = 0.5  # Its value is a text where a section belongs, or the reverse.
_BELOW_A_STRAY = 0.6
# Numbers of exact values.
_CERTAIN, _CERTAIN_IN_OWN_SECTIONS = 6, 3


class Tally(NamedTuple):
    keys: int = 0
    known: float = 0
    exact_values: int = 0  # Keys other than sections that are just as the schema has them.

    @property
    def share(self) -> float:
        return self.known / self.keys if self.keys else 1


def _sum(tallies: Iterable[Tally]) -> Tally:
    return Tally(*map(sum, zip(*tallies, strict=True)))


class Likeness:
    """`whole` is the tally of all the layers, and `parts` are those of their top-level keys.

    Looking for a near miss is slow, so it is done at most `guesses` times.
    """

    def __init__(self, root: Section, layers: Iterable[Table], guesses: int = 0) -> None:
        self.root = root
        self._guesses = guesses
        self.parts = [part for layer in layers for part in self._of_file(layer)]
        self.whole = _sum(self.parts)

    @property
    def has_own_section(self) -> bool:
        """Whether a section is plainly the schema's, however many keys a script has added beside it."""
        sections = (part for part in self.parts if part.keys > 1)
        return any(part.share == 1 or (part.exact_values > 1 and part.share > 2 / 3) for part in sections)

    @property
    def is_certain(self) -> bool:
        """Whether more values are in their exact places than chance would put there."""
        in_own_sections = sum(part.exact_values for part in self.parts if part.keys > 1 and part.share == 1)
        return in_own_sections >= _CERTAIN_IN_OWN_SECTIONS or self.whole.exact_values >= _CERTAIN

    def _of_file(self, file: Table) -> list[Tally]:
        presets = presets_of(file, self.root)
        groups = {name.partition(".")[0] for name in presets}
        parts = []
        for table in (file, *presets.values()):
            for key, node in table.entries.items():
                holds_presets = table is file and (key in groups or key in presets)
                is_for_reuse = isinstance(key, Anchored) and not self.root.knows(key)
                if not (holds_presets or is_for_reuse or key == EXTENDS):
                    parts.append(self._of_key(key, node, self.root.type))
        return parts

    def _of_key(self, key: str, node: Node, parent: Type) -> Tally:
        if target := follow(parent, key.split(".")):
            return self._of_value(node, target.type, 1)
        head, dot, rest = key.partition(".")
        if dot and rest:
            node = Table({rest: node}, node.origin)
        siblings = [name for section in parent.sections for name in section.key_names()]
        near = head if head in siblings else self._guess(head, [*siblings, EXTENDS])
        if near == EXTENDS:
            return Tally(1, _MISSPELT)
        if near and (target := follow(parent, [near])):
            return self._of_value(node, target.type, _MISSPELT)
        return self._of_stray(head, node)

    def _of_value(self, node: Node, type_: Type, credit: float) -> Tally:
        if isinstance(node, Table) and type_.sections:
            inner = (self._of_key(key, one, type_) for key, one in node.entries.items() if key != EXTENDS)
            return _sum([Tally(1, credit), *inner])
        if isinstance(node, Table) and type_.kind == "dict" and type_.dict_value().kind == "coded":
            return Tally(1 + len(node.entries), credit + len(node.entries), len(node.entries))  # It takes any key.
        if not _is_of_its_kind(node, type_):
            return Tally(1, credit * _OTHER_KIND)
        return Tally(1, credit, 1 if credit == 1 else 0)

    def _of_stray(self, key: str, node: Node) -> Tally:
        """A key that its section lacks. The schema may have its name, or those of the keys below it, elsewhere."""
        credit = 0.0
        if key.replace("-", "_") in self._names:
            credit = _MISPLACED
        elif self._guess(key, self._names):
            credit = _MISSPELT_AND_MISPLACED
        entries = node.entries.items() if isinstance(node, Table) else ()
        below = _sum(self._of_stray(name, inner) for name, inner in entries)
        return Tally(1 + below.keys, credit + below.known * _BELOW_A_STRAY)

    def _guess(self, key: str, names: Iterable[str]) -> str | None:
        if not self._guesses:
            return None
        self._guesses -= 1
        return closest(key, names, 0.75)

    @functools.cached_property
    def _names(self) -> set[str]:
        return {field.name for _, field, _ in all_fields(self.root)} | self.root.dialect.other_names.keys()


def _is_of_its_kind(node: Node, type_: Type) -> bool:
    if "any" in type_.kinds or is_blank(node):
        return True
    if isinstance(node, Table):
        return not type_.is_scalar
    if isinstance(node, Items):
        return type_.takes_list
    return type_.takes_scalar or type_.takes_list
