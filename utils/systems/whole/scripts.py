"""A script as a config: the jobs that it starts, and the layers of one of them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...jobs.shell.reader import read_script
from ...jobs.shell.script import Script
from ...keytables.arguments import Flag
from ...problems import Origin, Problem, Severity, amended, blocking, printable, refusal
from ...sources.files import Files
from ...sources.nodes import Table, Unknown
from ...sources.stack import Stack
from ..base import System
from ..registry import system_named
from .accelerate_options import accelerate_part
from .commands import Command
from .flags import FlagLayers
from .machines import machines_of
from .parts import Part, Parts
from .places import Places
from .processes import bad_counts, disagreements, launcher_of
from .programs import Config, Use, use_of
from .start import Start

_IS_NO_SIZE = re.compile("ADDR|PORT|RANK$|PATH|DIR|HOME|TOKEN|^(WANDB|NCCL|HF|CUDA_DEVICE)_")


class Job(NamedTuple):
    command: Command
    use: Use


class Jobs(NamedTuple):
    """`listed` are the commands that run a known program, or several processes, or are given a config."""

    script: Script
    listed: Sequence[Job]
    others: Sequence[Job]  # Any other that runs Python.


def jobs_in(path: str, name: str, files: Files) -> Jobs:
    """Raises a ConfigError if the script cannot be read."""
    if name not in files.scripts:
        script = read_script(path, name, files)
        jobs = [Job(command, use_of(command, files, path)) for command in map(Command, script.calls)]
        listed = [job for job in jobs if job.use.system or job.use.configs or _is_launched(job.command)]
        files.scripts[name] = Jobs(script, listed, [job for job in jobs if job.command.program.is_python])
    found: Jobs = files.scripts[name]
    return found


def _is_launched(command: Command) -> bool:
    return bool(command.options.launcher) or (command.is_spread and command.program.is_python)


def chosen_job(jobs: Jobs, name: str, number: int | None) -> Job | None:
    """That of a number, from 1, or the only one that could be meant. None if the script starts nothing."""
    if number is not None and jobs.listed:
        if number > len(jobs.listed):
            raise refusal("usage", f"has no job {number}; it has {_described(jobs.listed)}", Origin(name))
        return jobs.listed[number - 1]
    for candidates in ([job for job in jobs.listed if job.use.system], jobs.listed):
        if len(candidates) > 1:
            raise refusal("usage", f"starts several jobs, so choose one with {_described(jobs.listed)}", Origin(name))
        if candidates:
            return candidates[0]
    return jobs.others[-1] if jobs.others else None


def _described(jobs: Sequence[Job]) -> str:
    described = (
        f"--job {number} ({printable(job.command.program.name)}, line {job.command.origin.line})"
        for number, job in enumerate(jobs[:20], 1)
    )
    return ", ".join(described)


def system_of_script(name: str, files: Files) -> System:
    from .system import SCRIPT

    path, name = files.locate(name)
    job = chosen_job(jobs_in(path, name, files), name, files.job)
    files.recognised.add(name)
    return system_named(job.use.system) if job and job.use.system else SCRIPT


def layers_of_script(system: System, path: str, name: str, stack: Stack) -> list[Table]:
    """It adds the layers to the stack by itself, since a config file among them may extend others."""
    jobs = jobs_in(path, name, stack.files)
    job = chosen_job(jobs, name, stack.files.job)
    if job is None or job is next(iter(jobs.listed), job) or stack.files.job is None:
        stack.problems += map(blocking, jobs.script.problems)
    if job is None:
        stack.not_checked["its commands were not checked"] = "it starts no program that runcard can follow"
        return [Table({}, Origin(name, 1))]
    _JobReader(system, jobs, job, path, stack).read(is_named=name not in stack.files.recognised)
    return []


class _JobReader:
    def __init__(self, system: System, jobs: Jobs, job: Job, path: str, stack: Stack) -> None:
        self.system = system
        self.jobs = jobs
        self.command, self.use = job
        self.path = path
        self.stack = stack
        self.places = Places(self.command.folder, self.command.call.written)
        self.parts = Parts(stack.files, self.places, system.releases)
        self.not_checked: dict[str, str] = {}
        self.problems: list[Problem] = [*self.command.problems, *bad_counts(self.command)]

    def read(self, *, is_named: bool) -> None:
        """`is_named`: the user has said which system the program is for."""
        command, use = self.command, self.use
        if is_named and use.certainty == "guess":
            use = self.use = use._replace(certainty="extends")
        own = [config for config in use.configs if self._is_own(config, is_named=is_named)]
        unread = [word for config in own if (word := self._add(config))]
        flags = FlagLayers(self.system, use._replace(flags=self._flags_beside(own)), command.origin, self.stack)
        self.problems += flags.problems
        self.not_checked |= flags.not_checked

        machines = machines_of(command, self.jobs.script.directives)
        accelerate = None
        if command.options.launcher == "accelerate":
            accelerate = accelerate_part(
                command.options, self.parts, command.origin, is_trls=command.program.name == "trl"
            )
        is_llamafactory = use.system == "llamafactory" and use.role in ("train", "sft")
        launcher = launcher_of(command, machines, accelerate, is_llamafactory=is_llamafactory)
        if use.system != "vllm":
            self.problems += disagreements(launcher, machines, command, is_alone=len(self.jobs.listed) == 1)
        if launcher.total.value is None and use.system != "vllm":
            self.not_checked["rules about the number of devices were skipped"] = launcher.total.said

        parts = [accelerate] if accelerate else []
        parts += [self._part(config) for config in use.configs if config not in own and not self._is_linked(config)]
        self.stack.problems += [*map(blocking, self.problems), *(one for part in parts for one in part.problems)]
        self.stack.not_checked |= self.not_checked | _left_out(parts)
        self.stack.start = Start(
            origin=command.origin,
            program=command.program,
            role=use.role,
            is_guess=use.certainty == "guess",
            is_strict=use.certainty == "known",
            machines=machines,
            launcher=launcher,
            places=self.places,
            environment=command.environment,
            parts=parts,
            scripts=frozenset(word.origin.source for word in command.call.words),
            more_flags=next(iter(unread), flags.more_flags),
            defaults=[f"${name}" for name in self.jobs.script.defaults if not _IS_NO_SIZE.search(name)],
            source=use.source,
        )

    def _is_own(self, config: Config, *, is_named: bool) -> bool:
        if config.system == self.system.name and config.system:
            return True
        return (
            is_named
            and config.system not in ("deepspeed", "accelerate")
            or (not config.system and self.use.system == "trainer")
        )

    def _is_linked(self, config: Config) -> bool:
        """The system follows this flag by itself."""
        return config.flag.lstrip("-") in self.system.links

    def _flags_beside(self, own: Sequence[Config]) -> list[Flag]:
        taken = {config.flag for config in own}
        return [flag for flag in self.use.flags if flag.name not in taken]

    def _add(self, config: Config) -> Unknown | None:
        """A file that cannot be read may set any key."""
        before = len(self.stack.problems)
        why_not = self.places.add_to(self.stack, config.word, self.path)
        if not why_not:
            return None
        if self.use.certainty == "guess":
            self.stack.problems[before:] = [
                amended(problem, severity=Severity.WARNING) for problem in self.stack.problems[before:]
            ]
        self.not_checked["its config file was not checked"] = why_not
        return Unknown(config.word.text, config.word.origin, printable(config.word.text))

    def _part(self, config: Config) -> Part:
        part = self.parts.named_by(config.word, config.system or "trainer")
        if part.view is None and self.use.certainty == "guess":
            softened = [
                amended(one, severity=Severity.WARNING) if one.code == "missing-file" else one for one in part.problems
            ]
            return part._replace(problems=softened)
        return part


def _left_out(parts: Sequence[Part]) -> dict[str, str]:
    return {
        f"{printable(part.name, 200)} was not checked": part.why_not
        for part in parts
        if part.why_not and not part.problems
    }
