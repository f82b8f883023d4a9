"""What a script has set so far, and what is left of that once two branches meet."""

from __future__ import annotations

import copy
import os
import re

from ...problems import Origin
from .text import Piece, Text, cause_in, joined, known_start, sliced, unknown

# A text, an array, or None for a variable that is surely unset. One that is absent may come from the environment.
Variable = Text | list[Text] | None


class State:
    def __init__(self) -> None:
        self.variables: dict[str, Variable] = {}
        self.exported: frozenset[str] = frozenset()
        self.exports_all = False
        self.arguments: list[Text] | None = None  # `$1` and the others. None: they are those of whoever runs it.
        self.folder: str | None = ""  # From where the script starts. None: only running could tell.
        self.ended = ""  # By `exit`, `return` or `break`.

    def copy(self) -> State:
        other = copy.copy(self)
        other.variables = dict(self.variables)
        return other

    def set(self, name: str, value: Variable) -> None:
        self.variables[name] = value
        if self.exports_all:
            self.exported |= {name}

    def of_child(self, environment: dict[str, Text]) -> State:
        """That of a shell which this one starts."""
        child = State()
        child.variables, child.exported, child.folder = dict(environment), frozenset(environment), self.folder
        return child

    def environment(self) -> dict[str, Text]:
        values = ((name, self.variables.get(name)) for name in sorted(self.exported))
        return {name: value for name, value in values if isinstance(value, tuple)}

    def is_like(self, other: State) -> bool:
        if self.variables.keys() != other.variables.keys() or not _same(self.arguments, other.arguments):
            return False
        return all(_same(value, other.variables[name]) for name, value in self.variables.items())


def met(first: State, second: State, origin: Origin, cause: str) -> State:
    """The state after two ways, of which only running could tell which is taken."""
    if first.ended or second.ended:
        ends = [first.ended, second.ended]
        if "exit" in ends or all(ends):
            return second if first.ended == "exit" else first
    state = (second if first.ended else first).copy()
    for name in first.variables.keys() | second.variables.keys():
        one, other = (way.variables.get(name, unknown(name, origin)) for way in (first, second))
        state.variables[name] = _common(one, other, unknown(f"${name}", origin, cause))
    if not _same(first.arguments, second.arguments):
        state.arguments = [unknown("$@", origin, cause)]
    state.exported = first.exported | second.exported
    state.folder = first.folder if first.folder == second.folder else None
    return state


def _shape(text: Text) -> tuple[str, bool]:
    return (known_start(text), True) if cause_in(text) else (joined(text), False)


def _same(first: Variable, second: Variable) -> bool:
    if first is second:
        return True
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_same, first, second))
    if not isinstance(first, tuple) or not isinstance(second, tuple):
        return False
    return _shape(first) == _shape(second) and _with_gaps(first) == _with_gaps(second)


def _with_gaps(text: Text) -> str:
    return re.sub("\0+", "\0", "".join("\0" if piece.cause else piece.text for piece in text))


def _common(first: Variable, second: Variable, rest: Text) -> Variable:
    """The elements or the whole words that both start with, and then something unknown."""
    if _same(first, second):
        return first
    if isinstance(first, list) and isinstance(second, list):
        shared = 0
        while shared < min(len(first), len(second)) and _same(first[shared], second[shared]):
            shared += 1
        is_open_already = shared > 0 and _shape(first[shared - 1]) == ("", True)
        return first[:shared] if is_open_already else [*first[:shared], rest]
    if not isinstance(first, tuple) or not isinstance(second, tuple):
        return rest
    starts = [_with_gaps(text) + " " for text in (first, second)]
    words = re.sub(r"\S*\Z", "", os.path.commonprefix(starts)).rstrip().removesuffix(" \0").rstrip()
    if not words or words == "\0":
        return rest
    return (*_first_characters(first, len(words)), Piece(" ", rest[0].origin), *rest)


def _first_characters(text: Text, length: int) -> Text:
    """Unknown pieces in a row count as one character."""
    pieces: list[Piece] = []
    for piece in text:
        if piece.cause and pieces and pieces[-1].cause:
            pieces.append(piece)
        elif length > 0:
            pieces += [piece] if piece.cause else sliced((piece,), 0, length)
            length -= 1 if piece.cause else len(piece.text)
    return tuple(pieces)
