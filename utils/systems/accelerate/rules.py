"""The rules of `accelerate launch`, and of the plugins that its variables configure."""

from __future__ import annotations

from collections.abc import Iterator

from ...problems import Problem
from ...rules.checks import broken, multiple_of
from ...rules.rule import Rule, Rulebook, UnknownError, Value, from_source
from ...rules.vocabulary import by, custom, excludes, ignored, needs, refused, requires
from ...sources.nodes import Argument
from ..tables.common_rules import DEVICES_AGREE
from ..tables.view import View

_FSDP_PLUGIN = "accelerate/utils/dataclasses.py: FullyShardedDataParallelPlugin"
_DEEPSPEED_PLUGIN = "accelerate/utils/dataclasses.py: DeepSpeedPlugin"
_PARALLELISM = "accelerate/parallelism_config.py: ParallelismConfig"
_FSDP, _DEEPSPEED = "distributed_type == 'FSDP'", "distributed_type == 'DEEPSPEED'"
_FSDP2, _FSDP1 = (
    f"fsdp_config.fsdp_version in (2, '2') and {_FSDP}",
    f"fsdp_config.fsdp_version in (1, '1') and {_FSDP}",
)
_AXES = [
    f"parallelism_config.parallelism_config_{axis}_size" for axis in ("dp_replicate", "dp_shard", "tp", "cp", "sp")
]
_REPLICATE, _SHARD, _TENSOR, _CONTEXT, _SEQUENCE = _AXES
# With a file of DeepSpeed's own, these belong there.
_IN_THE_FILE = (
    "gradient_accumulation_steps gradient_clipping zero_stage offload_optimizer_device offload_param_device "
    "offload_param_nvme_path offload_optimizer_nvme_path zero3_save_16bit_model"
)


def _devices(view: View) -> Value:
    if view["num_processes"] not in (None, -1):
        return view.own("num_processes")
    if view["distributed_type"] == "NO" and view.context.devices is None:
        return Value(1, description="one process")
    return view.given_devices()


def _global_batch(view: View) -> Value:
    raise UnknownError("the batch", "the batch is in the trainer's file")


def _gpus(view: View) -> Value:
    listed = view.own("gpu_ids")
    return listed._replace(value=None if listed.value in (None, "all") else len(str(listed.value).split(",")))


def _gpu_ids_are_text(view: View) -> Iterator[Problem]:
    node = view.entries["gpu_ids"].node
    text = getattr(node, "text", "")
    if node.origin.line and text.isdecimal() and getattr(node, "style", "") == "plain":
        yield broken(f"accelerate splits this at commas, and fails on a number; write '{text}'", view.own("gpu_ids"))


def _layout_has_every_process(view: View) -> Iterator[Problem]:
    sizes = [size for size in map(view.own, _AXES) if (size.value or 1) > 1]
    if not sizes or (view[_SEQUENCE] or 1) > 1:  # Under DeepSpeed, the other processes become replicas.
        return
    total, devices = 1, view.value("devices")
    for size in sizes:
        total *= size.value
    if total != devices.value:
        yield broken(f"{' x '.join(map(str, sizes))} must equal {devices}", *sizes, devices)


def _belongs_in_the_file(key: str) -> Rule:
    """Only a key of accelerate's own file conflicts. An option of the same name fills an "auto" of DeepSpeed's."""
    rule = excludes(f"deepspeed_config.deepspeed_config_file and {_DEEPSPEED}", f"given({key})", "set it in that file")

    def check(view: View) -> Iterator[Problem]:
        if key in view.entries and not isinstance(view.entries[key].node, Argument):
            yield from rule.check(view)

    return rule._replace(check=check)


def _nvme_needs_a_file(part: str) -> Rule:
    """The plugin reads the NVMe path from a variable that `accelerate launch` does not set, and defaults to "none"."""
    return refused(
        f"deepspeed_config.offload_{part}_device == 'nvme' and {_DEEPSPEED}",
        f'accelerate launch does not pass offload_{part}_nvme_path on, so the path is a folder named "none"; '
        "set both in a deepspeed_config_file",
        "needs-setting",
        level="warning",
    )


_RULES = [
    *from_source(
        "torch/distributed/elastic/agent/server/api.py: WorkerSpec.__post_init__",
        {
            "process-count-is-positive": requires(
                "num_processes >= 1 or num_processes == -1", code="out-of-bounds", when="given(num_processes)"
            )
        },
    ),
    *from_source(
        "accelerate/commands/launch.py: _validate_launch_command",
        {
            "needs-process-count": needs(
                "distributed_type != 'NO' and compute_environment == 'LOCAL_MACHINE'",
                "num_processes != -1",
                "otherwise accelerate launch needs --num_processes",
                level="warning",
            ),
            "gpu-ids-are-text": custom(
                "misread-value",
                "`gpu_ids` is written as text, even if it names one GPU.",
                _gpu_ids_are_text,
                "gpu_ids",
                level="blocks",
            ),
            "multi-gpu-needs-two-gpus": refused(
                "gpus < 2 and 'MULTI_' in distributed_type and distributed_type != 'MULTI_CPU' and num_machines == 1",
                "name two GPUs or more",
                "settings-conflict",
            ),
            "fsdp-config-needs-fsdp": ignored("fsdp_config", unless=_FSDP),
            "deepspeed-config-needs-deepspeed": ignored("deepspeed_config", unless=_DEEPSPEED),
            "megatron-config-needs-megatron": ignored("megatron_lm_config", unless="distributed_type == 'MEGATRON_LM'"),
        },
    ),
    *from_source(
        "accelerate/utils/launch.py: prepare_multi_gpu_env",
        {
            "processes-divide-over-machines": by(
                "processes-not-divided",
                "The processes divide over the machines. accelerate would round down, and start fewer.",
                multiple_of,
                "num_processes num_machines",
            ),
            "needs-main-address": needs(
                "num_machines > 1 and compute_environment == 'LOCAL_MACHINE' and not deepspeed_config",
                "main_process_ip",
                "otherwise accelerate launch needs --main_process_ip",
                level="warning",
            ),
            "fp8-config-needs-fp8": ignored("fp8_config", unless="mixed_precision == 'fp8'"),
            "efficient-loading-needs-sync": needs(
                f"fsdp_config.fsdp_cpu_ram_efficient_loading and {_FSDP}", "fsdp_config.fsdp_sync_module_states"
            ),
        },
    ),
    *from_source(
        "torch/distributed/elastic/agent/server/api.py: SimpleElasticAgent._assign_worker_ranks",
        {"machine-rank-below-machines": needs("machine_rank > 0", "machine_rank < num_machines")},
    ),
    *from_source(
        "runcard: each process needs a GPU of its own",
        {
            "processes-fit-gpu-ids": refused(
                "gpus * num_machines < num_processes and distributed_type != 'NO'",
                "some processes would have no GPU",
                "settings-conflict",
                level="warning",
            )
        },
    ),
    *from_source(
        "accelerate/commands/launch.py: simple_launcher",
        {
            "process-count-needs-distribution": ignored(
                "num_processes", when="distributed_type == 'NO' and num_processes > 1 and not use_cpu"
            )
        },
    ),
    *from_source(
        f"{_FSDP_PLUGIN}.__post_init__",
        {
            "fsdp2-reshard-is-a-switch": needs(_FSDP2, "fsdp_config.fsdp_reshard_after_forward in (True, False)"),
            "activation-offload-needs-checkpointing": needs(
                f"fsdp_config.fsdp_activation_checkpointing_offload and {_FSDP}",
                "fsdp_config.fsdp_activation_checkpointing and fsdp_config.fsdp_version in (2, '2')",
            ),
            "fsdp2-ignores-fsdp1-keys": ignored(
                "fsdp_config.fsdp_sharding_strategy fsdp_config.fsdp_backward_prefetch "
                "fsdp_config.fsdp_forward_prefetch",
                when=_FSDP2,
            ),
        },
    ),
    *from_source(
        f"{_FSDP_PLUGIN}.set_state_dict_type",
        {"fsdp2-excludes-local-state-dict": excludes(_FSDP2, "fsdp_config.fsdp_state_dict_type == 'LOCAL_STATE_DICT'")},
    ),
    *from_source(
        f"{_FSDP_PLUGIN}.set_auto_wrap_policy",
        {
            "min-params-need-size-policy": ignored(
                "fsdp_config.fsdp_min_num_params", unless="fsdp_config.fsdp_auto_wrap_policy == 'SIZE_BASED_WRAP'"
            ),
            "layer-classes-need-transformer-policy": ignored(
                "fsdp_config.fsdp_transformer_layer_cls_to_wrap",
                unless="fsdp_config.fsdp_auto_wrap_policy == 'TRANSFORMER_BASED_WRAP'",
            ),
        },
    ),
    *from_source(
        f"{_DEEPSPEED_PLUGIN}._deepspeed_config_checks",
        {
            **{
                f"deepspeed-file-excludes-{key.replace('_', '-')}": _belongs_in_the_file(f"deepspeed_config.{key}")
                for key in _IN_THE_FILE.split()
            },
            "deepspeed-file-excludes-mixed-precision": _belongs_in_the_file("mixed_precision"),
        },
    ),
    *from_source(
        "deepspeed/runtime/engine.py: DeepSpeedEngine._configure_zero_optimizer",
        {
            "param-offload-needs-zero-3": ignored(
                "deepspeed_config.offload_param_device",
                when="deepspeed_config.offload_param_device != 'none' and zero_stage < 3",
            ),
            "optimizer-offload-needs-zero": ignored(
                "deepspeed_config.offload_optimizer_device",
                when="deepspeed_config.offload_optimizer_device != 'none' and zero_stage == 0",
            ),
        },
    ),
    *from_source(
        f"{_DEEPSPEED_PLUGIN}.__post_init__",
        {
            "zero3-keys-need-zero-3": ignored(
                "deepspeed_config.zero3_init_flag deepspeed_config.zero3_save_16bit_model", when="zero_stage < 3"
            ),
            "optimizer-on-nvme-needs-deepspeed-file": _nvme_needs_a_file("optimizer"),
            "params-on-nvme-need-deepspeed-file": _nvme_needs_a_file("param"),
        },
    ),
    *from_source(
        f"{_PARALLELISM}.__post_init__",
        {
            "cp-excludes-sp": excludes(f"{_CONTEXT} > 1", f"{_SEQUENCE} > 1"),
            "cp-with-replicas-needs-shards": needs(f"{_CONTEXT} > 1 and {_REPLICATE} > 1", f"{_SHARD} > 1"),
        },
    ),
    *from_source(
        "accelerate/accelerator.py: Accelerator._prepare_deepspeed",
        {"sp-needs-deepspeed": needs(f"{_SEQUENCE} > 1", _DEEPSPEED)},
    ),
    *from_source(
        f"{_PARALLELISM}._validate_accelerator",
        {
            "shards-and-cp-exclude-fsdp1": excludes(f"{_SHARD} > 1 or {_CONTEXT} > 1", _FSDP1),
            "parallel-sizes-match-processes": custom(
                "layout-not-devices",
                "The sizes of `parallelism_config` multiply to the processes.",
                _layout_has_every_process,
                "parallelism_config",
            ),
        },
    ),
    *from_source("runcard: --devices is compared with the file's own count", {"devices-match-file": DEVICES_AGREE}),
]
RULEBOOK = Rulebook(
    _RULES,
    {
        "devices": _devices,
        "global_batch_size": _global_batch,
        "gpus": _gpus,
        "zero_stage": lambda view: view.own("deepspeed_config.zero_stage"),
    },
)
