"""Splits an expanded word at the blanks that came out of its variables."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from .text import Piece, Text
from .variables import DEFAULT_SEPARATORS

_BRACES = re.compile(r"\{[^{}]*(?:,|\.\.)[^{}]*\}")
# Looking for braces in a longer word could take too long.
_LONGEST_WITH_BRACES = 1000


class Part(NamedTuple):
    """A piece of an expanded word, and how the split treats it."""

    piece: Piece
    is_quoted: bool = False
    # It came out of an expansion, and no quotes protect it.
    splits: bool = False
    # It stands between two elements of an array, and its piece joins them where nothing is split.
    ends_word: bool = False
    # It is what a `$@` or the like gives when that has no elements.
    is_empty_list: bool = False


def split_into_words(parts: Sequence[Part], separators: str | None) -> list[Text] | None:
    """Return the words that some parts give, or None if they are not followed. `separators` is the value of IFS."""
    if _has_braces(parts):
        return None
    groups: list[list[Part]] = [[]]
    for part in parts:
        if not _is_split_at_blanks(part, separators):
            return None
        if part.ends_word:
            groups.append([])
        elif part.splits and part.piece.text and separators and not part.piece.cause:
            for run in re.finditer(
                f"(?P<blanks>[{re.escape(separators)}]+)|[^{re.escape(separators)}]+", part.piece.text
            ):
                if run["blanks"]:
                    groups.append([])
                else:
                    groups[-1].append(Part(part.piece.part(*run.span())))
        else:
            groups[-1].append(part)

    words = []
    for group in groups:
        end = len(group)
        # What a branch may have added after a blank is no part of the word before it.
        while end and group[end - 1].piece.starts_word and _is_cut_off(group[end - 1], separators):
            end -= 1
        for word in (group[:end], group[end:]):
            if any(part.piece.text or part.is_quoted for part in word):
                words.append(tuple(map(_piece_of, word)))
    return words


def _has_braces(parts: Sequence[Part]) -> bool:
    """Return whether a word has something like `{a,b}` outside its quotes and expansions."""
    bare = "".join([part.piece.text for part in parts if not (part.splits or part.is_quoted or part.piece.cause)])
    return bool(_BRACES.search(bare, 0, _LONGEST_WITH_BRACES))


def _is_split_at_blanks(part: Part, separators: str | None) -> bool:
    """Other separators than blanks also make empty words, by rules that are not followed here."""
    if separators == DEFAULT_SEPARATORS or part.is_quoted or not (part.splits or part.ends_word):
        return True
    if separators is None or part.ends_word:
        return False
    return set(separators).difference(DEFAULT_SEPARATORS).isdisjoint(part.piece.text)


def _is_cut_off(part: Part, separators: str | None) -> bool:
    return not part.is_quoted and separators == DEFAULT_SEPARATORS


def _piece_of(part: Part) -> Piece:
    """Outside quotes, an unknown piece may hold blanks, and a pattern may fit several files."""
    piece = part.piece
    if not part.is_quoted and (piece.cause or "*" in piece.text or "?" in piece.text):
        return piece._replace(is_many=True)
    return piece
