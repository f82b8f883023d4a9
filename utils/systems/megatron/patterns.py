"""The three small notations of Megatron's flags. Each gives None for a text that is not in its notation."""

from __future__ import annotations

import ast
import re

_MOST_LAYERS = 10_000


def each_layer(text: str) -> int | list[int] | None:
    """A period such as `2`, or a list with a number for each layer, such as `([0]*3+[1]*58)`."""
    if re.fullmatch(r"-?\d{1,9}", text):
        return int(text)
    if "[" not in text or len(text) > _MOST_LAYERS or not re.fullmatch(r"[\d,\[\]()+*]+", text):
        return None
    try:
        found = _evaluated(ast.parse(text, mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return found if isinstance(found, list) else None


def _evaluated(node: ast.expr) -> int | list[int]:
    if isinstance(node, ast.Constant) and type(node.value) is int and node.value <= _MOST_LAYERS:
        return node.value
    if isinstance(node, ast.List):
        numbers = [number for number in map(_evaluated, node.elts) if isinstance(number, int)]
        if len(numbers) == len(node.elts):
            return numbers
    if isinstance(node, ast.BinOp):
        return _combined(_evaluated(node.left), node.op, _evaluated(node.right))
    raise ValueError


def _combined(left: int | list[int], op: ast.operator, right: int | list[int]) -> int | list[int]:
    sizes = [len(side) if isinstance(side, list) else side for side in (left, right)]
    if isinstance(op, ast.Add) and type(left) is type(right) and sum(sizes) <= _MOST_LAYERS:
        return left + right  # type: ignore[operator]
    is_one_a_number = isinstance(left, int) or isinstance(right, int)
    if isinstance(op, ast.Mult) and is_one_a_number and sizes[0] * sizes[1] <= _MOST_LAYERS:
        return left * right  # type: ignore[operator]
    raise ValueError


def stages_of_layout(text: str) -> list[str] | None:
    """`Et*3|(tt|)*2,mL` has a letter for the embedding, each layer, each layer of prediction, and the loss."""
    text = text.replace(",", "")
    for repeat in (r"\(([^)]+)\)\*(\d{1,4})(?!\d)", r"(.)\*(\d{1,4})(?!\d)"):
        if sum(len(part) * int(times) for part, times in re.findall(repeat, text)) > _MOST_LAYERS:
            return None
        text = re.sub(repeat, lambda found: found[1] * int(found[2]), text)
    return text.split("|") if re.fullmatch(r"[ELtm|]+", text) else None


def stages_of_hybrid(text: str) -> list[str]:
    """`M*M-|M*M-/MM` has a letter for each layer. What follows a slash are layers of prediction."""
    return text.partition("/")[0].split("|")
