"""`parse(Train | Eval)`: the first word of the command line names the class."""

from __future__ import annotations

import re
import sys
import types
import typing
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from ..problems import ConfigError, Origin, did_you_mean, printable, refusal
from ..schema.sections import Section, section_of
from ..sources.command_line import is_option
from .arguments import HELP, parser_for


class Command(NamedTuple):
    name: str
    schema: Any
    words: list[str]  # The command line without its name.


def is_union(schema: Any) -> bool:
    return typing.get_origin(schema) in (typing.Union, types.UnionType)


def chosen_command(union: Any, words: list[str], valued: Collection[str], switches: Collection[str]) -> Command:
    """Only options may come before the name: those that are `valued`, and `switches`."""
    from ..schema.subclasses import classes_named

    schemas = {section_of(schema).cls: schema for schema in typing.get_args(union)}
    names = _names(list(schemas))
    index = _place_of_name(words, valued, switches)
    if index is None or is_option(words[index]):
        if any(word in HELP.names for word in words):
            _show_commands({names[cls]: section_of(schema) for cls, schema in schemas.items()})
        raise refusal("usage", f"a command comes first, one of {', '.join(names.values())}")
    word = words[index]
    found = [cls for cls in schemas if names[cls] == word] or classes_named(list(schemas), word)
    if len(found) != 1:
        raise _unknown(word, list(names.values()))
    return Command(names[found[0]], schemas[found[0]], [*words[:index], *words[index + 1 :]])


def _place_of_name(words: Sequence[str], valued: Collection[str], switches: Collection[str]) -> int | None:
    index = 0
    while index < len(words):
        name, equals, _ = words[index].partition("=")
        if name not in valued and name not in switches:
            return index
        index += 2 if name in valued and not equals else 1
    return None


def _names(classes: list[type]) -> dict[type, str]:
    """`FineTuneConfig` is `fine-tune`, unless another class would be too."""
    from ..schema.subclasses import without_suffix

    short = [_hyphenated(without_suffix(cls.__name__)) for cls in classes]
    if len(set(short)) < len(short):
        short = [_hyphenated(cls.__name__) for cls in classes]
    return dict(zip(classes, short, strict=True))


def _hyphenated(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|_", "-", name).lower()


def _unknown(word: str, names: list[str]) -> ConfigError:
    hint = did_you_mean(word, names) or f"; use one of {', '.join(names)}"
    return refusal("usage", f"unknown command{hint}", Origin(printable(word) or '""'))


def _show_commands(sections: dict[str, Section]) -> None:
    from ..schema.docstrings import section_help

    parser = parser_for([HELP._replace(help="Show this help. After a command, show its flags.")])
    parser.usage = "%(prog)s COMMAND [--config FILE]... [--FIELD VALUE]..."
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, section in sections.items():
        commands.add_parser(name, help=section_help(section).partition("\n")[0].replace("%", "%%"))
    sys.stdout.write(parser.format_help())
    raise SystemExit(0)
