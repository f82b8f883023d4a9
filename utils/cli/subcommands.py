"""`parse(Train | Eval)` and `run([train, score])`: the first word of the command line names the command."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ..problems import ConfigError, Origin, did_you_mean, printable, refusal
from ..schema.docstrings import section_help
from ..schema.sections import Section, section_of
from ..schema.subclasses import classes_named, without_suffix
from ..sources.command_line import Option, is_option
from .arguments import HELP, options_of, parser_for


class Command(NamedTuple):
    name: str
    schema: Any
    words: list[str]  # The command line without its name.


def chosen_command(
    members: Sequence[Any], words: list[str], options: Iterable[Option], application: argparse.ArgumentParser | None
) -> Command:
    """Only our options and the application's may come before the name."""
    is_switch = {name: option.is_switch for option in options for name in option.names}
    if application:
        is_switch |= {name: action.nargs == 0 for name, action in options_of(application).items()}
    schemas = {section_of(schema).cls: schema for schema in members}
    names = command_names(list(schemas))
    index = _place_of_name(words, is_switch)
    if index is None or is_option(words[index]):
        if any(word in HELP.names for word in words):
            _show_commands({names[cls]: section_of(schema) for cls, schema in schemas.items()})
        raise refusal("usage", f"a command comes first, one of {', '.join(names.values())}")
    word = words[index]
    found = [cls for cls in schemas if names[cls] == word] or classes_named(list(schemas), word)
    if len(found) != 1:
        raise _unknown(word, list(names.values()))
    return Command(names[found[0]], schemas[found[0]], [*words[:index], *words[index + 1 :]])


def _place_of_name(words: Sequence[str], is_switch: Mapping[str, bool]) -> int | None:
    index = 0
    while index < len(words):
        name, equals, _ = words[index].partition("=")
        if name not in is_switch:
            return index
        index += 1 if is_switch[name] or equals else 2
    return None


def command_names(classes: list[type]) -> dict[type, str]:
    """`FineTuneConfig` is `fine-tune`, unless another class would be too."""
    short = [_hyphenated(without_suffix(cls.__name__)) for cls in classes]
    if len(set(short)) < len(short):
        short = [_hyphenated(cls.__name__) for cls in classes]
    return dict(zip(classes, short, strict=True))


def _hyphenated(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|_", "-", name.strip("_")).lower()


def _unknown(word: str, names: list[str]) -> ConfigError:
    hint = did_you_mean(word, names) or f"; use one of {', '.join(names)}"
    return refusal("usage", f"unknown command{hint}", Origin(printable(word) or '""'))


def _show_commands(sections: dict[str, Section]) -> None:
    parser = parser_for([HELP._replace(help="Show this help. After a command, show its flags.")])
    parser.usage = "%(prog)s COMMAND [--config FILE]... [--FIELD VALUE]..."
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, section in sections.items():
        commands.add_parser(name, help=section_help(section).partition("\n")[0].replace("%", "%%"))
    sys.stdout.write(parser.format_help())
    raise SystemExit(0)
