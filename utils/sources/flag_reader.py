"""Reads the words of a command line that are for a schema's fields: flags, their values and positional arguments."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection
from dataclasses import MISSING
from typing import TYPE_CHECKING, Any

from ..problems import ConfigError, Origin, Problem, printable, problem_at
from ..schema.fields import Field
from ..schema.paths import Target
from ..schema.scalars import BOOLEANS
from ..schema.sections import Section
from .command_line import CommandLine, is_option
from .flags import Flag, FlagNames
from .nodes import WORD, Appended, Counted, Items, Node, Object, Scalar

if TYPE_CHECKING:
    from .groups import Groups
    from .positionals import Positionals

# Some launchers add these to every script's arguments.
_LAUNCHER_FLAGS = ("--local-rank", "--local_rank")
_WITHOUT_VALUE = ("store_const", "append_const", "count")


class FlagReader:
    """The words that are not the fields' are `left`.

    `others` are the options of the command and of an application, which win a clash. `positionals` says that an
    application has some, which then gets every such word.
    """

    def __init__(
        self,
        section: Section,
        *,
        others: Collection[str] = (),
        positionals: bool = False,
        allow_unknown: bool = False,
        groups: Groups | None = None,
    ) -> None:
        self.names = FlagNames(section, others, allow_unknown=allow_unknown, groups=groups)
        self.others = others
        self.leaves_positionals = positionals
        self.flags: list[Flag] = []
        self.left: list[str] = []
        self.problems: list[Problem] = []
        self._follows_other = False  # The last option was an application's, so a word may be its value.

    @functools.cached_property
    def _positionals(self) -> Positionals:
        """Most command lines have only flags with values, and never ask for these."""
        from .positionals import Positionals

        return Positionals(self.names.section)

    def read(self, line: CommandLine) -> None:
        for run in line.runs:
            waiting = list(reversed(run))
            while waiting:
                self._read_word(waiting.pop(), waiting)
        self._follows_other = False
        if line.tail and self._positionals.is_waiting() and not self.leaves_positionals:
            for word in line.tail[1:]:
                self._read_positional(word)
        else:
            self.left += line.tail
        if "_positionals" in vars(self):
            self.flags += self._positionals.last_flags()

    def _read_word(self, word: str, waiting: list[str]) -> None:
        if not is_option(word):
            self._read_positional(word)
            self._follows_other = False
        elif self._is_other(word.partition("=")[0]):
            self.left.append(word)
            self._follows_other = "=" not in word
        else:
            self._read_flag(word, waiting)
            self._follows_other = False

    def _read_positional(self, word: str) -> None:
        if self.leaves_positionals or self._follows_other:
            taken = None
        else:
            taken = self._positionals.take(word)
        if taken is None:
            self.left.append(word)
        else:
            self.flags += taken
            self.names.scope = self._positionals.scope

    def _is_other(self, typed: str) -> bool:
        """`-vv` and `-n4` are the application's if `-v` and `-n` are."""
        return typed in self.others or (not typed.startswith("--") and typed[:2] in self.others)

    def _read_flag(self, word: str, waiting: list[str]) -> None:
        """Read one flag, and take the words of its value off the end of `waiting`."""
        typed, equals, attached = word.partition("=")
        following = [attached] if equals else waiting
        targets = self.names.match(typed, "".join(following[-1:]))
        if len(targets) == 1:
            self._add(typed, targets[0], following if equals else self._take_value(targets[0], waiting))
        elif negated := self.names.negated(typed):
            self._read_negated(typed, negated, has_value=bool(equals))
        elif not targets and (words := self._unclustered(word)):
            waiting += reversed(words)
        elif not targets and typed in _LAUNCHER_FLAGS:
            _take_words(following, 1)
        else:
            self.unmatched(typed, targets, following if equals else _take_words(waiting))

    def _unclustered(self, word: str) -> list[str]:
        """`-vvq` is three flags, and `-n4` is a flag and its value."""
        if re.fullmatch(r"-[A-Za-z][^=]+", word):
            targets = self.names.match(word[:2])
        else:
            targets = []
        if len(targets) != 1:
            return []
        if _action(targets[0]) in _WITHOUT_VALUE or "bool" in targets[0].type.kinds:
            letters = [f"-{letter}" for letter in word[1:]]
            if all(map(self.names.match, letters)):
                return letters
            return []
        if word[2].isdigit():
            return [f"{word[:2]}={word[2:]}"]
        return []

    def _read_negated(self, typed: str, targets: list[Target], *, has_value: bool) -> None:
        if len(targets) > 1:
            self.unmatched(typed, targets, [])
            return
        if has_value:
            self._refuse(typed, "takes no value")
        self.flags.append(Flag(typed, targets[0], ["false"]))

    def _take_value(self, target: Target, waiting: list[str]) -> list[str]:
        if not waiting or self._is_positional(waiting[-1], target):
            return []
        if _action(target) in _WITHOUT_VALUE and (self._expects_positional() or _action(target) == "append_const"):
            return []
        if target.type.takes_text and self._is_text_with_a_dash(waiting[-1]):
            return [waiting.pop()]
        return _take_words(waiting, self._most_words(target))

    def _most_words(self, target: Target) -> int | None:
        if _action(target) == "append" and not target.type.as_list().item(0).takes_list:
            return 1 if self._expects_positional() else None
        if not (target.type.takes_list or target.type.positional_section()):
            return 1
        option = target.type.as_list()
        if self._expects_positional():  # A word too many is then no mistake.
            if option.kind == "tuple":
                return len(option.members)
            return option.lengths[1]
        return None

    def _expects_positional(self) -> bool:
        return self.leaves_positionals or self._positionals.is_waiting()

    def _is_positional(self, word: str, target: Target) -> bool:
        """Whether the word after a boolean flag is a positional argument."""
        is_boolean = "bool" in target.type.kinds and target.type.kinds <= {"bool", "none"}
        if not is_boolean or word.lower() in BOOLEANS or word in ("null", "None"):
            return False
        return self._expects_positional() or self._positionals.command_named(word) is not None

    def _is_text_with_a_dash(self, word: str) -> bool:
        """Such as `-O2`, if no flag has that name."""
        typed = word.partition("=")[0]
        looks_short = is_option(word) and not word.startswith("--")
        return looks_short and typed not in self.others and not self.names.match(typed)

    def _add(self, typed: str, target: Target, words: list[str]) -> None:
        field = target.field
        if field and field.flag_refusal:
            self._refuse(typed, f"cannot be honoured, since {field.flag_refusal}; runcard.ArgumentParser can")
        elif field and not words and (node := _node_without_value(field, Origin(typed))):
            self.flags.append(Flag(typed, target, [], node))
        else:
            self._add_words(typed, target, words or self.implied_value(target))

    def _add_words(self, typed: str, target: Target, words: list[str] | None) -> None:
        if words is None:
            if target.type.takes_list:
                hint = "; write [] for an empty list"
            else:
                hint = ""
            self._refuse(typed, f"needs a value ({target.type}){hint}")
            return
        try:
            flag = self.names.flag(typed, target, words)
        except ConfigError as error:
            self.problems += error.problems
            return
        if _action(target) in ("append", "extend"):
            flag.node = _appended(flag)
        self.flags.append(flag)

    def implied_value(self, target: Target) -> list[str] | None:
        """What a flag means without a value, or None if it needs one."""
        if "bool" in target.type.kinds:
            return ["true"]
        return None

    def unmatched(self, typed: str, targets: list[Target], words: list[str]) -> None:
        """Deal with a flag that names no field, or several."""
        found = self.names.unmatched(typed, targets)
        if isinstance(found, Problem):
            self.problems.append(found)
        else:
            self.flags.append(Flag(typed, found, words or ["true"]))

    def _refuse(self, typed: str, message: str) -> None:
        self.problems.append(problem_at("invalid-value", Origin(printable(typed, 200)), (), message))


def _action(target: Target) -> str:
    if target.field:
        return target.field.action
    return "store"


def _node_without_value(field: Field, origin: Origin) -> Node | None:
    """What a field says that its flag means by itself."""
    if field.action == "count":
        return Counted("1", WORD, origin)
    if field.const is MISSING:
        return None
    node = _constant(field.const, origin)
    if field.action == "append_const":
        return Appended([node], origin)
    return node


def _constant(value: Any, origin: Origin) -> Node:
    if isinstance(value, list) and not value:
        return Items([], origin)
    if value is None or type(value) in (str, int, float, bool):
        return Scalar(str(value), WORD, origin)
    return Object(value, "", origin, verbatim=True)


def _appended(flag: Flag) -> Appended:
    """Each word is an element, unless the elements are lists themselves."""
    origin = flag.node.origin
    if _action(flag.target) == "append" and flag.target.type.as_list().item(0).takes_list:
        return Appended([flag.node], origin)
    return Appended([Scalar(word, WORD, origin) for word in flag.words], origin)


def _take_words(waiting: list[str], most: int | None = None) -> list[str]:
    """The words up to the next option."""
    words: list[str] = []
    while waiting and len(words) != most and not is_option(waiting[-1]):
        words.append(waiting.pop())
    return words
