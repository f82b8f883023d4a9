"""Annotations, reduced to a few kinds of type."""

from __future__ import annotations

import collections
import enum
import sys
import types
from collections import abc
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .sections import Section

BOUNDS = ("ge", "gt", "le", "lt")
SCALAR_KINDS = frozenset({"int", "float", "bool", "str", "path", "enum", "literal", "none"})


class Unsupported(Exception):
    """An annotation that no file or flag can give a value for."""


class Codec:
    """In `Annotated[Any, Codec(...)]`: a value with a notation of its own, which a layer replaces whole."""

    def __init__(self, read: Callable[[Any], Any], write: Callable[[Any], Any]) -> None:
        self.read = read
        self.write = write


class Type:
    """One of the scalar kinds, or "any", "coded", "list", "tuple" (of fixed length), "dict", "union" or "section".

    `python` is the class to construct (the Codec, for "coded"). `members` are the item types, a dict's key and value
    types, or a union's members. `choices` maps what is written to the value, for "enum" and "literal".
    """

    def __init__(
        self,
        kind: str,
        python: Any = None,
        members: tuple[Type, ...] = (),
        choices: Mapping[str, Any] | None = None,
        bounds: Mapping[str, float] | None = None,
        section: Section | None = None,
    ) -> None:
        self.kind = kind
        self.python = python
        self.members = members
        self.choices = choices or {}
        self.bounds = bounds or {}
        self.section = section
        self.options: tuple[Type, ...] = members if kind == "union" else (self,)
        self.kinds = frozenset(option.kind for option in self.options)
        self.sections = tuple(option.section for option in self.options if option.section)
        self.is_scalar = self.kinds <= SCALAR_KINDS
        self.holds_sections: bool = section is not None or any(member.holds_sections for member in members)

    def only(self, *kinds: str) -> list[Type]:
        return [option for option in self.options if option.kind in kinds]

    def as_list(self) -> Type:
        """The member that takes a list, or a list of anything."""
        return (self.only("list", "tuple") or [UNTYPED["list"]])[0]

    def dict_value(self) -> Type:
        """The type of the values, in the member that takes a mapping."""
        return (self.only("dict") or [UNTYPED["dict"]])[0].members[1]

    def item(self, index: int) -> Type:
        """The type of one element of a list or a tuple."""
        if self.kind == "list":
            return self.members[0]
        return self.members[index] if index < len(self.members) else ANY

    @property
    def takes_text(self) -> bool:
        return "str" in self.kinds or "path" in self.kinds

    @property
    def takes_list(self) -> bool:
        return "list" in self.kinds or "tuple" in self.kinds

    def __str__(self) -> str:
        members = [str(member) for member in self.members]
        if self.kind == "union":
            return "|".join(members)
        if self.choices:
            return "{" + ",".join(self.choices) + "}"
        if self.section:
            return self.section.name
        if members:
            return f"{self.kind}[{','.join(members)}]"
        return {"none": "null", "coded": "any"}.get(self.kind, self.kind)


ANY = Type("any")
NONE = Type("none")
UNTYPED = {"list": Type("list", list, (ANY,)), "dict": Type("dict", dict, (ANY, ANY))}

_PLAIN: dict[Any, Type] = {cls: Type(cls.__name__, cls) for cls in (int, float, bool, str)}
_PLAIN |= {None: NONE, type(None): NONE, object: ANY}
_LISTS: dict[Any, type] = {list: list, abc.Sequence: list, abc.MutableSequence: list, abc.Iterable: list}
_LISTS |= {abc.Collection: list, set: set, abc.Set: set, abc.MutableSet: set, frozenset: frozenset}
_DICTS: dict[Any, type] = {dict: dict, abc.Mapping: dict, abc.MutableMapping: dict}
_DICTS |= {collections.OrderedDict: collections.OrderedDict}


def type_of(annotation: Any, evaluate: Callable[[str], Any], section_of: Callable[[type], Section]) -> Type:
    """Reduce an annotation. `evaluate` looks up forward references."""
    if type(annotation) is type and (annotation in _PLAIN or hasattr(annotation, "__dataclass_fields__")):
        return _PLAIN.get(annotation) or _of_class(annotation, section_of)
    import typing

    def reduce(hint: Any) -> Type:
        if isinstance(hint, (str, typing.ForwardRef)):
            return reduce(evaluate(hint if isinstance(hint, str) else hint.__forward_arg__))
        if hint is typing.Any:
            return ANY
        origin, arguments = typing.get_origin(hint), typing.get_args(hint)
        if origin is typing.Annotated:
            return _annotated(arguments[1:], lambda: reduce(arguments[0]))
        if origin is typing.Literal:
            return literal(arguments)
        if origin is typing.Final:
            return reduce(arguments[0])
        if origin is typing.Union or origin is types.UnionType:
            return union([reduce(argument) for argument in arguments])
        if hasattr(hint, "__supertype__"):  # NewType
            return reduce(hint.__supertype__)
        if type(hint).__name__ == "TypeAliasType":
            return reduce(hint.__value__)
        cls = origin or hint
        if cls is tuple and arguments and arguments[-1] is not ...:
            return Type("tuple", tuple, tuple(map(reduce, arguments)))
        if cls is tuple or (isinstance(cls, type) and cls in _LISTS):
            return Type("list", _LISTS.get(cls, tuple), (reduce(arguments[0]) if arguments else ANY,))
        if isinstance(cls, type) and cls in _DICTS and len(arguments) in (0, 2):
            key, value = map(reduce, arguments or (object, object))
            if key.is_scalar or key is ANY:
                return Type("dict", _DICTS[cls], (key, value))
        return _of_class(hint, section_of)

    return reduce(annotation)


def _of_class(hint: Any, section_of: Callable[[type], Section]) -> Type:
    if isinstance(hint, abc.Hashable) and hint in _PLAIN:
        return _PLAIN[hint]
    if isinstance(hint, type) and not isinstance(hint, types.GenericAlias):
        if hasattr(hint, "__dataclass_fields__"):
            return Type("section", hint, section=section_of(hint))
        if issubclass(hint, enum.Enum):
            return Type("enum", hint, choices=dict(hint.__members__))
        if is_path_class(hint):
            return Type("path", hint)
        raise Unsupported(hint.__qualname__)
    raise Unsupported(str(hint).replace("typing.", ""))


def _annotated(notes: tuple[Any, ...], inner: Callable[[], Type]) -> Type:
    """Bounds are read by attribute, which is how the annotated-types package spells them."""
    for note in notes:
        if isinstance(note, Codec):
            return Type("coded", note)
    found = ((name, getattr(note, name, None)) for note in notes for name in BOUNDS)
    return bounded(inner(), {name: bound for name, bound in found if isinstance(bound, (int, float))})


def is_path_class(cls: type) -> bool:
    # A schema that uses paths has imported pathlib; the others need not wait for it.
    return "pathlib" in sys.modules and issubclass(cls, sys.modules["pathlib"].PurePath)


def literal(values: abc.Iterable[Any]) -> Type:
    members = []
    choices: dict[str, Any] = {}
    for value in values:
        if value is None:
            members.append(NONE)
        elif isinstance(value, enum.Enum):
            choices[value.name] = value
        elif isinstance(value, (str, int, float)):
            text = str(value).lower() if isinstance(value, bool) else str(value)
            choices[repr(value) if text in choices else text] = value
        else:
            raise Unsupported(f"Literal[{value!r}]")
    return union([Type("literal", choices=choices), *members] if choices else members)


def union(members: list[Type]) -> Type:
    options = tuple(dict.fromkeys(option for member in members for option in member.options))
    return options[0] if len(options) == 1 else Type("union", members=options)


def with_leaves(type_: Type, change: Callable[[Type], Type]) -> Type:
    """The same type with each leaf changed. A dict's keys stay as they are."""
    if not type_.members:
        return change(type_)
    kept = type_.members[:1] if type_.kind == "dict" else ()
    members = (*kept, *(with_leaves(member, change) for member in type_.members[len(kept) :]))
    return union(list(members)) if type_.kind == "union" else Type(type_.kind, type_.python, members)


def bounded(type_: Type, bounds: Mapping[str, float]) -> Type:
    def bound(leaf: Type) -> Type:
        return Type(leaf.kind, leaf.python, bounds={**leaf.bounds, **bounds}) if leaf.kind in ("int", "float") else leaf

    return with_leaves(type_, bound) if bounds else type_
