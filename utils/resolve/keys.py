"""A layer's keys as its section spells them: dotted keys nested, hyphens read as underscores, old names replaced."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ..problems import KeyPath, Problem, dotted, problem_at
from ..schema.sections import Section
from ..sources.nodes import Dotted, Node, Table, is_empty


def nest(
    entries: dict[str, Node],
    path: KeyPath,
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


def _twice(path: KeyPath, first: Node, second: Node) -> Problem:
    return problem_at("duplicate-key", second.origin, path, f"duplicate key, also set at {first.origin}")


def upgrade(entries: dict[str, Node], section: Section, path: KeyPath, problems: list[Problem]) -> dict[str, Node]:
    """Move a section's older keys to where they are today and drop its retired ones, with a warning for each."""
    for old, reason in section.retired.items():
        entries, node = _without(entries, old.split("."))
        if node:
            message = "is no longer used, and is ignored" + (f"; {reason}" if reason else "")
            problems.append(problem_at("retired-key", node.origin, (*path, old), message, warning=True))
    for old, new in section.moved.items():
        entries, node = _without(entries, old.split("."))
        if node is None:
            continue
        if other := _without(entries, new.split("."))[1]:
            message = f"is the old name of {dotted((*path, new))}, which is also set at {other.origin}; keep one"
            problems.append(problem_at("duplicate-key", node.origin, (*path, old), message))
        else:
            message = f"is now {dotted((*path, new))}"
            problems.append(problem_at("renamed-key", node.origin, (*path, old), message, warning=True))
            entries = nest({**entries, Dotted(new): node}, path, problems)
    return entries


def _without(entries: dict[str, Node], parts: list[str]) -> tuple[dict[str, Node], Node | None]:
    """A copy of nested entries without the one at a path, and that one."""
    head, rest = parts[0], parts[1:]
    node = entries.get(head)
    others = {key: value for key, value in entries.items() if key != head}
    if not rest:
        return others, node
    if not isinstance(node, Table):
        return entries, None
    inner, found = _without(nest(node.entries, (), []), rest)
    if found is None:
        return entries, None
    if not inner:  # It was the table's only key.
        return others, found
    return {**entries, head: Table(inner, node.origin)}, found


def why_unknown(key: str, section: Section, variants: Iterable[Section]) -> str | None:
    """Why a section does not take a key, where the reason is not a misspelling."""
    if key in section.computed or isinstance(getattr(section.cls, key, None), property):
        return "is computed, and cannot be set"
    if section.markers and not section.fields:
        return "unknown key: it belongs to a side project, and --allow-unknown keeps it unchecked"
    if owners := " or ".join(other.name for other in variants if other.knows(key)):
        return f"unknown key for {section.name}, which the other keys choose; it belongs to {owners}"
    if not key.isprintable():
        return "unknown key; it holds an invisible character, such as a non-breaking space"
    return None
