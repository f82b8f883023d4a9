"""Validate a config, save it in a new run folder, and start the job with torchrun: one process for each device."""

from __future__ import annotations

import argparse
import itertools
import os
import re
import shlex
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from typing import Any, NoReturn

from ..launch import slurm
from ..launch.world_size import devices_of
from ..output.write import cannot_write, make_folder, write_file
from ..problems import ConfigError, Origin, Problem, printable
from ..sources.environment import COMMAND_PREFIX
from ..sources.locate import not_found
from .arguments import positive
from .request import Request
from .show import with_computed_values

USAGE = "[--slurm] [--dry-run] [--config FILE]...\n[--FIELD VALUE]... -- SCRIPT [ARGUMENT]..."


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--dry-run", action="store_true", help="Print the command or the sbatch script. Nothing is saved or started."
    )
    parser.add_argument(
        "--output", default="runs", metavar="DIR", help="Where the run folder is made. The default is runs."
    )
    parser.add_argument(
        "--job-name", metavar="NAME", help="For the run folder and for Slurm. The default is the script's name."
    )
    parser.add_argument("--devices-per-node", type=positive, metavar="N", help="For Slurm the default is 8.")
    slurm.add_options(parser)


def run(request: Request) -> int:
    options = request.options
    at = request.words.index("--") if "--" in request.words else len(request.words)
    request.words, program = request.words[:at], request.words[at + 1 :]
    if not program:
        raise ConfigError("launch needs a script after --, as in: launch --config base.yaml -- train.py")
    config = request.resolve().config
    flag, devices = _config_flag(config), _devices(config)
    text = with_computed_values(config, "yaml")
    script = program[1] if program[0] == "-m" and len(program) > 1 else program[0]
    name = options.job_name or os.path.splitext(os.path.basename(script))[0] or "run"
    folders = _folder_names(options.output, name)

    def commands(folder: str) -> tuple[list[str], str | None]:
        """What is run, and the sbatch script if there is one."""
        worker = _with_config(program, flag, os.path.join(folder, "config.yaml"))
        if not options.slurm:
            return ["torchrun", "--standalone", "--nnodes=1", f"--nproc-per-node={devices}", *worker], None
        return ["sbatch", os.path.join(folder, "job.sbatch")], slurm.script(options, name, folder, devices, worker)

    _check_options(options, devices)
    command, batch_script = commands(folder := next(folders))
    if options.dry_run:
        print(batch_script or shlex.join(command) + "\n", end="")
        return 0
    _check_programs(options, program)
    make_folder(options.output)
    while not _claim(folder):
        command, batch_script = commands(folder := next(folders))
    write_file(os.path.join(folder, "config.yaml"), text)
    write_file(
        os.path.join(folder, "command.sh"), f"#!/bin/sh\ncd {shlex.quote(os.getcwd())} && exec {shlex.join(command)}\n"
    )
    if batch_script:
        write_file(command[-1], batch_script)
    print(f"run folder: {printable(folder, 1000)}", file=sys.stderr)
    return _become(command)


def _config_flag(config: Any) -> str:
    flag = getattr(config, "_config_flag", "--config")
    if flag is None:
        raise ConfigError(
            "torchrun does not start T5X, which runs on JAX; give the output of --format gin to its --gin_file"
        )
    return str(flag)


def _devices(config: Any) -> int:
    devices = devices_of(config)
    if devices is None or devices < 1:
        raise ConfigError(
            f"launch needs {type(config).__name__} to have a `devices` property that is a positive whole number"
        )
    return devices


def _check_options(options: argparse.Namespace, devices: int) -> None:
    if options.slurm:
        return
    if given := slurm.options_given(options):
        raise ConfigError(Problem("needs --slurm", origin=Origin(given[0])))
    if options.devices_per_node and devices > options.devices_per_node:
        raise ConfigError(f"{devices} devices do not fit on one node of {options.devices_per_node}; add --slurm")


def _check_programs(options: argparse.Namespace, program: list[str]) -> None:
    problems = []
    if options.slurm and not shutil.which("sbatch"):
        problems.append(
            "sbatch is not on PATH; run this on a login node of the cluster, or add --dry-run to see the script"
        )
    # A job gets this PATH, unless its --setup lines change it.
    if not shutil.which("torchrun") and not options.setup:
        problems.append("torchrun is not on PATH; install PyTorch or activate its environment")
    if re.fullmatch(r"python[\d.]*|torchrun", os.path.basename(program[0])):
        problems.append(f"{printable(program[0])}: give the script itself after --; torchrun starts Python")
    elif not program[0].startswith("-") and not os.path.exists(program[0]) and not options.setup:
        problems.append(f"{printable(program[0], 300)}: {not_found(program[0], [''])}")
    if problems:
        raise ConfigError(map(Problem, problems))


def _with_config(program: list[str], flag: str, path: str) -> list[str]:
    """The script's arguments, with the config after its positional ones."""
    at = program.index("--") if "--" in program else len(program)
    words = [*program[:at], flag, path, *program[at:]]
    # torchrun reads `$$` and `$local_rank` in a script's arguments as a template, in which `$$` stands for `$`.
    return [
        words[0],
        *(word.replace("$", "$$") if re.search(r"\$(\$|\{?local_rank)", word) else word for word in words[1:]),
    ]


def _folder_names(parent: str, name: str) -> Iterator[str]:
    base = f"{time.strftime('%Y%m%d-%H%M%S')}-{re.sub(r'[^A-Za-z0-9_.+-]+', '_', name)[:80]}"
    return (os.path.abspath(os.path.join(parent, base + f"-{n}" * (n > 1))) for n in itertools.count(1))


def _claim(folder: str) -> bool:
    try:
        os.mkdir(folder)
    except FileExistsError:
        return False
    except OSError as error:
        raise cannot_write(folder, error) from None
    return True


def _become(command: list[str]) -> NoReturn:
    """Replace this process, so that signals and the exit status need no forwarding."""
    # The saved file has the variables' values. A script that read them again could undo a flag.
    environment = {name: value for name, value in os.environ.items() if not name.startswith(COMMAND_PREFIX)}
    sys.stdout.flush()
    sys.stderr.flush()
    for name in ("SIGPIPE", "SIGXFSZ"):  # Python ignores these, and the program would inherit that.
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        raise ConfigError(f"{command[0]} could not be started: {error.strerror}") from None
