"""Reads another program's flags against its keys, whether that program is a framework or a launcher."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..problems import Fix, Origin, Problem, Severity, printable, problem_at
from ..schema.secret_names import MASK, is_secret_name
from ..sources.nodes import Argument, Dotted, Failed, Items, Node, Object, Table, Unknown
from .flags import Flag, at, flag_in, may_be_flags
from .keyset import KeySet
from .levels import Match
from .reading import node_of_json


class ArgumentReader:
    """Turns flags into a layer. With `passes_unknown`, a flag that no table has is set aside in `unknown_flags`."""

    def __init__(self, keys: KeySet, *, passes_unknown: bool = False) -> None:
        self.keys = keys
        self.level = keys.whole_level()
        self.passes_unknown = passes_unknown
        self.problems: list[Problem] = []
        self.unknown_flags: list[Flag] = []
        self.more_flags: Unknown | None = None  # The first word that may be any flags.
        self._entries: dict[str, Node] = {}
        self._written_keys: dict[str, str] = {}  # The key under which each of the table's names was written.

    def match(self, flag: Flag) -> Match | None:
        key, _ = self.keys.key_of_flag(flag.name, self.level)
        return self.level.follow(key.split("."))

    def flags_before_program(self, words: Sequence[Argument]) -> tuple[list[Flag], list[Argument]]:
        """Split a launcher's words into its own flags and the rest, which starts with the program."""
        flags = []
        waiting = list(reversed(words))
        while waiting:
            word = waiting[-1]
            if flag := flag_in(word):
                waiting.pop()
                if not flag.is_joined and waiting and self._takes_next_word(flag, waiting):
                    flag.words.append(waiting.pop())
                flags.append(flag)
            elif may_be_flags(word) and self._is_program_later(waiting):
                self.note_unknown([waiting.pop()])
            else:
                break
        if waiting and waiting[-1].text == "--":
            waiting.pop()
        return flags, waiting[::-1]

    def _takes_next_word(self, flag: Flag, waiting: list[Argument]) -> bool:
        if match := self.match(flag):
            return not match.takes_only_boolean
        return self._is_program_later(waiting) and flag_in(waiting[-1]) is None

    def _is_program_later(self, waiting: list[Argument]) -> bool:
        """Return whether the next word is followed by a script or by a known flag, and so is not the program."""
        if len(waiting) < 2 or waiting[-1].text.endswith(".py"):
            return False
        following = waiting[-2]
        if flag := flag_in(following):
            return self.match(flag) is not None
        return following.text.endswith(".py") or may_be_flags(following)

    def layer(self, flags: Iterable[Flag], origin: Origin) -> Table:
        for flag in flags:
            key, is_negated = self.keys.key_of_flag(flag.name, self.level)
            match = self.level.follow(key.split("."))
            if match is None and self.passes_unknown and not self.keys.is_retired(key):
                self.unknown_flags.append(flag)
                self.note_unknown(flag.words[1:])
            else:
                self._set(key, match, flag, self._node(flag, match, is_negated=is_negated))
        return Table(self._entries, origin)

    def note_unknown(self, words: Iterable[Argument]) -> None:
        """Remember the first of these words that may bring any flags with it."""
        for word in words:
            if isinstance(word, Unknown) and may_be_flags(word) and self.more_flags is None:
                self.more_flags = word

    def report_left_over(self, words: Sequence[Argument], flag: Flag | None = None, why: str = "") -> None:
        """Report words that belong to no flag. After an unknown word, they may be the values of its flags."""
        if not words:
            return
        first = words[0]
        if may_be_flags(first):
            self.note_unknown([first])
            return
        if not first.text.strip():
            self.problems.append(blank_argument(first))
            return
        if flag:
            message = f'unexpected argument "{shown_value(first.text, flag.key)}"; {flag.name} {why}'
        else:
            message = f'unexpected argument "{printable(first.text)}"'
        self.problems.append(problem_at("unexpected-argument", first.origin, (), message))

    def _node(self, flag: Flag, match: Match | None, *, is_negated: bool) -> Node:
        if match and match.takes_boolean:
            is_in_a_section = "." in flag.name  # Such a flag is read as a part of JSON, and so has a value.
            takes_no_word = match.takes_only_boolean and not (self.keys.switches_take_words or is_in_a_section)
            if takes_no_word or is_negated or not flag.words:
                self.report_left_over(flag.words, flag, "takes no value")
                return Object(not is_negated, str(not is_negated).lower(), flag.origin)
            self.note_unknown(flag.words[:1])
        if not flag.words:
            return self._without_value(flag, match)
        words = [at(word, flag.origin) for word in flag.words]
        may_be_a_list = match is None or match.takes_list
        if may_be_a_list and len(words) > 1 and not flag.is_joined:
            self.note_unknown(words[1:])
            return Items(list(words), flag.origin)
        self.report_left_over(flag.words[1:], flag, "takes one value")
        if match and match.takes_section:
            return _section_in(words[0])
        return words[0]

    def _without_value(self, flag: Flag, match: Match | None) -> Node:
        if match is None:
            return Object(True, "true", flag.origin)
        if match.name in self.keys.may_be_empty:
            return Items([], flag.origin)
        self.problems.append(problem_at("invalid-value", flag.origin, (), f"{flag.name} needs a value"))
        return Failed(flag.origin)

    def _set(self, key: str, match: Match | None, flag: Flag, node: Node) -> None:
        """Add a value to the layer. If a flag is repeated, under any of its names, the last one counts."""
        name = key
        if match and "." not in key:
            name = match.name
        old = self._entries.pop(self._written_keys.get(name, key), None)
        if isinstance(old, Argument) and old.text != getattr(node, "text", None):
            message = f"{flag.name} is given again at {flag.origin}, so {shown_value(old.text, flag.key)} is not used"
            self.problems.append(problem_at("duplicate-key", old.origin, (), message, severity=Severity.WARNING))
        self._written_keys[name] = key
        if "." in key:
            key = Dotted(key)
        self._entries[key] = node


def blank_argument(word: Argument) -> Problem:
    message = "a blank follows a backslash, so the line is not continued, and the blank is an argument"
    return problem_at("unexpected-argument", word.origin, (), message, fixes=(Fix(word.origin.span(), "\\"),))


def shown_value(text: str, key: str) -> str:
    """Return a flag's value as a message may quote it."""
    if is_secret_name(key):
        return MASK
    return printable(text)


def _section_in(word: Argument) -> Node:
    """Read JSON in a word as a section, so that a later flag can change a part of it."""
    if isinstance(word, Unknown) or not word.text.startswith("{"):
        return word
    import json

    try:
        return node_of_json(json.loads(word.text), word.origin)
    except (ValueError, RecursionError):  # The table's reader says what is wrong with it.
        return word
