"""What every command shares: its options, its workspace, and the layers that its command line asks for."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from ..problems import ConfigError, Origin, Problem, amended, problem_at
from ..project.workspace import Workspace
from ..resolve.pipeline import resolve
from ..resolve.result import Resolved
from ..schema.sections import Section
from ..sources.command_line import CommandLine, unexpected
from ..sources.environment import COMMAND_PREFIX, add_environment
from ..sources.flag_reader import FlagReader
from ..sources.flags import flag_layers
from ..sources.stack import Stack
from ..systems.base import System, read_for, translated
from ..systems.bundled import bundled_systems, systems_with_tables
from .arguments import CONFIG_OPTIONS, early_values, given_way, option_values
from .commands import COMMANDS, SCHEMA, command_options, commands_with
from .output import note_examples, report
from .words import GIN_BINDINGS, GIN_FILE, with_bindings_as_flags

_READ_FIRST = (*CONFIG_OPTIONS, GIN_FILE, SCHEMA)


class Request:
    def __init__(self, command: str, argv: Sequence[str]) -> None:
        # The schema has to be known before the command's own options, since some give way to its fields.
        options = command_options(command)
        first = early_values(CommandLine(argv, options), _READ_FIRST)
        self.workspace = Workspace(
            _schema(first.schema), allow_unknown=first.allow_unknown, search_paths=first.search_paths
        )
        if self.workspace.given and self.workspace.has_users_class:
            options = given_way(options, self.workspace.given.schema())
        if GIN_BINDINGS in options:
            argv = with_bindings_as_flags(argv)
        self.line = CommandLine(argv, options)
        self.options = option_values(self.line, _READ_FIRST)
        self.names: list[str] = self.options.config
        note_examples(self.names, self.workspace.files)
        self.workspace.files.job = self.options.job
        self.workspace.ignore(self.options.ignore)
        self.workspace.use(self.options.release, is_online=self.options.online)

    def section_alone(self) -> Section:
        """The schema, for a command that takes no values."""
        system = self.workspace.system_for(self.names)
        files = Stack(None, self.workspace.files, reader=functools.partial(read_for, system))
        files.add_files(self.names)
        problems = unexpected(self.line.other_words)
        if problems or not files.complete:
            raise ConfigError([*problems, *files.problems])
        return system.schema()

    def file_layers(self) -> tuple[System, Stack]:
        system = self.workspace.system_for(self.names)
        return system, self.workspace.stack(system, self.names, self.options.preset)

    def stack(self) -> tuple[System, Stack]:
        """Every layer of the command line."""
        system, stack = self.file_layers()
        add_environment(stack, COMMAND_PREFIX)
        self.add_flags(stack)
        return system, stack

    def add_flags(self, stack: Stack) -> None:
        assert stack.section
        reader = FlagReader(stack.section, others=self.line.option_names, allow_unknown=self.options.allow_unknown)
        reader.read(self.line)
        for word in reader.left:
            if word in COMMANDS:
                message = "a command comes first, before any option"
                stack.problems.append(problem_at("unexpected-argument", Origin(word), (), message))
        stack.problems += unexpected([word for word in reader.left if word not in COMMANDS])
        stack.problems += map(_with_its_command, reader.problems)
        stack.layers += flag_layers(reader.flags)

    def resolve(self, system: System, stack: Stack, *, enforces: bool = False) -> Resolved:
        """The validated config. Its warnings are printed. With `enforces`, rules that block are errors."""
        resolved = resolve(translated(system, stack), self.workspace.policy._replace(enforces=enforces))
        report(resolved.problems)
        return resolved


def _schema(given: Sequence[str]) -> str | None:
    """The last one counts, except that a script's classes may be given beside a framework's name."""
    systems = bundled_systems().keys() & given
    if len(systems) == 1 and systems.issubset(systems_with_tables()):
        return ",".join(given)
    return given[-1] if given else None


def _with_its_command(problem: Problem) -> Problem:
    """An unknown flag may be an option of another command."""
    if problem.code != "unknown-flag" or not (commands := commands_with(str(problem.origin))):
        return problem
    uses = " or ".join(" ".join(f"`runcard {command} {problem.origin}`".split()) for command in commands[:3])
    return amended(problem, message=f"unknown flag here; it belongs to another command, as in {uses}")
