"""What a program's names stand for while it is read.

Texts, numbers, tuples, lists and dicts stand for themselves, and a set is kept as a list. All else is a `Model`. What
only running the program could tell is an `Opaque`. A list or a dict that holds `OPAQUE` may have any more elements.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import MISSING
from typing import TYPE_CHECKING, Any, NamedTuple

from ..problems import Origin

if TYPE_CHECKING:
    from .run import Run

MOST_ELEMENTS = 5_000  # Of a collection, at all depths. A larger one is opaque.
SCALARS = (str, int, float, type(None))


class Call(NamedTuple):
    """The arguments of a call. It `has_more` if it unpacks some that are not known."""

    run: Run
    origin: Origin
    name: str  # What is called, as the program writes it.
    arguments: Sequence[Any] = ()
    keywords: Mapping[str, Any] = {}
    has_more: bool = False

    def get(self, position: int | None, keyword: str, default: Any = None) -> Any:
        """Return the argument that is given at a position or by a keyword."""
        if position is not None and position < len(self.arguments):
            return self.arguments[position]
        if keyword in self.keywords:
            return self.keywords[keyword]
        if self.has_more:
            return OPAQUE
        return default

    def with_first(self, first: Any) -> Call:
        return self._replace(arguments=[first, *self.arguments])

    def chooses_words(self) -> None:
        """Note that this call gives a parser other words than those of the command line."""
        self.run.why_words_differ = f"it chooses the words that it parses ({self.origin})"

    def not_followed(self, maker: str = "") -> Model:
        """Note that code which is not read gets the arguments, and return what it most likely returns.

        A function that is given a parser adds to it, and hands it back if it returns anything.
        """
        given = [*self.arguments, *self.keywords.values()]
        lose(given, f"{self.name} ({self.origin}) could not be read")
        parsers = [value for value in given if isinstance(value, Model) and value.holds_parser]
        if parsers:
            return parsers[0]
        return Opaque(maker) if maker else OPAQUE


class Model:
    """A value other than plain data. By default, nothing is known of it."""

    holds_parser = False

    def attribute(self, name: str) -> Any:
        return OPAQUE

    def set_attribute(self, name: str, value: Any) -> None:
        lose(value)

    def call(self, call: Call) -> Any:
        return call.not_followed()

    def lost(self, reason: str) -> None:
        """Note that code which is not read may change this value."""


class Opaque(Model):
    """A value that is not known. `maker` is the full name of the library's function that returned it, if one did."""

    def __init__(self, maker: str = "") -> None:
        self.maker = maker


OPAQUE = Opaque()


class Method(Model):
    """A function of a library, or a method of one of its objects, that runcard imitates."""

    def __init__(self, imitation: Callable[[Call], Any], owner: Model | None = None) -> None:
        self._imitation = imitation
        self._owner = owner

    def call(self, call: Call) -> Any:
        return self._imitation(call)

    def lost(self, reason: str) -> None:
        if self._owner:
            self._owner.lost(reason)


class Generic(Model):
    """An annotation such as `list[int]`. `name` is the last part of its name, and that of `a | b` is "Union"."""

    def __init__(self, name: str, arguments: Sequence[Any]) -> None:
        self.name = name
        self.arguments = arguments


class Words(Model):
    """The words of the command line. `taken_by` is the parser that has removed its own from them, if one has."""

    def __init__(self, taken_by: Model | None = None) -> None:
        self.taken_by = taken_by


def parts_of(value: Any) -> Iterator[Any]:
    """Yield a value and all that it holds. If that is too much, the last part is `OPAQUE`."""
    waiting = [value]
    for part in waiting:
        if len(waiting) > MOST_ELEMENTS:
            yield OPAQUE
            return
        yield part
        if isinstance(part, dict):
            waiting += [*part, *part.values()]
        elif isinstance(part, (list, tuple)):
            waiting += part


def is_plain(value: Any) -> bool:
    """Return whether a value is data that is known in full."""
    return isinstance(value, SCALARS) or not any(isinstance(part, Model) for part in parts_of(value))


def holds_parser(value: Any) -> bool:
    return any(isinstance(part, Model) and part.holds_parser for part in parts_of(value))


def lose(value: Any, reason: str = "its parser is kept where runcard cannot follow it") -> None:
    """Note that code which is not read may change a value, or anything in it."""
    for part in parts_of(value):
        if isinstance(part, Model):
            part.lost(reason)


def elements_of(value: Any) -> list[Any] | None:
    """Return what a loop over a value yields, or None if that is not known."""
    if isinstance(value, (list, tuple, dict, str)) and len(value) <= MOST_ELEMENTS:
        return list(value)
    if isinstance(value, Model) and (members := value.attribute("__members__")) and isinstance(members, dict):
        return list(members.values())
    return None


def truth_of(value: Any) -> bool | None:
    """Return whether a value counts as true, or None if that is not known."""
    if isinstance(value, Model):
        if value.holds_parser or getattr(value, "is_definition", False):
            return True
        return None
    if isinstance(value, (list, dict)) and any(element is OPAQUE for element in value):
        return None
    return bool(value)


def either(first: Any, second: Any) -> Any:
    """Return what is known of a value that is one of two. MISSING stands for a name that is not bound."""
    if first is second or second is MISSING:
        return first
    if first is MISSING:
        return second
    if type(first) is type(second) and isinstance(first, SCALARS) and first == second:
        return first
    if first is None and holds_parser(second):  # As in `if parser is None: parser = ArgumentParser()`.
        return second
    if second is None and holds_parser(first):
        return first
    lose([first, second], "which parser it uses depends on a condition")
    return OPAQUE
