"""The few kinds of type that every annotation is reduced to. The scalar ones are in scalars.py."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from ..problems import Origin
from ..records import Record

if TYPE_CHECKING:
    from .sections import Section

_NOUNS = {"list": "a list", "tuple": "a list", "dict": "a mapping", "section": "a section"}


class Refused(Exception):
    """A text is no value of a type. The argument ends a sentence that starts with the text."""


class UnresolvedType(type):
    """`torch.dtype` and `Tensor[int]` can be evaluated without torch."""

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return UnresolvedType(f"{cls.__name__}.{name}", (Unresolved,), {})

    def __getitem__(cls, arguments: Any) -> Any:
        return cls


class Unresolved(metaclass=UnresolvedType):
    """Stands for a name that is only imported for type checkers, so that the rest of a union still works."""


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


class Preset(Record):
    """A variant with a name. `source` is a class, a partial of one, an instance, or a function that makes one."""

    section: Section
    source: Any


class Type:
    """A "list", "tuple" (of fixed length), "dict", "union" or "section"; "any"; or "coded", which has a Codec.

    `python` is the class to construct, or the Codec. `members` are the types of the elements, of a dict's keys and
    values, or of a union's members. `options` are a union's members, and for any other type the type itself.
    """

    is_scalar = False
    choices: Mapping[str, Any] = {}
    bounds: Mapping[str, float] = {}
    has_own_notation = False  # A value's class does not say how it is written here.
    takes_data = False  # A scalar type that may also be written as a list or a mapping.
    gives_way_to_text = False  # In a union with text, no text is read as this type.
    accepted: Any = None  # Of a list: the class that its annotation names, which may be an abstract one.
    lengths: tuple[int, int | None] = (0, None)  # The least and the most elements of a list.
    presets: Mapping[str, Preset] = {}  # Of a union: its variants by name, each with defaults of its own.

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
            self.has_own_notation = any(member.has_own_notation for member in members)
            self.takes_data = any(member.takes_data for member in members)
        self.kinds = frozenset(option.kind for option in self.options)
        self.sections: tuple[Section, ...] = tuple(option.section for option in self.options if option.section)
        self.chosen_by_keys = self.sections  # The variants that need not be named.
        self.holds_sections: bool = section is not None or any(member.holds_sections for member in members)

    def only(self, *kinds: str) -> list[Type]:
        return [option for option in self.options if option.kind in kinds]

    def lists(self) -> list[Type]:
        """The members that take a list."""
        return self.only("list", "tuple") or [ANY_LIST for _ in self.only("any")]

    def dicts(self) -> list[Type]:
        """The members that take a mapping of any keys."""
        return self.only("dict") or [ANY_DICT for _ in self.only("any")]

    def positional_section(self) -> Section | None:
        """The variant whose fields a list gives in order, as a NamedTuple's."""
        return next((section for section in self.sections if section.adapter.takes_lists), None)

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
        if index < len(self.members):
            return self.members[index]
        return ANY

    @property
    def has_variants(self) -> bool:
        return len(self.sections) > 1 or bool(self.presets)

    @property
    def takes_text(self) -> bool:
        return "str" in self.kinds or "path" in self.kinds

    @property
    def takes_list(self) -> bool:
        return "list" in self.kinds or "tuple" in self.kinds

    @property
    def takes_scalar(self) -> bool:
        """Whether it takes a single value other than null."""
        return any(option.is_scalar and option.kind not in ("none", "opaque") for option in self.options)

    @property
    def expected(self) -> str:
        """What a message says that it takes."""
        if self.kind == "union":
            writable = [option for option in self.options if option.kind != "opaque"] or self.options
            return " or ".join(dict.fromkeys(option.expected for option in writable))
        return _NOUNS.get(self.kind, "any value")

    def __str__(self) -> str:
        members = [str(member) for member in self.members]
        if self.presets:
            return "{" + ",".join(self.presets) + "}"
        if self.kind == "union":
            return "|".join(members)
        if self.section:
            return self.section.name
        if members:
            return f"{self.kind}[{','.join(members)}]"
        if self.kind == "coded":
            return "any"
        return self.kind


ANY = Type("any")
ANY_LIST = Type("list", list, (ANY,))
ANY_DICT = Type("dict", dict, (ANY, ANY))


def union(members: Iterable[Type]) -> Type:
    options = tuple(dict.fromkeys(option for member in members for option in member.options))
    if len(options) == 1:
        return options[0]
    return Type("union", members=options)


def with_leaves(type_: Type, change: Callable[[Type], Type]) -> Type:
    """The same type with each leaf changed. A dict's keys stay as they are."""
    if not type_.members:
        return change(type_)
    if type_.kind == "dict":
        key, value = type_.members
        return Type("dict", type_.python, (key, with_leaves(value, change)))
    members = tuple(with_leaves(member, change) for member in type_.members)
    if type_.kind == "union":
        return union(members)
    changed = Type(type_.kind, type_.python, members)
    changed.accepted = type_.accepted
    return changed
