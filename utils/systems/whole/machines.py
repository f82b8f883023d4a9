"""What a command has to run on: Slurm's nodes and GPUs, and the copies of it that srun or mpirun starts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ...jobs.shell import slurm
from ...sources.nodes import Argument, Unknown
from .commands import Command
from .facts import Fact, counted_by, fact, times


class Machines(NamedTuple):
    """Each is None where nothing speaks of it. `nodes` and `gpus`, of one node, are what the job has been given."""

    nodes: Fact | None
    gpus: Fact | None
    copies: Fact | None
    copies_a_node: int | None
    picks_nodes: bool  # srun is told to use only some, as in a loop over the nodes.


def machines_of(command: Command, directives: Mapping[str, Argument]) -> Machines:
    job, step = slurm.with_implied(directives), command.srun or {}
    nodes = _option(job, "nodes", "#SBATCH")
    if nodes and "nodes" not in directives and "ntasks" not in directives:
        nodes = Fact(1, "the one node that sbatch gives without --nodes", nodes.origin)
    used = _option(step, "nodes", "srun") or nodes
    copies = _copies(command, job, used)
    each = max(copies.value // used.value, 1) if copies and copies.value and used and used.value else None
    gpus = _visible(command) or _gpus(step, "srun", used, each) or _gpus(job, "#SBATCH", nodes, each)
    picks_nodes = "nodelist" in step or "relative" in step
    if copies and nodes and not step.keys().isdisjoint(("nodes", "ntasks")):
        picks_nodes = picks_nodes or (copies.value or 0) < (nodes.value or 0)
    return Machines(nodes or used, gpus, copies, each, picks_nodes)


def _option(options: Mapping[str, Argument], name: str, whose: str) -> Fact | None:
    return counted_by(f"{whose} --{name}", options[name]) if name in options else None


def _copies(command: Command, job: Mapping[str, Argument], nodes: Fact | None) -> Fact | None:
    if command.mpirun is not None:
        counts = (counted_by(f"mpirun {name}", word) for name, word in command.mpirun.items())
        return next(counts, Fact(None, f"mpirun at {command.origin} is not told how many processes to start"))
    if command.srun is None:
        return None
    step = command.srun
    if tasks := _option(step, "ntasks", "srun"):
        return tasks
    each = _option(step, "ntasks-per-node", "srun") or _option(job, "ntasks-per-node", "#SBATCH")
    if not each and "nodes" not in step and (tasks := _option(job, "ntasks", "#SBATCH")):
        return tasks
    if nodes is None or "ntasks-per-gpu" in {**job, **step} or {"gpus", "gpus-per-task"} <= {*job, *step}:
        return Fact(None, f"no line says how many tasks srun starts at {command.origin}")
    return times(nodes, each) if each else nodes


def _visible(command: Command) -> Fact | None:
    listed = command.environment.get("CUDA_VISIBLE_DEVICES")
    if isinstance(listed, Unknown):
        return Fact(None, listed.reason)
    if listed is None or listed.text in ("", "-1"):
        return None
    number = len(listed.text.rstrip(",").split(","))
    return Fact(number, f"the GPUs of CUDA_VISIBLE_DEVICES ({number}, {listed.origin})", listed.origin)


def _gpus(options: Mapping[str, Argument], whose: str, nodes: Fact | None, tasks: int | None) -> Fact | None:
    name, number = slurm.gpus_of_a_node(options) or ("", None)
    if not name and "gpus-per-task" in options:
        name, number = (
            "gpus-per-task",
            (slurm.count_in(options["gpus-per-task"]) or 0)
            * (tasks or slurm.count_in(options.get("ntasks-per-node")) or 1),
        )
    elif not name and "gpus" in options and nodes and nodes.value:
        name, total = "gpus", slurm.count_in(options["gpus"]) or 0
        number = None if total % nodes.value else total // nodes.value
    if not name:
        return None
    if not number:
        return Fact(None, f"{whose} --{name} at {options[name].origin} does not say how many GPUs a node has")
    return fact(f"a node's GPUs by {whose} --{name}", number, options[name].origin)
