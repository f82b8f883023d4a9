"""Checks files, each on its own."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..problems import ConfigError, Origin, Problem, Severity, has_errors, origins_of, printable, problem_at, refusal
from ..project.workspace import Workspace
from ..resolve.build import failed
from ..resolve.pipeline import apply_policy, examine, with_source_lines, without_secrets
from ..resolve.result import Trees
from ..sources.files import SCRIPT_SUFFIXES, SUFFIXES
from ..sources.nodes import Table
from ..sources.presets import EXTENDS
from ..sources.stack import Stack
from ..systems.base import System, translated
from ..systems.model_files import is_model_file
from ..systems.recognition.choice import NOT_RECOGNISED, may_be_ours
from ..systems.registry import suffixes


class Verdict(NamedTuple):
    """Of one config: a file, or one of its presets."""

    preset: str | None
    passed: bool
    problems: Sequence[Problem]
    ignored: int = 0
    is_partial: bool = False  # It passed only because an error was ignored that kept some rules from running.
    not_checked: Mapping[str, str] = {}  # What was left out, and why.


class CheckedFile(NamedTuple):
    name: str
    system: str | None  # None if nothing could be read.
    verdicts: list[Verdict]
    paths: dict[str, str]  # Of the files that its problems are in, by the names that messages call them.
    skipped: str = ""  # Why it was not checked.


class Linter:
    """Each file is laid over the files `under`, and `add_flags` then puts flags on top of it."""

    def __init__(
        self,
        workspace: Workspace,
        *,
        strict: bool = False,
        under: Sequence[str] = (),
        preset: str | None = None,
        takes_examples: bool = False,
        add_flags: Callable[[Stack], None] = lambda stack: None,
    ) -> None:
        self.workspace = workspace
        self.policy = workspace.policy._replace(enforces=True)
        self.strict = strict
        self.under = under
        self.preset = preset
        self.takes_examples = takes_examples
        self.add_flags = add_flags
        self.excluded = 0
        self._named: set[str] = set()  # The files that were asked for themselves, and not by a folder.

    def files_in(self, paths: Sequence[str]) -> list[str]:
        """The files that some files and folders stand for, except those that the project excludes."""
        self._named.update(paths)
        found = list(dict.fromkeys(file for path in paths for file in self._files_in(path)))
        if not found:
            raise refusal(
                "usage", f"{' '.join(paths)}: no config files there" if paths else "check takes files or folders"
            )
        project = self.workspace.project
        kept = [file for file in found if not (project and project.excludes(file))]
        self.excluded += len(found) - len(kept)
        return kept

    def _files_in(self, path: str) -> list[str]:
        return [file for file in _files_in(path) if file == path or not self._is_another_tools(file)]

    def _is_another_tools(self, name: str) -> bool:
        """Most TOML in a project is for its tools, so such a file only counts if it has a key of the schema's."""
        if not name.lower().endswith(".toml"):
            return False
        if os.path.basename(name) == "pyproject.toml":
            return True
        try:
            section = self.workspace.system_for([*self.under, name]).schema()
            keys = Stack(None, self.workspace.files).open(name).entries
        except ConfigError:
            return False
        return not any(key == EXTENDS or section.knows(section.key(key)) for key in keys)

    def check(self, name: str) -> CheckedFile:
        if name.lower().endswith(SCRIPT_SUFFIXES) and self.workspace.files.job is None:
            return self._script(name)
        return self._file(name)

    def _script(self, name: str) -> CheckedFile:
        """Each of its jobs. In a folder, a script that starts none is passed over, as is one that cannot be read."""
        from ..systems.whole.scripts import jobs_in

        files = self.workspace.files
        try:
            self._refuse_example(name)
            jobs = jobs_in(*files.locate(name), files)
        except ConfigError as error:
            if name in self._named:
                return self._without_system(name, [with_source_lines(one, files) for one in error.problems])
            return CheckedFile(name, None, [], {}, f"not a script that can be read: {error.problems[0].message}")
        if name not in self._named and not (jobs.listed or jobs.script.directives):
            files.forget(name)
            return CheckedFile(name, None, [], {})
        checked = []
        for number in range(1, max(len(jobs.listed), 1) + 1):
            files.job, files.scripts[name] = number, jobs
            files.text(*files.locate(name))  # The check of the job before has let go of it.
            checked.append(self._file(name))
        files.job = None
        verdicts = {
            tuple(map(str, verdict.problems)) or index: verdict
            for index, file in enumerate(checked)
            for verdict in file.verdicts
        }
        paths = {source: path for file in checked for source, path in file.paths.items()}
        system = next((file.system for file in checked if file.system != "script"), "script")
        return CheckedFile(name, system, list(verdicts.values()), paths)

    def _file(self, name: str) -> CheckedFile:
        names, files = [*self.under, name], self.workspace.files
        try:
            self._refuse_example(name)
            system = self.workspace.system_for(names)
            stack = self.workspace.stack(system, names, self.preset, needs_preset=False)
        except ConfigError as error:
            files.forget(name)
            return self._without_system(name, error.problems)
        written = self._own_keys(name)
        if written is None and self._is_unreadable_stranger(name):
            files.forget(name)
            return CheckedFile(name, None, [], {}, "not recognised: it is not a mapping with the keys of any system")
        if self.preset is None and stack.presets:
            stacks = {preset: self.workspace.stack(system, names, preset) for preset in stack.presets}
            verdicts = [self._verdict(written, system, inner, preset) for preset, inner in stacks.items()]
        else:
            verdicts = [self._verdict(written, system, stack, None)]
        sources = {origin.source for verdict in verdicts for found in verdict.problems for origin in origins_of(found)}
        paths = {source: files.paths[source] for source in sources if source in files.paths}
        files.forget(name)
        is_known = stack.layers or stack.presets or self.workspace.given
        return CheckedFile(name, (system.name or system.schema().name) if is_known else None, verdicts, paths)

    def _refuse_example(self, name: str) -> None:
        """A bundled example must not pass in place of a file that is missing."""
        if not self.takes_examples and self.workspace.files.is_example(name):
            raise refusal("unreadable-file", "no such file", Origin(printable(name, 300)))

    def _without_system(self, name: str, problems: list[Problem]) -> CheckedFile:
        """It is none of ours, or the schema of its glob is at fault."""
        first = problems[0]
        may_skip = name not in self._named or NOT_RECOGNISED in self.policy.ignore
        if first.code == NOT_RECOGNISED and may_skip and first.origin and first.origin.source not in self.under:
            return CheckedFile(name, None, [], {}, first.message.partition(";")[0])
        return CheckedFile(name, None, [Verdict(None, False, problems)], {})

    def _own_keys(self, name: str) -> Table | None:
        """A file as it was written, if it is one of YAML, JSON or TOML that can be read."""
        try:
            return Stack(None, self.workspace.files).open(name) if name.lower().endswith(SUFFIXES) else None
        except ConfigError:
            return None

    def _is_unreadable_stranger(self, name: str) -> bool:
        """Templates, data and the like lie in folders too. A file of ours with a mistake must still fail."""
        if name in self._named or not name.lower().endswith(SUFFIXES):
            return False
        if self.workspace.given or (self.workspace.project and self.workspace.project.glob_for(name)):
            return False
        try:
            with open(name, encoding="utf-8", errors="replace") as file:
                return not may_be_ours(file.read(100_000))
        except OSError:
            return False

    def _of_the_file(self, file: Table, system: System, trees: Trees) -> Iterator[Problem]:
        """What is wrong with a file, though not with the config that it gives."""
        if not file.entries:
            message = "sets nothing, so only defaults or other layers were checked"
            yield problem_at("empty-file", Origin(file.origin.source), (), message, severity=Severity.WARNING)
        elif trees.dialect.framework_reads and not is_model_file(file):
            from .own_syntax import OwnSyntax, loose_json

            yield from OwnSyntax(system.name, system.schema(), file, trees).problems()
            name, files = file.origin.source, self.workspace.files
            if system.strict_json_reader and name.lower().endswith(".json"):
                yield from loose_json(system.strict_json_reader, name, files.text(files.paths[name], name))

    def _verdict(self, written: Table | None, system: System, stack: Stack, preset: str | None) -> Verdict:
        try:
            self.add_flags(stack)
            found = examine(translated(system, stack), self.policy)
        except ConfigError as error:
            return Verdict(preset, False, [*error.warnings, *error.problems])
        of_the_file = self._of_the_file(written, system, found.trees) if written else ()
        own, ignored = apply_policy(of_the_file, self.policy, stack.files)
        problems = sorted(
            [*without_secrets(own, found.trees), *found.problems], key=lambda problem: not problem.warning
        )
        if self.strict:
            passed = not problems
        else:
            passed = not has_errors(problems)
        is_partial, left_out = (
            passed and failed(found.config),
            {**stack.not_checked, **system.not_checked(found.config)},
        )
        return Verdict(preset, passed, problems, len(found.ignored) + len(ignored), is_partial, left_out)


def _files_in(name: str) -> Iterator[str]:
    if not os.path.isdir(name):
        yield name
        return
    known = suffixes()
    unreadable: list[OSError] = []
    for folder, folders, files in os.walk(name, onerror=unreadable.append):
        folders[:] = sorted(inner for inner in folders if not inner.startswith("."))
        files = [file for file in sorted(files) if file.lower().endswith(known) and not file.startswith(".")]
        if "config.json" in files:  # In a model's folder, the other JSON files are its tokenizer and its index.
            files = [file for file in files if file == "config.json" or not file.endswith(".json")]
        yield from (os.path.normpath(os.path.join(folder, file)) for file in files)
    yield from (error.filename for error in unreadable)
