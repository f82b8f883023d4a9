"""Show each value that was set, where, and what it overrode."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..jobs.loading import Loader
from ..output.basis import basis_at
from ..output.dump import to_json
from ..output.explain import Overridden, Setting, explain
from ..resolve.lookup import full_path
from ..sources.command_line import Option
from .arguments import TEXT_OR_JSON
from .output import note
from .request import Request

if TYPE_CHECKING:
    from ..jobs.describe import Line

USAGE = "[PATH] [--config FILE]... [--FIELD VALUE]..."
OPTIONS = [Option("path", "Only this field or section, even if it has its default.", "PATH"), TEXT_OR_JSON]


def run(request: Request) -> int:
    loader = request.loader()
    resolved = request.resolve(loader)
    path = full_path(resolved.config, request.options.path or "")
    settings = explain(resolved.config, resolved.trees, path)
    basis = basis_at(resolved.config, path, loader.system.assumed)
    job = [] if path else _job_lines(loader, resolved.config)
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


def _job_lines(loader: Loader, config: Any) -> list[Line]:
    if loader.start is None and not loader.system.has_key_tables:
        return []
    from ..jobs.describe import lines_of

    return lines_of(loader, config)


def _row(setting: Setting | Overridden) -> dict[str, Any]:
    return {"path": setting.path, "value": setting.value, "origin": str(setting.origin)}
