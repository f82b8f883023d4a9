"""A grid of configs, as one file for each point that is valid."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence

from ..jobs.loading import Loader
from ..output.contents import Contents, Dump
from ..output.write import create_file, make_folder
from ..problems import ConfigError, Problem
from ..resolve.pipeline import Policy
from ..sources.flags import Flag, flag_layers
from ..sources.nodes import Table
from ..sources.pins import with_schema
from ..systems.base import saved_text
from .axes import Point, name_of

_NAMED_POINTS = 10  # For each reason.


class Reasons:
    """Points grouped by a message. Only the first few of a group are named, so that memory stays small."""

    def __init__(self) -> None:
        self.groups: dict[str, tuple[int, tuple[str, ...]]] = {}
        self.points = 0

    def add(self, point: str, messages: list[str]) -> None:
        self.points += 1
        for message in messages:
            count, named = self.groups.get(message, (0, ()))
            self.groups[message] = count + 1, (*named, point)[:_NAMED_POINTS]

    def lines(self) -> Iterator[str]:
        for message, (count, named) in self.groups.items():
            yield message
            yield from (f"    {point}" for point in named)
            if count > len(named):
                yield f"    and {count - len(named):,} more"


class Sweep:
    """Writes the points of a grid over the layers of a loader's files, and keeps count.

    `above_files` are the layers of the variables, and `flags` are those of the command line.
    """

    def __init__(self, loader: Loader, above_files: Sequence[Table], flags: Sequence[Flag], policy: Policy) -> None:
        self.loader = loader
        self.above_files = above_files
        self.flags = flags
        self.policy = policy
        self.written = 0
        self.left_out = Reasons()
        self.clashes = Reasons()
        self.warnings: dict[str, Problem] = {}

    def write(self, points: Iterable[Point], folder: str, format: str, contents: Contents) -> None:
        for point in points:
            name, loader = name_of(point), self._loader_of(point)
            try:
                resolved = loader.resolve(self.policy)
            except ConfigError as error:
                if any(map(_is_a_slip, error.problems)):
                    raise
                self.left_out.add(name, [str(problem) for problem in error.problems])
                continue
            self.warnings |= {str(problem): problem for problem in resolved.problems}
            dumped = saved_text(loader.system, resolved.config, format, contents)
            if loader.system.schema_name:
                dumped = dumped._replace(text=with_schema(dumped.text, format, loader.system.schema_name))
            self._create(folder, f"{name}.{format}", dumped)

    def _loader_of(self, point: Point) -> Loader:
        """A point's flags come last, except that one which picks a section goes under those for its fields."""
        loader = self.loader.with_layers()
        loader.stack.add_files(setting.file for setting in point if setting.file)
        own = [setting.flag for setting in point if setting.flag]
        varied = {flag.key for flag in own if flag.is_overlay}
        flags = [flag for flag in self.flags if flag.key not in varied]
        loader.stack.layers += [*self.above_files, *flag_layers([*flags, *own])]
        return loader

    def _create(self, folder: str, name: str, dumped: Dump) -> None:
        if not self.written:
            make_folder(folder)
        if create_file(os.path.join(folder, name), dumped.text, is_private=bool(dumped.exposed)):
            self.written += 1
            self.warnings |= {str(problem): problem for problem in dumped.warnings(os.path.join(folder, "*"))}
        else:
            self.clashes.add(name, ["a file with other contents is there already, and was kept:"])


def _is_a_slip(problem: Problem) -> bool:
    """A misspelt key in a file, or a file that is not there, is no reason to leave out points. It has to be mended."""
    if problem.code == "unknown-key":
        return bool(problem.origin and problem.origin.line)
    return problem.code == "unreadable-file"
