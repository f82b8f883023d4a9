"""What a script has set at one point of its run."""

from __future__ import annotations

from typing import NamedTuple

from .text import Piece, Text, cause_in, is_many, joined, known, unknown
from .tree import Function

# `$1` and the other arguments are kept as an array of this name.
ARGUMENTS = "@"
SCRIPT_NAME = "0"
SHELLS_OWN = (ARGUMENTS, SCRIPT_NAME, "IFS")
DEFAULT_SEPARATORS = " \t\n"

# A variable's attributes are the letters of `declare`, and two of our own.
EXPORTED, INTEGER, READ_ONLY, REFERENCE = "x", "i", "r", "n"
PERHAPS_EXPORTED = "?"
# It is set for one command only, as in `N=1 command`.
TEMPORARY = "="
# These change what an assignment stores, in ways that are not followed.
NOT_FOLLOWED = frozenset("Aclu")


class Variable(NamedTuple):
    """A variable. One that is unset has no elements, and one that is no array has its value as the first."""

    elements: tuple[Text, ...] = ()
    is_array: bool = False
    attributes: frozenset[str] = frozenset()
    # The script has not set it, so it has whatever the environment gives it.
    is_inherited: bool = False
    # The code that has run since it was set, which was not read and is assumed to have left it alone.
    assumed_past: tuple[str, ...] = ()

    def element(self, index: int) -> Text | None:
        """Return an element, or None if it is unset. A negative index counts from the end."""
        if index < 0:
            passed = self.elements[index:]
        else:
            passed = self.elements[: index + 1]
        for text in passed:
            if is_many(text):
                return (unknown(joined(text), cause_in(text)),)
        if -len(self.elements) <= index < len(self.elements):
            return self.elements[index]
        return None

    def forgotten(self, name: str, cause: str) -> Variable:
        """Return the variable with an unknown value, and with the attributes that it has."""
        return Variable((anything(name, cause),), self.is_array, self.attributes)


INHERITED = Variable(is_inherited=True)


def anything(name: str, cause: str) -> Text:
    """Return an element that stands for any value of a variable, and for any number of further elements."""
    return (unknown(f"${name}", cause, is_many=True),)


class Hidden(NamedTuple):
    """A variable that a function's `local` hides. It is not sure if only one branch had the `local`."""

    variable: Variable
    is_sure: bool = True


class State:
    """The state of one shell. Its parts are replaced and never changed, except for `variables`."""

    def __init__(self, script_path: str | None) -> None:
        self.variables = {
            "IFS": Variable(((Piece(DEFAULT_SEPARATORS),),)),
            SCRIPT_NAME: Variable(((unknown("$0")._replace(path=script_path),),)),
        }
        # Each running function has an entry here, with the innermost last.
        self.scopes: tuple[dict[str, Hidden], ...] = ()
        # A function has several definitions if branches differ. None stands for a branch that gave it none.
        self.functions: dict[str, tuple[Function | None, ...]] = {}
        self.written: dict[str, Text | None] = {}
        # These two are None where only running could tell.
        self.exports_all: bool | None = False
        self.folder: str | None = ""
        # It is False after `exit`, `return` or `break`, and in a branch that is surely not taken.
        self.is_reachable = True
        # Why no variable can be trusted any more, once the script has done something that is not followed.
        self.lost_at = ""
        # The code that has run without being read, and that may have set a variable which the script never names.
        self.unread_code: tuple[str, ...] = ()

    def copy(self) -> State:
        other = State.__new__(State)
        vars(other).update(vars(self), variables=dict(self.variables))
        return other

    def get(self, name: str) -> Variable:
        """Return a variable as it is stored. `Reading.look_up` is for one whose value is used."""
        return self.variables.get(name, INHERITED)

    def assign(self, name: str, elements: tuple[Text, ...], cause: str, *, is_array: bool = False) -> None:
        """Give a variable its elements. `cause` describes the assignment, in case its effect is not followed."""
        self.note_change(name, cause)
        old = self.get(name)
        attributes = old.attributes
        if attributes & NOT_FOLLOWED:
            elements = (anything(name, cause),)
        if self.exports_all:
            attributes |= {EXPORTED}
        elif self.exports_all is None:
            attributes |= {PERHAPS_EXPORTED}
        self.variables[name] = Variable(elements, is_array or old.is_array, attributes)

    def assign_first(self, name: str, value: Text, cause: str) -> None:
        """Assign as `NAME=value` does, which leaves the later elements of an array as they are."""
        old = self.get(name).elements
        later = old[1:]
        if old and is_many(old[0]):
            later = (anything(name, cause),)
        self.assign(name, (value, *later), cause)

    def note_change(self, name: str, cause: str) -> None:
        """Give up on all variables if the one that is being changed is a reference or is read-only.

        The first changes another variable. The second makes bash abandon some of the commands that follow.
        """
        if self.get(name).attributes & {READ_ONLY, REFERENCE}:
            self.lost_at = cause

    def forget(self, name: str, cause: str) -> None:
        """Record that a variable has been given an unknown value."""
        self.assign(name, (anything(name, cause),), cause)

    def separators(self) -> str | None:
        """Return the characters at which words are split, or None if they are unknown."""
        value = self.get("IFS").element(0)
        if value is None:
            return DEFAULT_SEPARATORS
        return known(value)
