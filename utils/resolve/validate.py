"""Runs each section's rules and `validate()`, inner first, and ties what they report to values, files and lines."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ..problems import DEFAULT, ConfigError, KeyPath, Problem, amended, dotted, printable
from ..schema.declare import is_section
from ..schema.sections import Section, section_of
from ..sources.nodes import Table
from .build import Unbuilt, failed, is_below
from .lookup import origin_of, reach
from .objects import key_text
from .readable import inline
from .rules import HasRules, broken_rules


def sections_within(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Section, Any]]:
    """Each section in a value, built or not, inner ones first."""
    if isinstance(value, Unbuilt):
        for key, part in value.parts.items():
            yield from sections_within(part, value.section.fields[key].path(path) if value.section else (*path, key))
        if value.section:
            yield path, value.section, value
    elif is_section(value):
        section = section_of(type(value))
        for name, field in section.fields.items():
            if field.type.holds_sections:
                yield from sections_within(getattr(value, name), field.path(path))
        yield path, section, value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from sections_within(item, (*path, key_text(key)))
    elif isinstance(value, (list, tuple, set, frozenset)):
        for index, item in enumerate(value):
            yield from sections_within(item, (*path, str(index)))


def constructor_problems(config: Any, tree: Table) -> Iterator[Problem]:
    """What the classes raised as they were constructed."""
    for path, section, value in sections_within(config) if failed(config) else ():
        if failed(value) and value.error:
            from .raised import problems_of

            yield from (locate(problem, value, path, tree) for problem in problems_of(value.error, section.cls))


def validate(config: Any, tree: Table, broken: Collection[KeyPath]) -> Iterator[Problem]:
    for path, section, value in sections_within(config):
        for problem in _problems_of(value, section, path, broken):
            yield locate(problem, value, path, tree)


def _problems_of(value: Any, section: Section, path: KeyPath, broken: Collection[KeyPath]) -> Iterator[Problem]:
    method = None if "validate" in section.fields else getattr(section.cls, "validate", None)
    has_own_method = callable(method) and method is not HasRules.validate
    # A subclass that replaces a system's `validate()` decides for itself whether the rules run.
    if not (has_own_method and issubclass(section.cls, HasRules)):
        yield from broken_rules(value, section, lambda key: is_below((*path, *key.split(".")), broken))
    if has_own_method and not failed(value):
        yield from _reported_by(value)


def _reported_by(instance: Any) -> Iterator[Problem]:
    try:
        result = instance.validate()
        if result is False:
            result = "validate() returned False"
        if isinstance(result, (Problem, str)):
            result = [result]
        for found in result if hasattr(result, "__iter__") else ():
            if found is not None:
                yield found if isinstance(found, Problem) else Problem(str(found), code="custom-rule")
    except Exception as error:
        from .raised import problems_of

        yield from problems_of(error, type(instance))


def locate(problem: Problem, instance: Any, path: KeyPath, tree: Table) -> Problem:
    """A section's problem with full paths, and with the value and the origin of each field that it names."""
    if problem.origin is not None:
        return problem
    own_origin = origin_of(tree, ".".join(path))
    where = None if own_origin == DEFAULT else own_origin
    if path and not problem.fields:
        return amended(problem, fields=(dotted(path),), origin=where)
    if not problem.fields:  # It is about the whole config, for which a file can stand and one flag cannot.
        return amended(problem, origin=where if own_origin.line else None)
    fields = tuple(dotted((*path, name)) for name in problem.fields)
    origins = [origin_of(tree, ".".join((*path, name))) for name in problem.fields]
    written = [origin for origin in origins if origin != DEFAULT]
    located = amended(problem, fields=fields, origin=next(iter(written), where), other_origins=tuple(written[1:]))
    if len(fields) == 1 and written and f"{{{problem.fields[0]}}}" not in problem.message:
        return located  # It reads "file:line: path: message".
    message, unplaced = problem.message, []
    for name, full, origin in zip(problem.fields, fields, origins, strict=True):
        placeholder, described = f"{{{name}}}", f"{full} ({_shown(instance, name)}{origin})"
        if placeholder in message:
            message = message.replace(placeholder, described, 1).replace(placeholder, full)
        else:
            unplaced.append(described)
    if unplaced:
        message += "; see " + ", ".join(unplaced)
    return amended(located, message=message, is_sentence=True)


def _shown(instance: Any, name: str) -> str:
    try:
        value, left = reach(instance, name)
    except ConfigError:
        return ""
    if left or failed(value) or is_section(value):
        return ""
    return printable(inline(value)) + ", "
