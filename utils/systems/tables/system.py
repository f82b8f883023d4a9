"""A system whose keys come from tables. A subclass names its tables, its parts and its rules."""

from __future__ import annotations

import copy
import functools
import importlib
import os
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ...keytables.keyset import KeySet
from ...keytables.levels import Level
from ...keytables.releases import listed
from ...output.basis import Remark
from ...output.contents import Contents, Dump
from ...problems import Problem, printable, problem_at, refusal
from ...rules.rule import UnknownError, Value
from ...schema.sections import Section, section_of
from ...sources.nodes import Scalar, Table
from ...sources.stack import Stack
from ..base import System
from ..bundled import bundled_packages
from ..model_files import is_model_file
from .settings import DIALECT, Settings, answer, build
from .view import DEVICES, JobContext, View

if TYPE_CHECKING:
    from ...keytables.sections import KeySection
    from ...planning.job import Job
    from ...rules.rule import Rule, Rulebook
    from ..whole.start import Start

_MOST_DEVICES = 9_999_999


class TableSystem(System, KeySet):
    model_keys: Sequence[str] = ()  # The first that is set names the model.
    revision_key = ""
    takes_flags = True
    output_key = ""  # That of the folder which a run writes to.
    wrapping_keys: Sequence[str] = ()  # Top-level keys that `layers` unwraps, and that so are no presets.
    batch_factors: Sequence[str] = ()  # The keys whose product is the batch of one replica.
    dialect = DIALECT

    def __init__(self, root: type[Settings]) -> None:
        System.__init__(self, root)
        KeySet.__init__(self)
        self.is_online = False
        self.start: Start | None = None  # How a script starts the program that reads the config.
        self._schema: KeySection | None = None

    def configured(self, releases: Mapping[str, str], *, is_online: bool) -> TableSystem:
        other = copy.copy(self)
        other.levels, other.is_online, other._schema = self._levels_for(releases), is_online, None
        other.releases = releases
        return other

    def as_started(self, start: Start | None) -> TableSystem:
        if start is None:
            return self
        other = copy.copy(self)
        other.start = start
        if start.is_strict:
            other.strict_scripts = start.scripts
        return other

    def with_script(self, classes: Sequence[type]) -> TableSystem:
        from ...keytables.program_classes import ProgramClasses

        other = copy.copy(self)
        other.program_classes, other._schema = ProgramClasses(classes, self.packages), None
        return other

    def table_path(self, package: str) -> str:
        """A table lies beside its system's module, unless it is that of another bundled system."""
        if package in bundled_packages():
            return os.path.join(bundled_packages()[package].folder, f"{package}.keys")
        return os.path.join(os.path.dirname(sys.modules[type(self).__module__].__file__ or ""), f"{package}.keys")

    def trainer_key(self, view: View, name: str) -> str:
        """Its key for one of Trainer's arguments. It is empty if it runs no Trainer, or the value is not sure."""
        return ""

    def as_dumped(self, values: dict[str, Any], root: Level) -> dict[str, Any]:
        """The values in the spelling that the framework reads best."""
        return values

    @functools.cached_property
    def rulebook(self) -> Rulebook:
        """It is `RULEBOOK` in the folder's rules.py, which telling a file's system does not import."""
        folder = type(self).__module__.rpartition(".")[0]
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
            from ...keytables.sections import KeySection, devices_field

            extra = [*(self.program_classes.fields.values() if self.program_classes else ()), devices_field()]
            self._schema = KeySection(self.name, self.whole_level(), extra)
            self._schema.wrapping_keys = self.wrapping_keys
        return self._schema

    def claim_classes(self) -> None:
        """Its rules run on the view of a file, so its root class only gets its dialect."""
        section_of(self.root).claim(self.dialect, None)

    def prepare(self, stack: Stack) -> None:
        """The layers are merged as plain mappings. Only then is it known which keys hold for them."""
        context, layers = self._beside(stack.start), []
        for layer in stack.layers:
            if is_model_file(layer):
                context = context._replace(model_file=layer)
                continue
            node = layer.entries.get(DEVICES)
            if node and not node.origin.line:
                context = self._with_devices(context, node, stack.problems)
                layer = Table({key: one for key, one in layer.entries.items() if key != DEVICES}, layer.origin)
            if layer.entries:  # An empty mapping would clear those below it.
                layers.append(layer)
        if len(layers) > 1 or not all(layer.origin.line for layer in layers):
            from ...keytables.spelling import Speller

            layers = list(map(Speller(self.whole_level()).layer, layers))
        stack.section = section_of(self.root)
        stack.layers = [Table({"values": layer}, layer.origin) for layer in layers]
        stack.build = functools.partial(build, self.as_started(stack.start), context)

    def parameters(self, view: View) -> int:
        from ..model_shape import parameters_of

        return parameters_of(view.model.model)

    def _beside(self, start: Start | None) -> JobContext:
        """A server starts its own processes, whatever starts the server."""
        if start is None or start.processes.value is None or self.name == "vllm":
            return JobContext(job=start)
        count, origin = start.processes.value, start.processes.origin
        return JobContext(Value(count, description=f"the processes ({count}, {origin})"), origin, job=start)

    def _with_devices(self, context: JobContext, node: Any, problems: list[Problem]) -> JobContext:
        text = node.text if isinstance(node, Scalar) else ""
        if text.isascii() and text.isdigit() and len(text) < 10 and 0 < int(text) <= _MOST_DEVICES:
            devices = Value(int(text), description=f"devices ({int(text)}, {node.origin})")
            return context._replace(devices=devices, devices_origin=node.origin)
        message = f'"{printable(text)}" is not a whole number from 1 to {_MOST_DEVICES}'
        problems.append(problem_at("invalid-value", node.origin, (DEVICES,), message))
        return context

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
        start, remarks = config.view.context.job, []
        if start and start.more_flags and self.takes_flags and not (name == DEVICES and config.view.context.devices):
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
