"""Merge defaults, config files and flags, check the result, and print it."""

from __future__ import annotations

from typing import Any

from .. import __version__
from ..output.contents import FORMATS, Contents
from ..output.dump import as_text
from ..resolve.lookup import full_path, get
from ..resolve.readable import inline, readable
from ..sources.command_line import Option
from ..sources.yaml_writer import to_yaml
from ..systems.base import saved_text
from ..systems.registry import formats
from .arguments import INPUTS
from .output import deliver, deliver_dump, note
from .request import Request

USAGE = "[COMMAND] [--config FILE]... [--FIELD VALUE]..."
OPTIONS = [
    Option("--get", "Print one field or computed value, bare.", "PATH"),
    Option(
        "--format",
        "By default, as the suffix of --output says.",
        choices=[*FORMATS, *formats()],
    ),
    Option("--changed", "Print only what differs from the defaults."),
    INPUTS,
    Option("--output", "Write to this file, atomically, instead of printing.", "FILE"),
    Option("--version", "Show the version."),
]


def run(request: Request) -> int:
    options = request.options
    if options.version:
        print(f"runcard {__version__}")
        return 0
    loader = request.loader()
    system, resolved = loader.system, request.resolve(loader)
    config = resolved.config
    usual = system.usual_format if options.get is None else "yaml"
    format = options.format or usual
    if options.output and not options.format:
        from ..output.write import format_for

        format = format_for(options.output, [*FORMATS, *formats()], usual)
    if options.get is None:
        dumped = saved_text(system, config, format, Contents(options.changed, options.inputs))
        has_defaults = format == "yaml" and not system.has_key_tables  # A framework's file only holds what was set.
        deliver_dump(dumped, options.output, resolved.trees.written if has_defaults else None)
    else:
        path = full_path(config, options.get)
        deliver(_one_value(get(config, path), format), options.output)
        from ..output.basis import basis_at

        note(*basis_at(config, path, system.assumed).notes())
    return 0


def _one_value(value: Any, format: str) -> str:
    data = readable(value)
    if format == "json":
        return as_text(data, format)
    if isinstance(data, dict) or (isinstance(data, list) and any(isinstance(item, dict) for item in data)):
        return to_yaml(data)
    return (data if isinstance(data, str) else inline(data)) + "\n"
