"""What `parse` and `parse_known` do: the command line of a user's own program."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, get_args

from ..jobs.loading import Loader
from ..records import Record
from ..resolve.pipeline import Policy
from ..schema.sections import is_union
from ..sources.command_line import CommandLine, Option, unexpected
from ..sources.flag_reader import FlagReader
from ..sources.flags import FlagNames, flag_layers, picks_a_section
from ..sources.stack import Stack
from ..systems.base import File, System, main_program, saved_text, with_own_keys
from ..systems.registry import system_of
from .arguments import (
    ALLOW_UNKNOWN,
    CONFIG,
    CONFIG_OPTIONS,
    GIN_BINDINGS,
    GIN_FILE,
    HELP,
    PRESET,
    PRINT_CONFIG,
    SEARCH_PATHS,
    as_words,
    has_positionals,
    option_values,
    options_of,
    parser_for,
)
from .output import deliver_dump, exit_on_problems, note_examples, report

if TYPE_CHECKING:
    import argparse


class Commands(list[Any]):
    """Schemas, of which the first word of the command line names one."""


class Settings(Record):
    """The keyword arguments of `parse`."""

    allow_unknown: bool
    env_prefix: str | None
    check_world_size: bool
    config_dir: File | None
    default_config: File | None


def parse_command_line(
    schema: Any, argv: Sequence[str] | None, application: argparse.ArgumentParser | None, settings: Settings
) -> tuple[Any, Any]:
    with exit_on_problems():
        command, words = "", as_words(argv)
        if is_union(schema):
            schema = Commands(get_args(schema))
        if isinstance(schema, Commands):
            from .subcommands import chosen_command

            command, schema, words = chosen_command(schema, words, [*CONFIG_OPTIONS, PRINT_CONFIG], application)
        topic = ""
        if application is None and any(word.startswith(("--help", "-h")) for word in words):
            from .words import without_help_topic

            words, topic = without_help_topic(words)
        system = system_of(schema).with_config_dir(settings.config_dir, settings.default_config, main_program())
        theirs = _names_of(application)
        ours = _options(system, theirs, words)
        if GIN_BINDINGS in ours:
            from .words import with_bindings_as_flags

            words = with_bindings_as_flags(words)
        line = CommandLine(words, ours)
        options = option_values(line, (*CONFIG_OPTIONS, GIN_FILE, PRINT_CONFIG))
        policy = Policy(settings.allow_unknown or options.allow_unknown)
        loader = Loader(system)
        stack = loader.stack
        stack.files.search_in(options.search_paths)
        note_examples(options.config, stack.files)
        loader.add_defaults()
        loader.add_given(options.config, options.preset, settings.env_prefix)
        reader = FlagReader(
            system.schema(),
            others=[*theirs, *line.option_names],
            positionals=bool(application and has_positionals(application)),
            allow_unknown=policy.allow_unknown,
            groups=stack.groups,
        )
        reader.read(line)
        if options.help:
            stack.layers += flag_layers(flag for flag in reader.flags if picks_a_section(flag) or flag.is_overlay)
            _show_help(command, line, with_own_keys(system, stack), application, reader.left, topic)
        namespace, left = None, reader.left
        if application:
            namespace, left = application.parse_known_args(left)
        stack.problems += [*unexpected(left), *reader.problems]
        stack.layers += flag_layers(reader.flags)
        resolved = loader.resolve(policy)
        report(resolved.problems)
        if options.print_config:
            deliver_dump(saved_text(system, resolved.config, "yaml"), None, resolved.trees.written)
            raise SystemExit(0)
        # Other launchers set WORLD_SIZE too, some of them to the number of nodes.
        if settings.check_world_size and "TORCHELASTIC_RUN_ID" in os.environ:
            from ..launch.world_size import require_world_size

            require_world_size(resolved)
        return resolved.config, namespace


def _names_of(application: argparse.ArgumentParser | None) -> list[str]:
    """An application's options, which win a clash. Help is shared."""
    if application is None:
        return []
    return [name for name in options_of(application) if name not in HELP.names]


def _show_help(
    command: str,
    line: CommandLine,
    stack: Stack,
    application: argparse.ArgumentParser | None,
    words: list[str],
    topic: str,
) -> NoReturn:
    from .help import show_help

    parser = parser_for(line.options)
    parser.prog = f"{parser.prog} {command}".strip()
    show_help(parser, stack, topic, application, words)


def _options(system: System, theirs: Collection[str], words: Sequence[str]) -> list[Option]:
    """Ours, except those whose name an application or a field has."""
    section = system.schema()
    options = [HELP, CONFIG, *(option for option in (PRESET, ALLOW_UNKNOWN) if option.key not in section.key_names())]
    if system.formats:
        options += [SEARCH_PATHS, *(one for one in (GIN_FILE, GIN_BINDINGS) if one.name[2:] not in section.fields)]
    # Looking for a field of this name means listing them all, which a plain run need not do.
    may_matter = any(word.startswith("--print") or word in HELP.names for word in words)
    if not (may_matter and FlagNames(section).match(PRINT_CONFIG.name)) and "--print_config" not in theirs:
        options.append(PRINT_CONFIG)
    return [option for option in options if option.name not in theirs]
