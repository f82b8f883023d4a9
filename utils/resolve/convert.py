"""A scalar node into a value of its field's type. How it was written decides between the members of a union."""

from __future__ import annotations

import re
from typing import Any

from ..problems import DEFAULT, did_you_mean, printable
from ..schema.fields import HYDRA_MISSING
from ..schema.scalars import BOOLEANS, MOST_DIGITS, OutOfBounds, ScalarType
from ..schema.types import Refused, Type
from ..sources.nodes import PLAIN, QUOTED, WORD, Object, Scalar

_YAML_NULLS = ("", "~", "null", "Null", "NULL")
_YAML_BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
_PASTED_QUOTES = "\u2018\u2019\u201c\u201d\u201e"
_NAMES = ("literal", "enum", "named")
_BOOLEAN_WORDS = ("true", "True", "TRUE", "false", "False", "FALSE")


def is_null(node: Scalar) -> bool:
    """Whether this clears an Optional. An empty flag does not: it is text, or an unset shell variable."""
    if node.style == QUOTED or (node.style == WORD and not node.text):
        return False
    return node.text in _YAML_NULLS or node.text == "None"


def untyped(text: str) -> Any:
    """Unquoted text by YAML 1.2's core schema."""
    if text in _YAML_NULLS:
        return None
    if text in _YAML_BOOLEANS:
        return _YAML_BOOLEANS[text]
    if text[0] in "+-.0123456789" and len(text) <= MOST_DIGITS:
        if re.fullmatch(r"[-+]?[0-9]+", text):
            return int(text)
        if re.fullmatch(r"0o[0-7]+|0x[0-9a-fA-F]+", text):
            return int(text, 0)
        if re.fullmatch(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?", text):
            return float(text)
        if re.fullmatch(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)", text):
            return float(text.replace(".", ""))
    return text


def by_its_look(node: Scalar) -> Any:
    """A scalar's value where no type says what it is."""
    if isinstance(node, Object):
        return node.value
    if node.style == QUOTED or (node.style == WORD and not node.text):
        return node.text
    return untyped(node.text)


def convert(node: Scalar, type_: Type) -> Any:
    """The value of a scalar. Raises Refused."""
    if isinstance(node, Object):
        if node.verbatim or "any" in type_.kinds or _is_instance(node.value, type_):
            return node.value
        if not node.text:
            raise Refused(f"is not {type_.expected}")
    if isinstance(type_, ScalarType):
        return _read(node, type_)
    if type_.kind == "union":
        return _read_union(node, type_)
    if type_.kind == "any":
        return by_its_look(node)
    raise Refused(f"is not {type_.expected}")


def _is_instance(value: Any, type_: Type) -> bool:
    options = type_.only("enum", "path", "custom", "named", "opaque", "parsed")
    return any(isinstance(option, ScalarType) and option.owns(value) for option in options)


def _read(node: Scalar, type_: ScalarType) -> Any:
    if type_.kind == "none" and is_null(node):
        return None
    if node.style == PLAIN and node.text in _YAML_NULLS:
        hint = "; quote it if it is text" if type_.takes_text else ""
        raise Refused(f"is not {type_.expected}{hint}")
    if type_.kind == "parsed":
        return _read_parsed(node, type_)
    if type_.takes_text or type_.takes_data:
        return type_.read(node.text)
    if type_.kind == "literal":  # Among `Literal[1, "1", True]`, the one that the text looks like.
        look = node.text if isinstance(node, Object) else by_its_look(node)
        for value in type_.choices.values():
            if type(value) is type(look) and value == look:
                return value
    return type_.read(node.text.strip().strip(_PASTED_QUOTES))


def _read_parsed(node: Scalar, type_: Any) -> Any:
    """As in argparse, a `type=` function gets text only. A file's number or boolean is already a value."""
    if node.style == WORD or isinstance(by_its_look(node), str):
        return type_.read(node.text)
    try:
        return convert(node, type_.declared)
    except OutOfBounds:
        raise
    except Refused:
        return type_.read(node.text)


def _read_union(node: Scalar, type_: Type) -> Any:
    if "none" in type_.kinds and is_null(node) and not _is_a_choices_name(node, type_):
        return None
    refusals = []
    for option in _in_order_of_trial(node, type_):
        try:
            return convert(node, option)
        except OutOfBounds:
            raise
        except Refused as refusal:
            if option.kind != "none":
                refusals.append(refusal)
    if len(refusals) == 1 and len(type_.kinds - {"none", "opaque"}) == 1:  # It has its one member's own message.
        raise refusals[0]
    if type_.kinds <= {"none", "opaque"}:
        return convert(node, type_.only("opaque")[0])
    names = [name for option in type_.options for name in option.choices]
    raise Refused(f"is not {type_.expected}" + did_you_mean(node.text, names))


def _is_a_choices_name(node: Scalar, type_: Type) -> bool:
    """A flag cannot quote, so its `None` is the member of that name where there is one. `null` is always null."""
    return node.style == WORD and node.text != "null" and any(node.text in option.choices for option in type_.options)


def _in_order_of_trial(node: Scalar, type_: Type) -> list[Type]:
    """A union's members from the most to the least particular, so that their declared order does not matter."""
    if node.style == QUOTED:
        before_text: tuple[str, ...] = (*_NAMES, "parsed")
        after_text: tuple[str, ...] = ("any", "int", "float", "bool", "custom", "none")
    else:
        by_look = {int: ("int", "float", *_NAMES), float: ("float", "int", *_NAMES)}
        before_text = by_look.get(type(untyped(node.text)), (*_NAMES, "int", "float"))
        before_text += ("parsed", "custom")
        after_text = ("any", "none")
        # Beside text, `y` and `n` are text, and only whole words are booleans.
        if not type_.takes_text or (len(node.text) > 1 and node.text.lower() in BOOLEANS):
            before_text += ("bool",)
    groups = [*map(type_.only, before_text), type_.only("str", "path"), *map(type_.only, after_text)]
    return [option for group in groups for option in group]


def mismatch(found: str, type_: Type) -> str:
    return f"expected {type_.expected}, found {found}"


def describe(node: Scalar) -> str:
    """A scalar as a message shows it."""
    if isinstance(node, Object) and not node.text:
        return printable(repr(node.value))
    if node.style == PLAIN and node.text in _YAML_NULLS:
        return "null" if node.text else "an empty value"
    return f'"{printable(node.text)}"'


def doubtful_value(node: Scalar, type_: Type) -> str | None:
    """For a scalar that has been read as text. Quotes say that text was meant."""
    if node.text == HYDRA_MISSING and (node.style != QUOTED or node.origin is DEFAULT):
        return "??? marks a missing value for Hydra, and is taken as it is here; set it, or leave out its default"
    if node.text in _BOOLEAN_WORDS and node.style != QUOTED and "none" in type_.kinds and "any" not in type_.kinds:
        return f"{node.text} is text in this field, and any text counts as true; write null for none, or quote it"
    return None
