"""What `parse` and `parse_known` do: the command line of a user's own program."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from ..resolve.pipeline import Policy, resolve
from ..sources.command_line import CommandLine, FlagReader, Option, unexpected
from ..sources.files import Files
from ..sources.flags import flag_layers
from ..systems.base import System, new_stack, translated
from ..systems.registry import system_of
from .arguments import (
    ALLOW_UNKNOWN,
    CONFIG,
    HELP,
    PRESET,
    SEARCH_PATHS,
    as_words,
    has_positionals,
    option_values,
    options_of,
    parser_for,
)
from .output import exit_on_problems, report

if TYPE_CHECKING:
    import argparse


def parse_command_line(
    cls: type,
    argv: Sequence[str] | None,
    application: argparse.ArgumentParser | None,
    allow_unknown: bool,
    env_prefix: str | None,
    check_world_size: bool,
) -> tuple[Any, Any]:
    with exit_on_problems():
        system = system_of(cls)
        theirs = [name for name in options_of(application) if name not in HELP.names] if application else []
        line = CommandLine(as_words(argv), _options(system, theirs))
        options = option_values(line)
        policy = Policy(allow_unknown or options.allow_unknown)

        stack = new_stack(system, Files(options.search_paths))
        stack.add_files(options.config, options.preset)
        if env_prefix is not None:
            from ..sources.environment import add_environment

            add_environment(stack, env_prefix)
        reader = FlagReader(
            system.schema(),
            others=[*theirs, *line.option_names],
            positionals=bool(application and has_positionals(application)),
            allow_unknown=policy.allow_unknown,
        )
        reader.read(line)
        if options.help:
            from .help import show_help

            show_help(parser_for(line.options), translated(system, stack), application, reader.left)
        namespace, left = application.parse_known_args(reader.left) if application else (None, reader.left)
        stack.problems += [*unexpected(left), *reader.problems]
        stack.layers += flag_layers(reader.flags)
        resolved = resolve(translated(system, stack), policy)
        report(resolved.problems)
        # Other launchers set WORLD_SIZE too, some of them to the number of nodes.
        if check_world_size and "TORCHELASTIC_RUN_ID" in os.environ:
            from ..launch.world_size import require_world_size

            require_world_size(resolved)
        return resolved.config, namespace


def _options(system: System, theirs: Collection[str]) -> list[Option]:
    """Ours, except those whose name an application or a top-level field has."""
    fields = system.schema().fields
    options = [HELP, CONFIG, *(option for option in (PRESET, ALLOW_UNKNOWN) if option.key not in fields)]
    if system.formats:
        options.append(SEARCH_PATHS)
    return [option for option in options if option.name not in theirs]
