"""A system whose keys come from tables. A subclass names its tables, its parts and its rules."""

from __future__ import annotations

import copy
import functools
import importlib
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from ...output.basis import Remark
from ...output.contents import Contents, Dump
from ...problems import Problem, printable, problem_at, refusal
from ...schema.rules import Value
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
    from ..whole.start import Start
    from .script import Script
    from .sections import KeySection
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
    switches_take_words = True  # On its command line, as in `--bf16 false`.
    may_be_empty: Sequence[str] = ()  # The lists whose flag needs no word.
    takes_flags = True
    output_key = ""  # That of the folder which a run writes to.
    wrapping_keys: Sequence[str] = ()  # Top-level keys that `layers` unwraps, and that so are no presets.
    batch_factors: Sequence[str] = ()  # The keys whose product is the batch of one replica.
    dialect = DIALECT

    def __init__(self, root: type[Settings]) -> None:
        super().__init__(root)
        self.levels = Levels({}, self.usual_releases)
        self.is_online = False
        self.script: Script | None = None
        self.start: Start | None = None  # How a script starts the program that reads the config.
        self._schema: KeySection | None = None

    def configured(self, releases: Mapping[str, str], *, is_online: bool) -> TableSystem:
        other = copy.copy(self)
        other.levels, other.is_online, other._schema = Levels(releases, self.usual_releases), is_online, None
        other.releases = releases
        return other

    def as_started(self, start: Start | None) -> TableSystem:
        if start is None:
            return self
        other = copy.copy(self)
        other.start = start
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

    def keys_in(self, file: Table) -> Iterable[str]:
        """Those of a file by which it is recognised."""
        return file.entries

    def is_retired(self, key: str) -> bool:
        return key.removeprefix("--").replace("-", "_") in self.successors

    def key_of_flag(self, flag: str, level: Level) -> tuple[str, bool]:
        """The key that a flag of its program sets, and whether it switches that off. These are HfArgumentParser's."""
        key = flag.lstrip("-").replace("-", "_")
        if level.match(key) or self.is_retired(key):
            return key, False
        if key.startswith("no_") and level.match(key[3:]):
            return key[3:], True
        completed = [name for name in level.names if name.startswith(key)]
        return completed[0] if len(completed) == 1 else key, False

    def trainer_key(self, view: View, name: str) -> str:
        """Its key for one of Trainer's arguments. It is empty if it runs no Trainer, or the value is not sure."""
        return ""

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
            self._schema.wrapping_keys = self.wrapping_keys
        return self._schema

    def prepare(self, stack: Stack) -> None:
        """The layers are merged as plain mappings. Only then is it known which keys hold for them."""
        beside, layers = self._beside(stack.start), []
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
        stack.build = functools.partial(build, self.as_started(stack.start), beside)

    def parameters(self, view: View) -> int:
        from ..model_shape import parameters_of

        return parameters_of(view.model.model)

    def _beside(self, start: Start | None) -> Beside:
        """A server starts its own processes, whatever starts the server."""
        if start is None or start.processes.value is None or self.name == "vllm":
            return Beside(start=start)
        count, origin = start.processes.value, start.processes.origin
        return Beside(Value(count, description=f"the processes ({count}, {origin})"), origin, start=start)

    def _with_devices(self, beside: Beside, node: Any, problems: list[Problem]) -> Beside:
        text = node.text if isinstance(node, Scalar) else ""
        if text.isascii() and text.isdigit() and len(text) < 10 and 0 < int(text) <= _MOST_DEVICES:
            devices = Value(int(text), description=f"devices ({int(text)}, {node.origin})")
            return beside._replace(devices=devices, devices_origin=node.origin)
        message = f'"{printable(text)}" is not a whole number from 1 to {_MOST_DEVICES}'
        problems.append(problem_at("invalid-value", node.origin, (DEVICES,), message))
        return beside

    def not_checked(self, config: Any) -> Mapping[str, str]:
        return config.not_checked if isinstance(config, Settings) else {}

    def write(self, config: Any, format: str, contents: Contents) -> Dump:
        from .dump import dump

        return dump(config, format, contents)

    def as_run(self, config: Any, folder: str, point: str) -> tuple[Any, dict[str, Dump]]:
        from .run_files import as_run

        return as_run(config, folder, point)

    def job(self, config: Settings) -> Job:
        return answer(lambda: self.job_for(config.view), "cannot-plan")

    def job_for(self, view: View) -> Job:
        advice = "plan the trainer's file that names it, or the script that starts the job"
        raise refusal("cannot-plan", f"a file of {self.title} does not say what is trained; {advice}")

    def flag(self, path: str, value: object) -> list[str]:
        if isinstance(value, list):
            return [f"--{path}", *map(str, value)]
        return super().flag(path, value)

    def assumed(self, config: Any, name: str) -> Sequence[str]:
        start, remarks = config.view.beside.start, []
        if start and start.more_flags and self.takes_flags and not (name == DEVICES and config.view.beside.devices):
            remarks.append(Remark(f"rests on the flags that are written: {start.more_flags.reason}"))
        if start and start.defaults and name == DEVICES:
            remarks.append(Remark(f"rests on the script's defaults for {', '.join(start.defaults[:5])}"))
        if name != "parameters" or not self.model_keys:
            return remarks
        from ..model_shape import who_counted

        try:
            return [*remarks, *who_counted(config.view.model.model)]
        except UnknownError:
            return remarks


def text_at(table: Table, key: str) -> str:
    """A key's value as it was written, or an empty string if it is no single value."""
    node = table.entries.get(key)
    return node.text if isinstance(node, Scalar) else ""
