"""The entry points of Graphcore's module of this name, on runcard's engine."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from .cli.arguments import early_values, options_of, parser_for
from .cli.output import exit_on_problems
from .compat.graphcore import finish, graphcore_loader, read_words
from .compat.serializable import Config
from .problems import Origin, refusal
from .schema.declare import Choice, flag
from .sources.command_line import CommandLine, Option
from .sources.nodes import Table
from .sources.presets import choose_preset
from .systems.base import System
from .systems.registry import system_of

__all__ = ["Choice", "Config", "flag", "parse_args_with_config_file", "parse_args_with_presets"]

T = TypeVar("T")


def parse_args_with_config_file(dclass: type[T], *args: str | Sequence[str] | None) -> T:
    """Make a config from `--config FILE` and flags: those of `sys.argv`, of one list, or the words given."""
    argv: Any = args[0] if len(args) == 1 and not isinstance(args[0], str) else args or None
    with exit_on_problems():
        system = system_of(dclass)
        loader = graphcore_loader(system)
        parser = _parser("FILE", "A YAML or JSON file of values.")
        name, line = _take_config(argv, system, parser)
        loader.stack.add_files([] if name is None else [name])
        config: T = finish(loader, parser, line)[0]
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
        system = system_of(dclass)
        loader = graphcore_loader(system)
        file = loader.stack.open(os.fspath(config_file))
        presets = _presets(file, presets_key)
        parser = _parser("{" + ",".join(presets) + "}", f"A preset of {os.fspath(config_file)}. (default: {default})")
        if custom_args:
            custom_args(parser)
        name, line = _take_config(CLI_args, system, parser)
        name = default if name is None else name
        if name is not None:
            loader.stack.layers.append(choose_preset(presets, name, file.origin))
        config, namespace = finish(loader, parser, line)
        vars(namespace).update({dclass.__name__.lower(): config, "config": name})
        return config, namespace


def _parser(metavar: str, help: str) -> argparse.ArgumentParser:
    parser = parser_for([])
    parser.add_argument("-h", "--help", action="help", help="Show this help, with the values that --config gives.")
    parser.add_argument("--config", metavar=metavar, help=help.replace("%", "%%"))
    return parser


def _take_config(
    argv: Sequence[str] | None, system: System, parser: argparse.ArgumentParser
) -> tuple[str | None, CommandLine]:
    """The value of `--config`, and the other words."""
    options = [Option("--config", "", "NAME")]
    line = CommandLine(read_words(argv, system.schema(), list(options_of(parser))), options)
    return early_values(line, options).config, line


def _presets(file: Table, key: str | None) -> dict[str, Table]:
    group = file.entries.get(key) if key else file
    if not isinstance(group, Table):
        message = f'there are no presets under "{key}"; its keys are {", ".join(file.entries)}'
        raise refusal("bad-preset", message, Origin(file.origin.source))
    return {name: node for name, node in group.entries.items() if isinstance(node, Table)}
