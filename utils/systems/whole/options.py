"""The options of the launchers, which stand before the program that they start."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...keytables.arguments import Flag, at, flag_in, may_be_flags
from ...keytables.table import table_at
from ...problems import Problem, Severity, closest, printable, problem_at
from ...sources.nodes import Argument, Unknown
from ..bundled import bundled_packages

_TORCHRUN = (
    "nnodes nproc_per_node rdzv_backend rdzv_endpoint rdzv_id rdzv_conf max_restarts monitor_interval start_method "
    "event_log_handler role log_dir redirects tee local_ranks_filter duplicate_stdout_filters duplicate_stderr_filters "
    "node_rank master_addr master_port local_addr logs_specs numa_binding signals_to_handle shutdown_timeout"
)
_TORCHRUN_SWITCHES = "standalone module no_python run_path virtual_local_rank use_env"
_DEEPSPEED = (
    "hostfile include exclude num_nodes min_elastic_nodes max_elastic_nodes num_gpus master_port master_addr node_rank "
    "launcher launcher_args enable_each_rank_log autotuning bind_core_list ssh_port venv_script log_level"
)
_DEEPSPEED_SWITCHES = (
    "module no_python no_local_rank no_ssh no_ssh_check force_multi save_pid elastic_training bind_cores_to_rank quiet"
)


class Vocabulary(NamedTuple):
    launcher: str
    takes_value: Mapping[str, bool]  # For each option, by its name with underscores.
    other_names: Mapping[str, str]

    def name_of(self, flag: str) -> str | None:
        """argparse takes any start of a name that is not that of another."""
        written = flag.lstrip("-").replace("-", "_")
        if written in self.takes_value or written in self.other_names:
            return self.other_names.get(written, written)
        completed = [name for name in self.takes_value if name.startswith(written)]
        return completed[0] if len(completed) == 1 and self.launcher != "accelerate" else None


@functools.cache
def vocabulary_of(launcher: str) -> Vocabulary:
    if launcher == "accelerate":
        group = table_at(os.path.join(bundled_packages()["accelerate"].folder, "accelerate.keys")).groups["Launch"]
        return Vocabulary(launcher, {name: rows[0][1] != "bool" for name, rows in group.rows.items()}, group.names)
    if launcher == "deepspeed":
        valued, switches = _DEEPSPEED, _DEEPSPEED_SWITCHES
        others = {"H": "hostfile", "i": "include", "e": "exclude", "q": "quiet", "num_accelerators": "num_gpus"}
    else:
        valued, switches, others = _TORCHRUN, _TORCHRUN_SWITCHES, {"m": "module", "r": "redirects", "t": "tee"}
    return Vocabulary(launcher, dict.fromkeys(valued.split(), True) | dict.fromkeys(switches.split(), False), others)


class Options:
    """Reads a launcher's words up to its program, with which `rest` starts. A switch has the value `true`."""

    def __init__(self, launcher: str, words: Sequence[Argument]) -> None:
        self.launcher = launcher
        self.given: dict[str, Argument] = {}
        self.more: Unknown | None = None  # A word that may be any options.
        self.problems: list[Problem] = []
        self._written: dict[str, str] = {}
        waiting = list(reversed(words))
        while launcher and waiting and self._takes(waiting):
            pass
        self.rest = waiting[::-1]

    def written(self, name: str) -> str:
        return self._written.get(name, f"--{name}")

    def _takes(self, waiting: list[Argument]) -> bool:
        """Whether more options may follow. `waiting` has the next word last."""
        word = waiting[-1]
        if flag := flag_in(word):
            waiting.pop()
            self._option(flag, waiting)
            return True
        if isinstance(word, Unknown) and may_be_flags(word) and self._is_program_later(waiting):
            self.more = self.more or word
            waiting.pop()
            return True
        if word.text == "--":
            waiting.pop()
        return False

    def _option(self, flag: Flag, waiting: list[Argument]) -> None:
        vocabulary = vocabulary_of(self.launcher)
        name = vocabulary.name_of(flag.name)
        if name:
            takes_value = vocabulary.takes_value[name]
        else:
            takes_value = self._is_program_later(waiting) and not flag_in(waiting[-1])
            self._report(flag, vocabulary)
        value = Argument("true", flag.origin)
        if flag.words or (takes_value and waiting):
            value = flag.words[0] if flag.words else waiting.pop()
        if name:
            self.given[name], self._written[name] = at(value, flag.origin), flag.name

    def _is_program_later(self, waiting: list[Argument]) -> bool:
        """Whether the next word is followed by a script, or by another of the launcher's options."""
        if len(waiting) < 2 or waiting[-1].text.endswith(".py"):
            return False
        if flag := flag_in(waiting[-2]):
            return vocabulary_of(self.launcher).name_of(flag.name) is not None
        return waiting[-2].text.endswith(".py") or may_be_flags(waiting[-2])

    def _report(self, flag: Flag, vocabulary: Vocabulary) -> None:
        """A newer release may have more options, so only a near miss is an error."""
        near = closest(flag.name.lstrip("-").replace("-", "_"), vocabulary.takes_value, 0.75)
        hint = f"; did you mean --{near}?" if near else "; the program's own flags come after its name"
        message = f"{self.launcher} has no {printable(flag.name)}{hint}"
        self.problems.append(problem_at("unknown-flag", flag.origin, (), message, severity=Severity.error_if(near)))
        self.more = self.more or Unknown(flag.name, flag.origin, printable(flag.name))
