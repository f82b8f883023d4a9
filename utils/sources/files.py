"""From the names given to `--config` to layers, in order."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from typing import Any

from ..problems import ConfigError, Origin, Problem, printable, problem_at, refusal
from ..schema.dialect import PLAIN, Dialect
from ..schema.sections import Section
from .limits import DEPTH, Budget, LimitError, too_deep
from .locate import bundled_folder, find, in_folder, locate, not_found
from .nodes import Items, Node, Scalar, Table, is_blank
from .presets import EXTENDS, choose_preset, presets_of
from .text import read_text
from .yaml_reader import Document, read_yaml

SUFFIXES = (".yaml", ".yml", ".json", ".toml")
SCRIPT_SUFFIXES = (".sh", ".sbatch", ".slurm")
# Given a file's path, its name and a stack, it returns the file's layers, or None to have it read as YAML.
Reader = Callable[[str, str, "Stack"], "list[Table] | None"]


class Files:
    """Reads each file once, however many configs are made from it. Standard input cannot be read twice.

    `search_paths` are for a format that includes other files by name.
    """

    def __init__(self, search_paths: Iterable[str] = ()) -> None:
        self.search_paths = [folder for listed in search_paths for folder in listed.split(",")]
        self.paths: dict[str, str] = {}  # Of each file that was read, by the name that messages call it.
        self.job: int | None = None  # Which of a script's jobs is meant, from 1.
        self.scripts: dict[str, Any] = {}  # What has been read from each script, by its name.
        self.recognised: set[str] = set()  # The scripts whose system nobody has named.
        self._texts: dict[str, str] = {}
        self._lines: dict[str, list[str]] = {}
        self._places: dict[str, tuple[str, str] | ConfigError] = {}
        self._documents: dict[tuple[str, str], Document | ConfigError] = {}

    def text(self, path: str, name: str) -> str:
        if self.paths.get(name) != path:
            self._texts[name] = read_text(path, name)
            self._lines.pop(name, None)
            self.paths[name] = path
        return self._texts[name]

    def line(self, origin: Origin) -> str:
        """The line that an origin names, or an empty string if it is in no file."""
        if origin.source not in self._lines:
            self._lines[origin.source] = self._texts.get(origin.source, "").split("\n")
        lines = self._lines[origin.source]
        if 0 < origin.line <= len(lines):
            return lines[origin.line - 1]
        return ""

    def locate(self, name: str) -> tuple[str, str]:
        if name not in self._places:
            try:
                self._places[name] = self._searched(name) or locate(name)
            except ConfigError as error:
                self._places[name] = error
        place = self._places[name]
        if isinstance(place, ConfigError):
            raise place
        return place

    def _searched(self, name: str) -> tuple[str, str] | None:
        """A file in a format that has includes is looked for as those are."""
        if (
            name.lower().endswith((*SUFFIXES, *SCRIPT_SUFFIXES))
            or not os.path.splitext(name)[1]
            or os.path.exists(name)
            or ":" in name
        ):
            return None
        from .search import package_parent, places_of

        path = next(places_of(name, [*self.search_paths, *package_parent(name.partition("/")[0])]), None)
        return (path, os.path.normpath(path)) if path else None

    def is_example(self, name: str) -> bool:
        """Whether a name is only found among the bundled configs."""
        is_bundled = not os.path.isabs(name) and find(name) == os.path.join(bundled_folder(), name)
        return is_bundled and not self._searched(name)

    def forget(self, name: str) -> None:
        place = self._places.pop(name, None)
        if isinstance(place, tuple):
            self._documents.pop(place, None)
            for by_name in (self._texts, self._lines, self.paths, self.scripts):
                by_name.pop(place[1], None)

    def document(self, path: str, name: str, budget: Budget) -> Document:
        known = self._documents.get((path, name))
        if isinstance(known, Document):
            budget.spend(known.values, known.characters, Origin(name))
            return known
        if known:
            raise known
        try:
            text = self.text(path, name)
            if path.lower().endswith(".toml") and not _is_yaml(text):
                from .toml_reader import read_toml

                document = read_toml(text, name, budget)
            else:
                document = read_yaml(text, Origin(name, 1), budget, is_json=path.lower().endswith(".json"))
        except ConfigError as error:
            self._documents[path, name] = error
            raise
        self._documents[path, name] = document
        return document


def _is_yaml(text: str) -> bool:
    """The first release saved YAML under any suffix that it did not know. No TOML starts with `key:` or a brace."""
    first = re.search(r"(?m)^[^#\s].*", text)
    return first is not None and re.match(r"""(?:[\w.-]+|'[^']*'|"[^"]*"):(?:\s|$)|\{|---""", first[0]) is not None


class Stack:
    """The layers of one config, lowest first, with the problems met in reading them.

    Without a schema it only gathers the files' keys, from which a system can be told. `reader` is asked about each
    file whose suffix is not one of runcard's own.
    """

    def __init__(
        self,
        section: Section | None,
        files: Files | None = None,
        dialect: Dialect = PLAIN,
        reader: Reader | None = None,
    ) -> None:
        self.section = section
        self.files = files or Files()
        self.dialect = dialect
        self.reader = reader
        self.budget = Budget()
        self.layers: list[Table] = []
        self.problems: list[Problem] = []
        self.presets: list[str] = []  # Those of the last file that had any.
        self.complete = True  # False once a file could not be read: what it would have set is unknown.
        # Makes the config from the merged layers, with its problems, where no classes do.
        self.build: Callable[[Stack, Table], tuple[Any, list[Problem]]] | None = None
        self.start: Any = None  # How a script among its files starts the job.
        self.check: Callable[[Any, Table], Iterable[Problem]] | None = None  # One more rule, of the built config.
        self.not_checked: dict[str, str] = {}  # What a script leaves to its run, each with the reason.
        self._applied: set[str] = set()

    def copy(self) -> Stack:
        other = Stack(self.section, self.files, self.dialect, self.reader)
        other.budget = self.budget.copy()
        other.layers = list(self.layers)
        other.problems = list(self.problems)
        other.complete = self.complete
        other.build, other.start, other.check = self.build, self.start, self.check
        other.not_checked = dict(self.not_checked)
        return other

    def refuse(self, problems: Iterable[Problem]) -> None:
        self.problems += problems
        self.complete = False

    def add_files(
        self, names: Iterable[str | os.PathLike[str]], preset: str | None = None, *, needs_preset: bool = True
    ) -> None:
        """With `needs_preset`, it is a problem if a preset is named and no file has any."""
        for given in names:
            try:
                path, name = self.files.locate(os.fspath(given))
                self._applied.add(os.path.realpath(path))
                self._add(path, name, preset, {})
            except ConfigError as error:
                self.refuse(error.problems)
                if isinstance(error, LimitError):
                    return
        if preset is not None and needs_preset and self.section and self.complete and not self.presets:
            self.refuse([problem_at("bad-preset", Origin("--preset"), (), "no --config file holds presets")])

    def _add(self, path: str, name: str, preset: str | None, chain: dict[str, str]) -> None:
        """Add a file above those that it extends. `chain` leads to it."""
        if self.reader and not path.lower().endswith(SUFFIXES):
            layers = self.reader(path, name, self)
            if layers is not None:
                self.layers += layers
                return
        file = layer = self.read(path, name)
        if self.section and (presets := presets_of(file, self.section)):
            self.presets = list(presets)
            layer = choose_preset(presets, preset, file.origin)
        if self.dialect.has_extends and not (self.section and self.section.knows(EXTENDS)):
            chain = {**chain, os.path.realpath(path): name}
            for table in dict.fromkeys((file, layer)):  # Both a file of presets and a preset may name parents.
                for parent in parents_of(table):
                    self._add_parent(parent, path, preset, chain)
            layer = Table({key: node for key, node in layer.entries.items() if key != EXTENDS}, layer.origin)
        self.layers.append(layer)

    def _add_parent(self, parent: Node, child: str, preset: str | None, chain: dict[str, str]) -> None:
        try:
            if not isinstance(parent, Scalar):
                raise refusal("bad-extends", "expected a file's name, or a list of them", parent.origin, EXTENDS)
            path, name = self._locate_parent(parent, child)
            real = os.path.realpath(path)
            if real in chain:
                cycle = " -> ".join([*chain.values(), name])
                raise refusal("bad-extends", f"the files form a cycle: {cycle}", parent.origin, EXTENDS)
            if len(chain) >= DEPTH:
                raise too_deep(parent.origin)
            # A base that two files share is applied once, or it would undo what the first one set.
            if real not in self._applied:
                self._applied.add(real)
                self._add(path, name, preset, chain)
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
        raise refusal("bad-extends", message, parent.origin, EXTENDS)

    def section_file(self, named: Scalar) -> tuple[str, Table]:
        """The real path and the keys of a file that holds one section. A file names it relative to itself."""
        if named.origin.source in self.files.paths:
            path, name = self._locate_parent(named, self.files.paths[named.origin.source])
        else:
            path, name = self.files.locate(named.text)
        return os.path.realpath(path), self.read(path, name)

    def open(self, name: str) -> Table:
        """Find and read a file, without adding it."""
        return self.read(*self.files.locate(name))

    def read(self, path: str, name: str) -> Table:
        self.budget.open_file(Origin(name))
        return self._root_of(self.files.document(path, name, self.budget), name)

    def add_text(self, text: str, name: str) -> None:
        """YAML or JSON that is in no file."""
        self.layers.append(self._root_of(read_yaml(text, Origin(name, 1), self.budget), name))

    def _root_of(self, document: Document, name: str) -> Table:
        for duplicate in document.duplicates:
            if duplicate.is_lost or not self.dialect.null_may_repeat:
                self.problems.append(duplicate.problem)
        root = document.root or Table({}, Origin(name, 1))
        if not isinstance(root, Table):
            if isinstance(root, Items):
                found = "a list"
            else:
                found = f'the text "{printable(root.text)}"'
            raise refusal("bad-syntax", f"a config file holds `key: value` lines, not {found}", root.origin)
        return root


def parents_of(table: Table) -> list[Node]:
    """What a table names under `extends`."""
    named = table.entries.get(EXTENDS, Items([], table.origin))
    listed = named.items if isinstance(named, Items) else [named]
    return [parent for parent in listed if not is_blank(parent)]
