"""Checks files, each on its own."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ..problems import ConfigError, Problem, has_errors, origins_of, refusal
from ..resolve.build import failed
from ..resolve.pipeline import examine
from ..sources.files import SUFFIXES, Stack
from ..sources.presets import EXTENDS
from ..systems.base import System, translated
from ..systems.registry import formats
from .workspace import Workspace


class Verdict(NamedTuple):
    """Of one config: a file, or one of its presets."""

    preset: str | None
    passed: bool
    problems: Sequence[Problem]
    ignored: int = 0
    is_partial: bool = False  # It passed only because an error was ignored that kept some rules from running.


class CheckedFile(NamedTuple):
    name: str
    system: str | None  # None if nothing could be read.
    verdicts: list[Verdict]
    paths: dict[str, str]  # Of the files that its problems are in, by the names that messages call them.


class Linter:
    """Each file is laid over the files `under`, and `add_flags` then puts flags on top of it."""

    def __init__(
        self,
        workspace: Workspace,
        *,
        strict: bool = False,
        under: Sequence[str] = (),
        preset: str | None = None,
        add_flags: Callable[[Stack], None] = lambda stack: None,
    ) -> None:
        self.workspace = workspace
        self.policy = workspace.policy._replace(enforces=True)
        self.strict = strict
        self.under = under
        self.preset = preset
        self.add_flags = add_flags
        self.excluded = 0

    def files_in(self, paths: Sequence[str]) -> list[str]:
        """The files that some files and folders stand for, except those that the project excludes."""
        found = list(dict.fromkeys(file for path in paths for file in self._files_in(path)))
        if not found:
            raise refusal(
                "usage", f"{' '.join(paths)}: no config files there" if paths else "check takes files or folders"
            )
        project = self.workspace.project
        kept = [file for file in found if not (project and project.excludes(file))]
        self.excluded += len(found) - len(kept)
        return kept

    def _files_in(self, path: str) -> list[str]:
        return [file for file in _files_in(path) if file == path or not self._is_another_tools(file)]

    def _is_another_tools(self, name: str) -> bool:
        """Most TOML in a project is for its tools, so such a file only counts if it has a key of the schema's."""
        if not name.lower().endswith(".toml"):
            return False
        if os.path.basename(name) == "pyproject.toml":
            return True
        try:
            section = self.workspace.system_for([*self.under, name]).schema()
            keys = Stack(None, self.workspace.files).open(name).entries
        except ConfigError:
            return False
        return not any(key == EXTENDS or section.knows(section.key(key)) for key in keys)

    def check(self, name: str) -> CheckedFile:
        names, files = [*self.under, name], self.workspace.files
        try:
            system = self.workspace.system_for(names)
            stack = self.workspace.stack(system, names, self.preset, needs_preset=False)
        except ConfigError as error:  # The schema of its glob is at fault.
            return CheckedFile(name, None, [Verdict(None, False, error.problems)], {})
        if self.preset is None and stack.presets:
            stacks = {preset: self.workspace.stack(system, names, preset) for preset in stack.presets}
            verdicts = [self._verdict(system, inner, preset) for preset, inner in stacks.items()]
        else:
            verdicts = [self._verdict(system, stack, None)]
        sources = {origin.source for verdict in verdicts for found in verdict.problems for origin in origins_of(found)}
        paths = {source: files.paths[source] for source in sources if source in files.paths}
        files.forget(name)
        is_known = stack.layers or stack.presets or self.workspace.given
        return CheckedFile(name, (system.name or system.schema().name) if is_known else None, verdicts, paths)

    def _verdict(self, system: System, stack: Stack, preset: str | None) -> Verdict:
        try:
            self.add_flags(stack)
            found = examine(translated(system, stack), self.policy)
        except ConfigError as error:
            return Verdict(preset, False, [*error.warnings, *error.problems])
        if self.strict:
            passed = not found.problems
        else:
            passed = not has_errors(found.problems)
        warnings_first = sorted(found.problems, key=lambda problem: not problem.warning)
        return Verdict(preset, passed, warnings_first, len(found.ignored), passed and failed(found.config))


def _files_in(name: str) -> Iterator[str]:
    if not os.path.isdir(name):
        yield name
        return
    suffixes = (*SUFFIXES, *(f".{format}" for format in formats()))
    unreadable: list[OSError] = []
    for folder, folders, files in os.walk(name, onerror=unreadable.append):
        folders[:] = sorted(inner for inner in folders if not inner.startswith("."))
        files = [file for file in sorted(files) if file.lower().endswith(suffixes) and not file.startswith(".")]
        if "config.json" in files:  # In a model's folder, the other JSON files are its tokenizer and its index.
            files = [file for file in files if file == "config.json" or not file.endswith(".json")]
        yield from (os.path.normpath(os.path.join(folder, file)) for file in files)
    yield from (error.filename for error in unreadable)
