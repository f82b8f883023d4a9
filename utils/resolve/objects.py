"""Python values as nodes, so that defaults and overrides are converted like anything written in a file."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import MISSING
from typing import Any

from ..problems import Origin
from ..schema.declare import is_section
from ..schema.scalars import written
from ..schema.sections import section_of
from ..schema.types import Refused
from ..sources.limits import DEPTH, too_deep
from ..sources.nodes import PLAIN, QUOTED, Items, Node, Object, Quoted, Scalar, Table
from ..sources.yaml_writer import number_text

# The attribute in which a section of a foreign format keeps the unknown keys that were allowed.
UNKNOWN = "_unknown"


def node_of(value: Any, origin: Origin, *, verbatim: bool = False, depth: int = 0) -> Node:
    """A dataclass becomes a Table that knows its section. With `verbatim`, all other values stay as they are."""
    if depth > DEPTH:
        raise too_deep(origin)

    def inner(item: Any) -> Node:
        return node_of(item, origin, verbatim=verbatim, depth=depth + 1)

    if is_section(value):
        entries = {name: inner(item) for name, item in contribution(value).items()}
        return Table(entries, origin, section_of(type(value)))
    if verbatim:
        return Object(value, "", origin, verbatim=True)
    if isinstance(value, Mapping):
        return Table({key_text(key): inner(item) for key, item in value.items()}, origin)
    if isinstance(value, (list, tuple, set, frozenset)):
        return Items([inner(item) for item in value], origin)
    return _scalar(value, origin)


def _scalar(value: Any, origin: Origin) -> Scalar:
    if isinstance(value, enum.Enum):
        return Object(value, value.name or "", origin)
    if isinstance(value, str):
        return Scalar(str(value), QUOTED, origin)
    try:
        plain = written(value)
    except Refused:
        return Object(value, "", origin)
    if isinstance(plain, str):
        return Object(value, plain, origin)
    return Scalar(number_text(plain), PLAIN, origin)


def key_text(key: Any) -> str:
    """A dict's key as a file has it."""
    scalar = _scalar(key, Origin(""))
    return scalar.text if scalar.style == PLAIN else Quoted(scalar.text or key)


def contribution(instance: Any) -> dict[str, Any]:
    """The fields that must be given to make this instance again. What `__post_init__` derives is left out."""
    cls = type(instance)
    fields = section_of(cls).fields
    given = {}
    for name, field in fields.items():
        value, default = getattr(instance, name), field.default_value()
        if default is MISSING or not same(value, default):
            given[name] = value
    if hasattr(cls, "__post_init__"):
        import copy

        for name in reversed([name for name in given if not fields[name].required]):
            try:
                # Copies, since `__post_init__` may change what it is given.
                without = cls(**copy.deepcopy({key: value for key, value in given.items() if key != name}))
            except Exception:  # The class refuses to be made without this field.
                continue
            if same(without, instance):
                del given[name]
    return given


def same(a: Any, b: Any) -> bool:
    """Equality as a file would show it: by fields, with NaN equal to itself and true unlike 1."""
    if is_section(a):
        return type(a) is type(b) and all(same(getattr(a, n), getattr(b, n)) for n in section_of(type(a)).fields)
    if isinstance(a, (list, tuple)) and isinstance(b, (list, tuple)):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(value, b[key]) for key, value in a.items())
    try:
        return isinstance(a, bool) == isinstance(b, bool) and bool(a is b or a == b or (a != a and b != b))
    except (TypeError, ValueError, RuntimeError):  # Arrays have no single answer.
        return False
