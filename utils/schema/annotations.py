"""From an annotation to a Type."""

from __future__ import annotations

import collections
import enum
import types
import typing
from collections import abc
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from .scalars import BOUNDS, BUILT_IN, NONE, Number, OneOf, scalar_type
from .types import ANY, Codec, Type, union, with_leaves

if TYPE_CHECKING:
    from .sections import Section

# The class that is constructed for each kind of collection.
_LISTS: dict[Any, type] = dict.fromkeys((list, abc.Sequence, abc.MutableSequence, abc.Iterable, abc.Collection), list)
_LISTS |= {set: set, abc.Set: set, abc.MutableSet: set, frozenset: frozenset, tuple: tuple}
_DICTS: dict[Any, type] = dict.fromkeys((dict, abc.Mapping, abc.MutableMapping), dict)
_DICTS |= {collections.OrderedDict: collections.OrderedDict}


class Unsupported(Exception):
    """An annotation that no file or flag can give a value for."""


class AnnotationReader:
    """`evaluate` looks up a forward reference, and `section_of` reads a class that has fields."""

    def __init__(self, evaluate: Callable[[str], Any], section_of: Callable[[type], Section]) -> None:
        self.evaluate = evaluate
        self.section_of = section_of

    def read(self, hint: Any) -> Type:
        if type(hint) is type and hint in BUILT_IN:
            return BUILT_IN[hint]
        if hint is None:
            return NONE
        if hint is Any or hint is object:
            return ANY
        if isinstance(hint, str):
            return self.read(self.evaluate(hint))
        if isinstance(hint, typing.ForwardRef):
            return self.read(hint.__forward_arg__)
        if hasattr(hint, "__supertype__"):  # A NewType.
            return self.read(hint.__supertype__)
        if type(hint).__name__ == "TypeAliasType":
            return self.read(hint.__value__)
        return self._subscripted(hint, typing.get_origin(hint) or hint, typing.get_args(hint))

    def _subscripted(self, hint: Any, origin: Any, arguments: tuple[Any, ...]) -> Type:
        if origin is typing.Annotated:
            return self._annotated(arguments[0], arguments[1:])
        if origin is typing.Literal:
            return literal(arguments)
        if origin is typing.Final:
            return self.read(arguments[0])
        if origin is typing.Union or origin is types.UnionType:
            return union(self.read(argument) for argument in arguments)
        if isinstance(origin, type) and (found := self._collection(origin, arguments)):
            return found
        if isinstance(hint, type) and not arguments:
            return self._class(hint)
        raise Unsupported(str(hint).replace("typing.", ""))

    def _collection(self, cls: type, arguments: tuple[Any, ...]) -> Type | None:
        if cls is tuple and arguments and arguments[-1] is not ...:
            return Type("tuple", tuple, tuple(map(self.read, arguments)))
        if cls in _LISTS:
            return Type("list", _LISTS[cls], (self.read(arguments[0] if arguments else Any),))
        if cls in _DICTS and len(arguments) in (0, 2):
            key, value = map(self.read, arguments or (Any, Any))
            if key.is_scalar or key is ANY:
                return Type("dict", _DICTS[cls], (key, value))
        return None

    def _class(self, cls: type) -> Type:
        if hasattr(cls, "__dataclass_fields__"):
            return self.section_of(cls).type
        if found := scalar_type(cls):
            return found
        raise Unsupported(cls.__qualname__)

    def _annotated(self, hint: Any, notes: tuple[Any, ...]) -> Type:
        """Bounds are read by attribute, which is how the annotated-types package spells them."""
        for note in notes:
            if isinstance(note, Codec):
                return Type("coded", note)
        limits = ((name, getattr(note, name, None)) for note in notes for name in BOUNDS)
        return bounded(self.read(hint), {name: limit for name, limit in limits if isinstance(limit, (int, float))})


def literal(values: Iterable[Any]) -> Type:
    """The type that takes just these values."""
    values = list(values)
    choices: dict[str, Any] = {}
    for value in values:
        if value is not None:
            name = _literal_name(value)
            choices[repr(value) if name in choices else name] = value
    members: list[Type] = [OneOf("literal", None, choices)] if choices else []
    if None in values:
        members.append(NONE)
    return union(members)


def _literal_name(value: Any) -> str:
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, (str, int, float)):
        return str(value)
    raise Unsupported(f"Literal[{value!r}]")


def bounded(type_: Type, bounds: Mapping[str, float]) -> Type:
    """The same type, with bounds on each number in it."""
    if not bounds:
        return type_
    return with_leaves(type_, lambda leaf: leaf.within(bounds) if isinstance(leaf, Number) else leaf)
