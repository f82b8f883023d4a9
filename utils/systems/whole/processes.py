"""How many processes a launcher starts and where, and whether that agrees with the machines."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...problems import Problem, printable, problem_at
from ...rules.rule import DoubtfulError, UnknownError
from ...sources.nodes import Argument, Unknown
from ..tables.view import View
from .commands import Command
from .facts import Fact, counted_by, disagreement, fact_in, times
from .machines import Machines
from .parts import Part

_CODE = "processes-differ"


class Launcher(NamedTuple):
    """`name` is empty where the program runs by itself. One that `spreads` reaches the other nodes without srun."""

    name: str
    nodes: Fact
    each: Fact  # The processes of one node.
    total: Fact
    rank: Fact | None = None  # Of its node, where the nodes do not agree on theirs by themselves.
    spreads: bool = False


def launcher_of(command: Command, machines: Machines, accelerate: Part | None, *, is_llamafactory: bool) -> Launcher:
    options = command.options
    every_gpu = machines.gpus or Fact(
        None, f"{command.origin} starts a process for each GPU, and no line says how many there are"
    )
    if accelerate:
        return _accelerate(accelerate, every_gpu, command)
    if options.launcher == "deepspeed":
        return _deepspeed(command, every_gpu)
    if options.launcher:
        return _torchrun(command, every_gpu)
    if is_llamafactory:
        variables = {name: counted_by(name, word, least=0) for name, word in command.environment.items()}
        nodes, each = variables.get("NNODES", Fact(1, "one node")), variables.get("NPROC_PER_NODE", every_gpu)
        return Launcher(
            "llamafactory-cli",
            nodes,
            each,
            times(nodes, each),
            None if "RDZV_ID" in variables else variables.get("NODE_RANK"),
        )
    total = (
        Fact(None, options.more.reason) if options.more else machines.copies or Fact(1, "one process", command.origin)
    )
    return Launcher("", Fact(None, ""), Fact(machines.copies_a_node, str(total), total.origin), total)


def _count(command: Command, name: str, default: Fact) -> Fact:
    options = command.options
    if name in options.given:
        return counted_by(options.written(name), options.given[name], least=0 if name == "node_rank" else 1)
    return Fact(None, options.more.reason) if options.more else default


def _torchrun(command: Command, every_gpu: Fact) -> Launcher:
    given = command.options.given
    alone = (
        every_gpu
        if command.program.name == "trl"
        else Fact(1, "torchrun's one process without --nproc-per-node", command.origin)
    )
    each = _count(command, "nproc_per_node", alone)
    if "nproc_per_node" in given and given["nproc_per_node"].text in ("gpu", "auto"):
        each = every_gpu
    nodes = _count(command, "nnodes", Fact(1, "torchrun's one node without --nnodes"))
    is_static = "standalone" not in given and ("rdzv_backend" not in given or given["rdzv_backend"].text == "static")
    is_axolotls = command.program.name == "axolotl" and "rdzv_endpoint" in given
    rank = _count(command, "node_rank", Fact(0, "its rank of 0 without --node-rank", command.origin))
    return Launcher("torchrun", nodes, each, times(nodes, each), rank if is_static and not is_axolotls else None)


def _deepspeed(command: Command, every_gpu: Fact) -> Launcher:
    given = command.options.given
    unsaid = Fact(None, f"the hosts of {command.origin} are in a hostfile")
    nodes = _count(command, "num_nodes", unsaid if "hostfile" in given else Fact(1, "one node"))
    each = _count(command, "num_gpus", unsaid if "hostfile" in given or "exclude" in given else every_gpu)
    if "include" in given:
        word = given["include"]
        slots = [len(host.partition(":")[2].split(",")) for host in word.text.split("@") if ":" in host]
        each = nodes = Fact(None, word.reason if isinstance(word, Unknown) else unsaid.said)
        if not isinstance(word, Unknown) and len(slots) == word.text.count("@") + 1 and len(set(slots)) == 1:
            each = Fact(slots[0], f"the GPUs of --include ({slots[0]}, {word.origin})", word.origin)
            nodes = Fact(len(slots), f"the hosts of --include ({len(slots)})")
    return Launcher("deepspeed", nodes, each, times(nodes, each), spreads="no_ssh" not in given)


def _accelerate(part: Part, every_gpu: Fact, command: Command) -> Launcher:
    view, options = part.view, command.options

    def read(name: str) -> Fact:
        if name in options.given and (view is None or isinstance(options.given[name], Unknown)):
            return counted_by(f"--{name}", options.given[name], least=0)
        if view is None or (options.more and name not in options.given):
            return Fact(None, options.more.reason if options.more else part.why_not)
        return _known(view, name)

    nodes, total = read("num_machines"), read("num_processes")
    if view and _known(view, "distributed_type").value == "NO":
        total = Fact(
            1, f"the one process of {fact_in(view, 'distributed_type')}", fact_in(view, "distributed_type").origin
        )
    elif total.value == -1:
        total = (
            times(nodes, every_gpu)
            if not part.name
            else Fact(None, f"{part.name} does not say how many processes there are")
        )
    each = Fact(None, total.said)
    if total.value and nodes.value:
        said = total.said if nodes.value == 1 else f"{total} / {nodes}"
        each = Fact(total.value // nodes.value, said, total.origin)
    spreads = False
    if view and nodes.value != 1 and _known(view, "distributed_type").value == "DEEPSPEED":
        spreads = _known(view, "deepspeed_config.deepspeed_multinode_launcher").value not in ("standard", "nossh")
    is_static = view is not None and _known(view, "rdzv_backend").value == "static"
    return Launcher("accelerate", nodes, each, total, read("machine_rank") if is_static else None, spreads)


def _known(view: View, name: str) -> Fact:
    try:
        return fact_in(view, name)
    except (UnknownError, DoubtfulError) as error:
        return Fact(None, str(error) if isinstance(error, UnknownError) else f"{name} has a problem")


def bad_counts(command: Command) -> Iterator[Problem]:
    patterns = {
        "nproc_per_node": r"[1-9]\d*|auto|gpu|cpu|xpu|npu",
        "nnodes": r"[1-9]\d*(:\d+)?",
        "num_gpus": r"-?\d+",
        "num_nodes": r"-?\d+",
        "node_rank": r"-?\d+",
    }
    for name, pattern in patterns.items():
        word: Argument | None = command.options.given.get(name)
        if word and not isinstance(word, Unknown) and not re.fullmatch(pattern, word.text):
            message = (
                f'{command.options.launcher} cannot use "{printable(word.text)}" for {command.options.written(name)}'
            )
            yield problem_at("invalid-value", word.origin, (), message)


def disagreements(launcher: Launcher, machines: Machines, command: Command, *, is_alone: bool) -> Iterator[Problem]:
    """`is_alone`: the script starts no other job that could use what this one leaves idle."""
    if launcher.name and launcher.nodes.value:
        found = list(_about_nodes(launcher, machines, is_alone=is_alone))
        yield from found or _about_ranks(launcher, machines, command)
    each, gpus = launcher.each, machines.gpus
    if not (each.value and gpus and gpus.value):
        return
    if each.value > gpus.value:
        yield disagreement(_CODE, f"a node runs {each} processes, more than {gpus}", each, gpus)
    elif each.value < gpus.value and is_alone and launcher.name and "CUDA" not in gpus.said:
        message = f"a node runs {each} processes, and so leaves idle some of {gpus}"
        yield disagreement(_CODE, message, each, gpus, is_warning=True)


def _about_nodes(launcher: Launcher, machines: Machines, *, is_alone: bool) -> Iterator[Problem]:
    wanted, given, copies = launcher.nodes, machines.nodes, machines.copies
    if copies and copies.value and not machines.picks_nodes and (copies.value > 1 or not launcher.spreads):
        if (machines.copies_a_node or 1) > 1 and copies.value != wanted.value:
            message = (
                f"{launcher.name} is started {copies} times, and is to run once on each node; write --ntasks-per-node=1"
            )
            yield disagreement(_CODE, message, copies, wanted)
        elif launcher.spreads:
            message = f"{launcher.name} reaches the other nodes by itself, and is started on each of {copies}"
            yield disagreement(_CODE, message, copies, is_warning=True)
        elif copies.value != wanted.value:
            yield disagreement(_CODE, f"{wanted} must equal {copies}", wanted, copies)
    elif given and given.value:
        if wanted.value > given.value or (wanted.value < given.value and is_alone and copies is None):
            yield disagreement(_CODE, f"{wanted} must equal {given}", wanted, given)
        elif wanted.value > 1 and copies is None and not launcher.spreads and is_alone:
            message = f"{launcher.name} waits for {wanted}, and only the first runs this script; start it with srun"
            yield disagreement(_CODE, message, wanted, given)


def _about_ranks(launcher: Launcher, machines: Machines, command: Command) -> Iterator[Problem]:
    nodes, rank, copies = launcher.nodes, launcher.rank, machines.copies
    if nodes.value > 1 and "standalone" in command.options.given:
        yield disagreement(_CODE, f"--standalone is for one node, and there are {nodes}", nodes)
    if rank is None or rank.value is None:
        return
    if rank.value >= nodes.value and launcher.name != "accelerate":  # Its own rules say so.
        yield disagreement(_CODE, f"{rank} must be below {nodes}", rank, nodes)
    elif nodes.value > 1 and copies and (copies.value or 0) > 1 and not launcher.spreads:
        advice = "$SLURM_NODEID has to be expanded on each node, inside srun bash -c '...'"
        yield disagreement(_CODE, f"all of {nodes} get {rank}; {advice}", rank, nodes)
