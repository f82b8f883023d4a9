"""A system whose keys come from tables. A subclass names its tables, its parts and its rules."""

from __future__ import annotations

import copy
import functools
import importlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from ...output.contents import Contents, Dump
from ...problems import Problem, printable, problem_at, refusal
from ...schema.sections import Section, section_of
from ...sources.files import Stack
from ...sources.nodes import Scalar, Table
from ..base import System
from ..bundled import PACKAGES, SYSTEMS
from ..model_files import is_model_file
from .levels import Level, Levels, Part
from .releases import listed
from .settings import DIALECT, Settings, answer, build
from .table import KeyTable, table_of
from .view import DEVICES, Beside, UnknownError, View

if TYPE_CHECKING:
    from ...planning.job import Job
    from ...schema.rules import Rule
    from .script import Script
    from .vocabulary import Rulebook

_MOST_DEVICES = 9_999_999


class Successor(NamedTuple):
    """What to write instead of a key that a package has dropped."""

    package: str
    advice: str = ""


class TableSystem(System):
    title = ""  # What messages call the framework.
    packages: Sequence[str] = ()
    usual_releases: Mapping[str, str] = {}  # To assume for a package whose newest the framework does not take.
    yaml_loader = "pyyaml"
    scripts_add_keys = False
    model_keys: Sequence[str] = ()  # The first that is set names the model.
    revision_key = ""
    successors: Mapping[str, Successor] = {}
    dialect = DIALECT

    def __init__(self, root: type[Settings]) -> None:
        super().__init__(root)
        self.levels = Levels({}, self.usual_releases)
        self.is_online = False
        self.script: Script | None = None
        self._schema: Section | None = None

    def configured(self, releases: Mapping[str, str], *, is_online: bool) -> TableSystem:
        other = copy.copy(self)
        other.levels, other.is_online, other._schema = Levels(releases, self.usual_releases), is_online, None
        return other

    def with_script(self, classes: Sequence[type]) -> TableSystem:
        from .script import Script

        other = copy.copy(self)
        other.script, other._schema = Script(classes, self.packages), None
        return other

    def table(self, package: str = "") -> KeyTable:
        package = package or self.packages[0]
        return table_of(PACKAGES[package], package)

    def all_parts(self) -> list[Part]:
        """Every group whose keys may stand at the top level of some file."""
        raise NotImplementedError

    def parts_for(self, file: Table) -> list[Part]:
        """Those that hold for one file."""
        return self.all_parts()

    def why_unused(self, key: str, root: Level) -> str:
        """For a top-level key of a part that does not hold for the file, a message. Otherwise an empty string."""
        return ""

    def chosen_level(self, path: Sequence[str], parent: Table) -> Level | None:
        """The keys of a section, where a value beside it decides them."""
        return None

    def root_level(self, file: Table) -> Level:
        return self.levels.of(self.parts_for(file))

    def whole_level(self) -> Level:
        return self.levels.of(self.all_parts())

    def top_level_names(self) -> tuple[str, ...]:
        return (*self.whole_level().names, *(self.script.fields if self.script else ()))

    def as_dumped(self, values: dict[str, Any], root: Level) -> dict[str, Any]:
        """The values in the spelling that the framework reads best."""
        return values

    def loader_for(self, source: str) -> str:
        return "json" if source.lower().endswith(".json") else self.yaml_loader

    @functools.cached_property
    def rulebook(self) -> Rulebook:
        """It is `RULEBOOK` in the folder's rules.py, which telling a file's system does not import."""
        folder = f"{__package__.rpartition('.')[0]}.{SYSTEMS[self.name][0]}"
        found: Rulebook = importlib.import_module(f"{folder}.rules").RULEBOOK
        return found

    @property
    def rules(self) -> Sequence[Rule]:  # type: ignore[override]
        return self.rulebook.rules

    def outside_the_tables(self) -> dict[str, str]:
        """For each package whose release is in no table, what was done instead."""
        notes = {}
        for table in map(self.table, self.packages):
            release = self.levels.release(table)
            if release.version and not release.is_known:
                subject = f"{table.package} {printable(release.version)} was taken for {release.label}"
                notes[subject] = f"runcard has the keys of {listed(table.releases)}"
        return notes

    def schema(self) -> Section:
        if self._schema is None:
            from .sections import KeySection, devices_field

            extra = [*(self.script.fields.values() if self.script else ()), devices_field()]
            self._schema = KeySection(self.name, self.whole_level(), extra)
        return self._schema

    def prepare(self, stack: Stack) -> None:
        """The layers are merged as plain mappings. Only then is it known which keys hold for them."""
        beside, layers = Beside(), []
        for layer in stack.layers:
            if is_model_file(layer):
                beside = beside._replace(model_file=layer)
                continue
            node = layer.entries.get(DEVICES)
            if node and not node.origin.line:
                beside = self._with_devices(beside, node, stack.problems)
                layer = Table({key: one for key, one in layer.entries.items() if key != DEVICES}, layer.origin)
            if layer.entries:  # An empty mapping would clear those below it.
                layers.append(layer)
        if len(layers) > 1 or not all(layer.origin.line for layer in layers):
            from .spelling import Speller

            layers = list(map(Speller(self.whole_level()).layer, layers))
        stack.section = section_of(self.root)
        stack.section.claim(self.dialect, ())
        stack.layers = [Table({"values": layer}, layer.origin) for layer in layers]
        stack.build = functools.partial(build, self, beside)

    def _with_devices(self, beside: Beside, node: Any, problems: list[Problem]) -> Beside:
        text = node.text if isinstance(node, Scalar) else ""
        if text.isascii() and text.isdigit() and len(text) < 10 and 0 < int(text) <= _MOST_DEVICES:
            return beside._replace(devices=(int(text), node.origin))
        message = f'"{printable(text)}" is not a whole number from 1 to {_MOST_DEVICES}'
        problems.append(problem_at("invalid-value", node.origin, (DEVICES,), message))
        return beside

    def not_checked(self, config: Any) -> Mapping[str, str]:
        return config.not_checked if isinstance(config, Settings) else {}

    def write(self, config: Any, format: str, contents: Contents) -> Dump:
        from .dump import dump

        return dump(config, format, contents)

    def job(self, config: Settings) -> Job:
        return answer(lambda: self.job_for(config.view), "cannot-plan")

    def job_for(self, view: View) -> Job:
        raise refusal("cannot-plan", f"a file of {self.title} does not say what is trained; plan the trainer's file")

    def assumed(self, config: Any, name: str) -> Sequence[str]:
        if name != "parameters":
            return ()
        from ..model_shape import who_counted

        try:
            return who_counted(config.view.model.model)
        except UnknownError:
            return ()


def text_at(table: Table, key: str) -> str:
    """A key's value as it was written, or an empty string if it is no single value."""
    node = table.entries.get(key)
    return node.text if isinstance(node, Scalar) else ""
