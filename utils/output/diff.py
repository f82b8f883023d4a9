"""How two configs differ, by meaning: resolved values and computed ones."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import MISSING
from typing import Any, NamedTuple

from ..problems import ConfigError, KeyPath, printable
from ..resolve.lookup import Implies, computed_values
from ..resolve.objects import alike, key_text, same, unknown_keys
from ..resolve.provenance import TREES, root_of
from ..resolve.readable import inline, readable
from ..resolve.secrets import Secrets
from ..schema.adapters import is_section
from ..schema.sections import section_for
from ..schema.types import ANY, Type


class Difference(NamedTuple):
    """One value in two configs, as plain data. A side that lacks it has `dataclasses.MISSING`."""

    path: str
    a: Any
    b: Any
    computed: bool = False

    def __str__(self) -> str:
        a, b = ("(absent)" if value is MISSING else inline(value) for value in (self.a, self.b))
        line = f"{printable(self.path, 200)}: {a} -> {b}"
        if self.computed:
            return f"{line}  (computed)"
        return line


class Differences(list[Difference]):
    """A list of differences that prints as a report."""

    def __str__(self) -> str:
        return "\n".join(map(str, self))


class _Part(NamedTuple):
    """A value on one side of a comparison."""

    value: Any
    type: Type
    path: KeyPath


def diff(a: Any, b: Any) -> Differences:
    comparable = b.spelt_like(a) if isinstance(b, Implies) else b
    compared = _compare(_Part(a, root_of(a).type, ()), _Part(comparable, root_of(b).type, ()))
    found = list({repr(row): row for row in compared}.values())  # Classes side by side may share a key.
    first, second = _computed(a), _computed(b)
    for name in first | second:
        old, new = first.get(name, MISSING), second.get(name, MISSING)
        if not same(old, new):
            found.append(Difference(name, readable(old), readable(new), computed=True))
    secrets = [Secrets(root_of(config), TREES.recall(config), config) for config in (a, b)]
    return Differences(masked(row, secrets) for row in found)


def masked(row: Difference, of_both: list[Secrets]) -> Difference:
    path = tuple(row.path.split("."))
    for secrets in of_both:
        row = row._replace(a=secrets.masked(row.a, path), b=secrets.masked(row.b, path))
    return row


def _computed(config: Any) -> dict[str, Any]:
    return {name: value for name, value in computed_values(config) if not isinstance(value, ConfigError)}


def _compare(a: _Part, b: _Part) -> Iterator[Difference]:
    if a.path and is_section(a.value) and is_section(b.value) and type(a.value) is not type(b.value):
        yield Difference(".".join((*a.path, "type")), type(a.value).__name__, type(b.value).__name__)
    if _are_compared_by_parts(a, b):
        yield from _compare_parts(_parts(a) or {}, _parts(b) or {})
    elif not same(a.value, b.value) and not alike(a.value, b.value):
        yield Difference(".".join(a.path), readable(a.value, a.type), readable(b.value, b.type))


def _compare_parts(first: dict[Any, _Part], second: dict[Any, _Part]) -> Iterator[Difference]:
    for key, part in (first | second).items():
        absent = part._replace(value=MISSING)
        yield from _compare(first.get(key, absent), second.get(key, absent))


def _are_compared_by_parts(a: _Part, b: _Part) -> bool:
    """Two mappings or two lists of them are. So is one of those with nothing, which shows each part as absent."""
    first, second = _parts(a), _parts(b)
    if first is not None and second is not None:
        return isinstance(a.value, (list, tuple)) == isinstance(b.value, (list, tuple))
    return bool((first and _is_nothing(b.value)) or (second and _is_nothing(a.value)))


def _is_nothing(value: Any) -> bool:
    return value is None or value is MISSING or (isinstance(value, (list, tuple)) and not value)


def _parts(whole: _Part) -> dict[Any, _Part] | None:
    """What a value is compared by. None for one that is compared whole."""
    value, type_, path = whole
    if type_.kind == "coded":
        return None
    if section := section_for(value, type_):
        parts = {f.name: _Part(item, f.type, f.path(path)) for f, item in section.values(value) if f.saved}
        return parts | (_parts(_Part(unknown_keys(value), ANY, path)) or {})
    if isinstance(value, Mapping):
        return {key: _Part(item, type_.dict_value(), (*path, key_text(key))) for key, item in value.items()}
    if isinstance(value, (list, tuple)) and any(is_section(item) or isinstance(item, Mapping) for item in value):
        return {
            index: _Part(item, type_.as_list().item(index), (*path, str(index))) for index, item in enumerate(value)
        }
    return None
