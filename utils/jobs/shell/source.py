"""Text that is parsed as a script, and the way back from its offsets to the lines of a file."""

from __future__ import annotations

import bisect
import itertools

from ...problems import Origin
from .text import Piece, Place, Text, joined, origin_of, with_gaps


class Source:
    """The text of a file. `name` is what messages call it."""

    def __init__(self, text: str, name: str) -> None:
        self.text = text
        self.name = name
        self._line_starts = [0, *itertools.accumulate(len(line) + 1 for line in text.split("\n"))]
        self._origins: dict[tuple[int, int], Origin] = {}

    def origin(self, start: int, end: int) -> Origin:
        """Return the place of some characters."""
        if (start, end) not in self._origins:  # A function's words are asked about at every call.
            line, column = self._line_and_column(start)
            self._origins[start, end] = Origin(
                self.name, line, column, value=(line, column, *self._line_and_column(end))
            )
        return self._origins[start, end]

    def _line_and_column(self, offset: int) -> tuple[int, int]:
        line = bisect.bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1]

    def offset(self, line: int, column: int) -> int:
        return self._line_starts[line - 1] + column

    def pieces(self, start: int, end: int, word: tuple[int, int]) -> Text:
        """Return some characters, which stand for themselves in the word that has the span `word`."""
        return (Piece(self.text[start:end], "", Place(self, start, end, word, True)),)

    def written(self, start: int, end: int) -> str:
        """Return some characters as the user wrote them."""
        return self.text[start:end]


class InnerSource(Source):
    """Text that a script has put together, such as that of `eval` or `bash -c`. Parts of it may be unknown.

    `fallback` is the place of whatever in it has none of its own.
    """

    def __init__(self, text: Text, fallback: Origin) -> None:
        super().__init__(with_gaps(text), fallback.source)
        self._pieces = [piece for piece in text if piece.text]
        self._starts = [0, *itertools.accumulate(len(with_gaps([piece])) for piece in self._pieces)]
        self._fallback = fallback

    def origin(self, start: int, end: int) -> Origin:
        return origin_of(self._slice(start, end), self._fallback)

    def pieces(self, start: int, end: int, word: tuple[int, int]) -> Text:
        pieces = []
        for piece in self._slice(start, end):
            stop = start + len(with_gaps([piece]))
            place = Place(self, start, stop, word, is_literal=not piece.cause)
            pieces.append(piece._replace(place=place, skipped=0))
            start = stop
        return tuple(pieces)

    def written(self, start: int, end: int) -> str:
        return joined(self._slice(start, end))

    def _slice(self, start: int, end: int) -> Text:
        pieces = []
        for index in range(bisect.bisect_right(self._starts, start) - 1, bisect.bisect_left(self._starts, end)):
            piece, offset = self._pieces[index], self._starts[index]
            if piece.cause:
                pieces.append(piece)
            else:
                pieces.append(piece.part(max(start - offset, 0), end - offset))
        return tuple(pieces)
