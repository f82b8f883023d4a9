"""The entry points of Graphcore's module of this name, on runcard's engine."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from .api import Config
from .cli.arguments import new_parser, options_of, parse_own
from .cli.output import exit_on_problems
from .compat.graphcore import finish, read_words
from .problems import ConfigError, Origin, Problem
from .schema.declare import Choice, flag
from .schema.sections import section_of
from .sources.files import Stack
from .sources.nodes import Table
from .sources.presets import choose_preset

__all__ = ["Choice", "Config", "flag", "parse_args_with_config_file", "parse_args_with_presets"]

T = TypeVar("T")


def parse_args_with_config_file(dclass: type[T], *args: str | Sequence[str] | None) -> T:
    """Make a config from `--config FILE` and flags: those of `sys.argv`, of one list, or the words given."""
    argv: Any = args[0] if len(args) == 1 and not isinstance(args[0], str) else args or None
    with exit_on_problems():
        stack = Stack(section_of(dclass), extends=False)
        parser = _parser("FILE", "A YAML or JSON file of values.")
        name, words = _take_config(argv, stack, parser)
        stack.add_files([] if name is None else [name])
        config: T = finish(stack, parser, words)[0]
        return config


def parse_args_with_presets(
    dclass: type[T],
    config_file: str | os.PathLike[str],
    presets_key: str | None,
    default: str | None,
    custom_args: Callable[[argparse.ArgumentParser], object] | None = None,
    CLI_args: Sequence[str] | None = None,
) -> tuple[T, argparse.Namespace]:
    """Make a config from the preset that `--config NAME` picks under `presets_key`, and from flags.

    `custom_args` receives the parser, to add the program's own arguments. They come back in the namespace.
    """
    with exit_on_problems():
        stack = Stack(section_of(dclass))
        file = stack.open(os.fspath(config_file))
        presets = _presets(file, presets_key)
        parser = _parser("{" + ",".join(presets) + "}", f"A preset of {os.fspath(config_file)}. (default: {default})")
        if custom_args:
            custom_args(parser)
        name, words = _take_config(CLI_args, stack, parser)
        name = default if name is None else name
        if name is not None:
            stack.layers.append(choose_preset(presets, name, file.origin))
        config, namespace = finish(stack, parser, words)
        vars(namespace).update({dclass.__name__.lower(): config, "config": name})
        return config, namespace


def _parser(metavar: str, help: str) -> argparse.ArgumentParser:
    parser = new_parser()
    parser.add_argument("-h", "--help", action="help", help="Show this help, with the values that --config gives.")
    parser.add_argument("--config", metavar=metavar, help=help.replace("%", "%%"))
    return parser


def _take_config(
    argv: Sequence[str] | None, stack: Stack, parser: argparse.ArgumentParser
) -> tuple[str | None, list[str]]:
    """The value of `--config`, and the other words."""
    assert stack.section
    first = new_parser()
    first.add_argument("--config")
    options, words = parse_own(first, read_words(argv, stack.section, list(options_of(parser))))
    return options.config, words


def _presets(file: Table, key: str | None) -> dict[str, Table]:
    group = file.entries.get(key) if key else file
    if not isinstance(group, Table):
        message = f'there are no presets under "{key}"; its keys are {", ".join(file.entries)}'
        raise ConfigError(Problem(message, origin=Origin(file.origin.source)))
    return {name: node for name, node in group.entries.items() if isinstance(node, Table)}
