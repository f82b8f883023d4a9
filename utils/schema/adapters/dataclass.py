"""The standard library's dataclasses, with a generated `__init__` or a hand-written one."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from dataclasses import MISSING
from typing import Any

from .base import Adapter, Declared, annotations_of


class Dataclass(Adapter):
    def fields(self, cls: Any) -> list[Declared]:
        declared = list(_declared(cls))
        if _takes_just(cls, declared):
            return declared
        return list(_from_signature(cls, declared))

    def owner(self, cls: Any, name: str) -> type:
        field = cls.__dataclass_fields__.get(name)
        for base in reversed(cls.__mro__):
            if field and vars(base).get("__dataclass_fields__", {}).get(name) is field:
                return base  # type: ignore[no-any-return]
        return next(base for base in cls.__mro__ if "__init__" in vars(base))  # type: ignore[no-any-return]

    def has_hook(self, cls: Any) -> bool:
        return hasattr(cls, "__post_init__") or not _is_generated(cls.__init__) or _intercepts_assignments(cls)

    def converts_defaults(self, cls: Any) -> bool:
        return True


def _declared(cls: Any) -> Iterator[Declared]:
    annotations = _annotations(cls)
    for name, field in cls.__dataclass_fields__.items():
        is_input_only = field._field_type.name == "_FIELD_INITVAR"
        if field._field_type.name != "_FIELD_CLASSVAR":
            if field.default_factory is MISSING:
                factory = None
            else:
                factory = field.default_factory
            annotation = annotations.get(field, field.type)
            yield Declared(name, annotation, field.default, factory, field.metadata, not field.init, is_input_only)


def _annotations(cls: Any) -> dict[Any, Any]:
    """By field, as their classes wrote them. Some parsers narrow the `type` of each field that they read."""
    found: dict[Any, Any] = {}
    for base in reversed(cls.__mro__):
        if fields := vars(base).get("__dataclass_fields__"):
            for name, annotation in annotations_of(base).items():
                found.setdefault(fields.get(name), annotation)
    return found


def _is_generated(function: Any) -> bool:
    code = getattr(function, "__code__", None)
    # dataclass() compiles it from a string.
    return code is not None and code.co_filename == "<string>" and not code.co_flags & inspect.CO_VARKEYWORDS


def _intercepts_assignments(cls: Any) -> bool:
    if cls.__setattr__ is not object.__setattr__ and not _is_generated(cls.__setattr__):
        return True
    properties = [name for name, value in vars(cls).items() if isinstance(value, property)]
    return not cls.__dataclass_fields__.keys().isdisjoint(properties)


def _takes_just(cls: Any, declared: list[Declared]) -> bool:
    """Whether the constructor is the one that these fields would generate."""
    if not _is_generated(cls.__init__):
        return False
    code = cls.__init__.__code__
    parameters = code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount]
    return set(parameters) == {field.name for field in declared if not field.is_computed}


def _from_signature(cls: Any, declared: list[Declared]) -> Iterator[Declared]:
    """What a hand-written constructor takes: its parameters, and with `**kwargs` the declared fields too."""
    parameters = dict(list(inspect.signature(cls.__init__).parameters.items())[1:])
    takes_any = cls.__init__ is not object.__init__ and any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    named = {name: p for name, p in parameters.items() if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
    for field in declared:
        if field.name in named:
            yield _with_parameter(field, named.pop(field.name))
        elif takes_any:
            yield field._replace(is_optional=True)
        else:
            yield field._replace(is_computed=True)
    for name, parameter in named.items():
        if parameter.annotation is parameter.empty:
            annotation = Any
        else:
            annotation = parameter.annotation
        yield _with_parameter(Declared(name, annotation), parameter)


def _with_parameter(field: Declared, parameter: inspect.Parameter) -> Declared:
    """The constructor's own default comes before the declared one."""
    if parameter.default is parameter.empty or repr(parameter.default) == "<factory>":
        return field._replace(is_computed=False)
    return field._replace(default=parameter.default, factory=None, is_computed=False)


DATACLASS = Dataclass()
