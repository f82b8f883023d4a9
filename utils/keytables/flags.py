"""The words of a command, split into flags. Which key a flag sets is for arguments.py to say."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from ..problems import Origin
from ..sources.nodes import Argument, Unknown

ADDED_BY_LAUNCHERS = "local_rank"  # The key of a flag that no script has to give, and that any program may get.
_FLAG = re.compile(r"(--?[A-Za-z][^\s=]*)(=|\Z)")
_LETTER_AND_NUMBER = re.compile(r"-[A-Za-z]\d+")


class Flag(NamedTuple):
    """`--name` and the words up to the next flag. In `--name=value`, the first of those `is_joined`."""

    name: str
    origin: Origin
    words: list[Argument]
    is_joined: bool = False

    @property
    def key(self) -> str:
        """Its name without the leading dashes, and with underscores for hyphens."""
        return self.name.lstrip("-").replace("-", "_")


def known_start(word: Argument) -> str:
    """Return as much of the start of a word as is known without running its script."""
    if isinstance(word, Unknown):
        return word.start
    return word.text


def may_be_flags(word: Argument) -> bool:
    """Return whether a word is unknown in a way that may bring flags with it."""
    return isinstance(word, Unknown) and (not word.start or word.start.startswith("-"))


def flag_in(word: Argument) -> Flag | None:
    """Return the flag that a word is, with a value that is joined to it, or None if the word is no flag."""
    found = _FLAG.match(known_start(word))
    if found is None:
        return None
    name, equals = found.groups()
    if equals:
        return Flag(name, origin_as_key(word, len(name)), [after(word, found.end())], is_joined=True)
    if isinstance(word, Unknown):  # Its unknown end is a part of the name.
        return None
    if _LETTER_AND_NUMBER.fullmatch(name):  # argparse reads `-O3` as `-O 3`.
        return Flag(name[:2], origin_as_key(word, 2), [after(word, 2)], is_joined=True)
    return Flag(name, origin_as_key(word, len(name)), [])


def split_flags(words: Iterable[Argument]) -> tuple[list[Argument], list[Flag]]:
    """Return the words before the first flag, and the flags."""
    leading: list[Argument] = []
    flags: list[Flag] = []
    for word in words:
        if flag := flag_in(word):
            flags.append(flag)
        elif flags:
            flags[-1].words.append(word)
        else:
            leading.append(word)
    return leading, flags


def origin_as_key(word: Argument, length: int) -> Origin:
    """Return the origin of a key that is the first `length` characters of a word."""
    origin = word.origin
    if origin.value is None:
        return origin
    return Origin(origin.source, origin.line, origin.column, key_end=origin.column + length)


def after(word: Argument, length: int) -> Argument:
    """Return a word without so many of its first characters, which are known."""
    origin = word.origin
    if origin.value is not None:
        line, column, end_line, end_column = origin.value
        origin = Origin(origin.source, line, column + length, value=(line, column + length, end_line, end_column))
    if isinstance(word, Unknown):
        return Unknown(word.text[length:], origin, word.cause, word.start[length:])
    return Argument(word.text[length:], origin)


def at(word: Argument, key: Origin) -> Argument:
    """Return a value that stands on the line of its flag, as one in a file stands on the line of its key."""
    origin = key
    is_beside_key = word.origin.source == key.source and word.origin.line >= key.line
    if word.origin.value is not None and is_beside_key:
        origin = Origin(key.source, key.line, key.column, key.key_end, word.origin.value)
    if isinstance(word, Unknown):
        return Unknown(word.text, origin, word.cause, word.start)
    return Argument(word.text, origin)
