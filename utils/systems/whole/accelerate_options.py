"""accelerate's config for one command: its file, with the launcher's options over it."""

from __future__ import annotations

import os

from ...keytables.table import table_at
from ...problems import Origin
from ...sources.nodes import Argument, Node, Object, Table
from ..bundled import bundled_packages
from .options import Options
from .parts import Part, Parts

_KINDS = {"multi_gpu": "MULTI_GPU", "use_deepspeed": "DEEPSPEED", "use_fsdp": "FSDP", "use_megatron_lm": "MEGATRON_LM"}
_SECTIONS = {
    "DeepSpeedConfig": "deepspeed_config",
    "FsdpConfig": "fsdp_config",
    "ParallelismConfig": "parallelism_config",
}
_TOP_LEVEL = (
    "num_processes", "num_machines", "machine_rank", "main_process_ip", "main_process_port", "mixed_precision",
    "gpu_ids", "rdzv_backend",
)  # fmt: skip
# The files that come with TRL, which `--accelerate_config` names. All but the last are for 8 processes in bfloat16.
_OF_TRL = {
    "zero1": "DEEPSPEED", "zero2": "DEEPSPEED", "zero3": "DEEPSPEED", "fsdp1": "FSDP", "fsdp2": "FSDP",
    "multi_gpu": "MULTI_GPU", "single_gpu": "NO",
}  # fmt: skip


def accelerate_part(options: Options, parts: Parts, origin: Origin, *, is_trls: bool) -> Part:
    """Without a file it uses any that `accelerate config` saved where it runs. We take it that there is none."""
    named: Node | None = options.given.get("config_file")
    if is_trls and isinstance(named, Argument) and named.text in _OF_TRL:
        named = _file_of_trl(named)
    layer = _layer(options, origin)
    if named is None:
        is_alone = "num_processes" in options.given and options.given["num_processes"].text == "1"
        named = Table({"distributed_type": Argument("NO" if is_alone else "MULTI_GPU", origin)}, origin)
    part = parts.named_by(named, "accelerate", over=[layer])
    # These ask for what the command may leave to the machine's own file.
    kept = [one for one in part.problems if "otherwise accelerate launch needs" not in one.message or part.name]
    return part._replace(problems=kept)


def _layer(options: Options, origin: Origin) -> Table:
    groups = table_at(os.path.join(bundled_packages()["accelerate"].folder, "accelerate.keys")).groups
    entries: dict[str, Node] = {}
    for name, word in options.given.items():
        section = next((key for group, key in _SECTIONS.items() if name in groups[group].rows), None)
        if name in _KINDS:
            entries["distributed_type"] = Argument(_KINDS[name], word.origin)
        elif name == "cpu":
            entries["use_cpu"] = Object(True, "true", word.origin)
        elif name in _TOP_LEVEL:
            entries[name] = word
        elif section and (name != "gradient_accumulation_steps" or "use_deepspeed" in options.given):
            inner = entries.setdefault(section, Table({}, word.origin))
            assert isinstance(inner, Table)
            inner.entries[name] = word
    return Table(entries, origin)


def _file_of_trl(named: Argument) -> Table:
    def table(**values: str) -> Table:
        return Table({key: Argument(text, named.origin) for key, text in values.items()}, named.origin)

    kind = _OF_TRL[named.text]
    file = table(distributed_type=kind, num_processes="1" if kind == "NO" else "8", mixed_precision="bf16")
    if kind == "DEEPSPEED":
        file.entries["deepspeed_config"] = table(zero_stage=named.text[-1])
    elif kind == "FSDP":
        file.entries["fsdp_config"] = table(fsdp_version=named.text[-1], fsdp_reshard_after_forward="true")
    return file
