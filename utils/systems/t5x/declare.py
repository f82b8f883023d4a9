"""How T5X's rules are declared, and how they point at a binding."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Literal

from ...problems import Problem
from ...rules.checks import broken
from ...rules.rule import Rule, Value
from .view import View


def broken_at(key: str, message: str) -> Problem:
    """Return a problem about one binding or import."""
    return broken(message, Value(None, key))


def bindings_rule(
    code: str,
    summary: str,
    check: Callable[[View], Iterator[Problem]],
    level: Literal["error", "blocks", "warning"] = "error",
    *,
    name: str = "",
    source: str,
) -> Rule:
    """Return a rule that reads the bindings through their typed view."""

    def on_values(imports: Value, bindings: Value) -> Iterator[Problem]:
        return check(View(imports.value, bindings.value))

    return Rule(code, summary, on_values, ["imports", "bindings"], level, name=name, source=source)
