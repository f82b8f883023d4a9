"""What will lie under a value when its dump is loaded again: a default, a Recipe of one, or MISSING."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import MISSING
from typing import Any

from ..resolve.defaults import partial_recipe
from ..resolve.objects import alike, same
from ..resolve.readable import readable
from ..resolve.recipes import Recipe, made
from ..schema.fields import Field
from ..schema.sections import Section, section_for
from ..schema.types import Type


def default_under(field: Field) -> Any:
    """A class says its defaults without being constructed, so its hook need not run."""
    if field.factory is None:
        return field.default
    try:
        return partial_recipe(field.factory, field.type) or field.factory()
    except Exception:  # A load that needs this default will report it.
        return MISSING


def preset_under(name: str, type_: Type) -> Any:
    section, source = type_.presets[name]
    if isinstance(source, section.cls):
        return source
    return partial_recipe(source, type_) or source()


def section_under(under: Any, type_: Type) -> Section | None:
    if isinstance(under, Recipe):
        return under.section
    return section_for(under, type_)


def fields_under(section: Section, under: Any, type_: Type) -> dict[str, Any]:
    """What lies under those fields of a section that do not start from their own defaults."""
    lower = section_under(under, type_)
    if lower is None:
        is_written_as_a_dict = isinstance(under, Mapping) and not type_.dicts()
        if is_written_as_a_dict:
            return dict(under)
        return {}
    if isinstance(under, Recipe):
        given = under.arguments
    elif lower is section:
        given = {field.name: value for field, value in lower.values(under)}
    else:
        given = {field.name: value for field, value in lower.values(under) if not alike(value, default_under(field))}
    if lower is section:
        return dict(given)
    from ..resolve.variants import shared

    return {name: value for name, value in given.items() if shared(lower, section, name)}


def under_field(field: Field, inherited: Mapping[str, Any]) -> Any:
    if field.name in inherited:
        return inherited[field.name]
    return default_under(field)


def is_default(value: Any, under: Any, type_: Type) -> bool:
    if under is MISSING:
        return False
    if isinstance(under, Recipe):
        return under.section.has_hook and same(value, made_or_missing(under))
    # A default may be written loosely: "data" for a Path, "relu" for a member of an Enum.
    return alike(value, under) or (type_.is_scalar and isinstance(under, str) and readable(value) == under)


def made_or_missing(recipe: Recipe) -> Any:
    try:
        return made(recipe)
    except Exception:  # It has required fields, or refuses its own defaults.
        return MISSING


def keeps_its_order(keys: list[Any], under: Collection[Any]) -> bool:
    """Merging keeps the entries below, in their places, and adds the new ones after them."""
    return keys[: len(under)] == list(under)
