"""Print a JSON Schema, with which an editor completes and checks config files."""

from __future__ import annotations

import argparse

from ..output.dump import to_json
from ..output.json_schema import json_schema
from .output import deliver
from .request import Request

USAGE = "[--schema SCHEMA | --config FILE] [--output FILE]"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", metavar="FILE", help="Write to this file, atomically, instead of printing.")


def run(request: Request) -> int:
    deliver(to_json(json_schema(request.section_alone())), request.options.output)
    return 0
