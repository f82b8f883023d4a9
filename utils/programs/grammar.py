"""What a program's parser takes on its command line, whichever library that parser is made with."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import MISSING, dataclass, field, replace
from typing import Literal, NamedTuple

from ..problems import Origin
from ..systems.commands import KeyClass

# How a word is converted. A "number", or a "whole" one, may be spelt in many ways. An empty kind takes any word.
Kind = Literal["", "int", "float", "bool", "number", "whole"]


class Option(NamedTuple):
    """A flag with all its `names`, or a positional argument, which has none. It takes from `least` to `most` words."""

    names: tuple[str, ...]
    key: str
    origin: Origin
    least: int = 1
    most: int | None = 1
    kind: Kind = ""
    choices: tuple[object, ...] = ()
    default: object = MISSING
    is_required: bool = False
    takes_none: bool = False  # The word `None` is a value too.
    takes_the_rest: bool = False  # All later words are its own, flags too.
    repeats: bool = False  # Giving it again adds to its value.
    is_in_table: bool = False  # It is a key of a framework, whose table judges its value.

    def loosened(self) -> Option:
        """Return an option of the same names that takes any words."""
        return Option(self.names, self.key, self.origin, least=0, most=None, repeats=True)


class Style(NamedTuple):
    """How a library reads flags."""

    takes_prefixes: bool = False  # The start of a flag will do, if no other flag starts so.
    mixes_hyphens: bool = False  # Hyphens and underscores within a name are the same.
    takes_any_dashes: bool = False  # A flag may start with one dash or with two.
    takes_flags_as_values: bool = False  # The word after a flag is its value, even if that starts with a dash.
    has_references: bool = False  # A value may hold `${...}`.
    fills_flags_in_order: bool = False  # A word that follows no flag is the value of the next flag that has none.


class Exclusion(NamedTuple):
    """Flags of which at most one may be given, by their first names."""

    names: list[str]
    is_required: bool


@dataclass
class Grammar:
    """The options and sub-commands of one parser. If there is a reason `why_open`, it may take others too."""

    style: Style
    options: list[Option] = field(default_factory=list)
    commands: dict[str, Grammar] = field(default_factory=dict)
    needs_command: bool = False
    exclusions: list[Exclusion] = field(default_factory=list)
    key_classes: list[KeyClass] = field(default_factory=list)  # The frameworks' classes whose keys it takes too.
    file_flags: tuple[str, ...] = ()  # They name a file that may set any option.
    collections: tuple[str, ...] = ()  # The flags below which each element has a flag of its own, as `--sizes.0`.
    takes_file_first: bool = False  # Its first word may name such a file.
    why_open: str = ""
    is_sure_of_required: bool = True

    def open(self, reason: str) -> None:
        """Note that code which was not read may add options, or change those that are here."""
        self.why_open = self.why_open or reason
        self.is_sure_of_required = False

    def add(self, option: Option) -> None:
        """Add an option. If it has the name of an earlier one, either may be the one that counts."""
        for index, earlier in enumerate(self.options):
            if option.names and not set(option.names).isdisjoint(earlier.names):
                if earlier._replace(origin=option.origin) != option:
                    names = tuple(dict.fromkeys(earlier.names + option.names))
                    self.options[index] = option._replace(names=names).loosened()
                return
        self.options.append(option)

    def include(self, other: Grammar) -> None:
        """Take all that another parser takes."""
        for option in other.options:
            self.add(option)
        self.commands |= other.commands
        self.exclusions += other.exclusions
        self.key_classes += other.key_classes
        self.file_flags += other.file_flags
        if other.why_open:
            self.open(other.why_open)

    def copy(self) -> Grammar:
        return replace(
            self,
            options=[*self.options],
            commands={**self.commands},
            exclusions=[*self.exclusions],
            key_classes=[*self.key_classes],
        )

    @property
    def positionals(self) -> Iterator[Option]:
        return (option for option in self.options if not option.names)
