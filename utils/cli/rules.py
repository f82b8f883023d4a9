"""List the codes that problems have and the rules that find them, or describe one.

With --schema or --config, only that system's rules are listed beside the general codes.
"""

from __future__ import annotations

import itertools
import textwrap
from collections.abc import Iterator

from ..checking.catalogue import Entry, entries, verify_names
from ..output.dump import to_json
from ..problems import Origin
from ..sources.command_line import Option
from .request import Request

USAGE = "[CODE] [--schema SCHEMA]"
OPTIONS = [
    Option("code", "Only this code or rule, with the keys that it reads and its source.", "CODE"),
    Option("--format", "The default is text.", choices=["text", "json", "markdown"], default="text"),
]
_ANY_SCHEMA = "Any schema"
_WIDTH = 80


def run(request: Request) -> int:
    options, workspace = request.options, request.workspace
    request.section_alone()
    if not workspace.given:
        workspace.import_systems()
    if options.code is not None:
        verify_names(workspace, {options.code: Origin("rules")})
        found = [entry for entry in entries() if options.code in (entry.code, entry.id)]
    elif workspace.given or request.names:
        found = entries([workspace.system_for(request.names)])
    else:
        found = entries()
    if options.format == "json":
        print(to_json([entry._asdict() for entry in found]), end="")
        return 0
    for index, (system, group) in enumerate(itertools.groupby(found, lambda entry: entry.system or _ANY_SCHEMA)):
        if options.format == "markdown":
            lines = _table(system, list(group))
        else:
            lines = _list(system, list(group), options.code)
        print("\n".join(["", *lines] if index else lines))
    return 0


def _list(system: str, group: list[Entry], code: str | None) -> Iterator[str]:
    yield f"{system}:"
    for entry in group:
        if entry.id == entry.code:
            yield f"  {entry.code} ({entry.level})"
        else:
            yield f"  {entry.code} ({entry.level})  {entry.id}"
        paragraphs = [entry.summary]
        if code and entry.reads:
            paragraphs.append(f"Reads: {', '.join(entry.reads)}")
        if code and entry.source:
            paragraphs.append(f"Follows: {entry.source}")
        for paragraph in paragraphs:
            yield textwrap.fill(paragraph, _WIDTH, initial_indent=" " * 6, subsequent_indent=" " * 6)


def _table(system: str, group: list[Entry]) -> Iterator[str]:
    yield from (f"## {system}", "", "| Id | Code | Level | Meaning |", "|---|---|---|---|")
    for entry in group:
        yield f"| `{entry.id}` | `{entry.code}` | {entry.level} | {entry.summary} |"
