"""A command of a script, taken apart: what wraps it, srun or mpirun, the launcher, and the program."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from ...jobs.shell import slurm
from ...jobs.shell.script import Call
from ...keytables.arguments import after, flag_in
from ...problems import Problem
from ...sources.nodes import Argument, Unknown
from .options import Options

_PYTHON = re.compile(r"python[\d.]*")
_LAUNCHERS = {"torchrun": "torchrun", "accelerate": "accelerate", "deepspeed": "deepspeed"}
_LAUNCHER_MODULES = {
    "torch.distributed.run": "torchrun",
    "torch.distributed.launch": "torchrun",
    "accelerate.commands.launch": "accelerate",
    "deepspeed.launcher.runner": "deepspeed",
}
_FRAMEWORKS = ("trl", "axolotl", "llamafactory-cli", "lmf", "vllm")
_MPI = ("mpirun", "mpiexec")
_CONTAINERS = ("docker", "podman", "singularity", "apptainer", "enroot")
_WRAPPERS = frozenset({
    "env", "exec", "nohup", "time", "timeout", "command", "sudo", "nice", "stdbuf", "setsid", "taskset", "numactl",
    "uv", "conda", "mamba", "micromamba", "poetry", "pixi", "nsys", *_CONTAINERS, *_MPI,
})  # fmt: skip


class Program(NamedTuple):
    """`name` is that of a file, a module or a command. `path` is set for a Python file."""

    name: str
    words: Sequence[Argument]
    path: Argument | None = None
    is_python: bool = False


def base_name(word: Argument) -> str:
    """That of `$DIR/train.py` is known, though its folder is not."""
    return os.path.basename(word.text)


def _starts_a_job(word: Argument) -> bool:
    name = base_name(word)
    return bool(_PYTHON.fullmatch(name) or _LAUNCHERS.get(name)) or name in ("srun", *_MPI, *_FRAMEWORKS)


class Command:
    def __init__(self, call: Call) -> None:
        self.call = call
        self.origin = call.origin
        self.environment = dict(call.environment)
        self.folder = call.folder
        self.srun: dict[str, Argument] | None = None
        self.mpirun: dict[str, Argument] | None = None
        self.options = Options("", ())
        self.problems: list[Problem] = []
        self.program = self._program(list(call.words))

    @property
    def is_spread(self) -> bool:
        """Whether anything in it starts several processes."""
        return bool(self.options.launcher) or self.srun is not None or self.mpirun is not None

    def use_launcher(self, launcher: str, words: Sequence[Argument]) -> list[Argument]:
        self.options = Options(launcher, words)
        self.problems += self.options.problems
        return self.options.rest

    def _program(self, words: list[Argument]) -> Program:
        while words:
            name, rest = base_name(words[0]), words[1:]
            if name == "srun":
                self.srun, words = slurm.options_in(rest, is_srun=True)
                self.problems += (one for pair in self.srun.items() for one in slurm.problems_of(*pair, "srun"))
                self.folder = None if "container-image" in self.srun else self.folder
            elif _LAUNCHERS.get(name) and (name != "accelerate" or [word.text for word in rest[:1]] == ["launch"]):
                return self._launched(_LAUNCHERS[name], rest[1:] if name == "accelerate" else rest)
            elif _PYTHON.fullmatch(name):
                return self._python(rest)
            elif name.endswith(".py"):
                return self._python(words)
            elif (name in _WRAPPERS or isinstance(words[0], Unknown)) and (inner := self._wrapped(name, rest)):
                words = inner
            else:
                return Program(name, rest)
        return Program("", ())

    def _wrapped(self, name: str, words: list[Argument]) -> list[Argument]:
        """A wrapper's own options are not known, so what it wraps is the first word that starts a job."""
        starts = (i for i, word in enumerate(words) if _starts_a_job(word) or word.text.endswith(".py"))
        start = next(starts, len(words))
        if any(word.text == "install" for word in words[:start]):  # There, deepspeed and vllm are packages.
            return []
        for index, word in enumerate(words[:start]):
            if assigned := re.match(r"([A-Z_]\w*)=", word.text):
                self.environment[assigned[1]] = after(word, assigned.end())
            elif name in _MPI and word.text in ("-n", "-np", "--np") and index + 1 < start:
                self.mpirun = {word.text: words[index + 1]}
        if name in _MPI and self.mpirun is None:
            self.mpirun = {}
        if name in _CONTAINERS:
            self.folder = None
        if name not in _WRAPPERS and start < len(words) and not _starts_a_job(words[start]):
            self.options.more = Unknown(name, self.origin, name)  # It may be any launcher.
        return words[start:]

    def _python(self, words: list[Argument]) -> Program:
        while words and flag_in(words[0]):
            option, *words = words
            if re.fullmatch(r"-[A-Za-z]*m", option.text) and words:
                if words[0].text in _LAUNCHER_MODULES and not self.options.launcher:
                    return self._launched(_LAUNCHER_MODULES[words[0].text], words[1:])
                return Program(words[0].text, words[1:], is_python=True)
            if option.text == "-c":
                return Program("", ())
            words = words[1:] if option.text in ("-W", "-X") else words
        return Program(base_name(words[0]), words[1:], words[0], is_python=True) if words else Program("", ())

    def _launched(self, launcher: str, words: list[Argument]) -> Program:
        rest = self.use_launcher(launcher, words)
        if not rest:
            return Program("", ())
        if "module" in self.options.given:
            return Program(rest[0].text, rest[1:], is_python=True)
        if "no_python" in self.options.given:
            is_python = _PYTHON.fullmatch(base_name(rest[0]))
            return self._python(rest[1:]) if is_python else Program(base_name(rest[0]), rest[1:])
        return Program(base_name(rest[0]), rest[1:], rest[0], is_python=True)
