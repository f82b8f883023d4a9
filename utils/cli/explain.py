"""Show each value that was set, where, and what it overrode."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..output.basis import basis_at
from ..output.dump import to_json
from ..output.explain import Overridden, Setting, explain
from ..resolve.lookup import Implies, full_path
from ..sources.command_line import Option
from ..sources.stack import Stack
from .arguments import TEXT_OR_JSON
from .output import note
from .request import Request

if TYPE_CHECKING:
    from ..systems.whole.describe import Line

USAGE = "[PATH] [--config FILE]... [--FIELD VALUE]..."
OPTIONS = [Option("path", "Only this field or section, even if it has its default.", "PATH"), TEXT_OR_JSON]


def run(request: Request) -> int:
    system, stack = request.stack()
    resolved = request.resolve(system, stack)
    path = full_path(resolved.config, request.options.path or "")
    settings = explain(resolved.config, resolved.trees, path)
    basis = basis_at(resolved.config, path, system.assumed)
    job = [] if path else _job_lines(stack, resolved.config)
    if request.options.format == "json":
        rows = [_row(s) | {"written": s.written, "overrode": [_row(old) for old in s.overrode]} for s in settings]
        rows += [
            {
                "path": f"job.{line.name}",
                "value": line.value,
                "origin": str(line.origin),
                "written": line.how,
                "overrode": [],
            }
            for line in job
        ]
        print(to_json([row | basis.data() for row in rows]), end="")
    else:
        if job:
            print("The job", *(f"  {line}" for line in job), "", sep="\n")
        print(settings or "Every value is its default.")
        note(*basis.notes())
    return 0


def _job_lines(stack: Stack, config: Any) -> list[Line]:
    view = config.view if isinstance(config, Implies) and hasattr(config, "view") else None
    if not stack.start and not (view and view.parts):
        return []
    from ..systems.whole.describe import lines_of

    return lines_of(stack.start, view, [layer.origin.source for layer in stack.layers if layer.origin.line])


def _row(setting: Setting | Overridden) -> dict[str, Any]:
    return {"path": setting.path, "value": setting.value, "origin": str(setting.origin)}
