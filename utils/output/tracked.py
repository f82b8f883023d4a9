"""A config for an experiment tracker: only what JSON can hold, with the names of its variants, and without secrets."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

from ..resolve.objects import COLLECTIONS, key_text, unknown_keys
from ..resolve.provenance import TREES, root_of
from ..resolve.readable import readable, written_fields
from ..resolve.secrets import Secrets
from ..schema.sections import Section, section_for
from ..schema.types import ANY, Type
from ..sources.limits import DEPTH
from .markers import side_by_side, tagged


def tracked(config: Any, *, flat: bool) -> dict[str, Any]:
    root = root_of(config)
    data: dict[str, Any] = Secrets(root, TREES.recall(config), config).masked(_plain(config, root.type, 0), ())
    return dict(_dotted(data, "")) if flat else data


def _plain(value: Any, type_: Type, depth: int) -> Any:
    if depth > DEPTH:
        return "..."
    if section := section_for(value, type_):
        return _section(value, section, type_, depth)
    if type_.kind == "coded" or isinstance(value, (set, frozenset)) or not isinstance(value, (Mapping, *COLLECTIONS)):
        value, type_ = readable(value, type_), ANY
    if isinstance(value, Mapping):
        return {str(key_text(key)): _plain(item, type_.dict_value(), depth + 1) for key, item in value.items()}
    if isinstance(value, COLLECTIONS):
        return [_plain(item, type_.as_list().item(index), depth + 1) for index, item in enumerate(value)]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value


def _section(instance: Any, section: Section, type_: Type, depth: int) -> dict[str, Any]:
    data = {field.name: _plain(item, field.type, depth + 1) for field, item in written_fields(instance, section)}
    if section.parts:
        return side_by_side(data, section)
    data |= _plain(unknown_keys(instance), ANY, depth)
    if type_.sections and type_.section is not section and (type_.has_variants or section not in type_.sections):
        return tagged(data, section, type_)
    return data


def _dotted(data: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    """A list of single values stays one value."""
    if isinstance(data, list) and any(isinstance(item, dict) for item in data):
        data = dict(enumerate(data))
    if not isinstance(data, dict) or (prefix and not data):
        yield prefix.removesuffix("."), data
        return
    for key, item in data.items():
        yield from _dotted(item, f"{prefix}{key}.")
