"""Validate a config, save it in a new run folder, and start the job with torchrun or its framework's own launcher.

With --slurm, a sweep's folder becomes one job array. A shell script is checked, and then run or submitted as it is.
"""

from __future__ import annotations

import os
import re
import signal
import sys
from types import SimpleNamespace
from typing import NoReturn

from ..checking.linter import Linter
from ..checking.report import not_checked_lines
from ..launch.command import Task
from ..launch.program import NEEDS_A_SCRIPT
from ..launch.run import Run, Start
from ..launch.slurm import Slurm, options_for_sbatch
from ..output.basis import basis_of
from ..problems import ConfigError, Origin, printable, refusal
from ..schema.secret_names import masked_command
from ..sources.command_line import Option
from ..sources.environment import COMMAND_PREFIX
from ..sources.files import is_script
from ..systems.registry import config_suffixes
from .arguments import positive
from .output import note, report
from .request import Request

USAGE = "[--slurm] [--dry-run] [--config FILE]...\n[--FIELD VALUE]... [-- SCRIPT [ARGUMENT]...]"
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
    Option("files", "The same as --config.", "FILE", repeats=True),
    Option("--dry-run", "Print the command or the sbatch script. Nothing is saved or started."),
    Option("--output", "Where the run folder is made. The default is runs.", "DIR", default="runs"),
    Option("--job-name", "For the run folder and for Slurm. The default is the program's name.", "NAME"),
    Option("--devices-per-node", "For Slurm the default is 8.", "N", convert=positive),
    Option("--slurm", "Write an sbatch script and submit it."),
    *_FOR_SLURM,
]


def run(request: Request) -> int:
    options = request.options
    words, request.line.tail = request.line.tail[1:], []
    if any(name.endswith(".py") for name in options.files):
        raise refusal("usage", NEEDS_A_SCRIPT)
    request.names += options.files
    last = request.names[-1] if request.names else ""
    if any(map(is_script, request.names)):
        return _run_script(request, words)
    is_sweep = os.path.isdir(last) and not os.path.isfile(os.path.join(last, "config.json"))
    job = Run(_points(request) if is_sweep else [_task(request)], words, options.job_name, _slurm(options))
    note(*basis_of(job.tasks[0].config, ["devices"], job.tasks[0].system.assumed).notes())
    if job.first.note:
        note(job.first.note)
    if not options.slurm:
        _check_local_options(options, job.devices)
    if options.dry_run:
        start = job.preview(options.output)
        print(masked_command(start.batch_script or start.line() + "\n"), end="")
        return 0
    start = job.prepare(options.output)
    print(f"run folder: {printable(start.folder, 1000)}", file=sys.stderr)
    report(warning for path, dump in start.files.items() for warning in dump.warnings(path))
    return _become(start, "".join(dump.text for dump in start.files.values()))


def _task(request: Request, point: str = "") -> Task:
    loader = request.loader()
    return Task(loader.system, request.resolve(loader, enforces=True).config, point)


def _points(request: Request) -> list[Task]:
    """Each file of the folder is laid over the other files, and under the flags."""
    *under, folder = request.names
    if not request.options.slurm:
        raise refusal("usage", "a folder of configs is launched as a job array; add --slurm", Origin(folder))
    names = sorted(name for name in os.listdir(folder) if name.lower().endswith(config_suffixes()) and name[0] != ".")
    if not names:
        raise refusal("usage", "has no config files", Origin(folder))
    tasks, problems = [], []
    stems = [os.path.splitext(name)[0] for name in names]
    for name, stem in zip(names, stems, strict=True):
        request.names = [*under, os.path.join(folder, name)]
        try:
            tasks.append(_task(request, stem if stems.count(stem) == 1 else name))
        except ConfigError as error:
            problems += [*error.warnings, *error.problems]
    if problems:
        raise ConfigError(dict.fromkeys(problems))
    if key := getattr(tasks[0].system, "output_key", ""):
        note(f"each run's {key} gets a folder of its own name inside the one that it names")
    return tasks


def _run_script(request: Request, words: list[str]) -> int:
    """It starts its own processes, from its own values."""
    options, (name, *others) = request.options, request.names
    if others or request.line.other_words or options.setup or options.devices_per_node or options.job:
        raise refusal(
            "usage", "a script is started as it is, so it takes no other files, field flags or layout", Origin(name)
        )
    checked = Linter(request.workspace).check(name)
    if checked.skipped:
        raise refusal("cannot-launch", checked.skipped, Origin(name))
    note(*not_checked_lines([checked]))
    problems = [problem for verdict in checked.verdicts for problem in verdict.problems]
    if not checked.passed:
        raise ConfigError(problems)
    report(problems)
    path, cluster = request.workspace.files.locate(name)[0], _slurm(options)
    if cluster is None:
        _check_local_options(options, 0)
        if re.search(r"(?m)^#SBATCH", request.workspace.files.text(path, name)):
            raise refusal("usage", "has #SBATCH lines; add --slurm to submit it", Origin(name))
    named = [f"--job-name={options.job_name}"] if options.job_name else []
    command = ["sbatch", *named, *options_for_sbatch(cluster)] if cluster else ["bash"]
    start = Start("", [*command, os.path.join(".", path) if path.startswith("-") else path, *words], None)
    if options.dry_run:
        print(masked_command(start.line()))
        return 0
    return _become(start, None)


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


def _become(start: Start, saved: str | None) -> NoReturn:
    """Replace this process, so that signals and the exit status need no forwarding."""
    # The saved file has the variables' values, except for secrets. A script that read them again could undo a flag.
    ours = [] if saved is None else [name for name in os.environ if name.startswith(COMMAND_PREFIX)]
    spent = [name for name in ours if f"${{env:{name}}}" not in (saved or "")]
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
