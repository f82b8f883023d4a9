"""Follows a program's statements. Where a condition is not known, it follows both ways and keeps what they share."""

from __future__ import annotations

import ast
import enum
import re
from collections.abc import Callable, Sequence
from dataclasses import MISSING
from typing import Any

from .definitions import Class, Function
from .expressions import assign, evaluate
from .imports import External, bind_imports
from .operations import binary, may_grow, set_item
from .scopes import Later, Scope, settled
from .values import OPAQUE, Call, Model, Opaque, either, elements_of, truth_of

_EXITS = ("sys.exit", "builtins.exit", "builtins.quit")
# Decorators of libraries that leave a function's parameters as they are.
_HARMLESS_DECORATORS = ("record", "no_grad", "inference_mode", "lru_cache", "cache", "pass_context", "pass_obj")


class Flow(enum.Enum):
    """How a statement ends."""

    ON = enum.auto()
    CONTINUE = enum.auto()
    BREAK = enum.auto()
    RETURN = enum.auto()
    RAISE = enum.auto()


def run_block(scope: Scope, statements: Sequence[ast.stmt]) -> Any:
    """Follow the body of a module or a function, and return what it returns."""
    body = _Body(scope)
    conditions = scope.run.open_conditions
    try:
        flow = body.run(statements)
    finally:
        scope.run.open_conditions = conditions
    if flow is Flow.ON:
        return either(body.result, None)
    return OPAQUE if body.result is MISSING else body.result


class _Body:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.result: Any = MISSING

    def run(self, statements: Sequence[ast.stmt]) -> Flow:
        for statement in statements:
            if (flow := self._statement(statement)) is not Flow.ON:
                return flow
        return Flow.ON

    def _statement(self, node: ast.stmt) -> Flow:
        scope = self.scope
        scope.run.step()
        match node:
            case ast.Expr(value=value):
                found = evaluate(value, scope)
                if isinstance(found, Opaque) and found.maker in _EXITS:
                    return Flow.RAISE
            case ast.Assign(targets=targets, value=value):
                self._assign(targets, value)
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                self._assign([target], value)
            case ast.AugAssign(target=target, op=kind, value=value):
                assign(target, binary(kind, evaluate(target, scope), evaluate(value, scope)), scope)
            case ast.Import() | ast.ImportFrom():
                bind_imports(node, scope)
            case ast.FunctionDef():
                scope.bind(node.name, self._function(node))
            case ast.AsyncFunctionDef():
                same = ast.copy_location(ast.FunctionDef(**vars(node)), node)
                scope.bind(node.name, self._function(same))
            case ast.ClassDef():
                scope.bind(node.name, Class(node, scope, evaluate))
            case ast.Global(names=names) | ast.Nonlocal(names=names):
                scope.global_names.update(names)
            case ast.Delete(targets=targets):
                self._delete(targets)
            case ast.Return(value=value):
                self.result = either(self.result, None if value is None else evaluate(value, scope))
                return Flow.RETURN
            case ast.Raise(exc=ast.Call(args=arguments)):
                for argument in arguments:  # As in `raise SystemExit(main())`.
                    evaluate(argument, scope)
                return Flow.RAISE
            case ast.Raise():
                return Flow.RAISE
            case ast.Break():
                return Flow.BREAK
            case ast.Continue():
                return Flow.CONTINUE
            case _:
                return self._compound(node)
        return Flow.ON

    def _compound(self, node: ast.stmt) -> Flow:
        match node:
            case ast.If(test=test, body=body, orelse=otherwise):
                truth = truth_of(evaluate(test, self.scope))
                if truth is None:
                    return self._one_of([lambda: self.run(body), lambda: self.run(otherwise)])
                return self.run(body if truth else otherwise)
            case ast.For() | ast.AsyncFor():
                return self._for(node)
            case ast.While(test=test, body=body):
                evaluate(test, self.scope)
                return self._any_number_of_times(lambda: self.run(body))
            case ast.With(items=items, body=body) | ast.AsyncWith(items=items, body=body):
                for item in items:
                    value = evaluate(item.context_expr, self.scope)
                    if item.optional_vars:
                        assign(item.optional_vars, either(value, OPAQUE), self.scope)
                return self.run(body)
            case ast.Try():
                return self._try(node)
            case ast.Match(cases=cases):
                ways = [lambda case=case: self.run(case.body) for case in cases]
                return self._one_of([*ways, lambda: Flow.ON])
        return Flow.ON

    def _assign(self, targets: Sequence[ast.expr], node: ast.expr) -> None:
        value = evaluate(node, self.scope)
        for target in targets:
            if isinstance(target, ast.Name) and isinstance(value, (list, dict)) and self._is_registry(target.id, value):
                may_grow(value)
            assign(target, value, self.scope)

    def _is_registry(self, name: str, value: list[Any] | dict[Any, Any]) -> bool:
        """Return whether a module's list or dict may be filled by code that is not followed, as plug-ins do."""
        if self.scope.outer:
            return False
        in_a_function = rf"(?m)^[ \t]+{re.escape(name)}(\[.*\] *=[^=]|\.(append|add|extend|update|setdefault)\()"
        return not value or re.search(in_a_function.encode(), self.scope.module.text) is not None

    def _delete(self, targets: Sequence[ast.expr]) -> None:
        for target in targets:
            if isinstance(target, ast.Subscript):
                set_item(evaluate(target.value, self.scope), OPAQUE, OPAQUE, is_conditional=True)

    def _function(self, node: ast.FunctionDef) -> Any:
        function = Function(node, self.scope, evaluate)
        decorated: Any = function
        for decorator_node in reversed(node.decorator_list):
            decorator = evaluate(decorator_node, self.scope)
            call = Call(self.scope.run, self.scope.origin(decorator_node), "a decorator", [decorated])
            if _name_of(decorator).rpartition(".")[2] in _HARMLESS_DECORATORS:
                continue
            result = decorator.call(call) if isinstance(decorator, Model) else OPAQUE
            if isinstance(result, Model) and not isinstance(result, Opaque):
                decorated = result
            else:  # It most likely calls the function, and may give it any arguments.
                function.is_wrapped = True
        return decorated

    def _for(self, node: ast.For | ast.AsyncFor) -> Flow:
        def one_round(element: Any) -> Flow:
            assign(node.target, element, self.scope)
            return self.run(node.body)

        collection = evaluate(node.iter, self.scope)
        elements = elements_of(collection)
        for element in [OPAQUE] if elements is None else elements:
            if element is OPAQUE:
                flow = self._any_number_of_times(lambda: one_round(OPAQUE))
            else:
                flow = one_round(element)
            if flow is Flow.BREAK:
                return Flow.ON
            if flow in (Flow.RETURN, Flow.RAISE):
                return flow
        return self.run(node.orelse)

    def _any_number_of_times(self, one_round: Callable[[], Flow]) -> Flow:
        """After one round, what a round changes is opaque. A second then shows what later ones do to a parser."""

        def to_its_end() -> Flow:
            flow = one_round()
            return Flow.ON if flow in (Flow.BREAK, Flow.CONTINUE) else flow

        uses = self.scope.run.parser_uses
        self._one_of([to_its_end, lambda: Flow.ON])
        if self.scope.run.parser_uses != uses:
            self._one_of([to_its_end, lambda: Flow.ON])
        return Flow.ON

    def _try(self, node: ast.Try) -> Flow:
        flow = self.run(node.body)
        if flow is Flow.ON:
            flow = self.run(node.orelse)
        handlers = [lambda handler=handler: self.run(handler.body) for handler in node.handlers]
        if handlers:
            flow = self._one_of([lambda: flow, *handlers])
        last = self.run(node.finalbody)
        return flow if last is Flow.ON else last

    def _one_of(self, ways: Sequence[Callable[[], Flow]]) -> Flow:
        """Follow each of some ways from the same start, of which the program takes one."""
        scope, run = self.scope, self.scope.run
        before = scope.names
        run.step(len(before) // 20)
        ends = []
        for way in ways:
            scope.names = dict(before)
            with run.conditionally():
                flow = way()
            if flow is not Flow.RAISE:
                ends.append((flow, scope.names))
        flows = {flow for flow, _ in ends}
        going_on = [names for flow, names in ends if flow is not Flow.RETURN]
        scope.names = _merged(going_on) if going_on else scope.names
        if len(flows) > 1:  # All the rest of this body depends on the condition too.
            run.open_conditions += 1
            return Flow.ON
        return next(iter(flows), Flow.RAISE)


def _merged(alternatives: Sequence[dict[str, Any]]) -> dict[str, Any]:
    merged, *others = alternatives
    for other in others:
        for name, value in other.items():
            earlier = merged.get(name, MISSING)
            if earlier is not value:
                merged[name] = _either_later(earlier, value)
    return merged


def _either_later(first: Any, second: Any) -> Any:
    """Two imports of one name, as under `try` and `except ImportError`, are not read until the name is used."""
    if first is not MISSING and (isinstance(first, Later) or isinstance(second, Later)):
        return Later(lambda: either(settled(first), settled(second)))
    return either(first, second)


def _name_of(value: Any) -> str:
    if isinstance(value, External):
        return value.name
    return value.maker if isinstance(value, Opaque) else ""
