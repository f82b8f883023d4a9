"""The few kinds of type that every annotation is reduced to. The scalar ones are in scalars.py."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from ..problems import Origin

if TYPE_CHECKING:
    from .sections import Section

_NOUNS = {"list": "a list", "tuple": "a list", "dict": "a mapping", "section": "a section"}


class Refused(Exception):
    """A text is no value of a type. The argument ends a sentence that starts with the text."""


class Codec:
    """In `Annotated[Any, Codec(...)]`: a value with a notation of its own, which a layer replaces whole.

    `read` and `write` turn plain data into the value and back. `parse` reads the notation itself, from a flag.
    """

    def __init__(
        self, read: Callable[[Any], Any], write: Callable[[Any], Any], parse: Callable[[str, Origin], Any]
    ) -> None:
        self.read = read
        self.write = write
        self.parse = parse


class Type:
    """A "list", "tuple" (of fixed length), "dict", "union" or "section"; "any"; or "coded", which has a Codec.

    `python` is the class to construct, or the Codec. `members` are the types of the elements, of a dict's keys and
    values, or of a union's members. `options` are a union's members, and for any other type the type itself.
    """

    is_scalar = False
    choices: Mapping[str, Any] = {}
    bounds: Mapping[str, float] = {}

    def __init__(
        self, kind: str, python: Any = None, members: tuple[Type, ...] = (), section: Section | None = None
    ) -> None:
        self.kind = kind
        self.python = python
        self.members = members
        self.section = section
        self.options: tuple[Type, ...] = (self,)
        if kind == "union":
            self.options = members
            self.is_scalar = all(member.is_scalar for member in members)
        self.kinds = frozenset(option.kind for option in self.options)
        self.sections = tuple(option.section for option in self.options if option.section)
        self.holds_sections: bool = section is not None or any(member.holds_sections for member in members)

    def only(self, *kinds: str) -> list[Type]:
        return [option for option in self.options if option.kind in kinds]

    def lists(self) -> list[Type]:
        """The members that take a list."""
        return self.only("list", "tuple") or [ANY_LIST for _ in self.only("any")]

    def dicts(self) -> list[Type]:
        """The members that take a mapping of any keys."""
        return self.only("dict") or [ANY_DICT for _ in self.only("any")]

    def as_list(self) -> Type:
        """The first member that takes a list, or a list of anything."""
        return (self.lists() or [ANY_LIST])[0]

    def dict_value(self) -> Type:
        """The type of the values, in the first member that takes a mapping."""
        return (self.dicts() or [ANY_DICT])[0].members[1]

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

    @property
    def takes_scalar(self) -> bool:
        """Whether it takes a single value other than null."""
        return any(option.is_scalar and option.kind != "none" for option in self.options)

    @property
    def expected(self) -> str:
        """What a message says that it takes."""
        if self.kind == "union":
            return " or ".join(dict.fromkeys(option.expected for option in self.options))
        return _NOUNS.get(self.kind, "any value")

    def __str__(self) -> str:
        members = [str(member) for member in self.members]
        if self.kind == "union":
            return "|".join(members)
        if self.section:
            return self.section.name
        if members:
            return f"{self.kind}[{','.join(members)}]"
        return "any" if self.kind == "coded" else self.kind


ANY = Type("any")
ANY_LIST = Type("list", list, (ANY,))
ANY_DICT = Type("dict", dict, (ANY, ANY))


def union(members: Iterable[Type]) -> Type:
    options = tuple(dict.fromkeys(option for member in members for option in member.options))
    return options[0] if len(options) == 1 else Type("union", members=options)


def with_leaves(type_: Type, change: Callable[[Type], Type]) -> Type:
    """The same type with each leaf changed. A dict's keys stay as they are."""
    if not type_.members:
        return change(type_)
    if type_.kind == "dict":
        key, value = type_.members
        return Type("dict", type_.python, (key, with_leaves(value, change)))
    members = tuple(with_leaves(member, change) for member in type_.members)
    return union(members) if type_.kind == "union" else Type(type_.kind, type_.python, members)
