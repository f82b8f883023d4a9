"""A table's keys as a schema, for flags, variables, help and editors. Checking a file never fills one in."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import MISSING

from ..schema.adapters import Adapter, Declared
from ..schema.annotations import bounded, literal
from ..schema.fields import Field
from ..schema.scalars import BUILT_IN, NONE, TEXT
from ..schema.sections import Section
from ..schema.types import ANY, Type, union
from .kinds import Kind, Kinds, only
from .levels import Level, Match
from .table import KeyTable

_SCALARS = {"bool": BUILT_IN[bool], "int": BUILT_IN[int], "float": BUILT_IN[float], "str": TEXT, "null": NONE}


class KeySection(Section):
    """`extra` are fields that no table has. `above` are the levels that hold this one, which may hold itself."""

    def __init__(self, name: str, level: Level, extra: Sequence[Field] = (), above: tuple[Level, ...] = ()) -> None:
        super().__init__(type(name, (), {}), Adapter())
        del self.fields, self.synonyms
        self._level = level
        self._extra = {field.name: field for field in extra}
        self._above = (*above, level)

    def knows(self, key: str) -> bool:
        return key in self._extra or key in self.wrapping_keys or self._level.match(key) is not None

    @functools.cached_property
    def fields(self) -> dict[str, Field]:  # type: ignore[override]
        """The keys of other releases come last."""
        matches = sorted(self._level.matches(), key=lambda match: not match.is_in_release)
        return {match.name: self._field(match) for match in matches} | self._extra

    @functools.cached_property
    def synonyms(self) -> dict[str, str]:  # type: ignore[override]
        pairs = (pair for group in reversed(self._level.groups) for pair in group.names.items())
        return {other: name for other, name in pairs if other != name}

    @property
    def takes_any_key(self) -> bool:
        return self._level.unknown == "passes"

    def spellings(self) -> dict[str, str]:
        flags = (group for group in self._level.groups if group.takes_hyphens)
        pairs = (pair for group in flags for pair in group.names.items())
        spelt = {self._level.groups[0].spelt(other).replace("_", "-"): name for other, name in pairs}
        return self.synonyms | spelt

    def _field(self, match: Match) -> Field:
        kinds = tuple(kind for group in self._level.groups for kind in group.all_kinds(match.name))
        default = match.default if match.default is not None or only(kinds, "null") else MISSING
        metadata = {} if match.is_in_release else {"help": f"Not in {self._level.levels.release(match.group.table)}."}
        declared = Declared(match.name, None, default, metadata=metadata, is_optional=True)
        field = Field(declared, self._type(kinds if not only(kinds, "group") else match.kinds, match.group.table))
        field.settled = True
        return field

    def _type(self, kinds: Kinds, table: KeyTable) -> Type:
        members = {str(kind): self._member(kind, table) for kind in kinds if kind.name not in ("group", "choice")}
        types = list({str(member): member for member in members.values()}.values())
        if choices := dict.fromkeys(choice for kind in kinds for choice in kind.choices):
            types.insert(0, literal(choices))
        if only(kinds, "group") and (level := self._level.levels.inside(kinds, table)):
            is_endless = level in self._above
            types.insert(0, ANY if is_endless else KeySection(level.groups[0].name, level, above=self._above).type)
        return union(types)

    def _member(self, kind: Kind, table: KeyTable) -> Type:
        if kind.name == "list":
            return Type("list", list, (self._type(kind.inner, table),))
        if kind.name == "dict":
            return Type("dict", dict, (TEXT, self._type(kind.inner, table)))
        if kind.name == "size":
            return union([BUILT_IN[int], TEXT])
        return bounded(_SCALARS[kind.name], kind.bounds) if kind.name in _SCALARS else ANY


def devices_field() -> Field:
    metadata = {"help": "The number of devices, where the file does not decide it.", "ge": 1}
    field = Field(Declared("devices", int, metadata=metadata, is_optional=True), BUILT_IN[int])
    field.settled = field.is_flag_only = True
    return field
