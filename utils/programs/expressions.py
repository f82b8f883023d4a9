"""Works out what is known of an expression's value."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterator, Sequence
from dataclasses import MISSING
from typing import Any

from .definitions import Function, Instance, Super
from .imports import External
from .operations import attribute_of, binary, compared, forget, item_of, set_item
from .scopes import Scope
from .values import MOST_ELEMENTS, OPAQUE, SCALARS, Call, Model, either, elements_of, is_plain, lose, truth_of


def evaluate(node: ast.expr, scope: Scope) -> Any:
    scope.run.step()
    match node:
        case ast.Constant(value=value):
            return value if isinstance(value, SCALARS) else OPAQUE
        case ast.Name(id=name):
            return _name(name, scope)
        case ast.Attribute(value=owner, attr=name):
            return _or_opaque(attribute_of(evaluate(owner, scope), name))
        case ast.Call():
            return _call(node, scope)
        case ast.Subscript(value=collection, slice=index):
            return item_of(evaluate(collection, scope), evaluate(index, scope))
        case ast.Slice(lower=lower, upper=upper, step=step):
            ends = [None if end is None else evaluate(end, scope) for end in (lower, upper, step)]
            return slice(*ends) if is_plain(ends) else OPAQUE
        case ast.Tuple(elts=elements):
            return tuple(_elements(elements, scope))
        case ast.List(elts=elements) | ast.Set(elts=elements):
            return _elements(elements, scope)
        case ast.Dict():
            return _dict(node, scope)
        case ast.JoinedStr(values=pieces):
            return _joined(pieces, scope)
        case ast.BinOp(left=left, op=kind, right=right):
            return binary(kind, evaluate(left, scope), evaluate(right, scope))
        case ast.UnaryOp(op=kind, operand=operand):
            return _unary(kind, evaluate(operand, scope))
        case ast.BoolOp(op=kind, values=operands):
            return _and_or(operands, scope, ends_at=isinstance(kind, ast.Or))
        case ast.Compare(left=left, ops=[kind], comparators=[right]):
            return compared(kind, evaluate(left, scope), evaluate(right, scope))
        case ast.IfExp():
            return _if_else(node, scope)
        case ast.Lambda():
            return Function(node, scope, evaluate)
        case ast.NamedExpr(target=target, value=value):
            assign(target, found := evaluate(value, scope), scope)
            return found
        case ast.ListComp(elt=element) | ast.SetComp(elt=element) | ast.GeneratorExp(elt=element):
            return _comprehension([element], node.generators, scope)
        case ast.DictComp(key=key, value=value):
            return _dict_of(_comprehension([key, value], node.generators, scope))
    lose([evaluate(inner, scope) for inner in ast.iter_child_nodes(node) if isinstance(inner, ast.expr)])
    return OPAQUE


def assign(target: ast.expr, value: Any, scope: Scope) -> None:
    match target:
        case ast.Name(id=name):
            scope.bind(name, value)
        case ast.Attribute(value=owner, attr=name):
            found = evaluate(owner, scope)
            (found if isinstance(found, Model) else OPAQUE).set_attribute(name, value)
        case ast.Subscript(value=collection, slice=index):
            is_conditional = scope.run.open_conditions > 0
            set_item(evaluate(collection, scope), evaluate(index, scope), value, is_conditional=is_conditional)
        case ast.Starred(value=inner):
            assign(inner, OPAQUE, scope)
        case ast.Tuple(elts=targets) | ast.List(elts=targets):
            values = elements_of(value)
            if values is None or len(values) != len(targets):
                lose(value)
                values = [OPAQUE] * len(targets)
            for inner, element in zip(targets, values, strict=True):
                assign(inner, element, scope)


def _or_opaque(value: Any) -> Any:
    return OPAQUE if value is MISSING else value


def _name(name: str, scope: Scope) -> Any:
    found = scope.find(name)
    if found is MISSING and hasattr(builtins, name) and not name.startswith("_"):
        return External(scope.run, f"builtins.{name}")
    return _or_opaque(found)


def _elements(nodes: Sequence[ast.expr], scope: Scope) -> list[Any]:
    elements: list[Any] = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            unpacked = elements_of(evaluate(node.value, scope))
            elements += [OPAQUE] if unpacked is None or len(elements) > MOST_ELEMENTS else unpacked
        else:
            elements.append(evaluate(node, scope))
    return elements


def _dict(node: ast.Dict, scope: Scope) -> dict[Any, Any]:
    pairs: list[Any] = []
    for key, value in zip(node.keys, node.values, strict=True):
        if key is not None:
            pairs.append((evaluate(key, scope), evaluate(value, scope)))
        elif isinstance(unpacked := evaluate(value, scope), dict):
            pairs += unpacked.items()
        else:
            pairs.append(OPAQUE)
    return _dict_of(pairs)


def _dict_of(pairs: Sequence[Any]) -> dict[Any, Any]:
    mapping: dict[Any, Any] = {}
    for pair in pairs:
        if pair is not OPAQUE and isinstance(pair[0], SCALARS):
            mapping[pair[0]] = pair[1]
        else:
            lose(pair)
            mapping[OPAQUE] = OPAQUE
    return mapping


def _joined(pieces: Sequence[ast.expr], scope: Scope) -> Any:
    texts = []
    for piece in pieces:
        is_formatted = isinstance(piece, ast.FormattedValue) and (piece.format_spec or piece.conversion != -1)
        value = evaluate(piece.value if isinstance(piece, ast.FormattedValue) else piece, scope)
        if is_formatted or not isinstance(value, SCALARS) or (isinstance(value, int) and value.bit_length() > 64):
            return OPAQUE
        texts.append(str(value))
    return "".join(texts) if sum(map(len, texts)) <= MOST_ELEMENTS else OPAQUE


def _unary(kind: ast.unaryop, value: Any) -> Any:
    if isinstance(kind, ast.Not) and (truth := truth_of(value)) is not None:
        return not truth
    if isinstance(kind, ast.USub) and isinstance(value, (int, float)):
        return -value
    return OPAQUE


def _and_or(operands: Sequence[ast.expr], scope: Scope, *, ends_at: bool) -> Any:
    """`or` ends at the first operand that is true, and `and` at the first that is false."""
    value = evaluate(operands[0], scope)
    truth = truth_of(value)
    if len(operands) == 1 or truth == ends_at:
        return value
    if truth is not None:
        return _and_or(operands[1:], scope, ends_at=ends_at)
    with scope.run.conditionally():
        return either(value, _and_or(operands[1:], scope, ends_at=ends_at))


def _if_else(node: ast.IfExp, scope: Scope) -> Any:
    truth = truth_of(evaluate(node.test, scope))
    if truth is not None:
        return evaluate(node.body if truth else node.orelse, scope)
    with scope.run.conditionally():
        return either(evaluate(node.body, scope), evaluate(node.orelse, scope))


def _comprehension(parts: Sequence[ast.expr], loops: Sequence[ast.comprehension], scope: Scope) -> list[Any]:
    """Return the values of the one part, or the pairs of two."""
    inner = Scope(scope.module, scope)
    elements: list[Any] = []
    for is_sure in _rounds(loops, inner):
        if is_sure:
            values = tuple(evaluate(part, inner) for part in parts)
            elements.append(values if len(values) > 1 else values[0])
            continue
        with scope.run.conditionally():
            lose([evaluate(part, inner) for part in parts])
        elements.append(OPAQUE)
    return elements


def _rounds(loops: Sequence[ast.comprehension], scope: Scope) -> Iterator[bool]:
    """Bind the loops' variables for each round in turn, and yield whether that round surely takes place."""
    if not loops:
        yield True
        return
    loop, *inner_loops = loops
    elements = elements_of(evaluate(loop.iter, scope))
    for element in [OPAQUE] if elements is None else elements:
        assign(loop.target, element, scope)
        truths = [truth_of(evaluate(condition, scope)) for condition in loop.ifs]
        if False not in truths:
            for is_sure in _rounds(inner_loops, scope):
                yield is_sure and None not in truths and element is not OPAQUE


def _call(node: ast.Call, scope: Scope) -> Any:
    function = evaluate(node.func, scope)
    if isinstance(function, External) and function.name == "builtins.super":
        return _super(scope)
    arguments, has_more = _arguments(node.args, scope)
    keywords: dict[Any, Any] = {}
    for keyword in node.keywords:
        value = evaluate(keyword.value, scope)
        if keyword.arg:
            keywords[keyword.arg] = value
        elif isinstance(value, dict):
            keywords |= {key: inner for key, inner in value.items() if isinstance(key, str)}
            has_more |= OPAQUE in value
        else:
            has_more = True
    name = getattr(node.func, "attr", None) or getattr(node.func, "id", "a call")
    call = Call(scope.run, scope.origin(node), name, arguments, keywords, has_more)
    if isinstance(function, Instance):
        function = function.found("__call__")
    return _or_opaque((function if isinstance(function, Model) else OPAQUE).call(call))


def _arguments(nodes: Sequence[ast.expr], scope: Scope) -> tuple[list[Any], bool]:
    """Return the positional arguments whose positions are known, and whether more follow."""
    arguments: list[Any] = []
    for index, node in enumerate(nodes):
        if not isinstance(node, ast.Starred):
            arguments.append(evaluate(node, scope))
            continue
        unpacked = elements_of(evaluate(node.value, scope))
        if unpacked is None or any(element is OPAQUE for element in unpacked):
            forget([unpacked, *_elements(nodes[index + 1 :], scope)])
            return arguments, True
        arguments += unpacked
    return arguments, False


def _super(scope: Scope) -> Any:
    if scope.method_of and isinstance(scope.method_of[1], Instance):
        return Super(scope.method_of[1], scope.method_of[0])
    return OPAQUE
