"""One run of a script: its folder, its saved config, and the command that starts it."""

from __future__ import annotations

import itertools
import os
import re
import shlex
import shutil
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ..output.write import cannot_write, make_folder, write_file
from ..problems import ConfigError, Problem, printable, refusal
from ..sources.locate import not_found
from ..systems.base import System, saved_text
from . import slurm
from .program import Program
from .world_size import devices_of


class Start(NamedTuple):
    folder: str
    command: list[str]
    batch_script: str | None
    environment: Mapping[str, str] = {}

    def line(self, prefix: str = "") -> str:
        """The command as a shell takes it."""
        variables = "".join(f"{name}={shlex.quote(value)} " for name, value in self.environment.items())
        return variables + prefix + shlex.join(self.command)


class Run:
    """Without `cluster`, it runs on this machine."""

    def __init__(
        self, system: System, config: Any, program: Program, name: str | None, cluster: slurm.Slurm | None
    ) -> None:
        self.note = system.command("").note  # A system that torchrun cannot start says so first.
        self.system = system
        self.devices = _devices(config)
        self.dump = saved_text(system, config, system.usual_format)
        self.file_name = f"config.{system.usual_format}"
        self.program = program
        self.cluster = cluster
        self.name = name or program.name or "run"

    def preview(self, parent: str) -> Start:
        """What would be started. Nothing is written."""
        return self._start(next(self._folders(parent)))

    def prepare(self, parent: str) -> Start:
        """Make a new folder, with the config and the command in it."""
        self.preview(parent)  # Its refusals come before anything is made.
        self._check_programs()
        make_folder(parent)
        start = self._start(next(folder for folder in self._folders(parent) if _claim(folder)))
        write_file(os.path.join(start.folder, self.file_name), self.dump.text, is_private=bool(self.dump.exposed))
        again = f"#!/bin/sh\ncd {shlex.quote(os.getcwd())} && {start.line('exec ')}\n"
        write_file(os.path.join(start.folder, "command.sh"), again)
        if start.batch_script:
            write_file(start.command[-1], start.batch_script)
        return start

    def _start(self, folder: str) -> Start:
        launch = self.system.command(os.path.join(folder, self.file_name))
        worker = self.program.words(launch.arguments)
        if self.cluster:
            script = slurm.script(self.cluster, self.name, folder, self.devices, worker, launch.environment)
            return Start(folder, ["sbatch", os.path.join(folder, "job.sbatch")], script)
        command = ["torchrun", "--standalone", "--nnodes=1", f"--nproc-per-node={self.devices}", *worker]
        return Start(folder, command, None, launch.environment)

    def _folders(self, parent: str) -> Iterator[str]:
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{re.sub(r'[^A-Za-z0-9_.+-]+', '_', self.name)[:80]}"
        first = os.path.abspath(os.path.join(parent, name))
        return itertools.chain([first], (f"{first}-{number}" for number in itertools.count(2)))

    def _check_programs(self) -> None:
        script = self.program.script
        # A job gets this PATH and these files, unless its setup lines change them.
        has_setup = self.cluster and self.cluster.setup
        messages = []
        if self.cluster and not shutil.which("sbatch"):
            advice = "run this on a login node of the cluster, or add --dry-run to see the script"
            messages.append(f"sbatch is not on PATH; {advice}")
        if not shutil.which("torchrun") and not has_setup:
            messages.append("torchrun is not on PATH; install PyTorch or activate its environment")
        if self.program.is_script and re.fullmatch(r"python[\d.]*|torchrun", os.path.basename(script)):
            messages.append(f"{printable(script)}: give the script itself after --; torchrun starts Python")
        elif self.program.is_script and not os.path.exists(script) and not has_setup:
            messages.append(f"{printable(script, 300)}: {not_found(script, [''])}")
        if messages:
            raise ConfigError(Problem(message, code="cannot-launch") for message in messages)


def _devices(config: Any) -> int:
    devices = devices_of(config)
    if devices is None or devices < 1:
        message = f"launch needs {type(config).__name__} to have a `devices` property that is a positive whole number"
        raise refusal("cannot-launch", message)
    return devices


def _claim(folder: str) -> bool:
    try:
        os.mkdir(folder)
    except FileExistsError:
        return False
    except OSError as error:
        raise cannot_write(folder, error) from None
    return True
