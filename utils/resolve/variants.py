"""Which section of a union a set of keys means. Merging asks in order to choose, and dumping to stay unambiguous."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..schema.paths import RESERVED_TAG, TAG
from ..schema.sections import Section
from ..schema.types import Refused, Type
from ..sources.nodes import Node, Scalar
from .convert import convert


def tag_key(entries: Mapping[str, Node]) -> str:
    """The key that would name the variant among these entries."""
    return RESERVED_TAG if RESERVED_TAG in entries else TAG


def candidates(type_: Type, current: Section | None) -> list[Section]:
    """A type's variants. A current value of a subclass takes the place of its bases."""
    if current is None or current in type_.sections:
        return list(type_.sections)
    return [current, *(other for other in type_.sections if not issubclass(current.cls, other.cls))]


def listed(some: Sequence[Section], sections: Sequence[Section]) -> str:
    return ", ".join(tag_of(section, sections) for section in some)


def takes(section: Section, key: str, node: Node) -> bool:
    """Whether a section has this key. A Literal field also tells variants apart by its value."""
    key = section.key(key)
    field = section.fields.get(key)
    if field and field.type.kind == "literal" and isinstance(node, Scalar) and "${" not in node.text:
        try:
            convert(node, field.type)
        except Refused:
            return False
    return section.knows(key)


def fitting(sections: Sequence[Section], current: Section | None, entries: Mapping[str, Node]) -> list[Section]:
    """The current variant if it takes every key, else all those that do."""
    if marked := [section for section in sections if not section.markers.isdisjoint(entries)]:
        return marked[:1]
    fits = [section for section in sections if all(takes(section, *entry) for entry in entries.items())]
    if current in fits or (current and current.markers and not current.fields):  # The second takes any key.
        return [current]
    if not sections[0].dialect.names_variants:
        whole = [s for s in fits if all(name in entries for name, field in s.fields.items() if field.required)]
        return (whole or fits)[:1]
    return fits


def nearest(sections: Sequence[Section], current: Section | None, entries: Mapping[str, Node]) -> Section:
    """Where no variant takes every key: the one that leaves the fewest to report."""
    return max(sections, key=lambda s: (sum(takes(s, *entry) for entry in entries.items()), s is current))


def shared(old: Section, new: Section, key: str) -> bool:
    """Whether a key's value survives a switch of variant."""
    if key not in new.fields or (key == "type" and old is not new):
        return False
    before, after = old.fields[key].type, new.fields[key].type
    return before is after or (before.is_scalar and after.is_scalar) or _signature(before) == _signature(after)


def _signature(type_: Type) -> object:
    return type_.kind, type_.python, [_signature(member) for member in type_.members]


def tag_of(section: Section, sections: Sequence[Section]) -> str:
    """What `type:` calls a variant."""
    shared = sum(other.name == section.name for other in sections) > 1
    return f"{section.cls.__module__}.{section.cls.__qualname__}" if shared else section.name


def named(sections: Sequence[Section], tag: str) -> Section | None:
    """The variant with this class name, in any case, with or without underscores."""

    def simple(name: str) -> str:
        return name.lower().replace("_", "").replace("-", "")

    exact = [section for section in sections if tag_of(section, sections) == tag]
    matches = exact or [section for section in sections if simple(section.name) == simple(tag)]
    return matches[0] if len(matches) == 1 else None


def by_own_type_field(sections: Sequence[Section], node: Scalar) -> Section | None:
    """The variant whose own field `type` has this value as its default."""
    matches = [s for s in sections if "type" in s.fields and s.fields["type"].default == node.text]
    return matches[0] if len(matches) == 1 else None
