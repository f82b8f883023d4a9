"""Show each value that was set, where, and what it overrode."""

from __future__ import annotations

from typing import Any

from ..output.basis import basis_at
from ..output.dump import to_json
from ..output.explain import Overridden, Setting, explain
from ..resolve.lookup import full_path
from ..sources.command_line import Option
from .arguments import TEXT_OR_JSON
from .output import note
from .request import Request

USAGE = "[PATH] [--config FILE]... [--FIELD VALUE]..."
OPTIONS = [Option("path", "Only this field or section, even if it has its default.", "PATH"), TEXT_OR_JSON]


def run(request: Request) -> int:
    system, stack = request.stack()
    resolved = request.resolve(system, stack)
    path = full_path(resolved.config, request.options.path or "")
    settings = explain(resolved.config, resolved.trees, path)
    basis = basis_at(resolved.config, path, system.assumed)
    if request.options.format == "json":
        rows = [_row(s) | {"written": s.written, "overrode": [_row(old) for old in s.overrode]} for s in settings]
        print(to_json([row | basis.data() for row in rows]), end="")
    else:
        print(settings or "Every value is its default.")
        note(*basis.notes())
    return 0


def _row(setting: Setting | Overridden) -> dict[str, Any]:
    return {"path": setting.path, "value": setting.value, "origin": str(setting.origin)}
