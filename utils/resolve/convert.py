"""One scalar's text into a value of its field's type. Files, variables and flags share this table."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from typing import Any

from ..problems import did_you_mean, printable
from ..schema.types import Type
from ..sources.flags import BOOLEANS
from ..sources.nodes import PLAIN, QUOTED, WORD, Object, Scalar

# Stands for a value that could not be made, once its problems have been recorded.
FAILED: Any = object()

_MOST_DIGITS = 100
_YAML_NULLS = ("", "~", "null", "Null", "NULL")
_YAML_BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
_PASTED_QUOTES = "\u2018\u2019\u201c\u201d\u201e"
_BOUNDS = {
    "ge": (operator.ge, "at least"),
    "gt": (operator.gt, "above"),
    "le": (operator.le, "at most"),
    "lt": (operator.lt, "below"),
}


class Refused(Exception):
    """The text is no value of the type. The argument ends the sentence that starts with the text."""


class OutOfBounds(Refused):
    pass


def _float(text: str, type_: Type) -> float:
    try:
        if not text.isascii():
            raise ValueError
        value = float(text.replace(".", "") if text.lower().lstrip("+-") in (".inf", ".nan") else text)
    except ValueError:
        raise Refused("is not a number" + _number_hint(text)) from None
    if abs(value) == float("inf") and "inf" not in text.lower():
        raise Refused("is too large for a float")
    return value


def _int(text: str, type_: Type) -> int:
    if text.isascii() and len(text) <= _MOST_DIGITS:
        try:
            return int(text, 0 if text.lstrip("+-")[:2].lower() in ("0x", "0o", "0b") else 10)
        except ValueError:
            pass
        # `4096.0` and `1e3`, worked out in integers: a float would round the large ones.
        if match := re.fullmatch(r"([-+]?)(?=\.?\d)(\d+(?:_\d+)*)?(?:\.(\d*))?(?:[eE]([-+]?\d{1,2}))?", text):
            sign, whole, fraction, exponent = (part or "" for part in match.groups())
            shift = int(exponent or 0) - len(fraction)
            value, rest = divmod(int(sign + whole + fraction) * 10 ** max(shift, 0), 10 ** max(-shift, 0))
            if not rest:
                return int(value)
    raise Refused("is not a whole number" + _number_hint(text))


def _number_hint(text: str) -> str:
    if re.fullmatch(r"[-+]?\d[\d.]*([,\s'][\d.]+)+", text[:_MOST_DIGITS]):
        return "; write one number, with a point for decimals and only _ between digits"
    if "${" in text:
        return "; no field has that name"
    return "" if text.isascii() else "; it holds a character that is not ASCII"


def _bool(text: str, type_: Type) -> bool:
    if text.lower() not in BOOLEANS:
        raise Refused("is not true or false")
    return BOOLEANS[text.lower()]


def _choice(text: str, type_: Type) -> Any:
    choices = type_.choices
    if text in choices:
        return choices[text]
    spelling = text.lower().replace("-", "_")
    matches = [value for name, value in choices.items() if name.lower().replace("-", "_") == spelling]
    if len(set(map(id, matches))) == 1:
        return matches[0]
    for choice in choices.values():
        value = choice.value if type_.kind == "enum" else choice
        if type(value) in (str, int, float, bool):
            try:
                if _READERS[type(value).__name__](text, type_) == value:
                    return choice
            except Refused:
                continue
    raise Refused("is not one of " + ", ".join(choices))


def _path(text: str, type_: Type) -> Any:
    if not text:
        raise Refused("is not a path")
    return type_.python(text)


def _none(text: str, type_: Type) -> None:
    if text.lower() not in ("null", "none", "~"):
        raise Refused("is not null")


_READERS: dict[str, Callable[[str, Type], Any]] = {
    "int": _int,
    "float": _float,
    "bool": _bool,
    "str": lambda text, _: text,
    "path": _path,
    "enum": _choice,
    "literal": _choice,
    "none": _none,
}


def is_null(node: Scalar) -> bool:
    """Whether this clears an Optional. An empty flag does not: it is text, or an unset shell variable."""
    return node.style != QUOTED and node.text in (*_YAML_NULLS, "None") and (node.style == PLAIN or node.text != "")


def untyped(text: str) -> Any:
    """Bare text by YAML 1.2's core schema."""
    if text in _YAML_NULLS:
        return None
    if text in _YAML_BOOLEANS:
        return _YAML_BOOLEANS[text]
    if text[0] in "+-.0123456789" and len(text) <= _MOST_DIGITS:
        if re.fullmatch(r"[-+]?[0-9]+|0o[0-7]+|0x[0-9a-fA-F]+", text):
            return int(text, 0 if text[:2] in ("0o", "0x") else 10)
        if re.fullmatch(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?", text):
            return float(text)
        if re.fullmatch(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)", text):
            return float(text.replace(".", ""))
    return text


def convert(node: Scalar, type_: Type) -> Any:
    """The value of a scalar. Raises Refused."""
    if isinstance(node, Object):
        exact = any(
            option.kind in ("enum", "path") and isinstance(node.value, option.python) for option in type_.options
        )
        if node.verbatim or exact or "any" in type_.kinds:
            return node.value
        if not node.text:
            raise Refused(f"is not {_expected(type_)}")
    if type_.kind == "union":
        return _union(node, type_)
    if type_.kind == "any":
        return node.text if node.style == QUOTED or (node.style == WORD and not node.text) else untyped(node.text)
    if type_.kind == "none" and is_null(node):
        return None
    if not type_.is_scalar or (node.style == PLAIN and node.text in _YAML_NULLS):
        raise Refused(f"is not {_expected(type_)}" + ("; quote it if it is text" if type_.takes_text else ""))
    if type_.kind == "literal":
        written = node.text if node.style == QUOTED or not node.text else untyped(node.text)
        for value in type_.choices.values():
            if type(value) is type(written) and value == written:
                return value
    return _read(node.text if type_.takes_text else node.text.strip().strip(_PASTED_QUOTES), type_)


def _read(text: str, type_: Type) -> Any:
    value = _READERS[type_.kind](text, type_)
    for name, bound in type_.bounds.items():
        holds, words = _BOUNDS[name]
        if not holds(value, bound):
            raise OutOfBounds(f"must be {words} {bound}")
    return value


def _union(node: Scalar, type_: Type) -> Any:
    """Try the members from the most to the least particular, so that their order does not matter."""
    named = any(node.text in option.choices for option in type_.options) and node.text != "null"
    if "none" in type_.kinds and is_null(node) and not (named and node.style == WORD):
        return None
    if node.style == QUOTED:
        order = ["literal", "enum", "text", "any", "int", "float", "bool", "none"]
    else:
        looks = type(untyped(node.text)).__name__
        numbers = ["float", "int"] if looks == "float" else ["int", "float"]
        order = [*numbers, "literal", "enum"] if looks in ("int", "float") else ["literal", "enum", *numbers]
        # Beside text, only YAML's own words are booleans, and only those in `is_null` are null.
        is_bool = not type_.takes_text or (len(node.text) > 1 and node.text.lower() in BOOLEANS)
        order += [*["bool"] * is_bool, "text", "any", "none"]
    refusals = []
    for kind in order:
        for option in type_.only("str", "path") if kind == "text" else type_.only(kind):
            try:
                return convert(node, option)
            except OutOfBounds:
                raise
            except Refused as refusal:
                refusals += [refusal] * (kind != "none")
    if len(refusals) == 1 and len(type_.kinds - {"none"}) == 1:
        raise refusals[0]
    names = [name for option in type_.options for name in option.choices]
    raise Refused(f"is not {_expected(type_)}" + did_you_mean(node.text, names))


def _expected(type_: Type) -> str:
    words = {"int": "a whole number", "float": "a number", "bool": "true or false", "str": "text", "path": "a path"}
    words |= {"none": "null", "list": "a list", "tuple": "a list", "dict": "a mapping", "section": "a section"}
    found = (words.get(option.kind) or "one of " + ", ".join(option.choices) for option in type_.options)
    return " or ".join(dict.fromkeys(found))


def mismatch(found: str, type_: Type) -> str:
    return f"expected {_expected(type_)}, found {found}"


def describe(node: Scalar) -> str:
    """A scalar as a message shows it."""
    if isinstance(node, Object) and not node.text:
        return printable(repr(node.value))
    if node.style == PLAIN and node.text in _YAML_NULLS:
        return "null" if node.text else "an empty value"
    return f'"{printable(node.text)}"'
