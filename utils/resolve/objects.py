"""Python values as nodes, so that overrides are converted like anything written in a file; and their equality."""

from __future__ import annotations

import enum
import functools
from collections import deque
from collections.abc import Mapping
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from ..problems import Origin
from ..schema.adapters import is_section
from ..schema.scalars import is_registered, written
from ..schema.sections import section_of
from ..schema.types import Refused
from ..sources.limits import DEPTH, too_deep
from ..sources.nodes import PLAIN, QUOTED, Items, Node, Object, PythonValue, Quoted, Scalar, Table

# The attribute in which a section of a foreign format keeps the unknown keys that were allowed.
UNKNOWN = "_unknown"
COLLECTIONS = (list, tuple, set, frozenset, deque)
_DEEPEST_OBJECT = 3  # Objects may hold each other, so they are only compared this far down.


def unknown_keys(instance: Any) -> dict[Any, Any]:
    if not is_section(instance) or not section_of(type(instance)).dialect.keeps_unknown_keys:
        return {}
    return getattr(instance, UNKNOWN, {})


def node_of(value: Any, origin: Origin, depth: int = 0) -> Node:
    """An instance of a section stands as it is."""
    if depth > DEPTH:
        raise too_deep(origin)
    if is_section(value):
        return PythonValue(value, origin)
    if isinstance(value, Mapping):
        return Table({key_text(key): node_of(item, origin, depth + 1) for key, item in value.items()}, origin)
    if isinstance(value, COLLECTIONS):
        return Items([node_of(item, origin, depth + 1) for item in value], origin)
    return _scalar(value, origin)


def _scalar(value: Any, origin: Origin) -> Scalar:
    if isinstance(value, str) and not isinstance(value, enum.Enum):
        return Scalar(str(value), QUOTED, origin)
    try:
        plain = written(value)
    except Refused:
        return Object(value, "", origin)
    if isinstance(value, enum.Enum):
        return Object(value, value.name or str(plain), origin)
    if isinstance(plain, str):
        return Object(value, plain, origin)
    if plain is None or (isinstance(plain, (int, float)) and not is_registered(type(value))):
        from ..sources.yaml_writer import number_text

        return Scalar(number_text(plain), PLAIN, origin)
    return Object(value, "", origin)


def key_text(key: Any) -> str:
    """A dict's key as a file has it."""
    scalar = _scalar(key, Origin(""))
    if scalar.style == PLAIN:
        return scalar.text
    return Quoted(scalar.text or key)


def _by_field(instance: Any) -> dict[str, Any]:
    return {field.name: value for field, value in section_of(type(instance)).values(instance)}


def same(a: Any, b: Any) -> bool:
    """Equality as a file would show it: by fields, with NaN equal to itself and true unlike 1."""
    if a is b:
        return True
    if is_section(a):
        return type(a) is type(b) and same(_by_field(a), _by_field(b))
    if isinstance(a, (list, tuple)) and isinstance(b, (list, tuple)):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(value, b[key]) for key, value in a.items())
    try:
        return isinstance(a, bool) == isinstance(b, bool) and bool(a == b or (a != a and b != b))
    except Exception:  # Arrays have no single answer, and another class's `==` may raise anything.
        return False


def alike(a: Any, b: Any, depth: int = 0) -> bool:
    """`same`, with dicts in one order; and for objects that have no equality, such as two results of one factory."""
    if isinstance(a, dict) and isinstance(b, dict):
        return list(a) == list(b) and all(alike(value, b[key], depth) for key, value in a.items())
    if isinstance(a, (list, tuple)) and isinstance(b, (list, tuple)):
        return len(a) == len(b) and all(alike(x, y, depth) for x, y in zip(a, b, strict=True))
    if type(a) is type(b) and is_section(a):
        return alike(_by_field(a), _by_field(b), depth)
    return same(a, b) or (type(a) is type(b) and _objects_alike(a, b, depth))


def _objects_alike(a: Any, b: Any, depth: int) -> bool:
    if hasattr(type(a), "tolist"):
        return same(a.tolist(), b.tolist())
    if isinstance(a, FunctionType):
        return a.__code__ is b.__code__
    has_equality = any("__eq__" in vars(base) for base in type(a).__mro__[:-1])
    if has_equality or isinstance(a, (type, ModuleType, BuiltinFunctionType, enum.Enum)):
        return False
    if isinstance(a, functools.partial):
        return alike((a.func, a.args, a.keywords), (b.func, b.args, b.keywords), depth)
    return depth >= _DEEPEST_OBJECT or alike(getattr(a, "__dict__", {}), getattr(b, "__dict__", {}), depth + 1)
