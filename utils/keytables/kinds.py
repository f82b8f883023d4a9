"""The types in a key table: `int(ge=1) | None`, `list[str]`, `dict[float]`, `{'a', 'b'}` or the name of a group."""

from __future__ import annotations

import ast
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

_NOUNS = {
    "any": "any value",
    "null": "null",
    "bool": "true or false",
    "int": "an integer",
    "float": "a number",
    "size": "an integer, or a size such as 32k",
    "str": "text",
    "list": "a list",
    "dict": "a mapping",
    "group": "a section",
}
_MOST_CHOICES = 12


class Kind(NamedTuple):
    """One member of a type. `name` is "choice", or one of those above."""

    name: str
    inner: tuple[Kind, ...] = ()  # Of a list's elements, or of a dict's values.
    choices: tuple[Any, ...] = ()
    any_case: bool = False  # The choices may be written in upper or lower case.
    bounds: Mapping[str, float] = {}
    group: str = ""


Kinds = tuple[Kind, ...]
ANYTHING = (Kind("any"),)


@functools.cache
def kinds_of(text: str) -> Kinds:
    return _read(ast.parse(text, mode="eval").body)


def _read(node: ast.expr) -> Kinds:
    if isinstance(node, ast.BinOp):
        return (*_read(node.left), *_read(node.right))
    if isinstance(node, ast.Constant):
        return (Kind("null"),)
    if isinstance(node, ast.Set):
        return (Kind("choice", choices=tuple(map(ast.literal_eval, node.elts))),)
    if isinstance(node, ast.Subscript):
        return (_read(node.value)[0]._replace(inner=_read(node.slice)),)
    if isinstance(node, ast.Call) and node.args:  # It is `any_case({...})`.
        return (_read(node.args[0])[0]._replace(any_case=True),)
    if isinstance(node, ast.Call):
        bounds = {str(bound.arg): ast.literal_eval(bound.value) for bound in node.keywords}
        return (_read(node.func)[0]._replace(bounds=bounds),)
    assert isinstance(node, ast.Name)
    if node.id in _NOUNS:
        return (Kind(node.id, ANYTHING),)
    return (Kind("group", group=node.id),)


def only(kinds: Kinds, *names: str) -> list[Kind]:
    return [kind for kind in kinds if kind.name in names]


def choices_in(kinds: Kinds) -> list[Any]:
    return [choice for kind in kinds for choice in kind.choices]


def expected(kinds: Kinds) -> str:
    """What a message says that a key takes."""
    nouns = [_NOUNS[kind.name] for kind in kinds if kind.name not in ("choice", "null")]
    choices = [str(choice) for choice in choices_in(kinds)]
    if len(choices) > _MOST_CHOICES:
        nouns.append(f"one of its {len(choices)} choices")
    elif len(choices) > 1:
        nouns.append(f"one of {', '.join(choices)}")
    else:
        nouns += choices
    return " or ".join(dict.fromkeys(nouns)) or "null"


def spelt_as_listed(value: Any, kinds: Kinds) -> Any:
    """A choice that may be in any case, as the table spells it."""
    for kind in kinds if isinstance(value, str) else ():
        for choice in kind.choices if kind.any_case else ():
            if str(choice).lower() == value.lower():
                return choice
    return value
