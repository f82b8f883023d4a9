"""The doubts about a default instance that had to be made again with some of its values changed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import MISSING
from typing import Any

from ..problems import KeyPath, Problem, Severity, dotted, printable, problem_at
from ..sources.nodes import Node, Table, is_set
from .objects import alike
from .readable import inline
from .recipes import Recipe


def remaking_problems(table: Table, instance: Any, path: KeyPath) -> Iterator[Problem]:
    """For an instance that was made again with some values changed, from arguments that had to be worked out."""
    recipe: Recipe = table.recipe
    name = recipe.section.name
    changed = next((node for node in table.entries.values() if is_set(node)), None)
    if changed is None:
        return
    advice = f"or declare the default as default_factory=lambda: {name}(...)"
    inputs = [key for key in recipe.unknown_inputs if not _is_set_at(table, (key,))]
    lost = [key for key in recipe.lost if not _is_set_at(table, key)]
    if lost and (inputs or not recipe.unknown_inputs):
        needed = ", ".join(dotted((*path, *key)) for key in [(own,) for own in inputs] or lost)
        message = f"its default cannot be made again with this change, since {name} alters what it is given"
        yield problem_at("unknown-default", changed.origin, path, f"{message}; set {needed} too, {advice}")
        return
    for unknown in recipe.unknown_inputs:
        message = f"its default does not show what {unknown} it was given, so its other values are taken as they stand"
        yield problem_at(
            "unknown-default", changed.origin, path, f"{message}; set them all, {advice}", severity=Severity.WARNING
        )
    for key, before in recipe.guessed.items():
        now = _value_at(instance, key)
        if not _is_set_at(table, key) and not alike(now, before):
            change = f"is now {printable(inline(now))}, as {name} derives it"
            doubt = f"we cannot tell whether its default {printable(inline(before))} was derived or written out"
            yield problem_at(
                "unknown-default",
                changed.origin,
                (*path, *key),
                f"{change}; {doubt}; set it, {advice}",
                severity=Severity.WARNING,
            )


def _is_set_at(table: Table, path: KeyPath) -> bool:
    node: Node | None = table
    for key in path:
        node = node.entries.get(key) if isinstance(node, Table) else node
    return bool(path) and node is not None and is_set(node)


def _value_at(instance: Any, path: KeyPath) -> Any:
    for key in path:
        instance = getattr(instance, key, MISSING)
    return instance
