"""The files that a folder stands for. Virtual environments and what git ignores are no part of a project."""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..problems import ConfigError
from ..sources.files import Files
from ..systems.registry import suffixes

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_INSTALLED = frozenset({"site-packages", "dist-packages", "node_modules", "__pycache__"})
_SIGNS_OF_AN_ENVIRONMENT = frozenset({"pyvenv.cfg", "conda-meta"})
_MOST_FOLDERS_SEARCHED = 3_000  # For Python files. A project may hold a data set of millions of folders.
_MOST_PARENTS = 12


def files_below(folder: str) -> Iterator[str]:
    """Yield the config files and scripts below a folder, and then any folders there that cannot be listed."""
    unreadable: list[OSError] = []
    for parent, files in _walk(folder, suffixes(), unreadable):
        if "config.json" in files:  # In a model's folder, the other JSON files are its tokenizer and its index.
            files = [file for file in files if file == "config.json" or not file.endswith(".json")]
        for file in files:
            yield os.path.normpath(os.path.join(parent, file))
    for error in unreadable:
        yield error.filename


def python_files_below(folder: str) -> Iterator[str]:
    for parent, files in itertools.islice(_walk(folder, (".py",), []), _MOST_FOLDERS_SEARCHED):
        yield from (os.path.join(parent, file) for file in files)


def text_of(path: str, files: Files) -> str:
    """Return the text of one of a project's own files, or nothing if it cannot be read."""
    from ..sources.text import as_text

    try:
        return as_text(files.data(path, path), path) if files.is_file(path) else ""
    except ConfigError:
        return ""


def _walk(top: str, wanted: tuple[str, ...], unreadable: list[OSError]) -> Iterator[tuple[str, list[str]]]:
    """Yield each folder of the project below `top`, with those of its files that have a wanted suffix."""
    ignored = _Ignored(top)
    for parent, folders, files in os.walk(top, onerror=unreadable.append):
        if parent != top and not _SIGNS_OF_AN_ENVIRONMENT.isdisjoint((*files, *folders)):
            folders.clear()
            continue
        if ".gitignore" in files:
            ignored.add_rules_of(parent)
        kept = [name for name in folders if not name.startswith(".") and name not in _INSTALLED]
        folders[:] = sorted(name for name in kept if not ignored.has(os.path.join(parent, name), is_folder=True))
        files = [name for name in files if name.lower().endswith(wanted) and not name.startswith(".")]
        yield parent, sorted(name for name in files if not ignored.has(os.path.join(parent, name), is_folder=False))


class _Ignored:
    """What git ignores below a folder. Git is not run, since a checkout's settings can make it run anything."""

    def __init__(self, top: str) -> None:
        self._rules: list[tuple[str, GitIgnoreSpec]] = []
        self._root = ""
        above: list[str] = []
        folder = os.path.abspath(top)
        for _ in range(_MOST_PARENTS):
            if os.path.exists(os.path.join(folder, ".git")):
                self._root = folder
                self.add_rules_of(folder, os.path.join(".git", "info", "exclude"))
                for parent in reversed(above):
                    self.add_rules_of(parent)
                break
            folder = os.path.dirname(folder)
            above.append(folder)
        if self._matches(os.path.abspath(top) + "/"):  # Whoever names an ignored folder wants it checked.
            self._rules.clear()

    def add_rules_of(self, folder: str, name: str = ".gitignore") -> None:
        lines = text_of(os.path.join(folder, name), Files()).splitlines()
        if lines := [line for line in lines if line.strip() and not line.startswith("#")]:
            from pathspec import GitIgnoreSpec

            try:
                self._rules.append((os.path.join(os.path.abspath(folder), ""), GitIgnoreSpec.from_lines(lines)))
            except ValueError:  # Git passes over a pattern that it cannot read.
                return

    def has(self, path: str, *, is_folder: bool) -> bool:
        if not self._rules:
            return False
        path = os.path.abspath(path) + "/" * is_folder
        return self._matches(path) and not self._is_tracked(path)

    def _matches(self, path: str) -> bool:
        for folder, rules in reversed(self._rules):
            if path.startswith(folder) and (found := rules.check_file(path[len(folder) :]).include) is not None:
                return found
        return False

    def _is_tracked(self, path: str) -> bool:
        """Git does not ignore a file that was added in spite of a rule. Its index has the path of each such file."""
        relative = os.fsencode(path[len(self._root) + 1 :])
        return relative + b"\0" * (not path.endswith("/")) in self._index

    @functools.cached_property
    def _index(self) -> bytes:
        path = os.path.join(self._root, ".git", "index")
        if not self._root or not os.path.isfile(path) or not os.access(path, os.R_OK):
            return b""
        with open(path, "rb") as file:
            return file.read()
