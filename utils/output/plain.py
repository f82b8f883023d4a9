"""A config as plain dicts, lists and scalars, with whatever else it needs to load again as an equal object."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import MISSING
from typing import Any

from ..problems import DEFAULT, ConfigError, KeyPath, problem_at
from ..resolve import variants
from ..resolve.merge import REPLACE
from ..resolve.objects import UNKNOWN, contribution, node_of, same
from ..resolve.readable import in_stable_order, readable, written_fields
from ..schema.declare import is_section
from ..schema.paths import RESERVED_TAG, TAG
from ..schema.scalars import written
from ..schema.sections import Field, Section, section_of
from ..schema.types import ANY, Refused, Type
from ..sources.limits import DEPTH, too_deep
from ..sources.nodes import Scalar

_AS_THEY_ARE = (int, float, bool, type(None))


class Flattener:
    """With `changed`, it writes only what differs from the defaults. `escape` is applied to each text.

    `under` is always what will lie under a value when it is loaded again: its default, or MISSING.
    """

    def __init__(self, *, changed: bool = False, escape: Callable[[str], str] = str) -> None:
        self.changed = changed
        self.escape = escape

    def value(self, value: Any, type_: Type = ANY, under: Any = MISSING, path: KeyPath = ()) -> Any:
        if type_.kind == "coded":
            return self.value(type_.python.write(value), ANY, MISSING, path)
        if type(value) in _AS_THEY_ARE:
            return value
        try:
            single = written(value)
        except Refused:
            return self._collection(value, type_, under, path)
        return self.escape(single) if isinstance(single, str) else single

    def _collection(self, value: Any, type_: Type, under: Any, path: KeyPath) -> Any:
        if len(path) > DEPTH:
            raise too_deep(None)
        if is_section(value):
            return self._section(value, type_, under, path)
        if isinstance(value, Mapping):
            return self._mapping(value, type_.dict_value(), under, path)
        if isinstance(value, (list, tuple, set, frozenset)):
            option = type_.as_list()
            items = [self.value(item, option.item(i), MISSING, (*path, str(i))) for i, item in enumerate(value)]
            return in_stable_order(items) if isinstance(value, (set, frozenset)) else items
        raise _unwritable(path, f"a {type(value).__name__}")

    def _mapping(self, value: Mapping[Any, Any], item_type: Type, under: Any, path: KeyPath) -> dict[Any, Any]:
        data: dict[Any, Any] = {}
        if not isinstance(under, Mapping):
            under = {}
        if value and any(key not in value for key in under):  # Merging would bring those keys back.
            data[REPLACE] = True
            under = {}
        for key, item in value.items():
            try:
                name = written(key)
            except Refused:
                raise _unwritable(path, f"the key {key!r}") from None
            data[name] = self.value(item, item_type, under.get(key, MISSING), (*path, str(name)))
        return data

    def _section(self, instance: Any, type_: Type, under: Any, path: KeyPath) -> dict[Any, Any]:
        section = section_of(type(instance))
        is_variant = len(type_.sections) > 1
        if self.changed and is_variant and not section.dialect.names_variants:
            # No `type:` may name the variant, so all its keys must.
            return Flattener(escape=self.escape)._section(instance, type_, under, path)
        data = self._fields(instance, section, under, path)
        if section.dialect.keeps_unknown_keys:
            data |= self.value(getattr(instance, UNKNOWN, {}), path=path)
        if is_variant and section.dialect.names_variants:
            return _tagged(data, section, type_, under)
        return data

    def _fields(self, instance: Any, section: Section, under: Any, path: KeyPath) -> dict[Any, Any]:
        if self.changed and same(instance, under if is_section(under) else _made_of_defaults(section)):
            return {}
        inherited = _inherited(under, section)
        data = {}
        for field, value in written_fields(instance, section):
            below = inherited[field.name] if field.name in inherited else _default_under(field)
            if self.changed and _is_default(value, below, field):
                continue
            plain = self.value(value, field.type, below, field.path(path))
            is_unchanged_section = self.changed and field.type.kind == "section" and not plain
            if not is_unchanged_section:
                data[field.name] = plain
        return data


def _unwritable(path: KeyPath, what: str) -> ConfigError:
    return ConfigError(problem_at("cannot-write", None, path, f"{what} cannot be written to a config file"))


def _inherited(under: Any, section: Section) -> dict[str, Any]:
    """The values that a section will take over from the default instance under it."""
    if not is_section(under):
        return {}
    given = contribution(under)
    return {name: given[name] for name in given if variants.shared(section_of(type(under)), section, name)}


def _default_under(field: Field) -> Any:
    """A section made of its own defaults adds nothing to them, so it need not be made."""
    if field.type.section and field.factory is field.type.section.cls:
        return MISSING
    return field.default_value()


def _is_default(value: Any, default: Any, field: Field) -> bool:
    if default is MISSING:
        return False
    if same(value, default):
        return True
    # A default may be written loosely: "data" for a Path, "relu" for a member of an Enum.
    return field.type.is_scalar and isinstance(default, str) and readable(value) == default


def _made_of_defaults(section: Section) -> Any:
    """An instance with every default, where `__post_init__` may make it differ from them."""
    try:
        return section.cls() if hasattr(section.cls, "__post_init__") else MISSING
    except Exception:  # It has required fields, or refuses its own defaults.
        return MISSING


def _tagged(data: dict[Any, Any], section: Section, type_: Type, under: Any) -> dict[Any, Any]:
    """Name the variant, unless its keys already choose it."""
    if section not in type_.sections or _chosen_by_keys(data, type_, under) == [section]:
        return data
    key = RESERVED_TAG if any(TAG in other.fields for other in type_.sections) else TAG
    return {key: variants.tag_of(section, type_.sections), **data}


def _chosen_by_keys(data: dict[Any, Any], type_: Type, under: Any) -> list[Section]:
    # Only scalars can tell variants apart, so what a collection holds does not matter.
    entries = {key: node_of([] if isinstance(item, (list, dict)) else item, DEFAULT) for key, item in data.items()}
    tag = entries.get(TAG)
    if isinstance(tag, Scalar) and (own := variants.by_own_type_field(type_.sections, tag)):
        return [own]
    current = section_of(type(under)) if is_section(under) else None
    return variants.fitting(type_.sections, current, entries)
