"""Dotted paths through a schema: following one, listing them all, and guessing what a wrong one meant."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from ..problems import KeyPath, closest
from ..records import Record
from .fields import Field
from .scalars import TEXT
from .secret_names import is_secret_name
from .sections import Section
from .types import ANY, Type, union

Place = TypeVar("Place")

# The key that names a union's variant, and the one to use where a variant has a field called `type`.
TAG, RESERVED_TAG = "type", "_type_"
TAGS = (TAG, RESERVED_TAG)
# In a dict: drop all the entries of lower layers, or those listed; and the keys that are no text, though quoted.
REPLACE, REMOVE, UNQUOTED = "_replace_", "_remove_", "_unquoted_"
_MOST_PARTS_IN_A_KEY = 101


def walk(
    place: Place, parts: Sequence[str], child: Callable[[Place, str], Place | None]
) -> tuple[Place, Sequence[str]]:
    """Follow the parts of a dotted path as far as they lead. Returns the last place, and the parts that are left.

    Schemas, trees and objects are all walked by this. `child` gives the place under one key, or None. The key of a
    dict may hold dots, so the longest run of parts is tried first.
    """
    while parts:
        for length in range(min(len(parts), _MOST_PARTS_IN_A_KEY), 0, -1):
            found = child(place, ".".join(parts[:length]))
            if found is not None:
                place, parts = found, parts[length:]
                break
        else:
            break
    return place, parts


class Target(Record):
    """Where a path leads in a schema. Below a union, `type` joins what the variants declare."""

    path: KeyPath
    type: Type
    field: Field | None = None


def follow(type_: Type, parts: Sequence[str]) -> Target | None:
    """Follow a path through sections, list elements and dict keys."""
    target, left = walk(Target((), type_), parts, _child)
    return None if left else target


@functools.lru_cache(maxsize=4096)
def type_under(parent: Type, key: str) -> Type | None:
    """Return the type under a key, which may be dotted. The files of a folder ask about the same keys many times."""
    target = follow(parent, key.split("."))
    return target.type if target else None


def _child(parent: Target, key: str) -> Target | None:
    sections = parent.type.sections
    if "." in key and any(section.key(key.partition(".")[0]) in section.fields for section in sections):
        options = [option for option in parent.type.options if option.section]  # A field's name beats a dict's key.
    else:
        options = list(parent.type.options)
    found = [target for option in options if (target := _child_of_option(option, parent.path, key))]
    if key in TAGS and (parent.type.has_variants or (not found and _subclasses_at(parent))):
        found.append(Target((*parent.path, key), TEXT))
    if not found:  # A subclass may be chosen by another flag or by a file.
        inherited = (_child_of_section(section, parent.path, key) for section in _subclasses_at(parent))
        found = [target for target in inherited if target]
    if not found:
        return None
    return _joined(found)


def _joined(targets: list[Target]) -> Target:
    if all(target.type is targets[0].type for target in targets):
        return targets[0]
    return targets[0]._replace(type=union(target.type for target in targets))


def _subclasses_at(target: Target) -> list[Section]:
    """The program has chosen the root's class, so no flag reaches a subclass of that."""
    if target.path:
        return [inner for section in target.type.sections for inner in section.subclasses()]
    return []


def _child_of_option(type_: Type, parent: KeyPath, key: str) -> Target | None:
    path = (*parent, *key.split("."))
    if type_.section:
        return _child_of_section(type_.section, parent, key)
    if type_.takes_list and is_index(key):
        return Target(path, type_.item(int(key)))
    if key == REMOVE and type_.kind in ("dict", "any"):
        return Target(path, Type("list", list, (TEXT,)))
    if type_.kind == "dict":
        value = type_.members[1]
        # A dot leads further down, unless there is nothing further down.
        if value.is_scalar or "." not in key:
            return Target(path, value)
        return None
    if type_.kind in ("any", "coded"):
        return Target(path, ANY)
    return None


def _child_of_section(section: Section, parent: KeyPath, key: str) -> Target | None:
    in_parts = (_child(Target(parent, part.type), key) for part in section.parts_with(key.partition(".")[0]))
    if found := [target for target in in_parts if target]:
        return _joined(found)
    if field := section.fields.get(section.key(key)):
        return Target((*parent, field.name), field.type, field)
    old = key.replace("-", "_")
    path = (*parent, *old.split("."))
    if old in section.retired:
        return Target(path, ANY)
    if old in section.moved and (today := follow(section.type, section.moved[old].split("."))):
        return today._replace(path=path)
    if section.other_keys and "." not in key and key not in TAGS:
        return Target((*parent, old), section.other_keys.type.dict_value())
    return None


def is_index(key: str) -> bool:
    return key.isascii() and key.isdigit() and len(key) < 10


def all_fields(
    section: Section, path: KeyPath = (), above: tuple[Section, ...] = ()
) -> Iterator[tuple[KeyPath, Field, Section]]:
    """Every field that has a fixed path, with the section that declares it."""
    for field in section.fields.values():
        if field in section.parts and field.transparent:
            yield from all_fields(field.type.sections[0], path, above)
            continue
        yield (*path, field.name), field, section
        for inner in field.type.sections:
            if inner is not section and inner not in above:
                yield from all_fields(inner, (*path, field.name), (*above, section))


def suggest(root: Section, path: Sequence[str], section: Section | None = None) -> KeyPath | None:
    """The path that an unknown one probably meant: a misspelling, or a key at the wrong depth.

    `section` is the one that holds the last key, where that is known.
    """
    paths = [found for found, _, _ in all_fields(root)]
    key = path[-1].replace("-", "_")
    if meant := root.dialect.other_names.get(key):
        return tuple(meant.split("."))
    siblings = []
    if section:
        siblings = section.key_names()
    elif parent := follow(root.type, path[:-1]):
        siblings = [name for inner in parent.type.sections for name in inner.key_names()]
    if near := closest(key, siblings, 0.8):
        return (*path[:-1], near)
    name = closest(key, {found[-1] for found in paths}, 0.8)
    elsewhere = {".".join(found): found for found in paths if found[-1] == name and found != tuple(path[: len(found)])}
    if nearest := closest(".".join(path), elsewhere, 0):
        return elsewhere[nearest]
    near = closest(key, siblings, 0.65) or next((name for name in siblings if len(key) > 3 and key in name), None)
    return (*path[:-1], near) if near else None


def is_secret_path(root: Type, path: Sequence[str]) -> bool:
    """Whether a path leads to a secret field, to a dict's key with a secret's name, or into one of those."""
    for length in range(1, len(path) + 1):
        target = follow(root, path[:length])
        if target and target.field:
            if target.field.secret:
                return True
        elif is_secret_name(path[length - 1]):
            return True
    return False
