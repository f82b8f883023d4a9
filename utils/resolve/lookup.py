"""Reading a dotted path from a built object, and finding its node in the merged tree."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import MISSING
from typing import Any

from ..problems import DEFAULT, ConfigError, Origin, did_you_mean, dotted, printable, refusal
from ..records import Record
from ..schema.adapters import adapter_for, is_section
from ..schema.paths import is_index, suggest, walk
from ..schema.sections import section_of, section_read_for
from ..sources.nodes import Items, Node, Table
from .build import Unbuilt
from .objects import key_text
from .provenance import root_of


class Implies:
    """A config that holds only what was set, and knows the defaults of its other keys."""

    def implied(self, path: str) -> Any:
        """The value at a dotted path, or MISSING if there is no such key."""
        raise NotImplementedError

    def spelt_like(self, other: Any) -> Any:
        """Return the same config, in which a key that has several names has the one that the other config uses."""
        raise NotImplementedError


def properties(cls: type) -> list[str]:
    """The public computed values of a class, in the order of their definition."""
    bases = [base for base in reversed(cls.__mro__) if not base.__module__.startswith("pydantic.")]
    found = (item for base in bases for item in vars(base).items())
    names = [name for name, value in found if isinstance(value, (property, functools.cached_property))]
    section = section_of(cls)
    names += [*sorted(section.computed), *(name for name, field in section.fields.items() if not field.saved)]
    names += section.described
    return [name for name in dict.fromkeys(names) if not name.startswith("_")]


def compute(instance: Any, name: str) -> Any:
    """A property's value. Whatever it raises becomes a ConfigError."""
    section = section_read_for(type(instance))
    try:
        if section and name in section.described:
            return section.described[name](instance)
        return getattr(instance, name)
    except ConfigError:
        raise
    except Exception as error:
        raise refusal("not-computed", f"could not be computed: {type(error).__name__}: {error}", field=name) from error


def computed_values(config: Any) -> Iterator[tuple[str, Any]]:
    """The root's properties that are single values. One that cannot be computed gives its ConfigError, once."""
    if not adapter_for(type(config)):  # Classes side by side, or a TypedDict.
        for part in config if isinstance(config, tuple) else ():
            yield from computed_values(part)
        return
    reasons = set()
    for name in properties(type(config)):
        try:
            value = compute(config, name)
        except ConfigError as error:
            value = None if str(error) in reasons else error
            reasons.add(str(error))
        if isinstance(value, (int, float, str, ConfigError)):
            yield name, value


class _Found(Record):
    """A value that a walk has reached. It may be None."""

    value: Any


def reach(value: Any, path: str) -> tuple[Any, Sequence[str]]:
    """The value that a dotted path leads to as far as it goes, and the parts that are left."""
    parts = path.split(".")
    while parts and _is_plain_field(value, parts[0]):  # Rules read many such paths, which need no search.
        value = getattr(value, parts.pop(0))
    if not parts or value is None:
        return value, parts
    found, left = walk(_Found(value), parts, _child_of_value)
    return found.value, left


def _is_plain_field(value: Any, name: str) -> bool:
    section = section_read_for(type(value))
    return section is not None and name in section.fields and name in getattr(value, "__dict__", ())


def _child_of_value(parent: _Found, key: str) -> _Found | None:
    value = parent.value
    if isinstance(value, Unbuilt):
        return _child_of_unbuilt(value, key)
    if is_section(value) or (isinstance(value, tuple) and adapter_for(type(value)) and not is_index(key)):
        return _child_of_section(value, key)
    if isinstance(value, Mapping):
        if key in value:
            return _Found(value[key])
        return next(
            (_Found(item) for own, item in value.items() if type(own) is not str and key_text(own) == key), None
        )
    if isinstance(value, (list, tuple)) and is_index(key) and int(key) < len(value):
        return _Found(value[int(key)])
    if type(value) is tuple:  # Classes side by side.
        parts = (_child_of_value(_Found(part), key) for part in value if is_section(part))
        return next((found for found in parts if found), None)
    return None


def _child_of_section(instance: Any, key: str) -> _Found | None:
    section, name = section_of(type(instance)), key.replace("-", "_")
    if field := section.fields.get(section.key(key)):
        if field.is_input_only:
            value = MISSING
        else:
            value = section.adapter.value(instance, field.name)
        if value is MISSING:
            return None
        return _Found(value)
    if "." not in name and name in properties(section.cls):
        return _Found(compute(instance, name))
    for field in section.transparent_fields():
        if key == field.flag_prefix:
            return _Found(getattr(instance, field.name))
        if found := _child_of_value(_Found(getattr(instance, field.name)), key):
            return found
    if isinstance(instance, Implies) and (value := instance.implied(key)) is not MISSING:
        return _Found(value)
    return None


def _child_of_unbuilt(value: Unbuilt, key: str) -> _Found | None:
    if key in value.parts:
        return _Found(value.parts[key])
    if value.section and key in value.section.fields:
        return _Found(value.section.fields[key].default)
    for part in value.section.parts_with(key) if value.section else ():
        return _child_of_value(_Found(value.parts[part.name]), key)
    return None


def get(config: Any, path: str) -> Any:
    """The field, element or public property at a dotted path."""
    value, left = reach(config, path)
    if not left:
        return value
    parts = path.split(".")
    above = parts[: -len(left)]
    if value is None:
        raise refusal("no-such-path", f"has no value, since {dotted(above)} is null", field=printable(path, 200))
    names, keys = _names_in(value)
    prefix = "".join(f"{part}." for part in above)
    hint = did_you_mean(".".join(left) if keys else left[0], [*names, *keys], prefix)
    meant = suggest(root_of(config), parts)
    if meant and (not hint or meant[-1] == parts[-1]):
        hint = f"; did you mean {dotted(meant)}?"
    raise refusal("no-such-path", f"no such field or property{hint}", field=printable(path, 200) or '""')


def full_path(config: Any, path: str) -> str:
    """The path that an ending such as `layers` stands for, as it would in a flag. Any other stays as it is."""
    if not path or not reach(config, path)[1]:
        return path
    from ..sources.flags import FlagNames

    targets = FlagNames(root_of(config)).match(f"--{path}")
    if len(targets) > 1:
        paths = ", ".join(dotted(target.path) for target in targets)
        raise refusal("no-such-path", f"is ambiguous; use one of {paths}", field=printable(path, 200))
    if targets and not path.startswith("-"):
        return ".".join(targets[0].path)
    return path


def is_computed(config: Any, path: str) -> bool:
    """Whether a path leads to a property, or into one."""
    parts = path.split(".")
    for length, name in enumerate(parts):
        owner = reach(config, ".".join(parts[:length]))[0] if length else config
        owners = owner if type(owner) is tuple else [owner]
        if any(is_section(one) and name.replace("-", "_") in properties(type(one)) for one in owners):
            return True
    return False


def _names_in(value: Any) -> tuple[list[str], list[str]]:
    """The names of a value's fields and properties, and its keys, which may hold dots."""
    if isinstance(value, Mapping):
        return [], [key_text(key) for key in value]
    if not is_section(value):
        return [], []
    section = section_of(type(value))
    keys = [key for field in section.transparent_fields() for key in _names_in(getattr(value, field.name))[1]]
    return [*section.fields, *properties(section.cls)], keys


def origin_of(tree: Table, path: str) -> Origin:
    """Where the value at a path was written."""
    start: Node = tree
    node, left = walk(start, path.split(".") if path else [], _child_of_node)
    if left and isinstance(node, Table):
        return DEFAULT
    return node.origin


def _child_of_node(node: Node, key: str) -> Node | None:
    if isinstance(node, Items):
        if is_index(key) and int(key) < len(node.items):
            return node.items[int(key)]
        return None
    if not isinstance(node, Table):
        return None
    if key in node.entries or not node.section:
        return node.entries.get(key)
    inner = (node.entries[field.name] for field in node.section.transparent_fields() if field.name in node.entries)
    return next((found for table in inner if (found := _child_of_node(table, key))), None)
