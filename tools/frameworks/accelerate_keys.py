"""accelerate's config classes. Their sections are plain dicts, whose keys become options of `accelerate launch`."""

import argparse
import ast
from typing import Any

from .describe import REQUIRED, Row, Tables, default_text, either, one_of

# Each section's group, and what starts the names of its options. The launcher adds that to a key of the first three.
SECTIONS = {
    "fsdp_config": ("FsdpConfig", "fsdp_"),
    "fp8_config": ("Fp8Config", "fp8_"),
    "dynamo_config": ("DynamoConfig", "dynamo_"),
    "megatron_lm_config": ("MegatronConfig", "megatron_lm_"),
    "parallelism_config": ("ParallelismConfig", "parallelism_config_"),
    "mpirun_config": ("MpirunConfig", "mpirun_"),
    "deepspeed_config": ("DeepSpeedConfig", ""),
}
PREFIX_IS_OPTIONAL = list(SECTIONS)[:3]


def _type_of(action: argparse.Action) -> str:
    """The options take text, which is handed on in variables, so the types are those that the plugins read."""
    if action.choices:
        return one_of(action.choices)
    is_switch = action.nargs == 0 or str(action.default).lower() in ("true", "false")
    if is_switch or "(true|false)" in (action.help or "").replace(" ", ""):
        return "bool"
    return {int: "int", float: "float", bool: "bool"}.get(action.type, "str" if action.type is str else "any")  # type: ignore[arg-type]


def _default_of(action: argparse.Action) -> Any:
    if action.default in ("true", "false", "True", "False"):
        return ast.literal_eval(action.default.capitalize())
    return action.default


def _corrections() -> dict[str, str]:
    from accelerate.utils import DynamoBackend, constants

    def any_case(choices: Any) -> str:
        return one_of(choices, any_case=True)

    strategies = f"{any_case(constants.FSDP_SHARDING_STRATEGY)} | int(ge=1, le=5)"
    return {
        "fsdp_version": "{1, 2, '1', '2'}",
        "fsdp_sharding_strategy": strategies,
        "fsdp_reshard_after_forward": f"bool | {strategies}",
        "fsdp_auto_wrap_policy": any_case(constants.FSDP_AUTO_WRAP_POLICY) + " | None",
        "fsdp_backward_prefetch": any_case(constants.FSDP_BACKWARD_PREFETCH) + " | None",
        "fsdp_state_dict_type": any_case(constants.FSDP_STATE_DICT_TYPE) + " | None",
        "dynamo_backend": any_case(DynamoBackend),
        "dynamo_mode": "str",
        "zero_stage": "int(ge=0, le=3) | None",
        "gradient_accumulation_steps": "int(ge=1) | {'auto'} | None",
        "gradient_clipping": "float | {'auto'} | None",
        "offload_optimizer_device offload_param_device": any_case(["none", "cpu", "nvme"]) + " | None",
        "zero3_init_flag zero3_save_16bit_model dynamo_use_dynamic": "bool | None",
        "deepspeed_multinode_launcher": one_of(constants.DEEPSPEED_MULTINODE_LAUNCHERS) + " | None",
        "fp8_backend": any_case(["ao", "te", "msamp"]),
        " ".join(
            f"parallelism_config_{axis}_size" for axis in ["dp_replicate", "dp_shard", "tp", "cp", "sp"]
        ): "int(ge=1)",
        "parallelism_config_cp_comm_strategy": "{'allgather', 'alltoall'}",
        "parallelism_config_sp_seq_length": "int | None",
    }


def tables() -> Tables:
    from accelerate.commands.config.config_args import ClusterConfig, SageMakerConfig
    from accelerate.commands.launch import launch_command_parser
    from accelerate.utils import DistributedType, PrecisionType, SageMakerDistributedType

    found = Tables("raw", "accelerate.commands")
    parser = launch_command_parser()
    deepspeed = next(group for group in parser._action_groups if "DeepSpeed" in (group.title or ""))
    for section, (name, prefix) in SECTIONS.items():
        group = found.new(name, "drops", "variables")
        for action in parser._actions if prefix else deepspeed._group_actions:
            if action.dest.startswith(prefix):
                default = default_text(_default_of(action))
                short = action.dest.removeprefix(prefix) if section in PREFIX_IS_OPTIONAL else ""
                type_ = either(_type_of(action), "None" if default == "None" else "")
                group.rows[action.dest] = Row(type_, default, short)
        group.retype(_corrections())
    launch = found.new("Launch", "refuses", "words")  # The options of the command itself.
    for action in parser._actions:
        names = [option.lstrip("-").replace("-", "_") for option in action.option_strings]
        if names and action.dest != "help":
            others = " ".join(name for name in dict.fromkeys(names) if name != action.dest)
            launch.rows[action.dest] = Row("bool" if action.nargs == 0 else "str", "?", others)
    for cls, kinds in ((ClusterConfig, DistributedType), (SageMakerConfig, SageMakerDistributedType)):
        group = found.of_class(cls)
        group.retype({section: f"{name} | None" for section, (name, _) in SECTIONS.items()})
        group.retype(
            {"downcast_bf16": "bool | {'no', 'yes'}", "num_machines": "int(ge=1)", "machine_rank": "int(ge=0)"}
        )
        group.rows |= {  # The loader fills these in, and still reads two older keys.
            "distributed_type": Row(one_of(kinds), REQUIRED),
            "compute_environment": Row(group.rows["compute_environment"].type, "'LOCAL_MACHINE'"),
            "mixed_precision": Row(one_of(PrecisionType, any_case=True) + " | None", "None"),
            "use_cpu": Row("bool", "False"),
            "debug": Row("bool", "False"),
            "fp16": Row("bool", "False"),
            "dynamo_backend": Row(_corrections()["dynamo_backend"]),
        }
    return found
