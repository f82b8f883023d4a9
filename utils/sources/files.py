"""From the names given to `--config` to layers, in order."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ..fields.schema import Section
from ..problems import ConfigError, Origin, Problem, did_you_mean, printable
from .limits import Budget, LimitError
from .nodes import Items, Table
from .presets import choose_preset, presets_of
from .text import STANDARD_INPUT, read_text
from .yaml_reader import Document, read_yaml

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def bundled_folder() -> str:
    """The bundled configs: inside the package once installed, beside it in a checkout."""
    inside = os.path.join(_PACKAGE, "configs")
    return inside if os.path.isdir(inside) else os.path.join(os.path.dirname(_PACKAGE), "configs")


def find(name: str) -> str | None:
    """A name as given, else in ./configs/, else among the bundled configs."""
    if name == STANDARD_INPUT or os.path.exists(name):
        return name
    paths = [os.path.expanduser(name), os.path.join("configs", name), os.path.join(bundled_folder(), name)]
    return next((path for path in paths if name and os.path.exists(path)), None)


def not_found(name: str, folders: Iterable[str]) -> str:
    """The end of a message about a missing file, with a neighbour that has nearly its name."""
    parent, base = os.path.split(name)
    neighbours: list[str] = []
    for folder in folders:
        try:
            neighbours += os.listdir(os.path.join(folder, parent) or ".")[:2000]
        except (OSError, ValueError):
            continue
    return "no such file" + did_you_mean(base, neighbours, os.path.join(parent, ""))


def locate(name: str) -> tuple[str, str]:
    """The file that a name stands for, and what messages call it. A model stands for its config.json."""
    if name.startswith("hf://"):
        from .hub import download_config

        return download_config(name), name
    path = find(name)
    if path is None:
        message = not_found(name, ["", "configs", bundled_folder()])
        raise ConfigError(Problem(message, origin=Origin(printable(name, 300) or '""')))
    return in_folder(path, "<stdin>" if path == STANDARD_INPUT else name)


def in_folder(path: str, name: str) -> tuple[str, str]:
    if path == STANDARD_INPUT or not os.path.isdir(path):
        return path, name
    if not os.path.isfile(os.path.join(path, "config.json")):
        raise ConfigError(Problem("is a folder, and has no config.json", origin=Origin(name)))
    return os.path.join(path, "config.json"), os.path.join(name, "config.json")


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

    def __init__(self, section: Section | None, files: Files | None = None) -> None:
        self.section = section
        self.files = files or Files()
        self.budget = Budget()
        self.layers: list[Table] = []
        self.problems: list[Problem] = []
        self.complete = True  # False once a file could not be read: what it would have set is unknown.

    def copy(self) -> Stack:
        other = Stack(self.section, self.files)
        vars(other.budget).update(vars(self.budget))
        other.layers, other.problems, other.complete = list(self.layers), list(self.problems), self.complete
        return other

    def refuse(self, problems: Iterable[Problem]) -> None:
        self.problems += problems
        self.complete = False

    def add_files(self, names: Iterable[str | os.PathLike[str]], preset: str | None = None) -> None:
        used_preset = False
        for name in [os.fspath(name) for name in names]:
            try:
                if name.lower().endswith(".gin"):
                    self._add_gin(name)
                    continue
                table = self.open(name)
                if self.section and (presets := presets_of(table, self.section)):
                    table, used_preset = choose_preset(presets, preset, table.origin), True
                self.layers.append(table)
            except LimitError as error:
                self.refuse(error.problems)
                return
            except ConfigError as error:
                self.refuse(error.problems)
        if preset is not None and self.section and self.complete and not used_preset:
            self.refuse([Problem("no --config file holds presets", origin=Origin("--preset"))])

    def _add_gin(self, name: str) -> None:
        from .gin_files import GinReader

        if self.section and not self.section.reads_gin:
            raise ConfigError(Problem(f"{self.section.name} is not configured by gin files", origin=Origin(name)))
        reader = GinReader(self.files.gin_search_paths, self.budget)
        self.layers += reader.read(*locate(name))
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
