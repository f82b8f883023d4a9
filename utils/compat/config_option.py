"""`--config` for simple-parsing's parser. It is no option of that parser's, so no abbreviation changes its meaning."""

from __future__ import annotations

import argparse
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from ..resolve.inputs import plain_data
from ..schema.paths import all_fields
from ..schema.scalars import BOOLEANS
from ..schema.sections import section_of
from ..sources.nodes import Items, Node, Scalar, Table

CONFIG, SPARE_NAME = "--config", "--runcard-config"
HELP = "A YAML, JSON or TOML file of values, which flags override. Repeat it for more."


class Split(NamedTuple):
    files: list[str]
    words: list[str]  # The others.
    lacks_a_file: bool


def names_in_use(parser: argparse.ArgumentParser, classes: Iterable[type]) -> set[str]:
    """The options that start with `--config`. Those of the classes are only added as a command line is parsed."""
    names = set(parser._option_string_actions)
    if own := getattr(parser, "add_config_path_arg", False):
        names.add(f"--{own}" if isinstance(own, str) else "--config_path")
    for cls in classes:
        fields = (field for _, field, _ in all_fields(section_of(cls)) if not field.type.section)
        names |= {"--" + name.lstrip("-") for field in fields for name in (field.name, *field.aliases)}
    return {name for name in names if name.startswith(CONFIG)}


def meaning_of_config(parser: argparse.ArgumentParser, classes: Iterable[type]) -> str:
    """The program's own option that `--config` stands for, or an empty string."""
    names = names_in_use(parser, classes)
    if CONFIG in names:
        return CONFIG
    is_an_abbreviation = parser.allow_abbrev and len({name.replace("_", "-") for name in names}) == 1
    return min(names) if is_an_abbreviation else ""


def split(words: list[str], names: Collection[str], commands: Collection[str]) -> Split:
    """What follows a sub-command is for that command's parser."""
    files, others, lacks_a_file = [], [], False
    waiting = list(reversed(words))
    while waiting and waiting[-1] != "--" and waiting[-1] not in commands:
        word = waiting.pop()
        name, equals, attached = word.partition("=")
        if name not in names:
            others.append(word)
        elif equals:
            files.append(attached)
        elif waiting and not waiting[-1].startswith("--"):
            files.append(waiting.pop())
        else:
            lacks_a_file = True
    return Split(files, [*others, *reversed(waiting)], lacks_a_file)


def command_names(parser: argparse.ArgumentParser, fields: Iterable[Any]) -> Iterator[str]:
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            yield from action.choices
    for field in fields:
        if field.is_subparser:
            yield from field.subparsers_dict


def option_value(parser: argparse.ArgumentParser, action: argparse.Action, node: Node) -> Any:
    """A file's value for an option that `add_argument` declared. Raises argparse.ArgumentError."""
    data = plain_data(node)
    is_switch = action.nargs == 0 and (isinstance(action.const, bool) or isinstance(action.default, bool))
    if is_switch and isinstance(node, Scalar) and node.text.lower() in BOOLEANS:
        return BOOLEANS[node.text.lower()]
    if is_switch:
        raise argparse.ArgumentError(action, "is not true or false")
    if isinstance(node, Table) or data is None or action.nargs == 0:
        return data
    takes_several = action.nargs not in (None, "?") or isinstance(action, argparse._AppendAction)
    if isinstance(node, Items) and not takes_several:
        raise argparse.ArgumentError(action, "expected one value, found a list")
    values = []
    for item in node.items if isinstance(node, Items) else [node]:
        values.append(parser._get_value(action, item.text) if isinstance(item, Scalar) else plain_data(item))
        parser._check_value(action, values[-1])
    return values if takes_several else values[0]
