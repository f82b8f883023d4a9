"""Python's operators, built-in functions and methods, on values that are known. None of them can grow without bound."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable
from typing import Any

from .imports import External
from .run import Imitations
from .values import (
    MOST_ELEMENTS,
    OPAQUE,
    SCALARS,
    Call,
    Generic,
    Method,
    Model,
    Opaque,
    Words,
    either,
    elements_of,
    is_plain,
    lose,
)

_LARGEST_NUMBER = 2**64
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda left, right: left in right,
    ast.NotIn: lambda left, right: left not in right,
}
_TEXT_METHODS = frozenset({
    "lower", "upper", "strip", "lstrip", "rstrip", "replace", "split", "startswith", "endswith", "format", "join",
    "removeprefix", "removesuffix",
})  # fmt: skip
_LONGEST_PIECE = 500  # Characters. Only names of flags are of interest, so longer texts need not be worked on.
_WIDE_OR_DEEP_FORMAT = re.compile(r"\d{3}|\{[^}]*[.\[{]|\*")
_CHANGES_A_LIST = ("append", "extend", "insert", "remove", "pop", "clear")


def _tried(function: Callable[..., Any], *arguments: Any) -> Any:
    """Apply one of Python's own functions to plain data."""
    try:
        result = function(*arguments)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        return OPAQUE
    if isinstance(result, (str, list, tuple, dict)) and len(result) > MOST_ELEMENTS:
        return OPAQUE
    if isinstance(result, int) and abs(result) > _LARGEST_NUMBER:
        return OPAQUE
    return result


def binary(kind: ast.operator, left: Any, right: Any) -> Any:
    is_annotation = any(isinstance(one, Model) and not isinstance(one, Opaque) for one in (left, right))
    if isinstance(kind, ast.BitOr) and is_annotation:
        return Generic("Union", [left, right])
    if isinstance(kind, ast.BitOr) and isinstance(left, dict) and isinstance(right, dict):
        return left | right
    if isinstance(kind, ast.Add) and isinstance(left, (str, list, tuple)) and type(left) is type(right):
        return _tried(operator.add, left, right)
    if isinstance(kind, ast.Mod) and isinstance(left, str) and is_plain(right):
        return _formatted(operator.mod, left, right)
    if type(kind) in _ARITHMETIC and isinstance(left, (int, float)) and isinstance(right, (int, float)):
        return _tried(_ARITHMETIC[type(kind)], left, right)
    lose([left, right])
    return OPAQUE


def _formatted(function: Callable[..., Any], text: str, *arguments: Any) -> Any:
    if len(text) > _LONGEST_PIECE or _WIDE_OR_DEEP_FORMAT.search(text):
        return OPAQUE
    return _tried(function, text, *arguments)


def compared(kind: ast.cmpop, left: Any, right: Any) -> Any:
    if isinstance(kind, (ast.Is, ast.IsNot)):
        is_same = _is_same(left, right)
        return is_same if is_same is OPAQUE else is_same == isinstance(kind, ast.Is)
    if isinstance(kind, (ast.Eq, ast.NotEq)) and _are_built_in(left, right):
        return (left.name == right.name) == isinstance(kind, ast.Eq)
    if isinstance(right, dict):
        right = list(right) if isinstance(kind, (ast.In, ast.NotIn)) else right
    if is_plain(left) and is_plain(right):
        return _tried(_COMPARISONS[type(kind)], left, right)
    return OPAQUE


def _are_built_in(*values: Any) -> bool:
    return all(isinstance(value, External) and value.name.startswith("builtins.") for value in values)


def _is_same(left: Any, right: Any) -> Any:
    if _are_built_in(left, right):
        return left.name == right.name
    if right is not None and not isinstance(right, bool):
        return OPAQUE
    if isinstance(left, (Opaque, External)) and not _are_built_in(left):
        return OPAQUE
    return left is right


def item_of(collection: Any, index: Any) -> Any:
    if isinstance(collection, External):
        if collection.name == "sys.argv":
            return Words() if index == slice(1, None) else OPAQUE
        return Generic(collection.last_name, list(index) if isinstance(index, tuple) else [index])
    if isinstance(collection, list) and any(element is OPAQUE for element in collection):
        index = OPAQUE  # The positions are not known.
    if isinstance(collection, (str, list, tuple, dict)) and isinstance(index, (*SCALARS, slice)):
        return _tried(operator.getitem, collection, index)
    lose(collection)
    return OPAQUE


def set_item(collection: Any, index: Any, value: Any, *, is_conditional: bool) -> None:
    if isinstance(collection, External) and collection.name == "sys.argv":
        collection.run.why_words_differ = "it changes sys.argv"
    elif isinstance(collection, dict) and isinstance(index, SCALARS):
        collection[index] = either(collection.get(index, OPAQUE), value) if is_conditional else value
    else:
        forget(collection)
        lose(value)


def forget(collection: Any) -> None:
    """Note that a list or a dict has changed in a way that is not known."""
    if isinstance(collection, (list, dict)):
        lose(collection)
        collection.clear()
        may_grow(collection)


def may_grow(collection: Any) -> None:
    """Note that a list or a dict may have more elements than are known."""
    if isinstance(collection, list):
        collection.append(OPAQUE)
    elif isinstance(collection, dict):
        collection[OPAQUE] = OPAQUE


def attribute_of(value: Any, name: str) -> Any:
    if isinstance(value, External) and value.name == "sys.argv" and name in _CHANGES_A_LIST:
        value.run.why_words_differ = "it changes sys.argv"
    if isinstance(value, Model):
        return value.attribute(name)
    if isinstance(value, str) and name in _TEXT_METHODS:
        return Method(lambda call: _text_method(value, name, call))
    if isinstance(value, dict):
        return Method(lambda call: _dict_method(value, name, call))
    if isinstance(value, list):
        return Method(lambda call: _list_method(value, name, call))
    return OPAQUE


def _text_method(text: str, name: str, call: Call) -> Any:
    given = [*call.arguments, *call.keywords.values()]
    if call.has_more or not is_plain(given) or len(text) > _LONGEST_PIECE:
        return OPAQUE
    if name == "format":
        return _formatted(lambda _: text.format(*call.arguments, **call.keywords), text)
    return _tried(lambda: getattr(text, name)(*call.arguments, **call.keywords))


def _dict_method(mapping: dict[Any, Any], name: str, call: Call) -> Any:
    key, is_conditional = call.get(0, "key"), call.run.open_conditions > 0
    if name in ("keys", "values", "items"):
        return list(getattr(mapping, name)())
    if name == "copy":
        return dict(mapping)
    if name in ("get", "pop", "setdefault") and isinstance(key, SCALARS):
        value = mapping.get(key, OPAQUE if OPAQUE in mapping else call.get(1, "default"))
        if name == "setdefault":
            set_item(mapping, key, value, is_conditional=is_conditional)
        elif name == "pop" and key in mapping:
            del mapping[key]
            if is_conditional:
                mapping[key] = OPAQUE
        return value
    if name == "update" and isinstance(other := _dict(call), dict):
        for key, value in other.items():
            set_item(mapping, key, value, is_conditional=is_conditional)
    elif name != "get":
        forget(mapping)
        call.not_followed()
    return OPAQUE


def _list_method(items: list[Any], name: str, call: Call) -> Any:
    if name == "copy":
        return list(items)
    added = None
    if name in ("append", "add"):
        added = list(call.arguments)
    elif name in ("extend", "update"):
        added = elements_of(call.get(0, "iterable"))
    if added is not None and len(items) < MOST_ELEMENTS:
        items += added
        if call.run.open_conditions:
            may_grow(items)
    elif name not in ("index", "count", "sort"):
        forget(items)
        call.not_followed()
    return OPAQUE


def _list(call: Call) -> Any:
    first = call.get(0, "iterable", [])
    if isinstance(first, Words):
        return first
    elements = elements_of(first)
    return OPAQUE if elements is None else elements


def _dict(call: Call) -> Any:
    first = call.get(0, "", {})
    if isinstance(first, dict) and not call.has_more:
        return {**first, **call.keywords}
    call.not_followed()
    return OPAQUE


def _range(call: Call) -> Any:
    if not is_plain(list(call.arguments)):
        return OPAQUE
    return _tried(lambda: list(range(*call.arguments)[: MOST_ELEMENTS + 1]))


def _zip(call: Call) -> Any:
    columns = [elements_of(argument) for argument in call.arguments]
    known = [column for column in columns if column is not None and not any(one is OPAQUE for one in column)]
    if len(known) < len(columns) or call.has_more:
        call.not_followed()
        return OPAQUE
    return list(zip(*known, strict=False))


def _enumerate(call: Call) -> Any:
    elements, start = elements_of(call.get(0, "iterable")), call.get(1, "start", 0)
    if elements is None or not isinstance(start, int):
        return OPAQUE
    return [OPAQUE if element is OPAQUE else (index, element) for index, element in enumerate(elements, start)]


def _on_plain_data(function: Callable[..., Any]) -> Callable[[Call], Any]:
    def imitation(call: Call) -> Any:
        if len(call.arguments) == 1 and not call.keywords and is_plain(call.arguments[0]):
            return _tried(function, call.arguments[0])
        return OPAQUE

    return imitation


def _type(call: Call) -> Any:
    value = call.get(0, "")
    if isinstance(value, SCALARS) and len(call.arguments) == 1:
        return External(call.run, f"builtins.{type(value).__name__}")
    return OPAQUE


def _is_instance(call: Call) -> Any:
    value, classes = call.get(0, ""), call.get(1, "")
    classes = classes if isinstance(classes, tuple) else (classes,)
    if not isinstance(value, SCALARS) or not _are_built_in(*classes):
        return OPAQUE
    return any(cls.last_name == base.__name__ for cls in classes for base in type(value).__mro__)


def _get_attribute(call: Call) -> Any:
    if isinstance(name := call.get(1, ""), str) and len(call.arguments) == 2:
        return attribute_of(call.arguments[0], name)
    call.not_followed()
    return OPAQUE


def _partial(call: Call) -> Any:
    function, *arguments = call.arguments or [OPAQUE]
    if not isinstance(function, Model):
        return OPAQUE

    def imitation(later: Call) -> Any:
        return function.call(
            later._replace(
                arguments=[*arguments, *later.arguments],
                keywords={**call.keywords, **later.keywords},
                has_more=call.has_more or later.has_more,
            )
        )

    return Method(imitation, function)


def _runs_any_code(call: Call) -> Any:
    call.run.why_words_differ = f"it runs code from a text ({call.origin})"
    return OPAQUE


BUILT_IN: Imitations = {
    **{f"builtins.{name}": _list for name in ("list", "tuple", "set", "frozenset")},
    **{f"builtins.{function.__name__}": _on_plain_data(function) for function in (len, int, float, bool, sorted)},
    "builtins.str": _on_plain_data(lambda value: str(value) if isinstance(value, SCALARS) else OPAQUE),
    "builtins.reversed": lambda call: item_of(_list(call), slice(None, None, -1)),
    "builtins.dict": _dict,
    "builtins.range": _range,
    "builtins.zip": _zip,
    "builtins.enumerate": _enumerate,
    "builtins.type": _type,
    "builtins.isinstance": _is_instance,
    "builtins.getattr": _get_attribute,
    "builtins.print": lambda call: None,
    "builtins.exec": _runs_any_code,
    "functools.partial": _partial,
    "functools.wraps": lambda call: Method(lambda inner: inner.get(0, "")),
    "typing.cast": lambda call: call.get(1, "val"),
}
