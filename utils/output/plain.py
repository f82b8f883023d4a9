"""A config as plain dicts, lists and scalars, with whatever else it needs to load again as an equal object."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping
from dataclasses import MISSING
from typing import Any

from ..problems import DEFAULT, ConfigError, KeyPath, problem_at
from ..resolve import variants
from ..resolve.merge import REPLACE
from ..resolve.objects import UNKNOWN, contribution, node_of, number_text, same
from ..schema.declare import is_section
from ..schema.paths import TAGS
from ..schema.sections import Field, Section, section_of
from ..schema.types import ANY, Type, is_path_class
from ..sources.limits import DEPTH, too_deep
from ..sources.nodes import Scalar

_SINGLE = (int, float, bool, type(None))


class Flattener:
    """With `changed`, only what differs from the defaults. With `bare`, only values: no `type:` or `_replace_`.

    `under` is always what lies under a value when it is loaded again: its default, or MISSING.
    """

    def __init__(self, *, changed: bool = False, bare: bool = False, escape: Callable[[str], str] = str) -> None:
        self.changed = changed
        self.bare = bare
        self.escape = escape

    def value(self, value: Any, type_: Type = ANY, under: Any = MISSING, path: KeyPath = ()) -> Any:
        if type_.kind == "coded":
            return self.value(type_.python.write(value), ANY, MISSING, path)
        if type(value) in _SINGLE:
            return value
        if isinstance(value, enum.Enum):
            return value.name
        if isinstance(value, str) or is_path_class(type(value)):
            return self.escape(str(value))
        if len(path) > DEPTH:
            raise too_deep(None)
        if is_section(value):
            return self._section(value, type_, under, path)
        if isinstance(value, Mapping):
            return self._mapping(value, type_.dict_value(), under, path)
        if isinstance(value, (list, tuple, set, frozenset)):
            option = type_.as_list()
            items = [self.value(item, option.item(i), MISSING, (*path, str(i))) for i, item in enumerate(value)]
            return sorted(items, key=_set_order) if isinstance(value, (set, frozenset)) else items
        if number_text(value) is not None:
            return value.item() if hasattr(value, "item") else float(value) if isinstance(value, float) else int(value)
        raise ConfigError(problem_at(None, path, f"a {type(value).__name__} cannot be written to a config file"))

    def _mapping(self, value: Mapping[Any, Any], item_type: Type, under: Any, path: KeyPath) -> dict[Any, Any]:
        under = under if isinstance(under, Mapping) else {}
        replaces = bool(value) and not self.bare and any(key not in value for key in under)
        data: dict[Any, Any] = {REPLACE: True} if replaces else {}
        for key, item in value.items():
            name = Flattener().value(key, path=path)
            if isinstance(name, (list, dict)):
                raise ConfigError(problem_at(None, path, f"the key {key!r} cannot be written to a config file"))
            below = MISSING if replaces else under.get(key, MISSING)
            data[name] = self.value(item, item_type, below, (*path, str(name)))
        return data

    def _section(self, instance: Any, type_: Type, under: Any, path: KeyPath) -> dict[Any, Any]:
        section = section_of(type(instance))
        if self.changed and section.foreign and len(type_.sections) > 1:
            # No `type:` may name the variant, so all its keys must.
            return Flattener(escape=self.escape)._section(instance, type_, under, path)
        given = contribution(under) if is_section(under) else {}
        given = {
            name: value for name, value in given.items() if variants.shared(section_of(type(under)), section, name)
        }
        unchanged = self.changed and same(instance, under if is_section(under) else _fresh(section))
        data = {}
        for name, field in section.fields.items():
            value = getattr(instance, name)
            if not field.saved or unchanged or (value is None and field.omit_null):
                continue
            if not self.changed and field.type.is_scalar:
                data[name] = value if type(value) in _SINGLE else self.value(value, field.type, MISSING, (*path, name))
                continue
            below = given[name] if name in given else self._default(field)
            if not (self.changed and self._is_default(value, below, field)):
                data[name] = self.value(value, field.type, below, field.path(path))
                if self.changed and data[name] == {} and field.type.kind == "section":
                    del data[name]
        if section.foreign:
            data |= self.value(getattr(instance, UNKNOWN, {}), path=path)
        elif len(type_.sections) > 1 and not self.bare:
            data = self._tagged(data, section, type_, under)
        return data

    def _default(self, field: Field) -> Any:
        fresh = field.type.section and field.factory is field.type.section.cls
        return MISSING if fresh or (self.bare and not self.changed) else field.default_value()

    def _is_default(self, value: Any, default: Any, field: Field) -> bool:
        if default is MISSING:
            return False
        if same(value, default):
            return True
        # A default may be written loosely: "data" for a Path, "relu" for a member of an Enum.
        return field.type.is_scalar and isinstance(default, str) and Flattener().value(value) == default

    def _tagged(self, data: dict[Any, Any], section: Section, type_: Type, under: Any) -> dict[Any, Any]:
        """Name the variant, unless its keys already choose it."""
        current = section_of(type(under)) if is_section(under) else None
        entries = {
            key: node_of(value if not isinstance(value, (list, dict)) else [], DEFAULT) for key, value in data.items()
        }
        tag = entries.get(TAGS[0])
        own = variants.by_own_type_field(type_.sections, tag) if isinstance(tag, Scalar) else None
        chosen = [own] if own else variants.fitting(type_.sections, current, entries)
        if chosen == [section] or section not in type_.sections:
            return data
        key = TAGS[1] if any(TAGS[0] in other.fields for other in type_.sections) else TAGS[0]
        return {key: variants.tag_of(section, type_.sections), **data}


def readable(value: Any, type_: Type = ANY) -> Any:
    """Any value as plain data for a report. An object that no file could hold becomes its text."""
    try:
        return value if value is MISSING else Flattener(bare=True).value(value, type_)
    except ConfigError:
        return str(value)


def _fresh(section: Section) -> Any:
    """An instance with every default, where `__post_init__` makes it differ from them."""
    try:
        return section.cls() if hasattr(section.cls, "__post_init__") else MISSING
    except Exception:  # It has required fields, or refuses its own defaults.
        return MISSING


def _set_order(item: Any) -> tuple[int, Any]:
    return (0, item) if isinstance(item, (int, float)) else (1, str(item))
