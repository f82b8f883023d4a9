"""Environment variables as a layer: with the prefix RUNCARD_, RUNCARD_MODEL__HIDDEN_SIZE sets model.hidden_size."""

from __future__ import annotations

import os
import re

from ..problems import KeyPath, Origin, Severity, printable, problem_at
from ..schema.paths import all_fields, follow, suggest
from ..schema.sections import Section
from .limits import DEPTH
from .nodes import WORD, AnyCase, Node, Scalar, layers_of
from .stack import Stack

COMMAND_PREFIX = "RUNCARD_"
NO_CODE_VARIABLE = "RUNCARD_NO_CODE"  # It is a setting of the command, and need not name a field.


def add_environment(stack: Stack, prefix: str) -> None:
    assert stack.section
    prefix = prefix if prefix.endswith("_") else f"{prefix}_"
    settings: list[tuple[str, Node]] = []
    for name in sorted(name for name in os.environ if name.startswith(prefix)):
        # A third underscore starts the next name, as in MODEL___FUSED for model._fused.
        parts = re.split(r"(?<!_)__", name.removeprefix(prefix), maxsplit=DEPTH)
        origin = Origin(printable(name, 200))
        if path := _path(stack.section, parts):
            settings.append((AnyCase(".".join(path)), Scalar(os.environ[name], WORD, origin)))
            continue
        if name == NO_CODE_VARIABLE:
            continue
        lower = [part.lower() for part in parts]
        joined = [found for found, _, _ in all_fields(stack.section) if "_".join(found).lower() == "_".join(lower)]
        meant = joined[0] if joined else suggest(stack.section, lower)
        if meant:
            hint = f"; did you mean {prefix}{'__'.join(meant).upper()}?"
        else:
            hint = ""
        message = f"no field has this name, so it is ignored{hint}"
        stack.problems.append(problem_at("unknown-variable", origin, (), message, severity=Severity.WARNING))
    stack.layers += layers_of(settings)


def _path(section: Section, parts: list[str]) -> KeyPath | None:
    if not all(parts):
        return None
    lower = [part.lower() for part in parts]
    field = section.fields.get(lower[0])
    if field and field.flag_prefix:  # Its keys are names in another language, and keep their case.
        return (field.name, *parts[1:])
    if target := follow(section.type, lower):
        path = target.path
        if len(path) != len(parts):  # A part of the name holds a dot.
            return path
        return tuple(_spelling(section, path[:index], path[index], part) for index, part in enumerate(parts))
    return next((path for path, _, _ in all_fields(section) if [part.lower() for part in path] == lower), None)


def _spelling(root: Section, above: KeyPath, name: str, written: str) -> str:
    """A field has its own name. A dict's key keeps the variable's case, until merging finds the entry that it means."""
    parent = follow(root.type, above)
    if parent and parent.type.sections:
        return name
    return written
