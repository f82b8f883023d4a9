"""Show how two configs differ in their resolved and computed values. The exit status is 1 if they do, else 0.

Each file is laid over any --config files, and under any flags.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import MISSING
from typing import Any

from ..output.basis import Basis, basis_of, joined
from ..output.diff import Difference, diff
from ..output.dump import to_json
from ..problems import ConfigError, Problem, refusal
from ..sources.command_line import Option
from .arguments import TEXT_OR_JSON
from .output import note, note_examples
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
    configs, systems = [], []
    problems: list[Problem] = []
    note_examples(options.files, request.workspace.files)
    for name, preset in zip(options.files, (options.preset, options.preset_b or options.preset), strict=True):
        try:
            names = [*request.names, name]
            loader = request.workspace.loader_for(names, preset, needs_preset=False)
            request.add_flags(loader.stack)
            configs.append(request.resolve(loader).config)
            systems.append(loader.system)
        except ConfigError as error:
            problems += [*error.warnings, *error.problems]
    if problems:
        raise ConfigError(dict.fromkeys(problems))
    differences = diff(*configs)

    def basis(rows: Sequence[Difference]) -> Basis:
        names = [row.path for row in rows if row.computed]
        return joined(
            *(basis_of(config, names, system.assumed) for config, system in zip(configs, systems, strict=True))
        )

    if options.format == "json":
        print(to_json([_row(row) | basis([row]).data() for row in differences]), end="")
    elif differences:
        print(differences)
        note(*basis(differences).notes())
    return 1 if differences else 0


def _row(difference: Difference) -> dict[str, Any]:
    return {key: value for key, value in difference._asdict().items() if value is not MISSING}
