"""accelerate reads a file as one of two classes: for machines of one's own, or for SageMaker."""

from __future__ import annotations

from ...problems import refusal
from ...sources.nodes import Table
from ..base import Launch
from ..registry import make_known
from ..tables.levels import Level, Part
from ..tables.settings import Settings
from ..tables.system import Successor, TableSystem, text_at


class AccelerateSettings(Settings):
    """A file for accelerate."""


class _Accelerate(TableSystem):
    name = title = strict_json_reader = "accelerate"
    packages = ("accelerate",)
    links = {"deepspeed_config.deepspeed_config_file": "deepspeed"}
    takes_flags = False
    successors = {"ipex_config": Successor("accelerate", "remove it")}

    def all_parts(self) -> list[Part]:
        groups = self.table().groups
        return [(groups["ClusterConfig"], groups["SageMakerConfig"])]

    def parts_for(self, file: Table) -> list[Part]:
        is_sagemaker = text_at(file, "compute_environment") == "AMAZON_SAGEMAKER"
        return [(self.table().groups["SageMakerConfig" if is_sagemaker else "ClusterConfig"],)]

    def why_unused(self, key: str, root: Level) -> str:
        return "is a key of the other compute_environment" if self.whole_level().match(key) else ""

    def command(self, path: str) -> Launch:
        raise refusal("cannot-launch", "this file is a launcher's own; start it with accelerate launch --config_file")


ACCELERATE = make_known(_Accelerate(AccelerateSettings))
