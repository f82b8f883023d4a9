"""Puts a job's config files and flags on a stack, and works out what its rules may know about the rest of it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..keytables.flags import Flag
from ..problems import Problem, Severity, amended, blocking, printable
from ..rules.runner import run_rules
from ..sources.nodes import Table, Unknown
from ..sources.stack import Stack
from ..systems.base import System
from ..systems.commands import NamedConfig
from ..systems.context import Certainty, JobFacts, LinkedConfig
from ..systems.launchers import Processes, Surroundings
from ..systems.registry import system_named
from ..systems.tables.system import TableSystem
from .flag_layers import FlagLayers
from .job import Job
from .linked import LinkedFiles, left_out
from .machines import machines_of
from .process_rules import JOB, MACHINE_RULES, Placement

# A default that is taken for one of these variables changes no count of devices.
_IS_NO_SIZE = re.compile("ADDR|PORT|RANK$|PATH|DIR|HOME|TOKEN|^(WANDB|NCCL|HF|CUDA_DEVICE)_")
_MOST_FLAGS_NAMED = 5


def unread_program(job: Job) -> dict[str, str]:
    """Return the entry of `not_checked` for a job whose program is of no system."""
    if not job.command.program.name:
        return {"its commands were not checked": "it starts no program that runcard can follow"}
    program = f"{printable(job.command.program.name)} ({job.command.origin})"
    return {"its program's settings were not checked": f"runcard does not know which settings {program} takes"}


class Start:
    """How a script starts the program that reads a config. Making one adds the job's layers and problems to the stack.

    `is_system_named` says that the user has named the system, so that it is no guess.
    """

    def __init__(self, job: Job, system: System, stack: Stack, *, is_system_named: bool) -> None:
        self._job = job
        self._system = system
        self._stack = stack
        self._is_system_named = is_system_named
        self._invocation = job.invocation
        if is_system_named and job.invocation.certainty is Certainty.GUESS:
            self._invocation = job.invocation._replace(certainty=Certainty.EXTENDS)
        command = job.command
        self.files = LinkedFiles(stack.files, system.releases, command.folder, command.call.written)
        self.not_checked: dict[str, str] = {}

        if job.is_first:
            self._report(job.script.problems)
        self._report([*command.problems, *command.launcher.problems])
        layers_below = len(stack.layers)
        own_configs = [config for config in self._invocation.configs if self._is_own(config)]
        unread_configs = [self._add_config(config) for config in own_configs]
        flags = self._add_flags(own_configs)
        other_configs = self._load_other_configs(own_configs)
        self.checks_settings = any(layer.entries for layer in stack.layers[layers_below:])
        self.checks_settings |= any(not config.why_not for config in other_configs)
        self._note_unread(flags)
        if job.script.assumptions:
            self.not_checked["its reading rests on a guess"] = "; ".join(job.script.assumptions)

        launchers_config = self._load_launchers_config()
        self.linked = [config for config in (launchers_config, *other_configs) if config]
        stack.problems += [problem for config in self.linked for problem in config.problems]
        self.not_checked |= left_out(self.linked)
        self.facts = self._facts(launchers_config, next(filter(None, unread_configs), flags.more_flags))
        if not system.starts_own_processes:
            self._check_processes(self.facts.processes)

    def _report(self, problems: Sequence[Problem]) -> None:
        """A problem of the job around a config does not keep that config from being printed."""
        self._stack.problems += map(blocking, problems)

    @property
    def _is_guess(self) -> bool:
        return self._invocation.certainty is Certainty.GUESS

    def _is_own(self, config: NamedConfig) -> bool:
        """Return whether a file is a layer of the main config."""
        if not config.system:
            return self._is_system_named or (isinstance(self._system, TableSystem) and self._system.scripts_add_keys)
        if config.system == self._system.name:
            return True
        return self._is_system_named and system_named(config.system).takes_flags

    def _add_config(self, config: NamedConfig) -> Unknown | None:
        """Add a file's layers. If it cannot be read, return an unknown word for it, since it may set any key."""
        first_new = len(self._stack.problems)
        why_not = self.files.add_to(self._stack, config.word, self._job.path)
        if not why_not:
            return None
        self._stack.problems[first_new:] = self._softened(self._stack.problems[first_new:])
        self.not_checked["its config file was not checked"] = why_not
        return Unknown(config.word.text, config.word.origin, printable(config.word.text))

    def _softened(self, problems: Sequence[Problem]) -> list[Problem]:
        """A program that is only guessed at may look for a file where we do not."""
        softened = []
        for problem in problems:
            if self._is_guess and problem.code == "missing-file":
                problem = amended(problem, severity=Severity.WARNING)
            softened.append(problem)
        return softened

    def _add_flags(self, own_configs: Sequence[NamedConfig]) -> FlagLayers:
        taken = {config.flag for config in own_configs}
        invocation = self._invocation._replace(
            flags=[flag for flag in self._invocation.flags if flag.name not in taken]
        )
        flags = FlagLayers(self._system, invocation, self._job.command.origin)
        self._stack.layers += flags.layers
        if not self._stack.layers:  # Problems of the whole config then have the command's line.
            self._stack.layers.append(Table({}, self._job.command.origin))
        self._report(flags.problems)
        self.not_checked |= flags.not_checked
        return flags

    def _load_other_configs(self, own_configs: Sequence[NamedConfig]) -> list[LinkedConfig]:
        """Load the files that the program is given beside its main config, unless a key of that config names them."""
        links = self._system.links if isinstance(self._system, TableSystem) else {}
        loaded = []
        for config in self._invocation.configs:
            if config in own_configs or config.flag.lstrip("-") in links:
                continue
            if config.system:
                linked = self.files.load(config.word, config.system)
            else:
                linked = self._of_no_system(config)
            if linked.why_not:
                linked = linked._replace(problems=self._softened(linked.problems))
            loaded.append(linked)
        return loaded

    def _of_no_system(self, config: NamedConfig) -> LinkedConfig:
        """Say why a file is not here. One that the script writes can still have a mistake of syntax."""
        scratch = Stack(None, self._stack.files)
        why_not = self.files.add_to(scratch, config.word, self._job.path) or "nothing says which system it is for"
        return LinkedConfig("", config.word.text, None, [blocking(one) for one in scratch.problems], why_not)

    def _load_launchers_config(self) -> LinkedConfig | None:
        launcher = self._job.command.launcher
        if not launcher.spec.config_system:
            return None
        named, options = launcher.spec.config_layers(launcher, self._job.command.origin)
        config = self.files.load(named, launcher.spec.config_system, over=[options])
        if config.name:
            return config
        problems = [problem for problem in config.problems if problem.rule not in launcher.spec.rules_for_files]
        return config._replace(problems=problems)

    def _note_unread(self, flags: FlagLayers) -> None:
        """Say which of the program's settings no table or class has vouched for."""
        program = printable(self._job.command.program.name)
        if not self._invocation.system and not self._is_system_named:
            self.not_checked |= unread_program(self._job)
            return
        config_flags = {config.flag for config in self._invocation.configs}
        if unread := [flag for flag in flags.unread_flags if flag.name not in config_flags]:
            self.not_checked["some flags were not checked"] = f"{_listed(unread)} may be {program}'s own"
        if self._is_guess and self._system.has_key_tables and any(layer.entries for layer in flags.layers):
            reason = f"{program} only seems to take the flags of {self._system.name}; --schema says that it does"
            self.not_checked["mistakes in its flags are only warnings"] = reason
        if flags.more_flags:
            self.not_checked["the flags that it may add were not checked"] = flags.more_flags.reason

    def _facts(self, launchers_config: LinkedConfig | None, more_flags: Unknown | None) -> JobFacts:
        command, script = self._job.command, self._job.script
        machines = machines_of(command, script.directives)
        around = Surroundings(command.origin, command.environment, machines, launchers_config)
        return JobFacts(
            origin=command.origin,
            program=command.program,
            source=self._invocation.source,
            verb=self._invocation.verb,
            certainty=self._invocation.certainty,
            machines=machines,
            processes=command.launcher.spec.processes(command.launcher, around),
            places=self.files.places,
            environment=command.environment,
            scripts=frozenset(word.origin.source for word in command.call.words),
            more_flags=more_flags,
            defaults=[f"${name}" for name in script.defaults if not _IS_NO_SIZE.search(name)],
        )

    def _check_processes(self, processes: Processes) -> None:
        is_rank_checked = self._job.command.launcher.spec.is_rank_checked_by_config
        placement = Placement(
            processes, self.facts.machines, is_alone=self._job.is_alone, is_rank_checked=is_rank_checked
        )
        self._stack.problems += run_rules(JOB, MACHINE_RULES, placement, self.not_checked)
        if processes.total.value is None:
            self.not_checked["rules about the number of devices were skipped"] = processes.total.description


def _listed(flags: Sequence[Flag]) -> str:
    names = list(dict.fromkeys(printable(flag.name) for flag in flags))
    listed = ", ".join(names[:_MOST_FLAGS_NAMED])
    if len(names) > _MOST_FLAGS_NAMED:
        return f"{listed} and {len(names) - _MOST_FLAGS_NAMED} more"
    return listed
