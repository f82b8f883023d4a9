"""The words that a script hands to a program, as a layer of that program's keys."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from ..problems import Origin, Problem, Severity, printable, problem_at
from ..sources.nodes import Argument, Dotted, Failed, Items, Node, Object, Table, Unknown
from .levels import Level, Match
from .reading import node_of_json

if TYPE_CHECKING:
    from .keyset import KeySet

_FLAG = re.compile(r"--?[A-Za-z][^\s=]*(=|\Z)")


class Flag(NamedTuple):
    """`--name` and the words up to the next flag. In `--name=value`, the first of those `is_joined`."""

    name: str
    origin: Origin
    words: list[Argument]
    is_joined: bool = False


def may_be_flags(word: Argument) -> bool:
    """Whether a word is unknown in a way that may bring flags with it."""
    return isinstance(word, Unknown) and (not word.start or word.start.startswith("-"))


def flag_in(word: Argument) -> Flag | None:
    found = _FLAG.match(word.start if isinstance(word, Unknown) else word.text)
    if not found or (isinstance(word, Unknown) and not found[1]):
        return None
    if re.fullmatch(r"-O\d", word.text):  # As a compiler's, and as vLLM's.
        return Flag("-O", word.origin, [after(word, 2)], is_joined=True)
    if not found[1]:
        return Flag(word.text, word.origin, [])
    return Flag(found[0][:-1], word.origin, [after(word, found.end())], is_joined=True)


def after(word: Argument, length: int) -> Argument:
    """A word without so many of its first characters, which are known."""
    if isinstance(word, Unknown):
        return Unknown(word.text[length:], word.origin, word.cause, word.start[length:])
    return Argument(word.text[length:], word.origin)


def split_flags(words: Iterable[Argument]) -> tuple[list[Argument], list[Flag]]:
    """The words before the first flag, and the flags."""
    leading: list[Argument] = []
    flags: list[Flag] = []
    for word in words:
        if flag := flag_in(word):
            flags.append(flag)
        else:
            (flags[-1].words if flags else leading).append(word)
    return leading, flags


class ArgumentReader:
    """With `passes_strangers`, a flag that no table has is the program's own, and is left out of the layer."""

    def __init__(self, keys: KeySet, level: Level, *, passes_strangers: bool = False) -> None:
        self.keys = keys
        self.level = level
        self.passes_strangers = passes_strangers
        self.problems: list[Problem] = []
        self.strangers: list[Flag] = []
        self.more_flags: Unknown | None = None  # The first word that may be any flags.
        self._entries: dict[str, Node] = {}
        self._keys: dict[str, str] = {}  # The key under which each of the table's names was written.

    def layer(self, flags: Iterable[Flag], origin: Origin) -> Table:
        for flag in flags:
            key, is_negated = self.keys.key_of_flag(flag.name, self.level)
            match = self.level.follow(key.split("."))
            if match is None and self.passes_strangers and not self.keys.is_retired(key):
                self.strangers.append(flag)
                self.note_unknown(flag.words[1:])
            else:
                self._set(key, match, flag, self._node(flag, match, is_negated=is_negated))
        return Table(self._entries, origin)

    def note_unknown(self, words: Iterable[Argument]) -> None:
        for word in words:
            if isinstance(word, Unknown) and may_be_flags(word) and not self.more_flags:
                self.more_flags = word

    def left_over(self, words: list[Argument], why: str) -> None:
        """Words that belong to no flag. After an unknown one, they may be its values."""
        self.note_unknown(words[:1])
        if words and not may_be_flags(words[0]):
            message = f'unexpected argument "{printable(words[0].text)}"{why}'
            if not words[0].text.strip():
                message = "a blank follows a backslash, so the line is not continued, and the blank is an argument"
            self.problems.append(problem_at("unexpected-argument", words[0].origin, (), message))

    def _node(self, flag: Flag, match: Match | None, *, is_negated: bool) -> Node:
        words = [at(word, flag.origin) for word in flag.words]
        is_bare = not self.keys.switches_take_words and match and match.takes_only_boolean
        if match and match.takes_boolean and (is_bare or is_negated or not words):
            self.left_over(flag.words, f"; {flag.name} takes no value")
            return Object(not is_negated, str(not is_negated).lower(), flag.origin)
        if not words:
            return self._without_value(flag, match)
        if match and match.takes_boolean:
            self.note_unknown(words[:1])
        if (not match or match.takes_list) and len(words) > 1 and not flag.is_joined:
            self.note_unknown(words[1:])
            return Items(list(words), flag.origin)
        self.left_over(flag.words[1:], f"; {flag.name} takes one value")
        return _section_in(words[0]) if match and match.takes_section else words[0]

    def _without_value(self, flag: Flag, match: Match | None) -> Node:
        if match is None:
            return Object(True, "true", flag.origin)
        if match.name in self.keys.may_be_empty:
            return Items([], flag.origin)
        self.problems.append(problem_at("invalid-value", flag.origin, (), f"{flag.name} needs a value"))
        return Failed(flag.origin)

    def _set(self, key: str, match: Match | None, flag: Flag, node: Node) -> None:
        """The last of a repeated flag counts."""
        name = match.name if match and "." not in key else key
        old = self._entries.pop(self._keys.get(name, key), None)
        if isinstance(old, Argument) and old.text != getattr(node, "text", None):
            message = f"{flag.name} is given again at {flag.origin}, so {printable(old.text)} is not used"
            self.problems.append(problem_at("duplicate-key", old.origin, (), message, severity=Severity.WARNING))
        self._keys[name] = key
        self._entries[Dotted(key) if "." in key else key] = node


def _section_in(word: Argument) -> Node:
    """JSON in a word, so that a later flag can change a part of it. The table says what is wrong with any other."""
    import json

    try:
        is_json = word.text.startswith("{") and not isinstance(word, Unknown)
        return node_of_json(json.loads(word.text), word.origin) if is_json else word
    except (ValueError, RecursionError):
        return word


def at(word: Argument, origin: Origin) -> Argument:
    """A value stands where its flag does, as one in a file stands at its key."""
    if isinstance(word, Unknown):
        return Unknown(word.text, origin, word.cause, word.start)
    return Argument(word.text, origin)
