"""Merge defaults, config files and flags, check the result, and print it with its computed values."""

from __future__ import annotations

from typing import Any

from .. import __version__
from ..output.basis import basis_at
from ..output.contents import FORMATS, Contents
from ..output.dump import as_text
from ..output.write import format_for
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
        "The default is what the suffix of --output says, else the usual one of the system.",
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
    system, config = loader.system, request.resolve(loader).config
    usual = system.usual_format if options.get is None else "yaml"
    format = options.format or format_for(options.output or "", [*FORMATS, *formats()], usual)
    if options.get is None:
        deliver_dump(saved_text(system, config, format, Contents(options.changed, options.inputs)), options.output)
    else:
        path = full_path(config, options.get)
        deliver(_one_value(get(config, path), format), options.output)
        note(*basis_at(config, path, system.assumed).notes())
    return 0


def _one_value(value: Any, format: str) -> str:
    data = readable(value)
    if format == "json":
        return as_text(data, format)
    if isinstance(data, dict) or (isinstance(data, list) and any(isinstance(item, dict) for item in data)):
        return to_yaml(data)
    return (data if isinstance(data, str) else inline(data)) + "\n"
