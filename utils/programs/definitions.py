"""The program's own functions, classes and their instances."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import MISSING
from typing import Any, NamedTuple

from ..problems import Origin
from .imports import External
from .scopes import Later, Scope, settled
from .values import OPAQUE, Call, Method, Model, Opaque, either, lose

_DEEPEST_CALL = 24
_MOST_ANCESTORS = 50
FunctionNode = ast.FunctionDef | ast.Lambda
Evaluate = Callable[[ast.expr, Scope], Any]


class Parameter(NamedTuple):
    """A parameter of a function or a field of a class. Its annotation and its default may be MISSING."""

    name: str
    origin: Origin
    annotation: Any
    default: Any
    is_positional_only: bool = False
    is_keyword_only: bool = False


class Function(Model):
    """`marks` are what the decorators of a library have attached to it. It `is_wrapped` by one that is not known."""

    is_definition = True

    def __init__(self, node: FunctionNode, scope: Scope, evaluate: Evaluate, owner: Class | None = None) -> None:
        self.node = node
        self.name = getattr(node, "name", "lambda")
        self.scope = scope
        self.owner = owner
        self.marks: list[Any] = []
        self.is_wrapped = False
        self._evaluate = evaluate
        self._is_dull = False  # A call was followed, touched no parser and gave nothing that is known.

    @property
    def decorator_names(self) -> list[str]:
        return [one.id for one in getattr(self.node, "decorator_list", ()) if isinstance(one, ast.Name)]

    def parameters(self) -> Iterator[Parameter]:
        """Yield the named parameters. Their annotations and defaults are only worked out if they are used."""
        arguments = self.node.args
        in_order = [*arguments.posonlyargs, *arguments.args]
        defaults = [*[None] * (len(in_order) - len(arguments.defaults)), *arguments.defaults, *arguments.kw_defaults]
        for node, default in zip([*in_order, *arguments.kwonlyargs], defaults, strict=True):
            yield Parameter(
                node.arg,
                self.scope.origin(node),
                self._later(node.annotation),
                self._later(default),
                is_positional_only=node in arguments.posonlyargs,
                is_keyword_only=node in arguments.kwonlyargs,
            )

    def _later(self, node: ast.expr | None) -> Any:
        if node is None:
            return MISSING
        return Later(lambda: self._evaluate(node, self.scope))

    def call(self, call: Call) -> Any:
        run = call.run
        given = [*call.arguments, *call.keywords.values()]
        if self._is_dull and all(isinstance(value, Opaque) for value in given):
            return OPAQUE
        if run.calls.count(self) > 1 or len(run.calls) >= _DEEPEST_CALL:
            call.not_followed()
            return OPAQUE
        body = self.node.body
        if isinstance(body, ast.expr):
            body = [ast.copy_location(ast.Return(body), body)]
        uses = run.parser_uses
        run.calls.append(self)
        try:
            result = run.run_block(self._scope_of(call), body)
        finally:
            run.calls.pop()
        self._is_dull = uses == run.parser_uses and isinstance(result, Opaque)
        return result

    def _scope_of(self, call: Call) -> Scope:
        scope = Scope(self.scope.module, self.scope)
        arguments, keywords = list(call.arguments), dict(call.keywords)
        if self.owner and arguments:
            scope.method_of = (self.owner, arguments[0])
        for parameter in self.parameters():
            if arguments and not parameter.is_keyword_only:
                scope.names[parameter.name] = arguments.pop(0)
            elif parameter.name in keywords:
                scope.names[parameter.name] = keywords.pop(parameter.name)
            elif call.has_more or parameter.default is MISSING:
                scope.names[parameter.name] = OPAQUE
            else:
                scope.names[parameter.name] = parameter.default
        more: dict[Any, Any] = {OPAQUE: OPAQUE} if call.has_more else {}
        if self.node.args.vararg:
            scope.names[self.node.args.vararg.arg] = (*arguments, *more)
        if self.node.args.kwarg:
            scope.names[self.node.args.kwarg.arg] = keywords | more
        return scope

    def lost(self, reason: str) -> None:
        """Code that is not read may call it, and so change a parser that it can see."""
        nodes = list(ast.walk(self.node))
        self.scope.run.step(len(nodes) // 10)
        if not any(isinstance(node, ast.Attribute) and node.attr.startswith("add_") for node in nodes):
            return
        seen = {node.id for node in nodes if isinstance(node, ast.Name)}
        scope: Scope | None = self.scope
        while scope:
            values = (scope.names[name] for name in seen & scope.names.keys())
            lose([value for value in values if isinstance(value, Model) and value.holds_parser], reason)
            scope = scope.outer

    def bound_to(self, instance: Any, cls: Class) -> Any:
        """Return the function as an attribute of a class, or of an instance if that is not None."""
        decorators = self.decorator_names
        if "property" in decorators or "cached_property" in decorators:
            if instance is None:
                return OPAQUE
            return self.call(Call(self.scope.run, self.scope.origin(self.node), self.name, [instance]))
        first = cls if "classmethod" in decorators else instance
        if first is None or "staticmethod" in decorators:
            return self
        return Method(lambda call: self.call(call.with_first(first)), first)


class Class(Model):
    """Its body is not followed. Each name in it is worked out when it is used."""

    is_definition = True

    def __init__(self, node: ast.ClassDef, scope: Scope, evaluate: Evaluate) -> None:
        self.node = node
        self.name = node.name
        self.scope = Scope(scope.module, scope)
        self.annotated: dict[str, Parameter] = {}
        self.has_other_code = False  # Its body has statements that may add any names.
        self._evaluate = evaluate
        self._outer = scope
        self._bases = [Later(lambda base=base: evaluate(base, scope)) for base in node.bases]  # type: ignore[misc]
        for statement in node.body:
            self._add(statement)

    def _add(self, statement: ast.stmt) -> None:
        match statement:
            case ast.FunctionDef(name=name):
                self.scope.names[name] = Function(statement, self._outer, self._evaluate, owner=self)
            case ast.ClassDef(name=name):
                self.scope.names[name] = Class(statement, self.scope, self._evaluate)
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                self.scope.names[name] = self._later(value)
            case ast.AnnAssign(target=ast.Name(id=name), annotation=annotation, value=value):
                default = MISSING if value is None else self._later(value)
                self.annotated[name] = Parameter(name, self.scope.origin(statement), self._later(annotation), default)
                if value is not None:
                    self.scope.names[name] = default
            case ast.If() | ast.For() | ast.Try() | ast.With() | ast.While():
                self.has_other_code = True

    def _later(self, node: ast.expr) -> Later:
        """A value in the body sees the names above it, and not those below."""
        above = Scope(self.scope.module, self._outer)
        used = {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}
        above.names = {name: self.scope.names[name] for name in used if name in self.scope.names}
        return Later(lambda: self._evaluate(node, above))

    def evaluated(self, node: ast.expr) -> Any:
        return self._evaluate(node, self._outer)

    def ancestors(self) -> list[Any]:
        """Return the class and all its bases, each before its own bases."""
        found: list[Any] = []
        waiting: list[Any] = [self]
        while waiting and len(found) < _MOST_ANCESTORS:
            cls = waiting.pop(0)
            found.append(cls)
            if isinstance(cls, Class):
                waiting[:0] = [OPAQUE if base.value() is MISSING else base.value() for base in cls._bases]
        return [cls for index, cls in enumerate(found) if not any(cls is later for later in found[index + 1 :])]

    def member(self, name: str, instance: Instance | None, after: Model | None = None) -> Any:
        """Return an attribute from the class or its bases, or MISSING. With `after`, look as `super()` does."""
        ancestors = self.ancestors()
        if after in ancestors:
            ancestors = ancestors[ancestors.index(after) + 1 :]
        for cls in ancestors:
            if isinstance(cls, Class) and name in cls.scope.names:
                found = settled(cls.scope.names[name])
                return found.bound_to(instance, self) if isinstance(found, Function) else found
        return MISSING

    @property
    def is_enum(self) -> bool:
        return any(isinstance(base, External) and base.last_name.endswith("Enum") for base in self.ancestors())

    def attribute(self, name: str) -> Any:
        if self.is_enum:
            members = {key: EnumMember(key, settled(value)) for key, value in self._enum_values()}
            return members if name == "__members__" else members.get(name, OPAQUE)
        if name == "__members__":
            return OPAQUE
        found = self.member(name, None)
        return OPAQUE if found is MISSING else found

    def _enum_values(self) -> Iterator[tuple[str, Any]]:
        for name, value in self.scope.names.items():
            if isinstance(value, Later) and not name.startswith("_"):
                yield name, value

    def call(self, call: Call) -> Any:
        instance = Instance(self)
        instance.found("__init__").call(call)
        return instance


class EnumMember(Model):
    def __init__(self, name: str, value: Any) -> None:
        self.name = name
        self.value = value

    def attribute(self, name: str) -> Any:
        return {"name": self.name, "value": self.value}.get(name, OPAQUE)


class Instance(Model):
    """An object of one of the program's classes. If that extends a library's parser, `inner` imitates that part."""

    def __init__(self, cls: Class) -> None:
        self.cls = cls
        self.inner: Model | None = None
        self.attributes: dict[str, Any] = {}
        self._conditions = cls.scope.run.open_conditions
        self._is_lost = False

    @property
    def holds_parser(self) -> bool:  # type: ignore[override]
        parts = [self.inner, *self.attributes.values()]
        return any(isinstance(part, Model) and not isinstance(part, Instance) and part.holds_parser for part in parts)

    def attribute(self, name: str) -> Any:
        if name in self.attributes:
            return self.attributes[name]
        return self.found(name)

    def found(self, name: str, after: Model | None = None) -> Any:
        """Return what its classes have under a name."""
        member = self.cls.member(name, self, after)
        if isinstance(member, Model):
            return member
        if name == "__init__":
            return Method(self._init_library_base)
        if member is MISSING and self.inner:
            return self.inner.attribute(name)
        # A plain value of the class is only a default, which a constructor that is not read may have replaced.
        if member is MISSING or self.cls.annotated or self._is_lost:
            return OPAQUE
        return member

    def _init_library_base(self, call: Call) -> None:
        for base in self.cls.ancestors():
            if isinstance(base, External) and call.run.libraries.find(base.name):
                self.inner = base.call(call)
                if self.inner:
                    self.inner.set_attribute("subclass", self.cls)
                return
        call.not_followed()

    def set_attribute(self, name: str, value: Any) -> None:
        if self.cls.scope.run.open_conditions > self._conditions:
            value = either(self.attributes.get(name, MISSING), value)
        self.attributes[name] = value

    def lost(self, reason: str) -> None:
        if not self._is_lost:  # Two instances may hold each other.
            self._is_lost = True
            lose([self.inner, *self.attributes.values()], reason)


class Super(Model):
    def __init__(self, instance: Instance, after: Model) -> None:
        self._instance = instance
        self._after = after

    def attribute(self, name: str) -> Any:
        return self._instance.found(name, self._after)
