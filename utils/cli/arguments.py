"""The options of a command or a program. simple-parsing's parser is only built if a word is left for it."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from ..problems import Origin, printable, refusal
from ..schema.sections import Section
from ..sources.command_line import CommandLine, ImportStop, Option
from ..sources.flags import FlagNames

if TYPE_CHECKING:
    import argparse

HELP = Option("--help", "Show this help. With a word after it, show only what matches.", short_name="-h")
CONFIG = Option("--config", "A config file, or - for standard input. Later ones win.", "FILE", repeats=True)
PRESET = Option("--preset", "The entry to take from a file of presets.", "NAME")
ALLOW_UNKNOWN = Option("--allow-unknown", "Warn about unknown keys instead of refusing them.")
PRINT_CONFIG = Option("--print-config", "Print the config that the files and flags give, and exit.")
SEARCH_PATHS = Option(
    "--gin_search_paths",
    "Where a gin file's includes are, with commas.",
    "DIRS",
    repeats=True,
    destination="search_paths",
)
GIN_FILE = Option(
    "--gin_file", "Another name for --config.", "FILE", repeats=True, gives_way=True, destination="config"
)
GIN_BINDINGS = Option("--gin_bindings", "Another form of --gin.NAME=VALUE.", "NAME=VALUE", gives_way=True)
# They say which layers there are, so they are read with the field flags, before any parser.
CONFIG_OPTIONS = (HELP, CONFIG, PRESET, ALLOW_UNKNOWN, SEARCH_PATHS)
INPUTS = Option("--inputs", "Only what files, variables and flags set, references unresolved.", gives_way=True)
TEXT_OR_JSON = Option("--format", "The default is text.", choices=["text", "json"])


def early_values(line: CommandLine, early: Sequence[Option]) -> SimpleNamespace:
    """The values of some plain options, without a parser."""
    values = SimpleNamespace(**{option.key: _default(option) for option in (*early, *line.options)})
    for option, value in line.given:
        if option in early or value == "--":  # argparse would lose that value, so it is refused here.
            _store(values, option, value)
    return values


def option_values(line: CommandLine, early: Sequence[Option] = CONFIG_OPTIONS) -> SimpleNamespace:
    """The value of each option. A parser reads those that have a type or choices, since importing it takes time."""
    plain = [option for option in line.options if not (option.convert or option.choices)]
    values = early_values(line, [*early, *plain])
    left = list(line.positionals)
    places = [option for option in plain if option.is_positional]
    if len(places) == 1 and places[0].repeats and not any(word.startswith("-") for word in left):
        setattr(values, places[0].key, left)
        left = []
    for option, value in line.given:
        if option not in early and option not in plain:
            left.append(option.name if value is None else f"{option.name}={value}")
    if left:
        named = [option for option in line.options if not (option.is_positional and getattr(values, option.key))]
        parser_for(named).parse_args(left, values)
    return values


def given_way(options: Iterable[Option], section: Section) -> list[Option]:
    """The options, with `--runcard-x` for each `--x` that gives way to a field."""
    names = FlagNames(section)
    kept = []
    for option in options:
        if option.gives_way and names.match(option.name):
            option = renamed(option)
        kept.append(option)
    return kept


def renamed(option: Option) -> Option:
    return option._replace(name=f"--runcard-{option.name.lstrip('-')}", destination=option.key, gives_way=False)


def _default(option: Option) -> Any:
    if option.repeats:
        return []
    if option.is_switch:
        return False
    return option.default


def _store(values: SimpleNamespace, option: Option, value: str | None) -> None:
    if option.is_switch and value is not None:
        raise refusal("usage", f"ignored explicit argument {value!r}", Origin(option.name))
    if not option.is_switch and value in (None, "--"):
        raise refusal("usage", "expected one argument", Origin(option.name))
    if option.repeats:
        getattr(values, option.key).append(value)
    else:
        setattr(values, option.key, True if option.is_switch else value)


def parser_for(
    options: Iterable[Option], prog: str | None = None, description: str | None = None
) -> argparse.ArgumentParser:
    from .parser import new_parser

    parser = new_parser(prog, description)
    for option in options:
        parser.add_argument(*option.names, help=option.help.replace("%", "%%"), **_settings(option))
    return parser


def _settings(option: Option) -> dict[str, Any]:
    if option.is_switch:
        return {"dest": option.key, "action": "store_true"}
    settings = {"metavar": option.metavar or None, "choices": option.choices or None, "type": option.convert}
    if option.is_positional:
        return {**settings, "nargs": "*" if option.repeats else "?"}
    return {**settings, "dest": option.key, "action": "append" if option.repeats else "store"}


def positive(text: str) -> int:
    """The type of an option that counts."""
    import argparse

    if not (text.isascii() and text.isdigit() and len(text) < 8 and int(text) > 0):
        raise argparse.ArgumentTypeError(f'"{printable(text)}" is not a whole number from 1 to 9999999')
    return int(text)


def options_of(parser: argparse.ArgumentParser) -> dict[str, argparse.Action]:
    """A parser's options by name, with those of its subcommands."""
    found: dict[str, argparse.Action] = {}
    for action in parser._actions:
        found |= dict.fromkeys(action.option_strings, action)
        if action.nargs == "A..." and isinstance(action.choices, dict):
            for inner in action.choices.values():
                found |= options_of(inner)
    return found


def has_positionals(parser: argparse.ArgumentParser) -> bool:
    return any(not action.option_strings for action in parser._actions)


def as_words(argv: Sequence[str] | None) -> list[str]:
    """By default those of `sys.argv`, unless they are a notebook kernel's and not the user's."""
    ImportStop.before_reading(argv)
    if argv is None:
        is_kernel = sys.argv and re.search(r"kernel_launcher|ipykernel", sys.argv[0])
        return [] if is_kernel else sys.argv[1:]
    if isinstance(argv, str):
        import shlex

        return shlex.split(argv)
    return [os.fspath(word) if isinstance(word, os.PathLike) else str(word) for word in argv]
