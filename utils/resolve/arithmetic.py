"""The arithmetic of `${width * 4}`. Python's parser gives the tree, and nothing in it is ever executed."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable
from typing import Any

from ..schema.types import Refused
from ..sources.placeholders import OPERAND

_LONGEST = 1000  # Characters.
_LARGEST = 10**30
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {"min": min, "max": max}
_NOT_ARITHMETIC = "is not arithmetic that runcard knows: numbers, fields, + - * / // %, brackets, min and max"


def calculate(text: str, number_at: Callable[[str], float]) -> float:
    """`number_at` gives the value of a field. Raises Refused."""
    if len(text) > _LONGEST:
        raise Refused(f"is longer than {_LONGEST:,} characters")
    paths: dict[str, str] = {}

    def as_python(match: re.Match[str]) -> str:
        """A path need not be a name in Python, as `.width` and `stages.0.steps` are not."""
        if match["number"] or match["call"]:
            return match[0]
        return paths.setdefault(match["name"], f"field_{len(paths)}")

    try:
        tree = ast.parse(re.sub(OPERAND, as_python, text).strip(), mode="eval")
        by_name = {name: path for path, name in paths.items()}
        return _value(tree.body, lambda name: number_at(by_name[name]))
    except (SyntaxError, KeyError, MemoryError, RecursionError):
        raise Refused(_NOT_ARITHMETIC) from None
    except ZeroDivisionError:
        raise Refused("divides by zero") from None


def _value(node: ast.expr, number: Callable[[str], float]) -> float:
    value: float = _step(node, number)
    if not abs(value) <= _LARGEST:  # This refuses NaN too.
        raise Refused("gives a number beyond 1e30")
    return value


def _step(node: ast.expr, number: Callable[[str], float]) -> Any:
    if isinstance(node, ast.Constant) and type(node.value) in (int, float):
        return node.value
    if isinstance(node, ast.Name):
        return number(node.id)
    if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
        return _OPERATORS[type(node.op)](_value(node.left, number), _value(node.right, number))
    if isinstance(node, ast.UnaryOp) and type(node.op) in _OPERATORS:
        return _OPERATORS[type(node.op)](_value(node.operand, number))
    if isinstance(node, ast.Call) and ast.unparse(node.func) in _FUNCTIONS and node.args and not node.keywords:
        return _FUNCTIONS[ast.unparse(node.func)]([_value(argument, number) for argument in node.args])
    raise Refused(_NOT_ARITHMETIC)
