"""A script's text as pieces, each of which knows where it was written, and whether it is known at all."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...problems import Origin, printable
from ...sources.nodes import Argument, Unknown

_STAND_IN = "\ue000"  # For an unknown piece, in a text that is parsed again.


class Piece(NamedTuple):
    """With a `cause`, only running could tell it, and `text` is how it was written."""

    text: str
    origin: Origin
    cause: str = ""


Text = tuple[Piece, ...]


def unknown(written: str, origin: Origin, cause: str = "") -> Text:
    return (Piece(written, origin, cause or printable(written)),)


def cause_in(text: Iterable[Piece]) -> str:
    """Why a text is unknown, or an empty string."""
    return next((piece.cause for piece in text if piece.cause), "")


def joined(text: Iterable[Piece]) -> str:
    return "".join(piece.text for piece in text)


def known(text: Text) -> str | None:
    return None if cause_in(text) else joined(text)


def known_start(text: Text) -> str:
    return joined(itertools.takewhile(lambda piece: not piece.cause, text))


def sliced(text: Text, start: int, end: int | None = None) -> Text:
    """Some characters of a text. An unknown piece is taken whole or not at all."""
    pieces, offset = [], 0
    for piece in text:
        first, last = max(start - offset, 0), len(piece.text) if end is None else end - offset
        if piece.cause and offset >= start and last > 0:
            pieces.append(piece)
        elif not piece.cause and first < last and piece.text[first:last]:
            pieces.append(part_of(piece, first, last))
        offset += len(piece.text)
    return tuple(pieces)


def part_of(piece: Piece, start: int, end: int) -> Piece:
    origin = piece.origin
    return Piece(piece.text[start:end], Origin(origin.source, origin.line, origin.column + start))


def as_argument(text: Text, origin: Origin) -> Argument:
    """`origin` is for a word without any piece."""
    origin = text[0].origin if text else origin
    if cause := cause_in(text):
        return Unknown(joined(text), origin, cause, known_start(text))
    return Argument(joined(text), origin)


class Source:
    """Text to be parsed: a file, or what `eval` and `bash -c` are given."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self._pieces = pieces
        texts = [_STAND_IN if piece.cause else piece.text for piece in pieces]
        self._starts = [0, *itertools.accumulate(map(len, texts))]
        self.text = "".join(texts)

    @classmethod
    def of_file(cls, text: str, name: str) -> Source:
        return cls([Piece(f"{line}\n", Origin(name, number)) for number, line in enumerate(text.split("\n"), 1)])

    def _index(self, offset: int) -> int:
        return min(bisect.bisect_right(self._starts, offset), len(self._pieces)) - 1

    def origin(self, offset: int) -> Origin:
        index = self._index(offset)
        piece = self._pieces[index]
        return piece.origin if piece.cause else part_of(piece, offset - self._starts[index], 0).origin

    def pieces(self, start: int, end: int) -> Text:
        found = []
        for index in range(self._index(start), self._index(end - 1) + 1) if start < end else ():
            piece, offset = self._pieces[index], self._starts[index]
            found.append(piece if piece.cause else part_of(piece, max(start - offset, 0), end - offset))
        return tuple(found)

    def written(self, start: int, end: int) -> str:
        return joined(self.pieces(start, end))
