"""Remembers how each live config was made, beside the object and not in it, so that the object stays ordinary."""

from __future__ import annotations

import weakref
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ..schema.sections import Section, section_of
from .result import Trees

if TYPE_CHECKING:
    from .inputs import Inputs

Note = TypeVar("Note")


class _Notes(Generic[Note]):
    """A note on each of some objects, for as long as the object lives."""

    def __init__(self, most_held: int) -> None:
        self._watched: dict[int, tuple[weakref.ref[Any], Callable[[], Note]]] = {}
        # The end of a tuple or of an instance with slots cannot be watched, so only the latest few are remembered.
        self._held: deque[tuple[Any, Callable[[], Note]]] = deque(maxlen=most_held)

    def remember(self, instance: Any, note: Note) -> None:
        self.remember_later(instance, lambda: note)

    def remember_later(self, instance: Any, make_note: Callable[[], Note]) -> None:
        key, watched = id(instance), self._watched
        try:
            watched[key] = (weakref.ref(instance, lambda _: watched.pop(key, None)), make_note)
        except TypeError:
            self._held.append((instance, make_note))

    def recall(self, instance: Any) -> Note | None:
        if id(instance) in self._watched:
            return self._watched[id(instance)][1]()
        return next((make_note() for known, make_note in list(self._held) if known is instance), None)


TREES: _Notes[Trees] = _Notes(16)
INPUTS: _Notes[Inputs] = _Notes(256)
# The names of all the variables that references have read. A copy of a config has no history, but has their values.
READ_VARIABLES: set[str] = set()


def root_of(config: Any) -> Section:
    """The schema of a config. A plain tuple is one instance of each of its classes."""
    trees = TREES.recall(config)
    if trees and trees.written.section:
        return trees.written.section
    return section_of(tuple(map(type, config)) if type(config) is tuple else type(config))
