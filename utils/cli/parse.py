"""What `parse` and `parse_known` do: the command line of a user's own program."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..resolve.pipeline import resolve
from ..schema.sections import section_of
from ..sources.files import Files, Stack
from ..sources.flags import FlagReader
from .arguments import (
    add_config_options,
    add_flags,
    as_words,
    has_positionals,
    new_parser,
    options_of,
    parse_own,
    unexpected,
)
from .output import exit_on_problems, report

if TYPE_CHECKING:
    import argparse


def _parser(without: tuple[str, ...], gin: bool) -> argparse.ArgumentParser:
    parser = new_parser()
    add_config_options(parser, without=without, gin=gin)
    return parser


# Making a parser takes a fifth of a parse. Only help changes one, and it makes its own.
_shared_parser = functools.lru_cache(maxsize=32)(_parser)


def parse_command_line(
    cls: type,
    argv: Sequence[str] | None,
    application: argparse.ArgumentParser | None,
    allow_unknown: bool,
    env_prefix: str | None,
    check_world_size: bool,
) -> tuple[Any, Any]:
    with exit_on_problems():
        section = section_of(cls)
        theirs = [name for name in (options_of(application) if application else ()) if name not in ("-h", "--help")]
        fields = [f"--{name.replace('_', '-')}" for name in ("preset", "allow_unknown") if name in section.fields]
        parser = _shared_parser((*theirs, *fields), section.reads_gin)
        options, words = parse_own(parser, as_words(argv))
        allow_unknown = allow_unknown or options.allow_unknown

        stack = Stack(section, Files(options.gin_search_paths or ()))
        stack.add_files(options.config or (), options.preset)
        if env_prefix is not None:
            from ..sources.environment import add_environment

            add_environment(stack, env_prefix)
        reader = FlagReader(
            section,
            others=[*theirs, *options_of(parser)],
            positionals=bool(application and has_positionals(application)),
            allow_unknown=allow_unknown,
        )
        reader.read(words)
        if options.help:
            from .help import show_help

            show_help(_parser((*theirs, *fields), section.reads_gin), stack, application, reader.left)
        namespace, left = application.parse_known_args(reader.left) if application else (None, reader.left)
        stack.problems += unexpected(left)
        add_flags(stack, reader)
        resolved = resolve(stack, allow_unknown=allow_unknown)
        report(resolved.warnings)
        # Other launchers set WORLD_SIZE too, some of them to the number of nodes.
        if check_world_size and "TORCHELASTIC_RUN_ID" in os.environ:
            from ..launch.world_size import require_world_size

            require_world_size(resolved)
        return resolved.config, namespace
