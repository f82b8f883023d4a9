"""DeepSpeed's launcher, and the flags by which any program is given a DeepSpeed file."""

from __future__ import annotations

import os

from ...rules.facts import Fact, times
from ...sources.nodes import Argument, Unknown
from ..commands import Commands
from ..launchers import Launcher, LauncherSpec, Processes, Surroundings


class _DeepSpeedLauncher(LauncherSpec):
    name = "deepspeed"
    words = ("deepspeed",)
    modules = ("deepspeed.launcher.runner",)
    table_path = os.path.join(os.path.dirname(__file__), "launcher.keys")
    patterns = dict.fromkeys(("num_gpus", "num_nodes", "node_rank"), r"-?\d+")

    def processes(self, launcher: Launcher, around: Surroundings) -> Processes:
        in_hostfile = Fact(None, f"the hosts of {around.origin} are in a hostfile")
        usual_nodes, usual_gpus = Fact(1, "one node"), around.every_gpu
        if "hostfile" in launcher.given:
            usual_nodes = usual_gpus = in_hostfile
        if "exclude" in launcher.given:
            usual_gpus = in_hostfile
        nodes, per_node = launcher.number("num_nodes", usual_nodes), launcher.number("num_gpus", usual_gpus)
        if "include" in launcher.given:
            nodes, per_node = _included(launcher.given["include"]) or (in_hostfile, in_hostfile)
        return Processes(self.name, nodes, per_node, times(nodes, per_node), spreads="no_ssh" not in launcher.given)


def _included(word: Argument) -> tuple[Fact, Fact] | None:
    """Return the hosts and the GPUs of each in `host:0,1@other:0,1`, or None unless all list equally many."""
    if isinstance(word, Unknown):
        return Fact(None, word.reason), Fact(None, word.reason)
    hosts = word.text.split("@")
    slots = {host.count(",") + 1 for host in hosts}
    if len(slots) > 1 or not all(":" in host for host in hosts):
        return None
    (gpus,) = slots
    nodes = Fact(len(hosts), f"the hosts of --include ({len(hosts)})")
    return nodes, Fact(gpus, f"the GPUs of --include ({gpus}, {word.origin})", word.origin)


COMMANDS = Commands(launchers=[_DeepSpeedLauncher()], file_flag="deepspeed|ds.config")
