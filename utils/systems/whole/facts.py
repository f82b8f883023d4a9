"""Values from the several places of one job, and the problems that name two or more of them."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, NamedTuple

from ...problems import DEFAULT, Origin, Problem, Severity, amended, printable, problem_at
from ...resolve.readable import inline
from ...sources.nodes import Argument, Unknown

if TYPE_CHECKING:
    from ..tables.view import View


class Fact(NamedTuple):
    """`said` has its name, its value and its place. If the value is None, it says why there is none."""

    value: Any
    said: str
    origin: Origin = DEFAULT

    def __str__(self) -> str:
        return self.said


def fact(name: str, value: Any, origin: Origin) -> Fact:
    return Fact(value, f"{name} ({printable(inline(value))}, {origin})", origin)


def counted_by(name: str, word: Argument, least: int = 1) -> Fact:
    """The whole number that a word of a script is."""
    if isinstance(word, Unknown):
        return Fact(None, word.reason, word.origin)
    if re.fullmatch(r"\d{1,7}", word.text, re.ASCII) and int(word.text) >= least:
        return fact(name, int(word.text), word.origin)
    return Fact(None, f"{name} ({printable(word.text)}, {word.origin}) is no single number", word.origin)


def times(first: Fact, second: Fact) -> Fact:
    for one in (first, second):
        if one.value is None:
            return one
    if first.value == 1 and first.origin is DEFAULT:
        return second
    return Fact(first.value * second.value, f"{first} x {second}", second.origin)


def fact_in(view: View, name: str) -> Fact:
    """A key of a framework's file, or a value that is derived from one."""
    value = view.value(name)
    return fact(value.key or name, value.value, view.origin_of(value))


def disagreement(code: str, message: str, *facts: Fact, is_warning: bool = False) -> Problem:
    origins = [one.origin for one in facts if one.origin is not DEFAULT]
    problem = problem_at(code, next(iter(origins), None), (), message, severity=Severity.error_if(not (is_warning)))
    return amended(problem, is_sentence=True, other_origins=tuple(origins[1:]))
