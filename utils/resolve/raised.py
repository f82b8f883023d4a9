"""An exception from a user's `validate()` or `__post_init__` as problems.

An `assert` names no fields, so they are read from its source: every `self.a.b` in the statement that raised, or in the
`if` around it.
"""

from __future__ import annotations

import ast
import inspect
import linecache
import os
import textwrap
import traceback
from collections.abc import Iterator
from typing import Any

from ..problems import ConfigError, Origin, Problem, Severity, problem_at
from ..schema.paths import follow
from ..schema.sections import Section, section_of


def problems_of(error: Exception, cls: type) -> list[Problem]:
    if isinstance(error, ConfigError):
        return [*error.problems, *error.warnings]
    frames = [
        (f, line) for f, line in traceback.walk_tb(error.__traceback__) if isinstance(f.f_locals.get("self"), cls)
    ]
    if frames:
        file, line = (frames[-1][0].f_code.co_filename, frames[-1][1])
    else:
        file, line = ("", 0)
    condition = _condition(file, line)
    message = " ".join(_text_of(error).split())
    if not isinstance(error, (AssertionError, ValueError)):
        where = f" at {os.path.basename(file)}:{line}" if file else ""
        message = f"{cls.__name__} raised {type(error).__name__}{where}: {message}"
    elif not message and condition:
        message = f"{cls.__name__} requires {ast.unparse(condition)}"
    elif not message:
        message = f"{cls.__name__} refused these values"
    return [problem_at("custom-rule", None, (), message, fields=tuple(_fields_in(condition, cls) if condition else []))]


def _text_of(error: Exception) -> str:
    """The validators of attrs put objects after their sentence, which would print as one long tuple."""
    if type(error) in (ValueError, TypeError) and len(error.args) > 1 and hasattr(error.args[1], "validator"):
        return str(error.args[0])
    return str(error)


def _condition(file: str, line: int) -> ast.AST | None:
    try:
        module = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return None
    around = [n for n in ast.walk(module) if isinstance(n, ast.stmt) and n.lineno <= line <= (n.end_lineno or 0)]
    if not around:
        return None
    if isinstance(around[-1], ast.Raise) and len(around) > 1 and isinstance(around[-2], ast.If):
        return around[-2].test
    if isinstance(around[-1], (ast.Assert, ast.If)):
        return around[-1].test
    return around[-1]


def _fields_in(condition: ast.AST, cls: type) -> list[str]:
    attributes = [node for node in ast.walk(condition) if isinstance(node, ast.Attribute)]
    found = []
    for node in sorted(attributes, key=lambda node: (node.lineno, node.col_offset)):
        owner, *parts = ast.unparse(node).split(".")
        if owner == "self":
            target = follow(section_of(cls).type, parts)
        else:
            target = None
        if target and target.field and not target.type.sections:
            found.append(".".join(parts))
    return list(dict.fromkeys(found))


def skipped_assertions(section: Section) -> Iterator[Problem]:
    """Under `python -O`, a rule that is an `assert` passes everything."""
    for name in ("validate", "__post_init__"):
        method = getattr(section.cls, name, None)
        if inspect.isfunction(method) and _may_assert(method):
            message = f"skips any assert in {section.name}.{name}(); raise ValueError instead"
            yield problem_at("assert-skipped", Origin("python -O"), (), message, severity=Severity.WARNING)


def _may_assert(function: Any) -> bool:
    """Without its source it may, unless it yields its problems."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    except (OSError, SyntaxError):
        return function.__name__ == "validate" and not inspect.isgeneratorfunction(function)
    return any(isinstance(node, ast.Assert) for node in ast.walk(tree))
