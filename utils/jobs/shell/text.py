"""A script's text as pieces, each of which knows where it was written, and whether it is known at all."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from ...problems import DEFAULT, Origin
from ...sources.limits import DEPTH
from ...sources.nodes import Argument, Unknown
from .masking import quotable

if TYPE_CHECKING:
    from .source import Source

# This character takes the place of an unknown piece wherever a text is handled as one string.
GAP = "\ue000"
_ONLY_QUOTES = re.compile(r"""(?:\$?["'])*""")


class Place(NamedTuple):
    """The part of a written word that gave a piece: some literal characters, or one expansion.

    `word` is the span of the whole word. `earlier` is where the piece stood before, if it came out of a variable.
    """

    source: Source
    start: int
    end: int
    word: tuple[int, int]
    is_literal: bool = False
    earlier: Place | None = None

    def shares_word_with(self, other: Place) -> bool:
        return self.source is other.source and self.word == other.word and self.start <= other.start


class Piece(NamedTuple):
    """A run of characters. If it has a `cause`, only running could tell them, and `text` is how they were written."""

    text: str
    cause: str = ""
    place: Place | None = None
    # How many characters of the literal that it was cut from come before it.
    skipped: int = 0
    # It may stand for any number of words or elements, and not for a part of one.
    is_many: bool = False
    # It is either empty or starts with a blank, as what a branch may have added to a list of flags.
    starts_word: bool = False
    # Where it leads on this machine, if it is an unknown path such as `$PWD`.
    path: str | None = None

    @property
    def origin(self) -> Origin:
        return origin_of((self,), DEFAULT)

    def part(self, start: int, end: int) -> Piece:
        """Return some of the characters of a known piece."""
        return Piece(self.text[start:end], "", self.place, self.skipped + start, self.is_many)


Text = tuple[Piece, ...]


def unknown(written: str, cause: str = "", *, is_many: bool = False) -> Piece:
    """Make an unknown piece. If no cause is given, the way that it was written is the cause."""
    return Piece(written, cause or quotable(written), is_many=is_many)


def cause_in(text: Iterable[Piece]) -> str:
    """Return why a text is unknown, or an empty string if it is known."""
    for piece in text:
        if piece.cause:
            return piece.cause
    return ""


def joined(text: Iterable[Piece]) -> str:
    """Return the characters of a text, with its unknown pieces as they were written."""
    return "".join([piece.text for piece in text])


def with_gaps(text: Iterable[Piece]) -> str:
    """Return the characters of a text, with GAP for each unknown piece."""
    characters = []
    for piece in text:
        if piece.cause:
            characters.append(GAP)
        else:
            characters.append(piece.text)
    return "".join(characters)


def known(text: Text) -> str | None:
    """Return the characters of a text, or None if any of them is unknown."""
    if cause_in(text):
        return None
    return joined(text)


def known_start(text: Text) -> str:
    """Return the characters that come before the first unknown piece."""
    return with_gaps(text).partition(GAP)[0]


def is_many(text: Text) -> bool:
    """Return whether a text may be any number of words."""
    return any(piece.is_many for piece in text)


def sliced(text: Text, start: int, end: int | None = None) -> Text:
    """Return some characters of a text, in which an unknown piece counts as one."""
    if end is None:
        end = len(with_gaps(text))
    pieces = []
    for piece in text:
        length = len(with_gaps([piece]))
        if max(start, 0) < min(end, length):
            if piece.cause:
                pieces.append(piece)
            else:
                pieces.append(piece.part(max(start, 0), end))
        start, end = start - length, end - length
    return tuple(pieces)


def origin_of(text: Text, otherwise: Origin) -> Origin:
    """Return the earliest place in which all of a text was written, or `otherwise` if no script holds it."""
    if not text or text[0].place is None:
        return otherwise
    first, last = text[0].place, text[-1].place
    if last is None or not first.shares_word_with(last):
        return origin_of(text[:1], otherwise)
    for _ in range(DEPTH):
        is_one_expansion = first.start == last.start
        if not (is_one_expansion and first.earlier and last.earlier and first.earlier.shares_word_with(last.earlier)):
            break
        first, last = first.earlier, last.earlier

    start, end = first.start, last.end
    if first.is_literal:
        start += text[0].skipped
    if last.is_literal:
        end = last.start + text[-1].skipped + len(text[-1].text)
    written, (word_start, word_end) = first.source.text, first.word
    if _ONLY_QUOTES.fullmatch(written, word_start, start) and _ONLY_QUOTES.fullmatch(written, end, word_end):
        start, end = first.word
    return first.source.origin(start, end)


def as_argument(text: Text, otherwise: Origin) -> Argument:
    """Return a text as a word of a call. It has the origin `otherwise` if no script holds it."""
    origin, characters, cause = origin_of(text, otherwise), joined(text), cause_in(text)
    if cause:
        return Unknown(characters, origin, cause, known_start(text))
    if "\ufffd" in characters:
        return Unknown(characters, origin, "bytes that are not UTF-8")
    return Argument(characters, origin)


def with_cause(text: Text, cause: str) -> Text:
    """Return a text with another cause for each of its unknown pieces."""
    pieces = []
    for piece in text:
        if piece.cause:
            piece = piece._replace(cause=cause)
        pieces.append(piece)
    return tuple(pieces)
