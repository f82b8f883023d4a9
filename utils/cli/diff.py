"""Show how two configs differ in their resolved and computed values. The exit status is 1 if they do, else 0.

Each file is laid over any --config files, and under any flags.
"""

from __future__ import annotations

from dataclasses import MISSING

from ..output.diff import diff
from ..output.dump import to_json
from ..problems import ConfigError, Problem, refusal
from ..sources.command_line import Option
from .arguments import TEXT_OR_JSON
from .request import Request

USAGE = "A B [--config FILE]... [--FIELD VALUE]..."
OPTIONS = [
    Option("files", "The two files.", "FILE", repeats=True),
    Option("--preset-b", "The preset of B, where it is not that of A.", "NAME"),
    TEXT_OR_JSON,
]


def run(request: Request) -> int:
    options = request.options
    if len(options.files) != 2:
        raise refusal("usage", f"diff takes two files before any field flags, and was given {len(options.files)}")
    configs = []
    problems: list[Problem] = []
    for name, preset in zip(options.files, (options.preset, options.preset_b or options.preset), strict=True):
        try:
            names = [*request.names, name]
            system = request.workspace.system_for(names)
            stack = request.workspace.stack(system, names, preset, needs_preset=False)
            request.add_flags(stack)
            configs.append(request.resolve(system, stack).config)
        except ConfigError as error:
            problems += [*error.warnings, *error.problems]
    if problems:
        raise ConfigError(dict.fromkeys(problems))
    differences = diff(*configs)
    if options.format == "json":
        print(to_json([{k: v for k, v in row._asdict().items() if v is not MISSING} for row in differences]), end="")
    elif differences:
        print(differences)
    return 1 if differences else 0
