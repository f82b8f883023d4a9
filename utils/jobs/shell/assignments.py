"""Assignments: `N=1`, `A+=x`, `X=(a b)` and `X[1]=c`."""

from __future__ import annotations

import re
from typing import NamedTuple

from ...schema.secret_names import is_secret_name
from .expansion import Expander
from .scanner import ASSIGNMENT, SUBSCRIPT, Word
from .text import Piece, Text, is_many, with_cause
from .variables import INTEGER, Variable, anything

_KEYED_ELEMENT = re.compile(rf"{SUBSCRIPT}\+?=")


class Assignment(NamedTuple):
    """An assignment whose right side has been expanded. It has one value, unless `is_array`."""

    name: str
    values: list[Text]
    written: Word
    appends: bool = False
    is_array: bool = False
    subscript: Word | None = None


def expand_assignment(expander: Expander, word: Word) -> Assignment:
    found = word.match(ASSIGNMENT)
    assert found
    right = word.between(found.end(), word.end)
    assignment = Assignment(found["name"], [], word, bool(found["appends"]), right.text.startswith("("))
    if found["index"] is not None:
        assignment = assignment._replace(subscript=word.between(*found.span("index")))
    if not assignment.is_array:
        return assignment._replace(values=[expander.single(right)])

    elements, end = word.scanner.array_elements(right.start)
    for element in elements:
        assignment.values.extend(expander.words(element))
    if end < word.end or any(element.match(_KEYED_ELEMENT) for element in elements):
        return assignment._replace(values=[anything(assignment.name, word.assignment_cause)], appends=False)
    return assignment


def assign(expander: Expander, assignment: Assignment) -> None:
    state, name, cause = expander.state, assignment.name, assignment.written.assignment_cause
    values = assignment.values
    if is_secret_name(name):
        values = [with_cause(value, f"${name}") for value in values]
    is_integer = INTEGER in state.get(name).attributes
    if is_integer and (assignment.is_array or assignment.subscript):
        state.assign(name, (anything(name, cause),), cause, is_array=True)
        return

    old = state.get(name)
    if assignment.appends:
        old = _appended_to(expander, name)
        expander.reading.pay_for(len(old.elements) + len(old.element(0) or ()))
    if assignment.is_array:
        if assignment.appends:
            values = [*old.elements, *values]
        state.assign(name, tuple(values), cause, is_array=True)
    elif assignment.subscript:
        elements = _with_element(old, expander.number(assignment.subscript), values[0], appends=assignment.appends)
        expander.reading.pay_for(len(old.elements))
        state.assign(name, elements or (anything(name, cause),), cause, is_array=True)
    else:
        value = values[0]
        if is_integer:
            value = (expander.calculate(value, assignment.written),)
        if assignment.appends and is_integer:
            total = (*(old.element(0) or ()), Piece("+"), *value)
            value = (expander.calculate(total, assignment.written),)
        elif assignment.appends:
            value = (*(old.element(0) or ()), *value)
        state.assign_first(name, value, cause)


def _appended_to(expander: Expander, name: str) -> Variable:
    """Return the variable that `+=` adds to. One that the script has not set is taken to be empty."""
    variable = expander.reading.look_up(expander.state, name)
    if variable.is_inherited and not expander.reading.takes_default(expander.state, name):
        return Variable((anything(name, f"${name}"),))
    return variable


def _with_element(array: Variable, index: int | None, value: Text, *, appends: bool) -> tuple[Text, ...] | None:
    """Return the elements after one has been set, or None if they are unknown or would have a hole."""
    elements = array.elements
    if index is None or not 0 <= index <= len(elements) or any(map(is_many, elements[: index + 1])):
        return None
    if appends:
        value = (*(array.element(index) or ()), *value)
    return (*elements[:index], value, *elements[index + 1 :])
