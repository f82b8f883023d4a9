"""Validate a config, save it in a new run folder, and start the job with torchrun: one process for each device."""

from __future__ import annotations

import os
import signal
import sys
from types import SimpleNamespace
from typing import NoReturn

from ..launch.program import program_of
from ..launch.run import Run, Start
from ..launch.slurm import Slurm
from ..output.basis import basis_of
from ..problems import Origin, printable, refusal
from ..sources.command_line import Option
from ..sources.environment import COMMAND_PREFIX
from .arguments import positive
from .output import note, report
from .request import Request

USAGE = "[--slurm] [--dry-run] [--config FILE]...\n[--FIELD VALUE]... -- SCRIPT [ARGUMENT]..."
_PASSED = [Option(f"--{name}", f"sbatch's --{name}.", name.upper()) for name in ("partition", "time", "account")]
_FOR_SLURM = [
    *_PASSED,
    Option(
        "--sbatch",
        "One more sbatch option, as in --sbatch=--cpus-per-task=64. Repeat it for more.",
        "OPTION",
        repeats=True,
        takes_options=True,
    ),
    Option("--setup", "A shell line to run first in the job, such as 'module load cuda'.", "LINE", repeats=True),
    Option("--no-gpus", "Do not ask Slurm for GPUs."),
]
OPTIONS = [
    Option("--dry-run", "Print the command or the sbatch script. Nothing is saved or started."),
    Option("--output", "Where the run folder is made. The default is runs.", "DIR", default="runs"),
    Option("--job-name", "For the run folder and for Slurm. The default is the script's name.", "NAME"),
    Option("--devices-per-node", "For Slurm the default is 8.", "N", convert=positive),
    Option("--slurm", "Write an sbatch script and submit it."),
    *_FOR_SLURM,
]


def run(request: Request) -> int:
    options = request.options
    program, request.line.tail = program_of(request.line.tail[1:]), []
    system, stack = request.stack()
    config = request.resolve(system, stack, enforces=True).config
    job = Run(system, config, program, options.job_name, _slurm(options))
    note(*basis_of(config, ["devices"], system.assumed).notes())
    if job.note:
        note(job.note)
    if not options.slurm:
        _check_local_options(options, job.devices)
    if options.dry_run:
        start = job.preview(options.output)
        print(start.batch_script or start.line() + "\n", end="")
        return 0
    start = job.prepare(options.output)
    print(f"run folder: {printable(start.folder, 1000)}", file=sys.stderr)
    report(job.dump.warnings(os.path.join(start.folder, job.file_name)))
    return _become(start, job.dump.text)


def _slurm(options: SimpleNamespace) -> Slurm | None:
    if not options.slurm:
        return None
    values = {option.name: getattr(options, option.key) for option in _PASSED}
    named = {name: value for name, value in values.items() if value is not None}
    return Slurm(options.devices_per_node or 8, named, options.sbatch, options.setup, not options.no_gpus)


def _check_local_options(options: SimpleNamespace, devices: int) -> None:
    for option in _FOR_SLURM:
        if getattr(options, option.key):
            raise refusal("usage", "needs --slurm", Origin(option.name))
    if options.devices_per_node and devices > options.devices_per_node:
        message = f"{devices} devices do not fit on one node of {options.devices_per_node}; add --slurm"
        raise refusal("cannot-launch", message)


def _become(start: Start, saved: str) -> NoReturn:
    """Replace this process, so that signals and the exit status need no forwarding."""
    # The saved file has the variables' values, except for secrets. A script that read them again could undo a flag.
    spent = [name for name in os.environ if name.startswith(COMMAND_PREFIX) and f"${{env:{name}}}" not in saved]
    environment = {name: value for name, value in os.environ.items() if name not in spent}
    environment |= start.environment
    command = start.command
    sys.stdout.flush()
    sys.stderr.flush()
    for name in ("SIGPIPE", "SIGXFSZ"):  # Python ignores these, and the program would inherit that.
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        raise refusal("cannot-launch", f"{command[0]} could not be started: {error.strerror}") from None
