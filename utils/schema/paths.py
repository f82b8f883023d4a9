"""Dotted paths through a schema: following one, listing them all, and guessing what a wrong one meant."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..problems import KeyPath, closest
from .sections import Field, Section
from .types import ANY, Type, union

# The keys that name a union's variant. The second is for variants that have a field called `type`.
TAGS = ("type", "_type_")
_TAG_TYPE = Type("str", str)


class Target:
    """Where a path leads. Below a union, `type` joins what the variants declare."""

    def __init__(self, path: KeyPath, type_: Type, field: Field | None = None) -> None:
        self.path = path
        self.type = type_
        self.field = field


def follow(type_: Type, parts: Sequence[str], path: KeyPath = (), field: Field | None = None) -> Target | None:
    """Follow the parts of a path from a type, through sections, list elements and dict keys."""
    if not parts:
        return Target(path, type_, field)
    found = [target for option in type_.options if (target := _step(option, parts, path))]
    if len(type_.sections) > 1 and len(parts) == 1 and parts[0] in TAGS:
        found.append(Target((*path, parts[0]), _TAG_TYPE))
    if len(found) > 1:
        return Target(found[0].path, union([target.type for target in found]), found[0].field)
    return found[0] if found else None


def _step(type_: Type, parts: Sequence[str], path: KeyPath) -> Target | None:
    head, rest = parts[0], parts[1:]
    if type_.section:
        field = type_.section.fields.get(key := type_.section.key(head))
        if field:
            return follow(field.type, rest, (*path, key), field)
        return _follow_old_key(type_.section, [part.replace("-", "_") for part in parts], path)
    if type_.takes_list and is_index(head):
        return follow(type_.item(int(head)), rest, (*path, head))
    if type_.kind == "dict":
        value = type_.members[1]
        return Target((*path, *parts), value) if value.is_scalar else follow(value, rest, (*path, head))
    return Target((*path, *parts), ANY) if type_.kind in ("any", "coded") else None


def _follow_old_key(section: Section, parts: list[str], path: KeyPath) -> Target | None:
    for old in (*section.moved, *section.retired):
        length = old.count(".") + 1
        if ".".join(parts[:length]) == old:
            if old in section.retired:
                return Target((*path, *parts), ANY)
            target = follow(section.type, [*section.moved[old].split("."), *parts[length:]])
            return target and Target((*path, *parts), target.type, target.field)
    return None


def is_index(key: str) -> bool:
    return key.isascii() and key.isdigit() and len(key) < 10


def all_fields(
    section: Section, path: KeyPath = (), above: tuple[Section, ...] = ()
) -> Iterator[tuple[KeyPath, Field, Section]]:
    """Every field that has a fixed path, with the section that declares it."""
    for field in section.fields.values():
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
    if section is None:
        parent = follow(root.type, path[:-1])
        siblings = [name for inner in (parent.type.sections if parent else ()) for name in inner.fields]
    else:
        siblings = list(section.fields)
    if near := closest(key, siblings, 0.8):
        return (*path[:-1], near)
    name = closest(key, {found[-1] for found in paths}, 0.8)
    if elsewhere := {
        ".".join(found): found for found in paths if found[-1] == name and found != tuple(path[: len(found)])
    }:
        return elsewhere[closest(".".join(path), elsewhere, 0) or ""]
    near = closest(key, siblings, 0.65) or next((name for name in siblings if len(key) > 3 and key in name), None)
    return (*path[:-1], near) if near else None
