"""A command line, split into a program's own options and the words that flag_reader.py reads for a schema's fields.

argparse cannot match the ending of a path, take `-1e-3` as a value or report every unknown flag, so the two come
before any parser. The words that they leave are for one.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..problems import Origin, Problem, printable, problem_at
from ..records import Record
from ..schema.secret_names import MASK, is_secret_name
from .files import SUFFIXES


class ImportStop(BaseException):
    """Ends the import of a schema's file where that file would read the command line, which is not its own."""

    is_armed = False

    @classmethod
    def before_reading(cls, argv: Sequence[Any] | None) -> None:
        if cls.is_armed and (argv is None or (argv and list(argv) == sys.argv[1:])):
            raise cls


class Option(Record):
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


def unexpected(words: Sequence[str]) -> list[Problem]:
    """Problems for the words that nothing took."""
    problems = []
    for word in words:
        hint = ""
        if re.match(r"[+\w.-]+=", word):
            name = word.partition("=")[0]
            if is_secret_name(name.rpartition(".")[2]):
                word = f"{name}={MASK}"
            hint = f"; did you mean --{printable(word.lstrip('+-'))}?"
        elif word.lower().endswith(SUFFIXES) or os.path.isfile(word):
            hint = f"; did you mean --config {printable(word)}?"
        elif word[:1] in ("\u2013", "\u2014"):
            hint = "; it starts with a typographic dash, not with --"
        origin = Origin(printable(word) or '""')
        problems.append(problem_at("unexpected-argument", origin, (), f"unexpected argument{hint}"))
    return problems
