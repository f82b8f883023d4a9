"""What a file for the command `trl` says to its launcher, and the accelerate files that come with TRL."""

from __future__ import annotations

from ...sources.nodes import Argument, Scalar, Table

# The command `trl` hands these keys of its file to its launcher.
LAUNCHER_KEYS = ("accelerate_config", "num_processes", "num_machines", "nproc_per_node", "nnodes", "main_process_port")
# Each file's distributed_type. A name's last character is the ZeRO stage or the version of FSDP.
_PRESETS = {
    "zero1": "DEEPSPEED", "zero2": "DEEPSPEED", "zero3": "DEEPSPEED", "fsdp1": "FSDP", "fsdp2": "FSDP",
    "multi_gpu": "MULTI_GPU", "single_gpu": "NO",
}  # fmt: skip


def accelerate_preset(name: Scalar) -> Table | None:
    """Return the keys of TRL's accelerate file of this name, or None if it has no such file."""

    def table(**values: str) -> Table:
        return Table({key: Argument(text, name.origin) for key, text in values.items()}, name.origin)

    kind = _PRESETS.get(name.text)
    if kind is None:
        return None
    if kind == "NO":
        return table(distributed_type=kind, num_processes="1", mixed_precision="bf16")
    file = table(distributed_type=kind, num_processes="8", mixed_precision="bf16")
    if kind == "DEEPSPEED":
        file.entries["deepspeed_config"] = table(zero_stage=name.text[-1])
    elif kind == "FSDP":
        file.entries["fsdp_config"] = table(fsdp_version=name.text[-1], fsdp_reshard_after_forward="true")
    return file
