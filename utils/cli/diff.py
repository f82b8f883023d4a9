"""Show how two configs differ in their resolved and computed values. The exit status is 1 if they do, else 0.

Each file is laid over any --config files, and under any flags.
"""

from __future__ import annotations

import argparse
from dataclasses import MISSING

from ..output.diff import diff
from ..output.dump import to_json
from ..problems import ConfigError, Problem
from .request import Request

USAGE = "A B [--config FILE]... [--FIELD VALUE]..."


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="The two files.")
    parser.add_argument("--preset-b", metavar="NAME", help="The preset of B, where it is not that of A.")
    parser.add_argument("--format", choices=["text", "json"], help="The default is text.")


def run(request: Request) -> int:
    options = request.options
    if len(options.files) != 2:
        raise ConfigError(f"diff takes two files before any field flags, and was given {len(options.files)}")
    configs = []
    problems: list[Problem] = []
    for name, preset in zip(options.files, (options.preset, options.preset_b or options.preset), strict=True):
        try:
            stack = request.file_layers([*request.names, name], preset, needs_preset=False)
            request.add_flags(stack)
            configs.append(request.resolve(stack).config)
        except ConfigError as error:
            problems += [*error.warnings, *error.problems]
    if problems:
        raise ConfigError(dict.fromkeys(problems))
    differences = diff(*configs)
    if options.format == "json":
        print(to_json([{k: v for k, v in row._asdict().items() if v is not MISSING} for row in differences]), end="")
    elif differences:
        print(differences)
    return int(bool(differences))
