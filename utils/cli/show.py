"""Merge defaults, config files and flags, check the result, and print it with its computed values."""

from __future__ import annotations

import argparse
from typing import Any

from ..models.parameters import human_format
from ..output.dump import dump, inline, to_json, to_yaml
from ..output.plain import readable
from ..output.write import format_for
from ..problems import ConfigError, printable
from ..resolve.lookup import computed_values, get
from ..schema.declare import is_section
from .output import deliver
from .request import Request

USAGE = "[COMMAND] [--config FILE]... [--FIELD VALUE]..."


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--get", metavar="PATH", help="Print one field or computed value, bare.")
    parser.add_argument(
        "--format", choices=["yaml", "json", "gin"], help="The default is yaml, or what the suffix of --output says."
    )
    parser.add_argument("--changed", action="store_true", help="Print only what differs from the defaults.")
    parser.add_argument("--output", metavar="FILE", help="Write to this file, atomically, instead of printing.")


def run(request: Request) -> int:
    options = request.options
    config = request.resolve().config
    format = options.format or format_for(options.output or "")
    if options.get is not None:
        text = _bare(get(config, options.get), format)
    else:
        text = with_computed_values(config, format, changed=options.changed)
    deliver(text, options.output)
    return 0


def with_computed_values(config: Any, format: str, *, changed: bool = False) -> str:
    """A dump that ends in comments with the computed values, where the format has comments."""
    text = dump(config, format=format, changed=changed)
    if format == "json":
        return text
    values = sorted(computed_values(config), key=lambda item: item[0] == "devices")
    return text + "".join(f"# {name}: {_comment(name, value)}\n" for name, value in values)


def _comment(name: str, value: Any) -> str:
    if isinstance(value, ConfigError):
        return f"unknown ({printable(value.problems[0].message, 200)})"
    if name.startswith("parameters") and isinstance(value, int) and 1000 <= value < 1e300:
        return f"{value} ({human_format(value)})"
    return inline(value)


def _bare(value: Any, format: str) -> str:
    data = readable(value)
    if format == "json":
        return to_json(data)
    if (
        is_section(value)
        or isinstance(data, dict)
        or (isinstance(data, list) and any(isinstance(item, dict) for item in data))
    ):
        return to_yaml(data)
    return (data if isinstance(data, str) else inline(data)) + "\n"
