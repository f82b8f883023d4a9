"""Printing `--help`."""

from __future__ import annotations

import argparse
import contextlib
import sys
from collections.abc import Sequence
from typing import NoReturn

from ..output.help import description_of, help_text
from ..resolve.pipeline import merge_stack
from ..sources.stack import Stack
from .output import report, write_out


def show_help(
    parser: argparse.ArgumentParser,
    stack: Stack,
    topic: str = "",
    application: argparse.ArgumentParser | None = None,
    arguments: Sequence[str] = (),
) -> NoReturn:
    """Print help and exit. With a `topic`, only what matches is shown. An application's own help comes first."""
    report(stack.problems)
    trees, _ = merge_stack(stack)
    if application is None:
        parser.usage = parser.usage or "%(prog)s [--config FILE]... [--FIELD VALUE]..."
        parser.description = parser.description or description_of(trees.root)
    else:
        parser.usage = argparse.SUPPRESS
        parser._optionals.title = "config options"
        _show_applications_help(application, arguments)
    write_out(help_text(parser, trees, stack.groups, topic))
    sys.stdout.flush()
    raise SystemExit(0)


def _show_applications_help(application: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    if application.add_help:
        subcommand = [word for word in arguments[:1] if not word.startswith("-")]
        with contextlib.suppress(SystemExit):
            application.parse_known_args([*subcommand, "--help"])
    else:
        application.print_help()
    print()
