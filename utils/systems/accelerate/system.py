"""accelerate reads a file as one of two classes: for machines of one's own, or for SageMaker."""

from __future__ import annotations

from collections.abc import Sequence

from ...keytables.keyset import Successor, text_at
from ...keytables.levels import KeyGroups, Level
from ...problems import refusal
from ...rules.rule import Rule
from ...sources.nodes import Table
from ..base import Launch, Nodes
from ..registry import register
from ..tables.settings import Settings
from ..tables.system import TableSystem


class AccelerateSettings(Settings):
    """A file for accelerate."""


class _Accelerate(TableSystem):
    name = title = strict_json_reader = "accelerate"
    packages = ("accelerate",)
    links = {"deepspeed_config.deepspeed_config_file": "deepspeed"}
    takes_flags = False
    is_recipe = False
    split_keys = {
        "tensor": "parallelism_config.parallelism_config_tp_size",
        "sequence": "parallelism_config.parallelism_config_sp_size",
        "context": "parallelism_config.parallelism_config_cp_size",
    }
    successors = {"ipex_config": Successor("accelerate", "remove it")}

    def all_key_groups(self) -> list[KeyGroups]:
        groups = self.table().groups
        return [(groups["ClusterConfig"], groups["SageMakerConfig"])]

    def key_groups_for(self, file: Table) -> list[KeyGroups]:
        is_sagemaker = text_at(file, "compute_environment") == "AMAZON_SAGEMAKER"
        return [(self.table().groups["SageMakerConfig" if is_sagemaker else "ClusterConfig"],)]

    def why_unused(self, key: str, root: Level) -> str:
        return "is a key of the other compute_environment" if self.whole_level().match(key) else ""

    @property
    def job_rules(self) -> Sequence[Rule]:  # type: ignore[override]
        from .job_rules import JOB_RULES

        return JOB_RULES

    def nodes_in(self, config: Settings) -> int:
        return int(config.view["num_machines"] or 1)

    def own_launcher(self, config: Settings, path: str, program: Sequence[str], nodes: Nodes) -> Launch:
        if not program:
            raise refusal("usage", "launch needs a script after --, as in: launch accelerate.yaml -- train.py")
        options = ["--config_file", path, "--num_processes", str(nodes.number * nodes.each)]
        if nodes.number > 1:
            options += ["--num_machines", str(nodes.number), "--machine_rank", nodes.rank]
            options += ["--main_process_ip", nodes.address, "--main_process_port", nodes.port]
        if nodes.number > 1 and config.view["distributed_type"] == "DEEPSPEED":  # Otherwise it would use ssh.
            options += ["--deepspeed_multinode_launcher", "standard"]
        return Launch(["accelerate", "launch", *options, *program])


ACCELERATE = register(_Accelerate(AccelerateSettings))
