"""A layer's keys as its section spells them: dotted keys nested, hyphens read as underscores."""

from __future__ import annotations

from collections.abc import Callable

from ..problems import Path, Problem, problem_at
from ..sources.nodes import Dotted, Node, Table, is_empty


def nest(
    entries: dict[str, Node],
    path: Path,
    problems: list[Problem],
    spelling: Callable[[str], str] = str,
    splits: Callable[[str], bool] = bool,
) -> dict[str, Node]:
    """Turn `a.b: 1` into `a: {b: 1}`, one level deep, for the keys that `splits`. The layer itself is not changed."""
    nested: dict[str, Node] = {}
    copied: set[str] = set()
    for written, node in entries.items():
        key = written
        head, _, rest = written.partition(".")
        if head and rest and splits(written):
            key, node = head, Table({Dotted(rest): node}, node.origin)
        if (spelt := spelling(key)) != key:
            key = spelt
        first = nested.get(key)
        if first is None or is_empty(first):
            nested[key] = node
        elif isinstance(first, Table) and isinstance(node, Table):
            if key not in copied:
                first = nested[key] = Table(dict(first.entries), first.origin, first.section)
                copied.add(key)
            for inner, value in node.entries.items():
                if inner in first.entries:
                    problems.append(_twice((*path, key, inner), first.entries[inner], value))
                first.entries[inner] = value
        elif not is_empty(node):
            problems.append(_twice((*path, key), first, node))
    return nested


def _twice(path: Path, first: Node, second: Node) -> Problem:
    return problem_at(second.origin, path, f"duplicate key, also set at {first.origin}")
