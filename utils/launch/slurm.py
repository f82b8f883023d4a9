"""The sbatch script of a launch: one torchrun on each node, which meet at the first."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..planning.layouts import nodes
from ..problems import ConfigError, Origin, printable, refusal

# What the device count decides.
_RESERVED = re.compile(r"-[Nn]|--(nodes|ntasks|ntasks-per-node)(=|$)")


class Slurm(NamedTuple):
    """What a job asks of Slurm."""

    devices_per_node: int
    named: Mapping[str, str]  # sbatch's options that `launch` has too, such as --time.
    further: Sequence[str]  # Any others, as the user wrote them.
    setup: Sequence[str]  # Shell lines.
    asks_for_gpus: bool


def script(slurm: Slurm, name: str, folder: str, devices: int, worker: list[str]) -> str:
    count = nodes(devices, slurm.devices_per_node)
    if devices % count:
        message = f"{devices} devices do not divide evenly over {count} nodes of {slurm.devices_per_node}"
        raise _refused(message, "--devices-per-node")
    further = [_further(option) for option in slurm.further]
    directives = [_directive("--job-name", name, "--job-name"), f"--nodes={count}", "--ntasks-per-node=1"]
    if slurm.asks_for_gpus and not any(re.match(r"--gres|--gpus|-G", option) for option in further):
        directives.append(f"--gpus-per-node={devices // count}")
    directives.append(_directive("--output", os.path.join(folder.replace("%", "%%"), "slurm-%j.out"), "--output"))
    directives += [_directive(option, value, option) for option, value in slurm.named.items()]
    directives += further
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
        *slurm.setup,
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
        raise _refused(f'"{printable(option)}" is not an sbatch option', "--sbatch")
    name = (match[1] or "--") + match[2]
    if _RESERVED.match(name):
        raise _refused(f"{name} follows from the config's devices; use --devices-per-node", "--sbatch")
    if match[3] is None:
        return name
    return _directive(name, match[3], "--sbatch")


def _directive(name: str, value: str, given_as: str) -> str:
    """sbatch reads quotes as a shell does, but a backslash in its own way, and a line break not at all."""
    if not value.isprintable() or "\\" in value:
        message = f'"{printable(value)}" cannot stand in an #SBATCH line: it has a control character or a backslash'
        raise _refused(message, given_as)
    return f"{name}{'=' if name.startswith('--') else ' '}{shlex.quote(value)}"


def _refused(message: str, option: str) -> ConfigError:
    return refusal("cannot-launch", message, Origin(option))
