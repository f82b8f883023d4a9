"""How much of some files a system knows, allowing for typos and for keys in the wrong place."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeGuard

from ...problems import closest
from ...schema.paths import all_fields, type_under
from ...schema.sections import Section
from ...schema.types import Type
from ...sources.nodes import Anchored, Items, Node, Table, is_blank
from ...sources.presets import EXTENDS, presets_of
from ..base import System

if TYPE_CHECKING:
    from ..tables.system import TableSystem

# What a key counts for, where one that the schema has in that place counts 1.
_MISSPELT = 0.9
_MISPLACED = 0.75
_MISSPELT_AND_MISPLACED = 0.5
_MISPLACED_IN_A_TABLE = 0.5  # A table has so many names that one of them may be met by chance.
_OTHER_KIND = 0.5  # Its value is a text where a section belongs, or the reverse.
_BELOW_AN_UNKNOWN_KEY = 0.6
# The numbers of values in their exact places that chance would not put there.
_CERTAIN = 6
_CERTAIN_IN_OWN_SECTIONS = 3
# Classes that know this share of a file explain it, even if it has the keys of another program.
_EXPLAINING_SHARE = 0.7
# A table is searched for misspellings only if it lacks at least this share of the keys, and only for so many.
_NEGLIGIBLE_SHARE = 0.1
_MOST_GUESSES_IN_A_TABLE = 12


class Tally(NamedTuple):
    """The number of keys in a part of a file, and the sum of what they count for."""

    keys: int = 0
    known: float = 0
    exact_values: int = 0  # Keys other than sections that are just as the schema has them.

    @property
    def share(self) -> float:
        if not self.keys:
            return 1
        return self.known / self.keys


def _sum(tallies: Iterable[Tally]) -> Tally:
    return Tally(*map(sum, zip(*tallies, strict=True)))


class Likeness(NamedTuple):
    """How much of some files a system knows. `parts` has a tally for each top-level key."""

    parts: list[Tally]

    @property
    def share(self) -> float:
        """The share of the files' keys that the system knows, from 0 to 1."""
        return _sum(self.parts).share

    @property
    def has_own_section(self) -> bool:
        """Whether a section is plainly the system's, however many keys a script has added beside it."""
        sections = (part for part in self.parts if part.keys > 1)
        return any(part.share == 1 or (part.exact_values > 1 and part.share > 2 / 3) for part in sections)

    @property
    def is_certain(self) -> bool:
        """Whether more values are in their exact places than chance would put there."""
        in_own_sections = sum(part.exact_values for part in self.parts if part.keys > 1 and part.share == 1)
        return in_own_sections >= _CERTAIN_IN_OWN_SECTIONS or _sum(self.parts).exact_values >= _CERTAIN


def likeness_of(system: System, files: Sequence[Table], guesses: int) -> Likeness:
    """Return how much of some files a system knows. At most `guesses` keys are tried as misspellings."""
    if _has_tables(system):
        return Likeness(_tallies_in_tables(system, files, guesses))
    tallier = _Tallier(system.schema(), guesses)
    return Likeness([part for file in files for part in tallier.of_file(file)])


def unexplained_part(system: System, file: Table) -> Table:
    """Return what a system does not account for in a file, which is where another program's keys would show."""
    if _has_tables(system):  # Many trainers share most of their keys, so only the other keys tell them apart.
        return file.with_entries({key: file.entries[key] for key in _unknown_to_tables(system, file.entries)})
    likeness = likeness_of(system, [file], guesses=0)
    if likeness.share >= _EXPLAINING_SHARE or likeness.is_certain:
        return file.with_entries({})
    return file


def _has_tables(system: System) -> TypeGuard[TableSystem]:
    """Return whether a system's keys come from tables. `isinstance` would make every run import their code."""
    return system.has_key_tables


def _unknown_to_tables(system: TableSystem, keys: Iterable[str]) -> list[str]:
    unknown = list(keys)
    for group in system.whole_level().groups:
        unknown = [key for key in unknown if not group.name_of(key)]
    return [key for key in unknown if not system.is_retired(key)]


def _tallies_in_tables(system: TableSystem, files: Sequence[Table], guesses: int) -> list[Tally]:
    """Tally only the names of the top-level keys, since anything more would need their rows to be parsed."""
    keys = [key for file in files for key in system.keys_in(file)]
    if not keys:  # The files have nothing in the places where this system usually looks.
        keys = [key for file in files for key in file.entries]
    credits = dict.fromkeys(keys, 1.0)
    unknown = _unknown_to_tables(system, credits)
    credits |= dict.fromkeys(unknown, 0.0)
    if len(unknown) >= _NEGLIGIBLE_SHARE * len(credits):
        from ...keytables.nearness import guess

        for key in unknown[: min(guesses, _MOST_GUESSES_IN_A_TABLE)]:
            near = guess(key, system.top_level_names())
            if near and near.is_sure:
                credits[key] = _MISSPELT
            elif key in system.whole_level().places:
                credits[key] = _MISPLACED_IN_A_TABLE
    return [Tally(1, credit) for credit in credits.values()]


class _Tallier:
    """Tallies a file's keys at every depth against a class. It looks for a near miss at most `guesses` times."""

    def __init__(self, root: Section, guesses: int) -> None:
        self.root = root
        self._guesses = guesses

    def of_file(self, file: Table) -> list[Tally]:
        """Return a tally for each top-level key of a file and of its presets."""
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
        if type_ := type_under(parent, key):
            return self._of_value(node, type_, 1)
        head, dot, rest = key.partition(".")
        if dot and rest:
            node = Table({rest: node}, node.origin)
        siblings = [name for section in parent.sections for name in section.key_names()]
        near: str | None = head
        if head not in siblings:
            near = self._guess(head, [*siblings, EXTENDS])
        if near == EXTENDS:
            return Tally(1, _MISSPELT)
        if near and (type_ := type_under(parent, near)):
            return self._of_value(node, type_, _MISSPELT)
        return self._of_unknown_key(head, node)

    def _of_value(self, node: Node, type_: Type, credit: float) -> Tally:
        if isinstance(node, Table) and type_.sections:
            inner = (self._of_key(key, one, type_) for key, one in node.entries.items() if key != EXTENDS)
            return _sum([Tally(1, credit), *inner])
        if isinstance(node, Table) and type_.kind == "dict" and type_.dict_value().kind == "coded":
            return Tally(1 + len(node.entries), credit + len(node.entries), len(node.entries))  # It takes any key.
        if not _is_of_its_kind(node, type_):
            return Tally(1, credit * _OTHER_KIND)
        return Tally(1, credit, exact_values=int(credit == 1))

    def _of_unknown_key(self, key: str, node: Node) -> Tally:
        """Tally a key that its section lacks. The schema may have its name, or those below it, elsewhere."""
        credit = 0.0
        if key.replace("-", "_") in names_in(self.root):
            credit = _MISPLACED
        elif self._guess(key, names_in(self.root)):
            credit = _MISSPELT_AND_MISPLACED
        if not isinstance(node, Table):
            return Tally(1, credit)
        below = _sum(self._of_unknown_key(name, inner) for name, inner in node.entries.items())
        return Tally(1 + below.keys, credit + below.known * _BELOW_AN_UNKNOWN_KEY)

    def _guess(self, key: str, names: Iterable[str]) -> str | None:
        if not self._guesses:
            return None
        self._guesses -= 1
        return closest(key, names, 0.75)


@functools.cache
def names_in(root: Section) -> set[str]:
    """Return the names of a class's fields at any depth, and what other tools call them."""
    return {field.name for _, field, _ in all_fields(root)} | root.dialect.other_names.keys()


def _is_of_its_kind(node: Node, type_: Type) -> bool:
    if "any" in type_.kinds or is_blank(node):
        return True
    if isinstance(node, Table):
        return not type_.is_scalar
    if isinstance(node, Items):
        return type_.takes_list
    return type_.takes_scalar or type_.takes_list
