"""Which section a mapping means, where several may stand. Merging asks in order to choose, and dumping to be clear."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence

from ..schema.fields import Field
from ..schema.paths import RESERVED_TAG, TAG
from ..schema.sections import Section
from ..schema.types import Refused, Type
from ..schema.variant_names import tag_of, variant_named, variant_names
from ..sources.nodes import WORD, Node, Scalar, may_refer
from .convert import convert, describe
from .keys import Choice


def candidates(type_: Type, current: Section | None) -> list[Section]:
    """The variants that keys alone may choose. A current value of a subclass takes the place of its bases."""
    if current is None or current in type_.chosen_by_keys:
        return list(type_.chosen_by_keys or type_.sections)
    return [current, *(other for other in type_.chosen_by_keys if not current.descends_from(other))]


def with_variables(entries: Mapping[str, Node]) -> dict[str, Node]:
    """A variable needs no other value, so one that is a whole value can choose a variant."""
    return {
        key: _variable(node) if isinstance(node, Scalar) and may_refer(node) else node for key, node in entries.items()
    }


def _variable(node: Scalar) -> Scalar:
    match = re.fullmatch(r"\$\{env:(\w+)(?:,([^${}]*))?\}", node.text)
    text = match and os.environ.get(match[1], match[2] and match[2].strip())
    if text is None:
        return node
    return Scalar(text, WORD, node.origin)


def by_tag(type_: Type, current: Section | None, entries: Mapping[str, Node]) -> Choice | None:
    """The variant that `type:` names. Raises Refused if that can be nothing else, and names none."""
    key = tag_key(entries)
    tag = entries.get(key)
    if not isinstance(tag, Scalar):
        return None
    sections = [*type_.sections, *([current] if current and current not in type_.sections else [])]
    if key == TAG and len(sections) > 1 and (own := _by_own_type_field(sections, tag)):
        return Choice(own, is_named=True)
    named = variant_named(type_, tag.text, sections)
    is_a_field = any(key in section.fields for section in sections)
    if named and not takes(named.section, key, tag):
        return Choice(named.section, named.preset, key, is_named=True)
    if named and not is_a_field:  # A subclass has a field of the tag's name.
        return Choice(named.section, named.preset, is_named=True)
    if not named and type_.has_variants and not type_.dicts() and not is_a_field:
        raise Refused(f"{describe(tag)} is not one of {variant_names(type_)}")
    return None


def names_itself(section: Section, key: str, node: Node) -> bool:
    """A section may say what it is, even where nothing else could stand."""
    if key not in (TAG, RESERVED_TAG) or not isinstance(node, Scalar):
        return False
    return variant_named(section.type, node.text) == (section, "")


def tag_key(entries: Mapping[str, Node]) -> str:
    """The key that would name the variant among these entries."""
    if RESERVED_TAG in entries:
        return RESERVED_TAG
    return TAG


def _by_own_type_field(sections: Sequence[Section], node: Scalar) -> Section | None:
    """The variant whose own field `type` has this value as its default."""
    matches = [section for section in sections if TAG in section.fields and section.fields[TAG].default == node.text]
    return matches[0] if len(matches) == 1 else None


def listed(sections: Sequence[Section], type_: Type) -> str:
    if type_.presets:
        return variant_names(type_)
    return ", ".join(tag_of(section, type_) for section in sections)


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
    """The current variant if it takes every key. Else those that do, and of them the ones that lack nothing."""
    if marked := [section for section in sections if not section.markers.isdisjoint(entries)]:
        return marked[:1]
    fits = [section for section in sections if all(takes(section, *entry) for entry in entries.items())]
    if current in fits or (current and (current.takes_any_key or current.other_keys)):
        return [current]
    whole = [section for section in fits if can_be_built(section, {section.key(key) for key in entries})]
    if not sections[0].dialect.names_variants:
        return (whole or fits)[:1]
    return whole or fits


def can_be_built(section: Section, keys: set[str]) -> bool:
    return all(name in keys or not _must_be_set(field, (section,)) for name, field in section.fields.items())


def _must_be_set(field: Field, above: tuple[Section, ...]) -> bool:
    """A required section is made of its own defaults, if it has them all. In a foreign format it is never made."""
    inner = field.type.section
    if not field.required or inner is None or inner in above or not inner.dialect.names_variants:
        return field.required
    return any(_must_be_set(own, (*above, inner)) for own in inner.fields.values())


def nearest(sections: Sequence[Section], current: Section | None, entries: Mapping[str, Node]) -> Section:
    """Where no variant takes every key: the one that leaves the fewest to report."""

    def fit(section: Section) -> tuple[int, bool]:
        return len([key for key, node in entries.items() if takes(section, key, node)]), section is current

    return max(sections, key=fit)


def shared(old: Section, new: Section, key: str) -> bool:
    """Whether a key's value survives a switch of variant."""
    if key not in new.fields or (key == TAG and old is not new):
        return False
    before, after = old.fields[key].type, new.fields[key].type
    return before is after or (before.is_scalar and after.is_scalar) or _signature(before) == _signature(after)


def _signature(type_: Type) -> object:
    return type_.kind, type_.python, [_signature(member) for member in type_.members]
