"""Runs a section's rules on the values that have converted, whether or not the section could be built."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from ..problems import Problem, amended
from ..schema.rules import Value
from ..schema.sections import Section, section_of
from .build import Unbuilt, failed
from .lookup import reach


class HasRules:
    """Gives a system's class a `validate()` that runs its rules, for programs that call or extend that."""

    __slots__ = ()

    def validate(self) -> Iterator[Problem]:
        return (found for found in broken_rules(self, section_of(type(self))) if not found.is_caution)


def broken_rules(
    value: Any, section: Section, is_doubtful: Callable[[str], bool] = lambda key: False
) -> Iterator[Problem]:
    """The problems of an instance or an Unbuilt. A rule that reads a doubtful key does not run."""
    known: dict[str, Value | None] = {}  # Many rules read the same keys.
    for rule in section.rules_in_force:
        for key in rule.reads:
            if key not in known:
                read = _read(value, key)
                known[key] = None if failed(read) or is_doubtful(key) else Value(read, key)
        values = [known[key] for key in rule.reads]
        if not all(values):
            continue
        for problem in rule.check(*values):
            level = rule.level
            yield amended(
                problem,
                code=rule.code,
                reads=tuple(rule.reads),
                warning=level != "error",
                blocks=level == "blocks",
                is_caution=level == "caution",
            )


def _read(parent: Any, key: str) -> Any:
    value, left = reach(parent, key)
    if not left or (isinstance(value, Unbuilt) and value.section is None):
        return value
    return None  # It is below a null section, or the variant has no such field.
