"""The one reader of a command line: first a program's own options, then the flags of a schema's fields.

argparse cannot match the ending of a path, take `-1e-3` as a value or report every unknown flag, so this comes before
any parser. The words that it leaves are for one.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import MISSING
from typing import Any, NamedTuple

from ..problems import ConfigError, Origin, Problem, printable
from ..schema.paths import Target
from ..schema.scalars import BOOLEANS
from ..schema.sections import Section
from .files import SUFFIXES
from .flags import Flag, FlagNames

# torch.distributed.launch and DeepSpeed add these to every script's arguments.
_LAUNCHER_FLAGS = ("--local-rank", "--local_rank")


class Option(NamedTuple):
    """An option of a command or of `parse`, or a positional argument if its name has no dashes.

    One with neither `metavar` nor `choices` is a switch. With `repeats`, the values are gathered in a list.
    """

    name: str
    help: str
    metavar: str = ""
    choices: Sequence[str] = ()
    repeats: bool = False
    convert: Callable[[str], Any] | None = None
    default: Any = None
    short_name: str = ""
    takes_options: bool = False  # Its value may itself start with two dashes.
    gives_way: bool = False  # A user's field of this name wins, since it was there first.
    destination: str = ""  # Where its value is kept, if not under its name.

    @property
    def names(self) -> list[str]:
        return [name for name in (self.short_name, self.name) if name]

    @property
    def key(self) -> str:
        return self.destination or self.name.lstrip("-").replace("-", "_")

    @property
    def is_switch(self) -> bool:
        return not (self.metavar or self.choices)

    @property
    def is_positional(self) -> bool:
        return not self.name.startswith("-")


def is_option(word: str) -> bool:
    """`-1e-3`, `-.5`, `-inf` and `-` are values."""
    if not word.startswith("-") or " " in word.partition("=")[0]:
        return False
    return word.startswith("--") or (word[1:2].isalpha() and word.lower() not in ("-inf", "-infinity"))


class CommandLine:
    """Words, split into the given options, positional arguments, runs of other words, and what follows `--`."""

    def __init__(self, words: Sequence[str], options: Iterable[Option]) -> None:
        self.options = list(options)
        self.given: list[tuple[Option, str | None]] = []  # The value is None where there was none.
        self.positionals: list[str] = []
        self.runs: list[list[str]] = [[]]  # An option ends a run, so that a flag's list does not go on past it.
        end = words.index("--") if "--" in words else len(words)
        self.tail = list(words[end:])
        self._split(words[:end])

    def _split(self, words: Sequence[str]) -> None:
        named = [option for option in self.options if not option.is_positional]
        by_name = {name.replace("_", "-"): option for option in named for name in option.names}
        takes_positionals = len(named) < len(self.options)
        waiting = list(reversed(words))
        while waiting:
            word = waiting.pop()
            name, equals, attached = word.partition("=")
            if option := by_name.get(name.replace("_", "-")):
                self.given.append((option, attached if equals else _take_value(option, waiting)))
                self.runs.append([])
            elif takes_positionals and not self.runs[-1] and not is_option(word):
                self.positionals.append(word)
            else:
                self.runs[-1].append(word)

    @property
    def option_names(self) -> list[str]:
        return [name for option in self.options if not option.is_positional for name in option.names]

    @property
    def other_words(self) -> list[str]:
        return [word for run in (*self.runs, self.tail) for word in run]


def _take_value(option: Option, waiting: list[str]) -> str | None:
    if option.is_switch or not waiting:
        return None
    if waiting[-1].startswith("--") and not option.takes_options:
        return None
    return waiting.pop()


class FlagReader:
    """Reads the field flags of a command line. The words that are not theirs are `left`.

    `others` are the options of the command and of an application, which win a clash. `positionals` says that an
    application has some, so the word after a boolean flag may be one.
    """

    def __init__(
        self, section: Section, *, others: Collection[str] = (), positionals: bool = False, allow_unknown: bool = False
    ) -> None:
        self.names = FlagNames(section, others, allow_unknown=allow_unknown)
        self.others = others
        self.positionals = positionals
        self.flags: list[Flag] = []
        self.left: list[str] = []
        self.problems: list[Problem] = []

    def read(self, line: CommandLine) -> None:
        for run in line.runs:
            waiting = list(reversed(run))
            while waiting:
                word = waiting.pop()
                if is_option(word) and not self._is_other(word.partition("=")[0]):
                    self._read_flag(word, waiting)
                else:
                    self.left.append(word)
        self.left += line.tail

    def _is_other(self, typed: str) -> bool:
        """`-vv` and `-n4` are the application's if `-v` and `-n` are."""
        return typed in self.others or (not typed.startswith("--") and typed[:2] in self.others)

    def _read_flag(self, word: str, waiting: list[str]) -> None:
        """Read one flag, and take the words of its value off the end of `waiting`."""
        typed, equals, attached = word.partition("=")
        if targets := self.names.negated(typed):
            self._read_negated(typed, targets, has_value=bool(equals))
            return
        targets = self.names.match(typed)
        if len(targets) == 1:
            self._add(typed, targets[0], [attached] if equals else self._take_value(targets[0], waiting))
        elif typed in _LAUNCHER_FLAGS and not targets:
            if not equals:
                _take_words(waiting, 1)
        else:
            self.unmatched(typed, targets, [attached] if equals else _take_words(waiting))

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
        if target.type.takes_text and self._is_text_with_a_dash(waiting[-1]):
            return [waiting.pop()]
        return _take_words(waiting, None if target.type.takes_list else 1)

    def _is_positional(self, word: str, target: Target) -> bool:
        """Whether the word after a boolean flag is the application's."""
        is_boolean = "bool" in target.type.kinds and target.type.kinds <= {"bool", "none"}
        return self.positionals and is_boolean and word.lower() not in BOOLEANS and word not in ("null", "None")

    def _is_text_with_a_dash(self, word: str) -> bool:
        """Such as `-O2`, if no flag has that name."""
        typed = word.partition("=")[0]
        looks_short = is_option(word) and not word.startswith("--")
        return looks_short and typed not in self.others and not self.names.match(typed)

    def _add(self, typed: str, target: Target, words: list[str]) -> None:
        value = words or self.implied_value(target)
        if value is None:
            hint = "; write [] for an empty list" if target.type.takes_list else ""
            self._refuse(typed, f"needs a value ({target.type}){hint}")
            return
        try:
            self.flags.append(self.names.flag(typed, target, value))
        except ConfigError as error:
            self.problems += error.problems

    def implied_value(self, target: Target) -> list[str] | None:
        """What a flag means without a value, or None if it needs one."""
        if target.field and target.field.const is not MISSING:
            return [str(target.field.const)]
        return ["true"] if "bool" in target.type.kinds else None

    def unmatched(self, typed: str, targets: list[Target], words: list[str]) -> None:
        """Deal with a flag that names no field, or several."""
        found = self.names.unmatched(typed, targets)
        if isinstance(found, Problem):
            self.problems.append(found)
        else:
            self.flags.append(Flag(typed, found, words or ["true"]))

    def _refuse(self, typed: str, message: str) -> None:
        self.problems.append(Problem(message, origin=Origin(printable(typed, 200)), code="invalid-value"))


def _take_words(waiting: list[str], most: int | None = None) -> list[str]:
    """The words up to the next option."""
    words: list[str] = []
    while waiting and len(words) != most and not is_option(waiting[-1]):
        words.append(waiting.pop())
    return words


def unexpected(words: Sequence[str]) -> list[Problem]:
    """Problems for the words that nothing took."""
    problems = []
    for word in words:
        hint = ""
        if re.match(r"[+\w.-]+=", word):
            hint = f"; did you mean --{printable(word.lstrip('+-'))}?"
        elif word.lower().endswith(SUFFIXES) or os.path.isfile(word):
            hint = f"; did you mean --config {printable(word)}?"
        elif word[:1] in ("\u2013", "\u2014"):
            hint = "; it starts with a typographic dash, not with --"
        origin = Origin(printable(word) or '""')
        problems.append(Problem(f"unexpected argument{hint}", origin=origin, code="unexpected-argument"))
    return problems
