"""Any value as plain data or one line of text, for a message or a report. Unlike a dump, it need not load again."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import MISSING
from types import FunctionType
from typing import Any

from ..problems import ConfigError
from ..schema.fields import Field
from ..schema.scalars import written
from ..schema.sections import Section, section_for
from ..schema.types import ANY, Refused, Type
from ..sources.limits import DEPTH
from ..sources.yaml_writer import number_text, to_yaml
from .objects import COLLECTIONS, unknown_keys


def readable(value: Any, type_: Type = ANY, depth: int = 0) -> Any:
    """An object that no file could hold becomes its text."""
    if value is MISSING:
        return value
    if depth > DEPTH:
        return "..."
    if type_.kind == "coded":
        value = type_.python.write(value)
    if section := section_for(value, type_):
        return _section(value, section, depth) | readable(unknown_keys(value))
    try:
        plain = written(value, type_)
    except Refused:
        return _collection(value, type_, depth)
    if plain is value or isinstance(plain, str):
        return plain
    return readable(plain, ANY, depth + 1)


def _section(instance: Any, section: Section, depth: int) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for field, item in written_fields(instance, section):
        plain = readable(item, field.type, depth + 1)
        if field.transparent and field in section.parts:
            data = data | plain
        else:
            data[field.name] = plain
    return data


def _collection(value: Any, type_: Type, depth: int) -> Any:
    if isinstance(value, Mapping):
        return {_key(key): readable(item, type_.dict_value(), depth + 1) for key, item in value.items()}
    if isinstance(value, COLLECTIONS):
        items = [readable(item, type_.as_list().item(index), depth + 1) for index, item in enumerate(value)]
        if isinstance(value, (set, frozenset)):
            return in_stable_order(items)
        return items
    if isinstance(value, (type, FunctionType)):
        return f"{value.__module__}.{value.__qualname__}"
    return str(value)


def _key(key: Any) -> Any:
    plain = readable(key)
    if isinstance(plain, (list, dict)):
        return str(key)
    return plain


def written_fields(instance: Any, section: Section) -> list[tuple[Field, Any]]:
    """The fields that a file of this instance holds, with their values."""
    return [(f, value) for f, value in section.values(instance) if f.saved and not (value is None and f.omit_null)]


def in_stable_order(items: Iterable[Any]) -> list[Any]:
    """A set's elements, as plain data: numbers by size, then the rest by their text."""
    return sorted(items, key=lambda item: (0, item) if isinstance(item, (int, float)) else (1, str(item)))


def inline(value: Any) -> str:
    """Any value on one line."""
    data = readable(value)
    if data is None or isinstance(data, (int, float)):
        return number_text(data)
    try:
        return to_yaml([data], flow=True).removeprefix("[").removesuffix("]\n")
    except ConfigError:  # It is not valid Unicode.
        return repr(value)
