"""A run of one config or of a sweep: its folder, its saved files, and the command that starts it."""

from __future__ import annotations

import itertools
import os
import re
import shlex
import shutil
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..output.contents import Dump
from ..output.write import cannot_write, make_folder, write_file
from ..problems import ConfigError, counted, printable, problem_at, refusal
from ..schema.secret_names import masked_command
from ..sources.locate import not_found
from . import slurm
from .command import Task


class Start(NamedTuple):
    folder: str
    command: list[str]
    batch_script: str | None
    environment: Mapping[str, str] = {}
    files: Mapping[str, Dump] = {}  # By their paths.

    def line(self, prefix: str = "") -> str:
        """The command as a shell takes it."""
        variables = "".join(f"{name}={shlex.quote(value)} " for name, value in self.environment.items())
        return variables + prefix + shlex.join(self.command)


class Run:
    """Without `cluster`, it runs on this machine. A sweep's tasks are one job array, each in a folder of its own."""

    def __init__(
        self, tasks: Sequence[Task], words: Sequence[str], name: str | None, cluster: slurm.Slurm | None
    ) -> None:
        tasks[0].system.command("")  # A system that cannot be started says so first.
        self.tasks = tasks
        self.words = words
        self.cluster = cluster
        self.devices = tasks[0].devices
        self.nodes = tasks[0].nodes(cluster.devices_per_node if cluster else None)
        for task in tasks[1:]:
            if task.nodes(cluster.devices_per_node if cluster else None) != self.nodes:
                sizes = f"{tasks[0].point} has {counted(self.devices, 'device')}, and {task.point} has {task.devices}"
                raise refusal("cannot-launch", f"the jobs of an array all get the same nodes, but {sizes}")
        self.python = "python" if cluster and cluster.setup else sys.executable  # Those lines may activate another.
        self.first = tasks[0].command("", words, self.nodes, self.python)
        self.name = name or (self.first.program.name if self.first.program else tasks[0].system.name) or "run"

    def preview(self, parent: str) -> Start:
        """What would be started. Nothing is written."""
        return self.start_in(next(self._folders(parent)))

    def prepare(self, parent: str) -> Start:
        """Make a new folder, with the configs and the command in it."""
        self.preview(parent)  # Its refusals come before anything is made.
        self.check_programs()
        make_folder(parent)
        start = self.start_in(next(folder for folder in self._folders(parent) if _claim(folder)))
        save_files(start)
        return start

    def start_in(self, folder: str) -> Start:
        places = [os.path.join(folder, task.point) if task.point else folder for task in self.tasks]
        commands = [
            task.command(place, self.words, self.nodes, self.python)
            for task, place in zip(self.tasks, places, strict=True)
        ]
        saved = zip(places, commands, strict=True)
        files = {os.path.join(place, name): dump for place, command in saved for name, dump in command.files.items()}
        if self.cluster:
            script = slurm.script(
                self.cluster, self.name, folder, self.nodes, commands, is_array=bool(self.tasks[0].point)
            )
            return Start(folder, ["sbatch", os.path.join(folder, "job.sbatch")], script, files=files)
        (command,) = commands
        torchrun = ["torchrun", "--standalone", "--nnodes=1", f"--nproc-per-node={self.devices}"]
        return Start(
            places[0], [*(torchrun if command.is_worker else ()), *command.words], None, command.environment, files
        )

    def _folders(self, parent: str) -> Iterator[str]:
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{re.sub(r'[^A-Za-z0-9_.+-]+', '_', self.name)[:80]}"
        first = os.path.abspath(os.path.join(parent, name))
        return itertools.chain([first], (f"{first}-{number}" for number in itertools.count(2)))

    def check_programs(self) -> None:
        program, launcher = self.first.program, "torchrun" if self.first.is_worker else self.first.words[0]
        script = program.script if program and program.is_script else ""
        # A job gets this PATH and these files, unless its setup lines change them.
        has_setup = self.cluster and self.cluster.setup
        starter = "launch" if self.tasks[0].is_one_process else launcher
        messages = []
        if self.cluster and not shutil.which("sbatch"):
            advice = "run this on a login node of the cluster, or add --dry-run to see the script"
            messages.append(f"sbatch is not on PATH; {advice}")
        if not shutil.which(launcher) and not has_setup:
            package = "PyTorch" if self.first.is_worker else "it"
            messages.append(f"{launcher} is not on PATH; install {package} or activate its environment")
        if script and re.fullmatch(r"python[\d.]*|torchrun", os.path.basename(script)):
            messages.append(f"{printable(script)}: give the script itself after --; {starter} starts Python")
        elif script and not os.path.exists(script) and not has_setup:
            messages.append(f"{printable(script, 300)}: {not_found(script, [''])}")
        if messages:
            raise ConfigError(problem_at("cannot-launch", None, (), message) for message in messages)


def save_files(start: Start) -> None:
    """Write the configs, and the command that starts the run again."""
    for path, dump in start.files.items():
        make_folder(os.path.dirname(path))
        write_file(path, dump.text, is_private=bool(dump.exposed))
    again = f"#!/bin/sh\ncd {shlex.quote(os.getcwd())} && {start.line('exec ')}\n"
    _write_script(os.path.join(start.folder, "command.sh"), again)
    if start.batch_script:
        _write_script(start.command[-1], start.batch_script)


def _write_script(path: str, text: str) -> None:
    write_file(path, text, is_private=masked_command(text) != text)


def _claim(folder: str) -> bool:
    try:
        os.mkdir(folder)
    except FileExistsError:
        return False
    except OSError as error:
        raise cannot_write(folder, error) from None
    return True
