"""Sections that no one class stands for: a base that only names its subclasses, and several classes side by side."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .base import Adapter, Declared


class Abstract(Adapter):
    """A plain class whose subclasses have the fields."""

    can_construct = False

    def fields(self, cls: Any) -> list[Declared]:
        return []

    def has_rules(self, cls: Any) -> bool:
        return False

    def construct(self, cls: Any, arguments: dict[str, Any]) -> Any:
        from ..subclasses import listed_subclasses

        raise ValueError(f"needs a `type`, which is one of {listed_subclasses(cls)}")

    def holds(self, cls: Any, value: Any) -> bool:
        return False


class SideBySide(Adapter):
    """A tuple with one instance of each class."""

    def __init__(self, classes: Mapping[str, Any]) -> None:
        self.classes = classes

    def fields(self, cls: Any) -> list[Declared]:
        return [Declared(name, part) for name, part in self.classes.items()]

    def construct(self, cls: Any, arguments: dict[str, Any]) -> Any:
        return tuple(arguments.values())

    def holds(self, cls: Any, value: Any) -> bool:
        return type(value) is tuple and len(value) == len(self.classes)

    def value(self, instance: Any, name: str) -> Any:
        return instance[list(self.classes).index(name)]
