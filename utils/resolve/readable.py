"""Any value as plain data or one line of text, for a message or a report. Unlike a dump, it need not load again."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import MISSING
from typing import Any

from ..problems import ConfigError
from ..schema.declare import is_section
from ..schema.scalars import written
from ..schema.sections import Field, Section, section_of
from ..schema.types import ANY, Refused, Type
from ..sources.limits import DEPTH
from ..sources.yaml_writer import number_text, to_yaml
from .objects import UNKNOWN


def readable(value: Any, type_: Type = ANY, depth: int = 0) -> Any:
    """An object that no file could hold becomes its text."""
    if value is MISSING:
        return value
    if depth > DEPTH:
        return "..."
    if type_.kind == "coded":
        value = type_.python.write(value)
    if is_section(value):
        fields = written_fields(value, section_of(type(value)))
        data = {field.name: readable(item, field.type, depth + 1) for field, item in fields}
        return data | readable(getattr(value, UNKNOWN, {}))
    if isinstance(value, Mapping):
        return {_single(key): readable(item, type_.dict_value(), depth + 1) for key, item in value.items()}
    if isinstance(value, (list, tuple, set, frozenset)):
        items = [readable(item, type_.as_list().item(index), depth + 1) for index, item in enumerate(value)]
        return in_stable_order(items) if isinstance(value, (set, frozenset)) else items
    return _single(value)


def _single(value: Any) -> Any:
    try:
        return written(value)
    except Refused:
        return str(value)


def written_fields(instance: Any, section: Section) -> list[tuple[Field, Any]]:
    """The fields that a file of this instance holds, with their values."""
    values = ((field, getattr(instance, name)) for name, field in section.fields.items() if field.saved)
    return [(field, value) for field, value in values if not (value is None and field.omit_null)]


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
