"""`[tool.runcard]` in a pyproject.toml."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..problems import DEFAULT, Origin, refusal
from ..resolve.lookup import origin_of
from ..resolve.pipeline import resolve
from ..schema.dialect import Dialect
from ..schema.sections import section_of
from ..sources.nodes import Table
from ..sources.stack import Stack
from ..sources.toml_reader import read_toml

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


@dataclass
class Settings:
    ignore: list[str] = field(default_factory=list)
    """The codes and the ids of rules to leave out."""
    exclude: list[str] = field(default_factory=list)
    """Globs of the files that `check` passes over."""
    schemas: dict[str, str] = field(default_factory=dict)
    """For each glob, what `--schema` would be. The last that matches wins."""
    systems: list[str] = field(default_factory=list)
    """Files or modules that register systems of their own."""
    releases: dict[str, str] = field(default_factory=dict)
    """For a framework's package, the version that its files are checked against."""


class Project:
    """Paths and globs in the settings are relative to `folder`."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.folder = os.path.dirname(path)
        name = os.path.relpath(path)
        stack = Stack(section_of(Settings), dialect=Dialect(has_references=False))
        table = read_toml(stack.files.text(path, name), name, stack.budget).root
        for key in ("tool", "runcard"):
            table = table.entries.get(key) if isinstance(table, Table) else None
        self.is_configured = isinstance(table, Table)
        stack.layers = [table if isinstance(table, Table) else Table({}, DEFAULT)]
        resolved = resolve(stack)
        self.settings: Settings = resolved.config
        self._tree = resolved.trees.written
        self._globs: dict[str, GitIgnoreSpec] = {}

    def origin(self, path: str) -> Origin:
        return origin_of(self._tree, path)

    def _compiled(self, globs: Sequence[str], setting: str) -> GitIgnoreSpec:
        """Globs are read as the lines of a .gitignore."""
        from pathspec import GitIgnoreSpec

        try:
            return GitIgnoreSpec.from_lines(globs)
        except (ValueError, re.error) as error:
            raise refusal("invalid-value", f"is not a glob: {error}", self.origin(setting), setting) from None

    def _matches(self, globs: Sequence[str], setting: str, path: str) -> bool:
        relative = os.path.relpath(path or os.curdir, self.folder)
        if not globs or relative.startswith(os.pardir + os.sep):
            return False
        if setting not in self._globs:
            self._globs[setting] = self._compiled(globs, setting)
        return self._globs[setting].match_file(relative)

    def excludes(self, path: str) -> bool:
        return self._matches(self.settings.exclude, "exclude", path)

    def glob_for(self, path: str) -> str | None:
        """The glob that gives a file its schema."""
        globs = reversed(self.settings.schemas)
        return next((glob for glob in globs if self._matches([glob], f"schemas.{glob}", path)), None)
