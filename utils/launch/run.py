"""One run of a script: its folder, its saved config, and the command that starts it."""

from __future__ import annotations

import itertools
import os
import re
import shlex
import shutil
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..output.write import cannot_write, make_folder, write_file
from ..problems import ConfigError, Problem, printable, refusal
from ..sources.locate import not_found
from ..systems.base import System, saved_text
from . import slurm
from .world_size import devices_of


class Start(NamedTuple):
    folder: str
    command: list[str]
    batch_script: str | None


class Run:
    """`program` is the script and its arguments. Without `cluster`, it runs on this machine."""

    def __init__(
        self, system: System, config: Any, program: list[str], name: str | None, cluster: slurm.Slurm | None
    ) -> None:
        system.command("")  # A system that torchrun cannot start says so first.
        self.system = system
        self.devices = _devices(config)
        self.dump = saved_text(system, config, "yaml")
        self.program = program
        self.cluster = cluster
        if program[0] == "-m" and len(program) > 1:
            script = program[1]
        else:
            script = program[0]
        self.name = name or os.path.splitext(os.path.basename(script))[0] or "run"

    def preview(self, parent: str) -> Start:
        """What would be started. Nothing is written."""
        return self._start(next(self._folders(parent)))

    def prepare(self, parent: str) -> Start:
        """Make a new folder, with the config and the command in it."""
        self.preview(parent)  # Its refusals come before anything is made.
        self._check_programs()
        make_folder(parent)
        start = self._start(next(folder for folder in self._folders(parent) if _claim(folder)))
        write_file(os.path.join(start.folder, "config.yaml"), self.dump.text, is_private=bool(self.dump.exposed))
        again = f"#!/bin/sh\ncd {shlex.quote(os.getcwd())} && exec {shlex.join(start.command)}\n"
        write_file(os.path.join(start.folder, "command.sh"), again)
        if start.batch_script:
            write_file(start.command[-1], start.batch_script)
        return start

    def _start(self, folder: str) -> Start:
        worker = _with_config(self.program, self.system.command(os.path.join(folder, "config.yaml")).arguments)
        if self.cluster:
            script = slurm.script(self.cluster, self.name, folder, self.devices, worker)
            return Start(folder, ["sbatch", os.path.join(folder, "job.sbatch")], script)
        return Start(
            folder, ["torchrun", "--standalone", "--nnodes=1", f"--nproc-per-node={self.devices}", *worker], None
        )

    def _folders(self, parent: str) -> Iterator[str]:
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{re.sub(r'[^A-Za-z0-9_.+-]+', '_', self.name)[:80]}"
        first = os.path.abspath(os.path.join(parent, name))
        return itertools.chain([first], (f"{first}-{number}" for number in itertools.count(2)))

    def _check_programs(self) -> None:
        script = self.program[0]
        # A job gets this PATH and these files, unless its setup lines change them.
        has_setup = self.cluster and self.cluster.setup
        messages = []
        if self.cluster and not shutil.which("sbatch"):
            advice = "run this on a login node of the cluster, or add --dry-run to see the script"
            messages.append(f"sbatch is not on PATH; {advice}")
        if not shutil.which("torchrun") and not has_setup:
            messages.append("torchrun is not on PATH; install PyTorch or activate its environment")
        if re.fullmatch(r"python[\d.]*|torchrun", os.path.basename(script)):
            messages.append(f"{printable(script)}: give the script itself after --; torchrun starts Python")
        elif not script.startswith("-") and not os.path.exists(script) and not has_setup:
            messages.append(f"{printable(script, 300)}: {not_found(script, [''])}")
        if messages:
            raise ConfigError(Problem(message, code="cannot-launch") for message in messages)


def _devices(config: Any) -> int:
    devices = devices_of(config)
    if devices is None or devices < 1:
        message = f"launch needs {type(config).__name__} to have a `devices` property that is a positive whole number"
        raise refusal("cannot-launch", message)
    return devices


def _with_config(program: list[str], config_words: Sequence[str]) -> list[str]:
    """The script and its arguments, with the config after the positional ones."""
    end = program.index("--") if "--" in program else len(program)
    script, *arguments = [*program[:end], *config_words, *program[end:]]
    return [script, *map(_past_torchrun, arguments)]


def _past_torchrun(word: str) -> str:
    """torchrun reads `$$` and `$local_rank` in a script's arguments as a template, in which `$$` stands for `$`."""
    if re.search(r"\$(\$|\{?local_rank)", word):
        return word.replace("$", "$$")
    return word


def _claim(folder: str) -> bool:
    try:
        os.mkdir(folder)
    except FileExistsError:
        return False
    except OSError as error:
        raise cannot_write(folder, error) from None
    return True
