"""The keys that a dump adds to a config's own, so that it loads as what it was: tags, and the markers of dicts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..problems import DEFAULT
from ..resolve import variants
from ..resolve.dict_keys import dict_key
from ..resolve.objects import alike, key_text, node_of
from ..schema.paths import RESERVED_TAG, TAG, UNQUOTED
from ..schema.sections import Section
from ..schema.types import Refused, Type
from ..schema.variant_names import tag_of
from ..sources.nodes import Node, Quoted
from .underneath import fields_under, preset_under, section_under

Data = dict[Any, Any]


def tagged(data: Data, section: Section, type_: Type, preset: str = "") -> Data:
    """With the variant's name as the first key. `type` gives way to a field of that name."""
    key = TAG
    if any(TAG in other.fields for other in (section, *type_.sections)):
        key = RESERVED_TAG
    return {key: preset or tag_of(section, type_), **data}


def needs_tag(data: Data, section: Section, type_: Type, under: Any) -> bool:
    """Whether a section's keys alone would choose something else."""
    if type_.section is section and section_under(under, type_) in (section, None):
        return False
    if not type_.sections or not section.dialect.names_variants:
        return False
    if section not in type_.sections or (isinstance(under, Mapping) and "dict" in type_.kinds):
        return True
    return _chosen_by_keys(data, type_, under) != [section]


def could_change(data: Data, section: Section, type_: Type) -> bool:
    """Whether another default, or one more variant, could make these keys choose another class than this one."""
    if not type_.sections or not section.dialect.names_variants:
        return False
    has_rivals = type_.has_variants or any(declared.has_subclasses() for declared in type_.sections)
    if not has_rivals and (section.is_dict or not type_.dicts()):
        return False
    return not (type_.has_variants and any(_tells_apart(section, name, type_) for name in data))


def _tells_apart(section: Section, name: str, type_: Type) -> bool:
    """A Literal of one value names its variant, if each of the others has that field with another value."""
    fields = [variant.fields.get(name) for variant in dict.fromkeys((section, *type_.sections))]
    choices = [tuple(field.type.choices) for field in fields if field and field.type.kind == "literal"]
    return len(set(choices)) == len(fields) and all(len(own) == 1 for own in choices)


def reads_as_a_section(data: Data, type_: Type, under: Any) -> bool:
    """For a dict in a field that may hold a section too."""
    return bool(type_.sections) and not isinstance(under, Mapping) and bool(_chosen_by_keys(data, type_, under))


def _chosen_by_keys(data: Data, type_: Type, under: Any) -> list[Section]:
    entries = {key_text(key): _outline(item) for key, item in data.items()}
    current = section_under(under, type_)
    try:
        named = variants.by_tag(type_, current, entries)
    except Refused:
        return []
    if named:
        return [named.section]
    return variants.fitting(variants.candidates(type_, current), current, entries)


def _outline(item: Any) -> Node:
    """Only scalars can tell variants apart, so what a collection holds does not matter."""
    return node_of([] if isinstance(item, (list, dict)) else item, DEFAULT)


def nearest_preset(values: Mapping[str, Any], section: Section, type_: Type) -> str:
    """Of the presets of this class, the one that leaves the least to override. It is empty if there is none."""

    def differences(name: str) -> int:
        lower = fields_under(section, preset_under(name, type_), type_)
        defaults = {key: lower.get(key, section.fields[key].default) for key in values}
        return len([key for key, value in values.items() if not alike(value, defaults[key])])

    names = [name for name, preset in type_.presets.items() if preset.section is section]
    if len(names) < 2:
        return "".join(names)
    return min(names, key=differences)


def with_text_keys(data: Data, key_type: Type) -> Data:
    """For JSON and TOML, whose keys are all text. A marker lists those that their type would leave as text."""
    texts = {key: str(key_text(key)) for key in data}
    unquoted = [text for key, text in texts.items() if not isinstance(key, str) and _stays_text(text, key_type)]
    marker = {UNQUOTED: unquoted} if unquoted else {}
    return marker | {texts[key]: item for key, item in data.items()}


def _stays_text(text: str, key_type: Type) -> bool:
    try:
        return isinstance(dict_key(Quoted(text), key_type), str)
    except Refused:
        return True


def side_by_side(parts: Mapping[str, Data], section: Section) -> Data:
    """Several classes' keys on one level. A key on which the classes that have it differ stays under their names."""
    flat: Data = {}
    apart: dict[str, Data] = {}
    for name, data in parts.items():
        for key, item in data.items():
            owners = [parts.get(part.name, {}) for part in section.parts_with(key)]
            if owners and key not in section.fields and all(key in own and alike(own[key], item) for own in owners):
                flat[key] = item
            else:
                apart.setdefault(name, {})[key] = item
    return flat | apart
