"""Runs each section's rules and `validate()`, inner first, and ties what they report to values, files and lines."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import MISSING
from typing import Any

from ..problems import DEFAULT, ConfigError, KeyPath, Problem, Severity, amended, dotted, printable, problem_at
from ..schema.adapters import is_section
from ..schema.dialect import PLAIN, Dialect
from ..schema.sections import Section, section_for, section_of
from ..schema.types import Type
from ..sources.nodes import Table
from .build import Unbuilt, failed, is_below
from .objects import COLLECTIONS, key_text
from .result import Trees


class HasRules:
    """Gives a system's class a `validate()` that runs its rules, for programs that call or extend that."""

    __slots__ = ()

    def validate(self) -> Iterator[Problem]:
        problems = broken_rules(self, section_of(type(self)))
        return (problem for problem in problems if problem.severity is not Severity.CAUTION)


def broken_rules(
    value: Any, section: Section, is_doubtful: Callable[[str], bool] = lambda key: False
) -> Iterator[Problem]:
    """Yield what the rules of a section's system find. A rule that reads a doubtful key does not run."""
    if section.rules:
        yield from section.rules.problems(value, section.cls, is_doubtful)


def sections_within(value: Any, type_: Type, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Section, Any]]:
    """Each section in a value, built or not, inner ones first."""
    if isinstance(value, Unbuilt):
        yield from _within_unbuilt(value, type_, path)
    elif section := section_for(value, type_):
        for field in section.fields.values():
            if field.type.holds_sections and not field.is_input_only:
                yield from sections_within(section.adapter.value(value, field.name), field.type, field.path(path))
        yield path, section, value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from sections_within(item, type_.dict_value(), (*path, key_text(key)))
    elif isinstance(value, COLLECTIONS):
        for index, item in enumerate(value):
            yield from sections_within(item, type_.as_list().item(index), (*path, str(index)))


def _within_unbuilt(value: Unbuilt, type_: Type, path: KeyPath) -> Iterator[tuple[KeyPath, Section, Any]]:
    for key, part in value.parts.items():
        if value.section is None:
            yield from sections_within(
                part, type_.dict_value() if type_.dicts() else type_.as_list().item(0), (*path, key)
            )
        elif failed(part) or value.section.fields[key].type.holds_sections:
            yield from sections_within(part, value.section.fields[key].type, value.section.fields[key].path(path))
    if value.section:
        yield path, value.section, value


def constructor_problems(config: Any, trees: Trees) -> Iterator[Problem]:
    """What the classes raised as they were constructed."""
    for path, section, value in sections_within(config, trees.root.type) if failed(config) else ():
        if failed(value) and value.error:
            from .raised import problems_of

            for problem in section.adapter.problems(section.cls, value.error) or problems_of(value.error, section.cls):
                yield locate(problem, value, path, trees.written)


def validate(config: Any, trees: Trees, broken: Collection[KeyPath]) -> Iterator[Problem]:
    for path, section, value in sections_within(config, trees.root.type):
        for problem in _problems_of(value, section, path, broken, trees.dialect):
            yield locate(problem, value, path, trees.written)
        if not section.fields and (names := section.unannotated()):
            message = f"{section.name} has no fields, since a field needs an annotation; give one to {', '.join(names)}"
            yield problem_at("no-fields", None, path, message, severity=Severity.WARNING)
        if sys.flags.optimize:
            from .raised import skipped_assertions

            yield from skipped_assertions(section)


def _problems_of(
    value: Any, section: Section, path: KeyPath, broken: Collection[KeyPath], dialect: Dialect
) -> Iterator[Problem]:
    method = own_validate(section, dialect)
    # A subclass that replaces a system's `validate()` decides for itself whether the rules run.
    if not (method and issubclass(section.cls, HasRules)):
        yield from broken_rules(value, section, lambda key: is_below((*path, *key.split(".")), broken))
    if method and not failed(value):
        yield from _reported_by(value)


def has_rules(section: Section, dialect: Dialect) -> bool:
    return bool(section.rules or own_validate(section, dialect))


def own_validate(section: Section, dialect: Dialect = PLAIN) -> Any:
    """A class's `validate()`. One that needs arguments has another purpose, and is left alone."""
    method = getattr(section.cls, "validate", None)
    if not callable(method) or method is HasRules.validate or "validate" in section.fields:
        return None
    if not section.adapter.has_rules(section.cls):
        return None
    if not dialect.calls_plain_validate and not inspect.isgeneratorfunction(method):
        return None
    is_plain = inspect.isfunction(inspect.getattr_static(section.cls, "validate"))
    try:
        inspect.signature(method).bind(*([None] if is_plain else []))
    except (TypeError, ValueError):
        return None
    return method


def _reported_by(instance: Any) -> Iterator[Problem]:
    try:
        result = instance.validate()
        if result is False:
            result = "validate() returned False"
        if isinstance(result, (Problem, str)):
            result = [result]
        for found in result if isinstance(result, (Iterator, list, tuple, set)) and result is not instance else ():
            if found is not None:
                yield found if isinstance(found, Problem) else problem_at("custom-rule", None, (), str(found))
    except Exception as error:
        from .raised import problems_of

        yield from problems_of(error, type(instance))


def locate(problem: Problem, instance: Any, path: KeyPath, tree: Table) -> Problem:
    """A section's problem with full paths, and with the value and the origin of each field that it names."""
    if problem.origin is not None:
        return problem
    from .lookup import origin_of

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
    from .lookup import reach

    try:
        value, left = reach(instance, name)
    except ConfigError:
        return ""
    if left or value is MISSING or failed(value) or is_section(value):
        return ""
    from .readable import inline

    return printable(inline(value)) + ", "
