"""Print a JSON Schema, with which an editor completes and checks config files."""

from __future__ import annotations

from ..output.dump import to_json
from ..output.json_schema import json_schema
from ..sources.command_line import Option
from .output import deliver
from .request import Request

USAGE = "[--schema SCHEMA | --config FILE] [--output FILE]"
OPTIONS = [Option("--output", "Write to this file, atomically, instead of printing.", "FILE")]


def run(request: Request) -> int:
    deliver(to_json(json_schema(request.section_alone())), request.options.output)
    return 0
