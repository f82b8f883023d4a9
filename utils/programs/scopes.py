"""The names of a module, a class or a call."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import MISSING
from typing import TYPE_CHECKING, Any

from ..problems import Origin
from .values import Model

if TYPE_CHECKING:
    from .imports import Module


class Later(Model):
    """A value that is only worked out if it is used. So most of a program's imports are never read."""

    def __init__(self, work_out: Callable[[], Any]) -> None:
        self._work_out: Callable[[], Any] | None = work_out
        self._value: Any = MISSING

    def value(self) -> Any:
        """Return the value, or MISSING if it is asked for while it is being worked out."""
        if work_out := self._work_out:
            self._work_out = None
            self._value = work_out()
        return self._value


def settled(value: Any) -> Any:
    if isinstance(value, Later):
        return value.value()
    return value


class Scope:
    def __init__(self, module: Module, outer: Scope | None = None) -> None:
        self.module = module
        self.run = module.run
        self.outer = outer
        self.names: dict[str, Any] = {}
        self.global_names: set[str] = set()  # Those that a `global` or `nonlocal` statement hands outwards.
        self.star_imports: list[Later] = []
        self.method_of: tuple[Model, Any] | None = None  # For a call of a method, its class and its `self`.

    def find(self, name: str) -> Any:
        """Return what a name stands for here, or MISSING."""
        if name in self.names:
            return settled(self.names[name])
        for imported in reversed(self.star_imports):
            if (found := self.module.public_name(imported.value(), name)) is not MISSING:
                return found
        if self.outer:
            return self.outer.find(name)
        return MISSING

    def bind(self, name: str, value: Any) -> None:
        if name in self.global_names and self.outer:
            owner = self.outer
            while owner.outer and name not in owner.names:
                owner = owner.outer
            owner.names[name] = value
        else:
            self.names[name] = value

    def origin(self, node: ast.stmt | ast.expr | ast.arg) -> Origin:
        return Origin(self.module.path, node.lineno, node.col_offset)
