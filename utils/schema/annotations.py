"""From an annotation to a Type."""

from __future__ import annotations

import collections
import enum
import types
import typing
from collections import abc
from collections.abc import Callable, Iterable, Mapping
from dataclasses import InitVar
from typing import TYPE_CHECKING, Any

from .adapters import Adapter
from .scalars import BOUNDS, BUILT_IN, NONE, Number, OneOf, Opaque, is_registered, scalar_type
from .types import ANY, Codec, Type, Unresolved, union, with_leaves

if TYPE_CHECKING:
    from .sections import Section

# The class that is constructed for each kind of collection.
_LISTS: dict[Any, type] = dict.fromkeys((list, abc.Sequence, abc.MutableSequence, abc.Iterable, abc.Collection), list)
_LISTS |= {set: set, abc.Set: set, abc.MutableSet: set, frozenset: frozenset, tuple: tuple}
_LISTS |= {collections.deque: collections.deque}
_DICTS: dict[Any, type] = dict.fromkeys((dict, abc.Mapping, abc.MutableMapping), dict)
_DICTS |= {cls: cls for cls in (collections.OrderedDict, collections.defaultdict, collections.Counter)}


# Words around a type that say nothing about its values.
_WRAPPERS = ("Final", "Required", "NotRequired", "ReadOnly")


class AnnotationReader:
    """Any annotation gives a Type. What no file could hold is Opaque, so that only setting it is a problem.

    `evaluate` looks up a forward reference. `section_of` reads a class, or gives None if that has no fields.
    `variables` are what the type variables of a generic class stand for.
    """

    def __init__(
        self,
        evaluate: Callable[[str], Any],
        section_of: Callable[[Any], Section | None],
        adapter: Adapter,
        variables: Mapping[Any, Any],
    ) -> None:
        self.evaluate = evaluate
        self.section_of = section_of
        self.adapter = adapter
        self.variables = variables
        self._open: list[Any] = []  # The names that are being read.

    def read(self, hint: Any) -> Type:
        if type(hint) is type and hint in BUILT_IN:
            return BUILT_IN[hint]
        if hint is None:
            return NONE
        if hint is Any or hint is object or hint is InitVar or _name_of(hint) in _WRAPPERS:
            return ANY
        if isinstance(hint, (str, typing.ForwardRef)):
            return self._forward(hint if isinstance(hint, str) else hint.__forward_arg__)
        if isinstance(hint, InitVar):
            return self.read(hint.type)
        if isinstance(hint, typing.TypeVar):
            return self._variable(hint)
        if type(hint).__name__ == "NewType":
            return self.read(hint.__supertype__)
        if type(hint).__name__ == "TypeAliasType":
            return self._named(hint, hint.__value__)
        return self._subscripted(hint, typing.get_origin(hint) or hint, typing.get_args(hint))

    def _forward(self, text: str) -> Type:
        try:
            hint = self.evaluate(text)
        except Exception as error:  # It is the user's own expression.
            return Opaque(text, reason=f"that annotation cannot be evaluated: {error}")
        return self._named(text, hint)

    def _named(self, name: Any, hint: Any) -> Type:
        if name in self._open:  # A type that holds itself, such as that of JSON, takes anything from there on.
            return ANY
        self._open.append(name)
        try:
            return self.read(hint)
        finally:
            self._open.pop()

    def _variable(self, variable: Any) -> Type:
        if variable in self.variables:
            return self._named(variable, self.variables[variable])
        if variable.__constraints__:
            return union(map(self.read, variable.__constraints__))
        return self.read(variable.__bound__ or Any)

    def _subscripted(self, hint: Any, origin: Any, arguments: tuple[Any, ...]) -> Type:
        if origin is typing.Annotated:
            return self._annotated(arguments[0], arguments[1:])
        if _name_of(origin) == "Literal":
            return literal(arguments)
        if _name_of(origin) in _WRAPPERS:
            return self.read(arguments[0])
        if origin is typing.Union or origin is types.UnionType:
            return _text_first([self.read(argument) for argument in arguments])
        if type(origin).__name__ == "TypeAliasType":
            variables = dict(zip(origin.__type_params__, arguments, strict=False))
            return self._named(origin, with_variables(origin.__value__, variables))
        if isinstance(origin, type) and (found := self._collection(origin, arguments) or self._class(hint, origin)):
            return found
        name = str(hint).replace("typing.", "").replace("collections.abc.", "")
        if not isinstance(origin, type):
            return Opaque(name)
        return self.adapter.other_type(hint) or Opaque(name if arguments else origin.__qualname__, origin)

    def _collection(self, cls: type, arguments: tuple[Any, ...]) -> Type | None:
        # `tuple[int]` nearly always means `tuple[int, ...]`.
        if cls is tuple and len(arguments) > 1 and arguments[-1] is not ...:
            return Type("tuple", tuple, tuple(map(self.read, arguments)))
        if cls in _LISTS:
            found = Type("list", _LISTS[cls], (union(map(self.read, _without_ellipsis(arguments))),))
            found.accepted = cls
            return found
        if cls is collections.Counter:
            arguments = (arguments[0] if arguments else Any, int)
        if cls in _DICTS and len(arguments) in (0, 2):
            key, value = map(self.read, arguments or (Any, Any))
            if key.is_scalar or key is ANY:
                return Type("dict", _DICTS[cls], (key, value))
        return None

    def _class(self, hint: Any, cls: type) -> Type | None:
        is_unresolved = issubclass(cls, Unresolved)
        name = cls.__name__ if is_unresolved else f"{cls.__module__}.{cls.__name__}"
        if name.startswith("torch.") and not is_registered(cls):
            from .torch_types import torch_type

            if of_torch := torch_type(name.removeprefix("torch.")):
                return of_torch
        if is_unresolved:
            return Opaque(cls.__name__, reason="that name is not defined while the program runs")
        if found := scalar_type(cls):
            return found
        section = self.section_of(with_variables(hint, self.variables))
        return section.type if section else None

    def _annotated(self, hint: Any, notes: tuple[Any, ...]) -> Type:
        """Bounds are read by attribute, which is how the annotated-types package spells them."""
        for note in notes:
            if isinstance(note, Codec):
                return Type("coded", note)
        return bounded(
            self.read(hint),
            {name: getattr(note, name) for note in notes for name in BOUNDS if is_number(getattr(note, name, None))},
        )


def _text_first(members: list[Type]) -> Type:
    """In `str | torch.device`, "cuda" stays text, since a program with such a field converts it itself."""
    if any(member.takes_text for member in members):
        members = [Opaque(str(one), one.python) if one.gives_way_to_text else one for one in members]
    return union(members)


def is_number(value: Any) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def _name_of(form: Any) -> str:
    """The name of one of typing's special forms, whether it comes from `typing` or from `typing_extensions`."""
    if type(form).__name__.endswith("Form"):
        return getattr(form, "_name", "")
    return ""


def _without_ellipsis(arguments: tuple[Any, ...]) -> list[Any]:
    return [argument for argument in arguments if argument is not ... and argument != ()] or [Any]


def with_variables(hint: Any, variables: Mapping[Any, Any]) -> Any:
    """`Box[T]` as `Box[int]`, where `T` stands for `int`."""
    if isinstance(hint, typing.TypeVar):
        return variables.get(hint, hint)
    if typing.get_origin(hint):
        parameters = getattr(hint, "__parameters__", ())
    else:
        parameters = ()
    if parameters:
        return hint[tuple(variables.get(name, name) for name in parameters)]
    return hint


def variables_of(hint: Any, owner: type) -> dict[Any, Any]:
    """What the type variables of `owner` stand for, in a class or a subscripted class that derives from it."""
    cls = typing.get_origin(hint) or hint
    own = dict(zip(getattr(cls, "__parameters__", ()), typing.get_args(hint), strict=False))
    if cls is owner:
        return own
    for base in vars(cls).get("__orig_bases__", cls.__bases__):
        if owner in getattr(typing.get_origin(base) or base, "__mro__", ()):
            return variables_of(with_variables(base, own), owner)
    return own


def literal(values: Iterable[Any]) -> Type:
    """The type that takes just these values."""
    values = list(values)
    choices: dict[str, Any] = {}
    for value in values:
        if value is not None:
            name = _literal_name(value)
            choices[repr(value) if name in choices else name] = value
    members: list[Type] = []
    if choices:
        is_plain = all(isinstance(value, (str, int, float, enum.Enum)) for value in choices.values())
        members.append(OneOf("literal" if is_plain else "named", None, choices))
    if any(value is None for value in values):
        members.append(NONE)
    return union(members)


def _literal_name(value: Any) -> str:
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, bool):
        return str(value).lower()
    return str(value)


def bounded(type_: Type, bounds: Mapping[str, float]) -> Type:
    """The same type, with bounds on each number in it."""
    if not bounds:
        return type_
    return with_leaves(type_, lambda leaf: leaf.within(bounds) if isinstance(leaf, Number) else leaf)
