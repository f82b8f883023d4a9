"""Reading a dotted path from a built object, and finding its node in the merged tree."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ..problems import DEFAULT, ConfigError, Origin, Problem, did_you_mean, dotted, printable
from ..schema.declare import is_section
from ..schema.paths import is_index, suggest
from ..schema.sections import section_of
from ..sources.nodes import Items, Node, Scalar, Table
from .objects import key_text


def properties(cls: type) -> list[str]:
    """The public computed values of a class, in the order of their definition."""
    found = (item for base in reversed(cls.__mro__) for item in vars(base).items())
    names = [name for name, value in found if isinstance(value, (property, functools.cached_property))]
    section = section_of(cls)
    names += [*sorted(section.computed), *(name for name, field in section.fields.items() if not field.saved)]
    return [name for name in dict.fromkeys(names) if not name.startswith("_")]


def compute(instance: Any, name: str) -> Any:
    """A property's value. Whatever it raises becomes a ConfigError."""
    try:
        return getattr(instance, name)
    except ConfigError:
        raise
    except Exception as error:
        raise ConfigError(Problem(f"could not be computed: {type(error).__name__}: {error}", name)) from error


def computed_values(config: Any) -> Iterator[tuple[str, Any]]:
    """The root's properties that are single values. One that cannot be computed gives its ConfigError, once."""
    reasons = set()
    for name in properties(type(config)):
        try:
            value = compute(config, name)
        except ConfigError as error:
            value = None if str(error) in reasons else error
            reasons.add(str(error))
        if isinstance(value, (int, float, str, ConfigError)):
            yield name, value


def split_key(parts: Sequence[str], has: Callable[[str], bool]) -> tuple[str, Sequence[str]] | None:
    """The longest leading parts that make one key, and the rest. The keys of a dict may hold dots."""
    keys = ((".".join(parts[:length]), parts[length:]) for length in range(len(parts), 0, -1))
    return next(((key, rest) for key, rest in keys if has(key)), None)


def get(config: Any, path: str) -> Any:
    """The field, element or public property at a dotted path."""
    value: Any = config
    parts: Sequence[str] = path.split(".")
    while parts:
        head = parts[0]
        names: Any = ()
        if is_section(value):
            section = section_of(type(value))
            names = [*section.fields, *properties(type(value))]
            bare = next((name for name, field in section.fields.items() if field.bare), None)
            if head.replace("-", "_") in names:
                value, parts = compute(value, head.replace("-", "_")), parts[1:]
                continue
            if bare:
                value = getattr(value, bare)
                parts = parts[1:] if head == "gin" and len(parts) > 1 else parts  # As in --gin.NAME.
        if isinstance(value, Mapping):
            if ".".join(parts) in value:
                return value[".".join(parts)]
            by_text = {key_text(key): key for key in value}
            if found := split_key(parts, by_text.__contains__):
                value, parts = value[by_text[found[0]]], found[1]
                continue
            names, head = [*names, *by_text], ".".join(parts)
        elif isinstance(value, (list, tuple)) and is_index(head) and int(head) < len(value):
            value, parts = value[int(head)], parts[1:]
            continue
        above = path.split(".")[: -len(parts)]
        if value is None:
            raise ConfigError(Problem(f"has no value, since {dotted(above)} is null", printable(path, 200)))
        hint = did_you_mean(head, names, "".join(f"{part}." for part in above))
        if (meant := suggest(section_of(type(config)), path.split("."))) and (not hint or meant[-1] == parts[-1]):
            hint = f"; did you mean {dotted(meant)}?"
        raise ConfigError(Problem(f"no such field or property{hint}", printable(path, 200) or '""'))
    return value


def origin_of(tree: Table, path: str) -> Origin:
    """Where the value at a path was written."""
    node: Node = tree
    parts: Sequence[str] = path.split(".") if path else []
    while parts and not isinstance(node, Scalar):
        if isinstance(node, Items):
            if not is_index(parts[0]) or int(parts[0]) >= len(node.items):
                break
            node, parts = node.items[int(parts[0])], parts[1:]
        elif found := split_key(parts, node.entries.__contains__):
            node, parts = node.entries[found[0]], found[1]
        elif bare := [name for name in node.entries if node.section and node.section.fields[name].bare]:
            node = node.entries[bare[0]]
        else:
            return DEFAULT
    return node.origin
