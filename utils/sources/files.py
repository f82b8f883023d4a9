"""From the names given to `--config` to layers, in order."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ..problems import ConfigError, Origin, Problem, printable
from ..schema.sections import Section
from .limits import DEPTH, Budget, LimitError, too_deep
from .locate import in_folder, locate, not_found
from .nodes import Items, Node, Scalar, Table, is_blank
from .presets import EXTENDS, choose_preset, presets_of
from .text import read_text
from .yaml_reader import Document, read_yaml


class Files:
    """Reads each file once, however many configs are made from it. Standard input cannot be read twice."""

    def __init__(self, gin_search_paths: Iterable[str] = ()) -> None:
        self.gin_search_paths = [folder for listed in gin_search_paths for folder in listed.split(",")]
        self._places: dict[str, tuple[str, str] | ConfigError] = {}
        self._documents: dict[tuple[str, str], Document | ConfigError] = {}

    def locate(self, name: str) -> tuple[str, str]:
        if name not in self._places:
            try:
                self._places[name] = locate(name)
            except ConfigError as error:
                self._places[name] = error
        place = self._places[name]
        if isinstance(place, ConfigError):
            raise place
        return place

    def forget(self, name: str) -> None:
        place = self._places.pop(name, None)
        if isinstance(place, tuple):
            self._documents.pop(place, None)

    def document(self, path: str, name: str, budget: Budget) -> Document:
        known = self._documents.get((path, name))
        if isinstance(known, Document):
            budget.spend(known.values, known.characters, Origin(name))
            return known
        if known:
            raise known
        try:
            text = read_text(path, name)
            document = read_yaml(text, Origin(name, 1), budget, is_json=path.lower().endswith(".json"))
        except ConfigError as error:
            self._documents[path, name] = error
            raise
        self._documents[path, name] = document
        return document


class Stack:
    """The layers of one config, lowest first, with the problems met in reading them.

    Without a schema it only gathers the files' keys, from which a system can be told.
    """

    def __init__(self, section: Section | None, files: Files | None = None, *, extends: bool = True) -> None:
        self.extends = extends
        self.section = section
        self.files = files or Files()
        self.budget = Budget()
        self.layers: list[Table] = []
        self.problems: list[Problem] = []
        self.presets: list[str] = []  # Those of the last file that had any.
        self.complete = True  # False once a file could not be read: what it would have set is unknown.

    def copy(self) -> Stack:
        other = Stack(self.section, self.files)
        vars(other.budget).update(vars(self.budget))
        other.layers, other.problems, other.complete = list(self.layers), list(self.problems), self.complete
        return other

    def refuse(self, problems: Iterable[Problem]) -> None:
        self.problems += problems
        self.complete = False

    def add_files(
        self, names: Iterable[str | os.PathLike[str]], preset: str | None = None, *, needs_preset: bool = True
    ) -> None:
        """With `needs_preset`, it is a problem if a preset is named and no file has any."""
        for name in [os.fspath(name) for name in names]:
            try:
                self._add(*self.files.locate(name), preset, {}, set())
            except ConfigError as error:
                self.refuse(error.problems)
                if isinstance(error, LimitError):
                    return
        if preset is not None and needs_preset and self.section and self.complete and not self.presets:
            self.refuse([Problem("no --config file holds presets", origin=Origin("--preset"))])

    def _add(self, path: str, name: str, preset: str | None, chain: dict[str, str], done: set[str]) -> None:
        """Add a file above those that it extends. `chain` leads to it, and `done` is what has been added already."""
        if path.lower().endswith(".gin"):
            self._add_gin(path, name)
            return
        table = self.read(path, name)
        tables = [table]
        if self.section and (presets := presets_of(table, self.section)):
            self.presets = list(presets)
            tables.append(choose_preset(presets, preset, table.origin))
        if self.extends and not (self.section and EXTENDS in self.section.fields):
            for parents in [table.entries[EXTENDS] for table in tables if EXTENDS in table.entries]:
                self._add_parents(parents, path, preset, {**chain, os.path.realpath(path): name}, done)
                tables[-1] = Table(
                    {key: node for key, node in tables[-1].entries.items() if key != EXTENDS}, tables[-1].origin
                )
        self.layers.append(tables[-1])

    def _add_parents(self, parents: Node, path: str, preset: str | None, chain: dict[str, str], done: set[str]) -> None:
        for parent in parents.items if isinstance(parents, Items) else [parents]:
            try:
                if not isinstance(parent, Scalar):
                    raise ConfigError(
                        Problem("expected a file's name, or a list of them", EXTENDS, origin=parent.origin)
                    )
                if is_blank(parent):
                    continue
                found, name = self._locate_parent(parent, path)
                real = os.path.realpath(found)
                if real in chain:
                    cycle = " -> ".join([*chain.values(), name])
                    raise ConfigError(Problem(f"the files form a cycle: {cycle}", EXTENDS, origin=parent.origin))
                if len(chain) >= DEPTH:
                    raise too_deep(parent.origin)
                # A base that two parents share is applied once, or it would undo what the first parent set.
                if real not in done:
                    done.add(real)
                    self._add(found, name, preset, chain, done)
            except LimitError:
                raise
            except ConfigError as error:
                self.refuse(error.problems)

    def _locate_parent(self, parent: Scalar, child: str) -> tuple[str, str]:
        if parent.text.startswith("hf://"):
            return self.files.locate(parent.text)
        if "\0" not in parent.text:
            relative = os.path.expanduser(parent.text)
            path = os.path.join(os.path.dirname(child) or ".", relative)
            if os.path.exists(path):
                return in_folder(path, os.path.normpath(os.path.join(os.path.dirname(parent.origin.source), relative)))
        message = f"{printable(parent.text, 200)}: {not_found(parent.text, [os.path.dirname(child)])}"
        raise ConfigError(Problem(message, EXTENDS, origin=parent.origin))

    def _add_gin(self, path: str, name: str) -> None:
        from ..systems.t5x.gin_files import GinReader

        if self.section and not self.section.reads_gin:
            raise ConfigError(Problem(f"{self.section.name} is not configured by gin files", origin=Origin(name)))
        reader = GinReader(self.files.gin_search_paths, self.budget)
        self.layers += reader.read(path, name)
        if reader.problems:
            self.refuse(reader.problems)

    def open(self, name: str) -> Table:
        """Find and read a file, without adding it."""
        return self.read(*self.files.locate(name))

    def read(self, path: str, name: str) -> Table:
        self.budget.open_file(Origin(name))
        document = self.files.document(path, name, self.budget)
        # nanotron's own examples write a key as null and then again with a value. Nothing is lost by that.
        self.problems += [
            found for found in document.duplicates if found.lost or not (self.section and self.section.foreign)
        ]
        root = document.root or Table({}, Origin(name, 1))
        if not isinstance(root, Table):
            found = "a list" if isinstance(root, Items) else f'the text "{printable(root.text)}"'
            raise ConfigError(Problem(f"a config file holds `key: value` lines, not {found}", origin=root.origin))
        return root
