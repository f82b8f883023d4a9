"""Reads the text of a type in a key table: `int(ge=1) | None`, `list[str]`, `{'a', 'b'}` or the name of a group."""

from __future__ import annotations

import ast
import functools
from collections.abc import Mapping
from typing import Any

from ..schema.annotations import bounded, literal
from ..schema.scalars import BUILT_IN, NONE, TEXT, Integer, OneOf
from ..schema.types import ANY, ANY_LIST, Type, union

_MOST_CHOICES = 12


class Size(Integer):
    """An integer that may also be written with a suffix, as in `32k`."""

    noun = "an integer, or a size such as 32k"

    def __init__(self, python: type, bounds: Mapping[str, float]) -> None:
        super().__init__(python, bounds)
        self.kind = "size"
        self.kinds = frozenset({self.kind})


class AnyCaseChoices(OneOf):
    """Choices that the framework takes in upper or lower case."""


class GroupName(Type):
    """A section whose keys are those of a group in the same table. The group is only looked up if a file uses it."""

    def __init__(self, name: str) -> None:
        super().__init__("section")
        self.name = name


_NAMED_TYPES: dict[str, Type] = {
    "any": ANY,
    "bool": BUILT_IN[bool],
    "int": BUILT_IN[int],
    "float": BUILT_IN[float],
    "size": Size(int, {}),
    "str": TEXT,
    "list": ANY_LIST,
    "dict": Type("dict", dict, (TEXT, ANY)),
}


@functools.cache
def parse_type(text: str) -> Type:
    """Return the type that the second column of a table's row describes."""
    return _type_of(ast.parse(text, mode="eval").body)


def _type_of(node: ast.expr) -> Type:
    if isinstance(node, ast.BinOp):
        return union([_type_of(node.left), _type_of(node.right)])
    if isinstance(node, ast.Constant):
        return NONE
    if isinstance(node, ast.Set):
        return literal(map(ast.literal_eval, node.elts))
    if isinstance(node, ast.Subscript):
        return holding(_type_of(node.value), _type_of(node.slice))
    if isinstance(node, ast.Call) and node.args:  # It is `any_case({...})`.
        return AnyCaseChoices("literal", None, _type_of(node.args[0]).choices)
    if isinstance(node, ast.Call):
        bounds = {str(bound.arg): ast.literal_eval(bound.value) for bound in node.keywords}
        return bounded(_type_of(node.func), bounds)
    assert isinstance(node, ast.Name)
    return _NAMED_TYPES.get(node.id) or GroupName(node.id)


def holding(collection: Type, inner: Type) -> Type:
    """Return a list's type with other elements, or a dict's type with other values."""
    return Type(collection.kind, collection.python, (*collection.members[:-1], inner))


def inner_type(type_: Type, collection: str) -> Type | None:
    """Return the type of the elements of a "list" or of the values of a "dict", or None if the type takes none."""
    inner = []
    for option in type_.options:
        if option.kind == collection:
            inner.append(option.members[-1])
        elif option is ANY:
            inner.append(ANY)
    if not inner:
        return None
    return union(inner)


def choices_in(type_: Type) -> list[Any]:
    """Return the values that a type lists, in the table's order."""
    return [choice for option in type_.options for choice in option.choices.values()]


def expected(type_: Type) -> str:
    """Return what a message says that a key takes. Null is left out, and a long list of choices is only counted."""
    nouns = []
    for option in type_.options:
        if option.kind == "int":  # Most frameworks refuse `1e3`, which runcard calls a whole number.
            nouns.append("an integer")
        elif option.kind not in ("literal", "none"):
            nouns.append(option.expected)
    choices = list(dict.fromkeys(map(str, choices_in(type_))))
    if len(choices) > _MOST_CHOICES:
        nouns.append(f"one of its {len(choices)} choices")
    elif len(choices) > 1:
        nouns.append(f"one of {', '.join(choices)}")
    else:
        nouns += choices
    return " or ".join(dict.fromkeys(nouns)) or NONE.expected


def spelt_as_listed(value: Any, type_: Type) -> Any:
    """Return a choice that may be written in any case as the table spells it, and any other value as it is."""
    if not isinstance(value, str):
        return value
    for option in type_.options:
        if isinstance(option, AnyCaseChoices):
            for choice in option.choices.values():
                if str(choice).lower() == value.lower():
                    return choice
    return value
