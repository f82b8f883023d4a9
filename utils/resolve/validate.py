"""Runs each section's `validate()`, inner first, and ties what it reports to values, files and lines."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ..output.dump import inline
from ..problems import DEFAULT, ConfigError, KeyPath, Problem, Sentence, dotted, printable
from ..schema.declare import is_section
from ..schema.sections import section_of
from ..sources.nodes import Table
from .lookup import get, origin_of
from .objects import key_text


def validate(value: Any, path: KeyPath, tree: Table) -> Iterator[Problem]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from validate(item, (*path, key_text(key)), tree)
    elif isinstance(value, (list, tuple, set, frozenset)):
        for index, item in enumerate(value):
            yield from validate(item, (*path, str(index)), tree)
    elif is_section(value):
        section = section_of(type(value))
        for name, field in section.fields.items():
            if field.type.holds_sections:
                yield from validate(getattr(value, name), field.path(path), tree)
        if "validate" not in section.fields and callable(getattr(value, "validate", None)):
            for problem in _reported_by(value):
                yield locate(problem, value, path, tree)


def _reported_by(instance: Any) -> Iterator[Problem]:
    try:
        result = instance.validate()
        if result is False:
            result = "validate() returned False"
        if isinstance(result, (Problem, str)):
            result = [result]
        for found in result if hasattr(result, "__iter__") else ():
            if found is not None:
                yield found if isinstance(found, Problem) else Problem(str(found))
    except Exception as error:
        from .raised import problems_of

        yield from problems_of(error, type(instance))


def locate(problem: Problem, instance: Any, path: KeyPath, tree: Table) -> Problem:
    """A section's problem with full paths, and with the value and the origin of each field that it names."""
    if problem.origin is not None:
        return problem
    fields = [dotted((*path, name)) for name in problem.fields]
    origins = [origin_of(tree, ".".join((*path, name))) for name in problem.fields]
    message, unplaced = problem.message, []
    for name, full, origin in zip(problem.fields, fields, origins, strict=True):
        shown = _written(tree, path, name) if instance is None else _shown(instance, name)
        described = f"{full} ({shown}{origin})"
        if f"{{{name}}}" in message:
            message = message.replace(f"{{{name}}}", described, 1).replace(f"{{{name}}}", full)
        else:
            unplaced.append(described)
    written = [origin for origin in (*origins, origin_of(tree, ".".join(path))) if origin != DEFAULT]
    first = written[0] if written else None
    if len(unplaced) < len(fields):
        return Sentence(message + _listed(unplaced), fields, origin=first, warning=problem.warning)
    if len(fields) == 1 and origins[0] != DEFAULT:
        return type(problem)(message, fields, origin=first, warning=problem.warning)
    if fields:
        return Sentence(message + _listed(unplaced), fields, origin=first, warning=problem.warning)
    where = first if path or (first and first.line) else None
    return type(problem)(message, [dotted(path)] if path else [], origin=where, warning=problem.warning)


def _listed(described: list[str]) -> str:
    return "; see " + ", ".join(described) if described else ""


def _shown(instance: Any, name: str) -> str:
    try:
        value = get(instance, name)
        return "" if is_section(value) else printable(inline(value)) + ", "
    except ConfigError:
        return ""


def _written(tree: Table, path: KeyPath, name: str) -> str:
    """A value from the tree, for a section whose constructor raised."""
    node: Any = tree
    for key in (*path, *name.split(".")):
        node = getattr(node, "entries", {}).get(key)
    return printable(node.text) + ", " if getattr(node, "text", "") else ""
