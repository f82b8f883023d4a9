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
    for rule in section.rules:
        if rule.section is None or not issubclass(section.cls, rule.section) or any(map(is_doubtful, rule.reads)):
            continue
        values = [Value(_read(value, key), key) for key in rule.reads]
        if any(failed(read.value) for read in values):
            continue
        for problem in rule.check(*values):
            level = rule.level
            yield amended(
                problem,
                code=rule.code,
                warning=level != "error",
                blocks=level == "blocks",
                is_caution=level == "caution",
            )


def _read(parent: Any, key: str) -> Any:
    value, left = reach(parent, key)
    if not left or (isinstance(value, Unbuilt) and value.section is None):
        return value
    return None  # It is below a null section, or the variant has no such field.
