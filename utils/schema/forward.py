"""Annotations that are still text, evaluated where their author wrote them. The text is never a config file's."""

from __future__ import annotations

import sys
import types
import typing
from collections import ChainMap
from collections.abc import Collection
from typing import Any

from .adapters import Declared
from .types import Unresolved, UnresolvedType

_MOST_UNDEFINED_NAMES = 20


def evaluate(text: str, owner: type, declared: Declared, fields: Collection[str]) -> Any:
    if owner.__module__ in sys.modules:
        module = vars(sys.modules[owner.__module__])
    else:
        module = {}
    undefined: dict[str, Any] = {}
    scopes = ChainMap(*_scopes(owner, module, declared, fields), undefined)
    while True:
        try:
            return eval(text, module, scopes)
        except NameError as error:
            if not error.name or error.name in undefined or len(undefined) > _MOST_UNDEFINED_NAMES:
                raise
            stand_in = UnresolvedType(error.name, (Unresolved,), {})
            undefined[error.name] = getattr(typing, error.name, stand_in)


def _scopes(owner: type, module: dict[str, Any], declared: Declared, fields: Collection[str]) -> list[Any]:
    """The names in the class's body, in the classes around it, and in the function that made it."""
    own = {name: value for name, value in vars(owner).items() if name not in fields and _may_be_a_type(value)}
    own |= {variable.__name__: variable for variable in getattr(owner, "__type_params__", ())}
    scopes: list[Any] = [own, {owner.__name__: owner}]
    outer, *inner = owner.__qualname__.split(".")
    enclosing = module.get(outer)
    for name in inner:
        scopes.append(getattr(enclosing, "__dict__", {}))
        enclosing = getattr(enclosing, name, None)
    if enclosing is owner:
        return scopes
    # A class made in a function sees that function's names, which survive only in defaults and running frames.
    default = getattr(declared.factory, "value", declared.default)
    scopes.append({cls.__name__: cls for cls in (type(default), declared.factory) if isinstance(cls, type)})
    frame: Any = sys._getframe()
    while frame := frame.f_back:
        if frame.f_globals.get("__name__") == owner.__module__:
            scopes.append(frame.f_locals)
    return scopes


def _may_be_a_type(value: Any) -> bool:
    """A method called `list` or `dict` does not hide the type of that name."""
    return not isinstance(value, (types.FunctionType, property, classmethod, staticmethod))
