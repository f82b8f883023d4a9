"""What a file or a flag calls the variants of a field: presets, the members of a union, and subclasses."""

from __future__ import annotations

from collections.abc import Sequence

from ..records import Record
from .sections import Section, subclass_named
from .types import Type


class Named(Record):
    section: Section
    preset: str = ""


def variant_named(type_: Type, name: str, others: Sequence[Section] = ()) -> Named | None:
    """`others` are further variants, such as the class of the current value."""
    sections = list(dict.fromkeys([*type_.sections, *others]))
    if not sections:
        return None
    from .subclasses import classes_named, registered, simple

    spelt_alike = [key for key in type_.presets if simple(key) == simple(name)]
    if name in type_.presets or len(spelt_alike) == 1:
        key = name if name in type_.presets else spelt_alike[0]
        return Named(type_.presets[key].section, key)
    is_registered = any(name in registered(section.cls) for section in sections)
    if is_registered:
        declared = []
    else:
        declared = classes_named([section.cls for section in sections], name)
    exact = len(declared) == 1 and simple(declared[0].__name__) == simple(name)
    if exact:
        below = []
    else:
        below = [found for section in sections if (found := subclass_named(section, name))]
    if len(set(below)) == 1:
        return Named(below[0])
    if len(declared) == 1:
        return Named(next(section for section in sections if section.cls is declared[0]))
    return None


def tag_of(section: Section, type_: Type) -> str:
    """The name that finds a variant again, where it has no preset."""
    from .subclasses import full_name, subclass_name

    names = [section.name, full_name(section.cls)]
    if section not in type_.sections:
        names[:0] = [subclass_name(section.cls, base.cls) for base in type_.sections if section.descends_from(base)]
    return next((name for name in names if variant_named(type_, name) == Named(section)), section.name)


def names_of(section: Section, type_: Type) -> list[str]:
    """The names that find a variant, apart from their case. The usual one comes first."""
    from .subclasses import short_names

    presets = [name for name, preset in type_.presets.items() if preset.section is section]
    short = sorted({name for base in type_.sections for name in short_names(section.cls, base.cls)})
    names = [tag_of(section, type_), *(name for name in short if variant_named(type_, name) == Named(section))]
    return list(dict.fromkeys([*presets, *names]))


def variant_names(type_: Type) -> str:
    """For a message."""
    if type_.presets:
        return ", ".join(type_.presets)
    from .subclasses import listed_subclasses

    names = [tag_of(section, type_) for section in type_.sections if section.adapter.can_construct]
    if type_.has_variants:
        return ", ".join(names)
    below = [listed_subclasses(section.cls) for section in type_.sections if section.has_subclasses()]
    return ", ".join(dict.fromkeys(", ".join([*names, *below]).split(", ")))
