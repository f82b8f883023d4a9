"""The sbatch script of a launch: one torchrun on each node, which meet at the first."""

from __future__ import annotations

import argparse
import os
import re
import shlex

from ..planning.layouts import nodes
from ..problems import ConfigError, Origin, Problem, printable

_PASSED = ("partition", "time", "account")
# What the device count decides.
_RESERVED = re.compile(r"-[Nn]|--(nodes|ntasks|ntasks-per-node)(=|$)")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--slurm", action="store_true", help="Write an sbatch script and submit it.")
    for name in _PASSED:
        parser.add_argument(f"--{name}", metavar=name.upper(), help=f"sbatch's --{name}.")
    parser.add_argument(
        "--sbatch",
        action="append",
        metavar="OPTION",
        help="One more sbatch option, as in --sbatch=--cpus-per-task=64. Repeat it for more.",
    )
    parser.add_argument(
        "--setup",
        action="append",
        metavar="LINE",
        help="A shell line to run first in the job, such as 'module load cuda'.",
    )
    parser.add_argument("--no-gpus", action="store_true", help="Do not ask Slurm for GPUs.")


def options_given(options: argparse.Namespace) -> list[str]:
    return [
        f"--{name.replace('_', '-')}" for name in (*_PASSED, "sbatch", "setup", "no_gpus") if getattr(options, name)
    ]


def script(options: argparse.Namespace, name: str, folder: str, devices: int, worker: list[str]) -> str:
    per_node = options.devices_per_node or 8
    count = nodes(devices, per_node)
    if devices % count:
        message = f"{devices} devices do not divide evenly over {count} nodes of {per_node}"
        raise ConfigError(Problem(message, origin=Origin("--devices-per-node")))
    further = [_further(option) for option in options.sbatch or ()]
    asks_for_gpus = options.no_gpus or any(re.match(r"--gres|--gpus|-G", option) for option in further)
    directives = [
        _directive("--job-name", name, "--job-name"),
        f"--nodes={count}",
        "--ntasks-per-node=1",
        *[f"--gpus-per-node={devices // count}"] * (not asks_for_gpus),
        _directive("--output", os.path.join(folder.replace("%", "%%"), "slurm-%j.out"), "--output"),
        *(
            _directive(f"--{key}", getattr(options, key), f"--{key}")
            for key in _PASSED
            if getattr(options, key) is not None
        ),
        *further,
    ]
    torchrun = [
        f"srun --kill-on-bad-exit=1 torchrun --nnodes={count} --nproc-per-node={devices // count}",
        '--rdzv-backend=c10d --rdzv-id="$SLURM_JOB_ID" --rdzv-endpoint="$head:$port"',
        shlex.join(worker),
    ]
    lines = [
        "#!/bin/bash",
        *(f"#SBATCH {directive}" for directive in directives),
        "set -e",
        f"cd {shlex.quote(os.getcwd())}",
        *(options.setup or ()),
        'head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)',
        "port=$((20000 + SLURM_JOB_ID % 10000))",
        "# srun of Slurm 22.05 does not inherit --cpus-per-task from sbatch.",
        'if [ -n "$SLURM_CPUS_PER_TASK" ]; then export SRUN_CPUS_PER_TASK="$SLURM_CPUS_PER_TASK"; fi',
        " \\\n  ".join(torchrun),
    ]
    return "\n".join(lines) + "\n"


def _further(option: str) -> str:
    """`--qos=high`, `--qos high` or `qos=high` as one directive."""
    match = re.fullmatch(r"(-*)([A-Za-z][\w-]*)(?:[= ](.*))?", option, re.DOTALL)
    if not match:
        raise ConfigError(Problem(f'"{printable(option)}" is not an sbatch option', origin=Origin("--sbatch")))
    name = (match[1] or "--") + match[2]
    if _RESERVED.match(name):
        raise ConfigError(
            Problem(f"{name} follows from the config's devices; use --devices-per-node", origin=Origin("--sbatch"))
        )
    return name if match[3] is None else _directive(name, match[3], "--sbatch")


def _directive(name: str, value: str, given_as: str) -> str:
    """sbatch reads quotes as a shell does, but a backslash in its own way, and a line break not at all."""
    if not value.isprintable() or "\\" in value:
        message = f'"{printable(value)}" cannot stand in an #SBATCH line: it has a control character or a backslash'
        raise ConfigError(Problem(message, origin=Origin(given_as)))
    return f"{name}{'=' if name.startswith('--') else ' '}{shlex.quote(value)}"
