"""A gin file and its includes as layers: one for each run of statements between two includes."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...problems import Origin, Problem, Severity, amended, printable, problem_at, refusal
from ...sources.files import Files
from ...sources.limits import DEPTH, Budget, too_deep
from ...sources.nodes import QUOTED, Items, Node, Object, Quoted, Scalar, Table
from ...sources.search import package_parent, places_of
from .gin_values import gin_text, measure, statements


class _Included(NamedTuple):
    path: str
    name: str  # What messages call it.
    doubt: Problem | None = None  # Why gin would not read this file.


class GinReader:
    def __init__(self, files: Files, budget: Budget) -> None:
        self.files = files
        self.budget = budget
        self.problems: list[Problem] = []
        self._folders = [*files.search_paths, *package_parent("t5x")]  # T5X adds the one that its package is in.
        self._included = Budget()
        self._texts: dict[str, str] = {}
        self._statements: dict[str, list[Any]] = {}

    def read(self, path: str, name: str) -> list[Table]:
        self._measure(path, name, {})
        return list(self._layers(path, name, 0))

    def _find(self, include: str, path: str, name: str) -> _Included | None:
        """In gin's order."""
        doubt = None
        for found in places_of(include, self._folders):
            if os.path.realpath(found) != os.path.realpath(path):
                return _Included(found, os.path.normpath(found), doubt)
            message = f"gin would take the include '{printable(include, 200)}' for this very file, without end"
            doubt = problem_at("bad-include", None, (), message, severity=Severity.BLOCKS)
        beside = os.path.join(os.path.dirname(path), include)
        if not self.files.is_file(beside):
            return _Included(path, name) if doubt else None
        folder = printable(os.path.dirname(path) or ".", 200)
        message = f"gin does not look for '{printable(include, 200)}' beside this file; add --gin_search_paths={folder}"
        doubt = doubt or problem_at("include-beside-file", None, (), message, severity=Severity.WARNING)
        return _Included(beside, os.path.normpath(os.path.join(os.path.dirname(name), include)), doubt)

    def _text(self, path: str, name: str) -> str:
        if path not in self._texts:
            self._texts[path] = self.files.text(path, name)
        return self._texts[path]

    def _measure(self, path: str, name: str, chain: dict[str, str]) -> None:
        """Meet cycles and limits in all the files before any is parsed."""
        self.budget.open_file(Origin(name))
        chain = {**chain, os.path.realpath(path): name}
        for include, line in measure(self._text(path, name), Origin(name, 1), self.budget):
            if found := self._find(include, path, name):
                if os.path.realpath(found.path) in chain:
                    cycle = " -> ".join([*chain.values(), found.name])
                    raise refusal("bad-include", f"the includes form a cycle: {cycle}", Origin(name, line))
                if len(chain) >= DEPTH:
                    raise too_deep(Origin(name, line))
                self._measure(found.path, found.name, chain)

    def _layers(self, path: str, name: str, depth: int) -> Iterator[Table]:
        if path not in self._statements:
            self._statements[path] = statements(self._text(path, name), Origin(name, 1))
        imports: list[Node] = []
        bindings: dict[str, Node] = {}

        def layer() -> Table:
            start = Origin(name, 1)
            return Table({"imports": Items(list(imports), start), "bindings": Table(dict(bindings), start)}, start)

        for statement in self._statements[path]:
            origin = Origin(name, statement.location.line_num)
            if hasattr(statement, "is_from"):
                imports.append(Scalar(statement.format(), QUOTED, origin))
            elif hasattr(statement, "arg_name"):
                key = f"{statement.scope}/{statement.selector}.{statement.arg_name}".strip("/.")
                if key in bindings:  # Gin lets a later line win, and `explain` shows the earlier one.
                    yield layer()
                    bindings.clear()
                bindings[Quoted(key)] = Object(statement.value, gin_text(statement.value), origin, verbatim=True)
            elif hasattr(statement, "filename"):
                yield layer()
                bindings.clear()
                yield from self._include(statement.filename, path, origin, depth)
        yield layer()

    def _include(self, include: str, path: str, origin: Origin, depth: int) -> Iterator[Table]:
        found = self._find(include, path, origin.source)
        if found is None:
            places = "beside the file, in the working folder or in --gin_search_paths, nor in an installed package"
            message = f"the include '{printable(include, 200)}' is not {places}"
            self.problems.append(problem_at("bad-include", origin, (), message))
        elif depth >= DEPTH:
            raise too_deep(origin)
        else:
            if found.path not in self._texts:  # Its name is written in a way that only the parser reads.
                self._measure(found.path, found.name, {})
            self._included.open_file(origin)
            if found.doubt:
                self.problems.append(amended(found.doubt, origin=origin))
            yield from self._layers(found.path, found.name, depth + 1)
