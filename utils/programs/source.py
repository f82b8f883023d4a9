"""What a program's code uses. Its comments and docstrings say nothing about what it does, so they do not count."""

from __future__ import annotations

import ast
import warnings

from ..problems import ConfigError
from ..sources.files import Files
from ..systems.commands import ProgramSource

_LARGEST = 1_000_000  # Bytes. Parsing a larger file would take seconds.


def read_source(path: str, files: Files) -> ProgramSource:
    """Return what a Python file uses. The result is empty if the file is too large or is not valid Python."""
    try:
        data = files.data(path, path)
        if len(data) > _LARGEST:
            return ProgramSource()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The program's odd escapes are not ours to report.
            tree = ast.parse(data)
    except (ConfigError, SyntaxError, ValueError, RecursionError, MemoryError):
        return ProgramSource()
    uses = _Uses()
    for node in ast.walk(tree):
        uses.add(node)
    return uses.result()


class _Uses:
    def __init__(self) -> None:
        self.packages: set[str] = set()
        self.names: set[str] = set()
        self.calls: set[str] = set()
        self.texts: set[str] = set()
        self.fields: dict[str, str] = {}
        self._imported_as: dict[str, str] = {}  # The full name that each imported name stands for.

    def add(self, node: ast.AST) -> None:
        if isinstance(node, ast.Name):
            self.names.add(node.id)
        elif isinstance(node, ast.Attribute):
            self.names.add(node.attr)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            self.texts.add(node.value)
        elif isinstance(node, ast.Call):
            self.calls.add(_dotted_name(node.func))
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            self._add_import(node)
        elif isinstance(node, ast.ClassDef):
            for line in node.body:
                if isinstance(line, ast.AnnAssign) and isinstance(line.target, ast.Name):
                    self.fields[line.target.id] = _dotted_name(line.annotation)

    def _add_import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            full_name = alias.name
            if isinstance(node, ast.ImportFrom):  # A relative import starts with a dot, and so names no package.
                full_name = f"{'.' * node.level}{node.module or ''}.{alias.name}"
            self.packages.add(full_name.partition(".")[0])
            self.names.add(alias.name)
            self._imported_as[alias.asname or alias.name] = full_name

    def result(self) -> ProgramSource:
        calls = set()
        for call in self.calls:
            first, dot, rest = call.partition(".")
            full_name = self._imported_as.get(first, first) + dot + rest
            calls |= {full_name, full_name.rpartition(".")[2]}
        return ProgramSource(
            is_parsed=True,
            packages=frozenset(self.packages),
            names=frozenset(self.names),
            calls=frozenset(calls),
            texts=frozenset(self.texts),
            fields=self.fields,
        )


def _dotted_name(node: ast.expr) -> str:
    """Return `a.b.c` for such an expression. Where it starts with anything but a name, that part is empty."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    parts.append(node.id if isinstance(node, ast.Name) else "")
    return ".".join(reversed(parts))
