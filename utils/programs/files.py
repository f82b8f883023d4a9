"""Finds Python files as an import would, and parses each of them once."""

from __future__ import annotations

import ast
import os
import sys
import warnings
from collections.abc import Iterable
from typing import NamedTuple

from ..problems import ConfigError, printable
from ..sources.files import Files

LARGEST_FILE = 1_000_000  # Bytes. Parsing a larger file would take seconds.


class UnreadableError(Exception):
    """A program cannot be read. The argument is a sentence that says why."""


class PythonFile(NamedTuple):
    path: str
    text: bytes
    tree: ast.Module


class PythonFiles:
    """The Python files that one command has read."""

    def __init__(self, files: Files) -> None:
        self.files = files
        self._parsed: dict[str, PythonFile | str] = {}

    def parsed(self, path: str) -> PythonFile:
        """Return a file's syntax tree, or raise an UnreadableError."""
        if path not in self._parsed:
            try:
                self._parsed[path] = parse_file(path, self.files)
            except UnreadableError as error:
                self._parsed[path] = str(error)
        found = self._parsed[path]
        if isinstance(found, str):
            raise UnreadableError(found)
        return found

    def module_at(self, stem: str) -> str | None:
        """Return the file of the module or package whose path without a suffix is given, or a package's bare folder."""
        for path in (os.path.join(stem, "__init__.py"), stem + ".py"):
            if self.files.is_file(path):
                return os.path.normpath(path)
        if os.path.isdir(stem):
            return os.path.normpath(stem)
        return None

    def top_module(self, name: str, roots: Iterable[str]) -> list[str]:
        """Return the file of a top-level module, or else every folder that is a part of a package without one."""
        folders = []
        for root in roots:
            if found := self.module_at(os.path.join(root, name)):
                if found.endswith(".py"):
                    return [found]
                folders.append(found)
        return folders


def parse_file(path: str, files: Files) -> PythonFile:
    """Parse a file without keeping it. Raise an UnreadableError if that cannot be done."""
    name = printable(path, 200)
    try:
        if not files.is_file(path):
            raise UnreadableError(f"{name} is not a file")
        if files.size(path) > LARGEST_FILE:
            raise UnreadableError(f"{name} is larger than {LARGEST_FILE:,} bytes")
        text = files.data(path, path)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The program's odd escapes are not ours to report.
            return PythonFile(path, text, ast.parse(text))
    except (ConfigError, OSError):
        raise UnreadableError(f"{name} cannot be opened") from None
    except (SyntaxError, ValueError) as error:
        line = getattr(error, "lineno", None) or 1
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        raise UnreadableError(f"{name}:{line} is not valid in Python {version}") from None
    except (RecursionError, MemoryError):
        raise UnreadableError(f"{name} is nested too deeply") from None


def installed_roots() -> list[str]:
    """Return the folders of the installed packages. The first of `sys.path` is only where runcard was started."""
    return [folder for folder in sys.path[1:] if os.path.isdir(folder)]
