"""The rules of `accelerate launch`, and of the plugins that its variables configure."""

from __future__ import annotations

from collections.abc import Iterator

from ...problems import Problem
from ...rules.checks import broken, multiple_of
from ...rules.rule import Rulebook, UnknownError, Value
from ...rules.vocabulary import by, custom, excludes, ignored, needs, refused, requires
from ..tables.common_rules import DEVICES_AGREE
from ..tables.view import View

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
    if not sizes or view[_SEQUENCE] > 1:  # Under DeepSpeed, the other processes become replicas.
        return
    total, devices = 1, view.value("devices")
    for size in sizes:
        total *= size.value
    if total != devices.value:
        yield broken(f"{' x '.join(map(str, sizes))} must equal {devices}", *sizes, devices)


RULEBOOK = Rulebook(
    [
        requires("num_processes >= 1 or num_processes == -1", code="out-of-bounds", when="given(num_processes)"),
        needs(
            "distributed_type != 'NO' and compute_environment == 'LOCAL_MACHINE'",
            "num_processes != -1",
            "otherwise accelerate launch needs --num_processes",
            level="warning",
        ),
        by(
            "processes-not-divided",
            "The processes divide over the machines. accelerate would round down, and start fewer.",
            multiple_of,
            "num_processes num_machines",
        ),
        needs("machine_rank > 0", "machine_rank < num_machines"),
        needs(
            "num_machines > 1 and compute_environment == 'LOCAL_MACHINE' and not deepspeed_config",
            "main_process_ip",
            "otherwise accelerate launch needs --main_process_ip",
            level="warning",
        ),
        custom("misread-value", "`gpu_ids` is text.", _gpu_ids_are_text, "gpu_ids", level="blocks"),
        refused(
            "gpus < 2 and 'MULTI_' in distributed_type and distributed_type != 'MULTI_CPU' and num_machines == 1",
            "name two GPUs or more",
            "settings-conflict",
        ),
        refused(
            "gpus * num_machines < num_processes and distributed_type != 'NO'",
            "some processes would have no GPU",
            "settings-conflict",
            level="warning",
        ),
        ignored("num_processes", when="distributed_type == 'NO' and num_processes > 1 and not use_cpu"),
        ignored("fsdp_config", unless=_FSDP),
        ignored("deepspeed_config", unless=_DEEPSPEED),
        ignored("megatron_lm_config", unless="distributed_type == 'MEGATRON_LM'"),
        ignored("fp8_config", unless="mixed_precision == 'fp8'"),
        needs(f"fsdp_config.fsdp_cpu_ram_efficient_loading and {_FSDP}", "fsdp_config.fsdp_sync_module_states"),
        needs(_FSDP2, "fsdp_config.fsdp_reshard_after_forward in (True, False)"),
        excludes(_FSDP2, "fsdp_config.fsdp_state_dict_type == 'LOCAL_STATE_DICT'"),
        needs(
            f"fsdp_config.fsdp_activation_checkpointing_offload and {_FSDP}",
            "fsdp_config.fsdp_activation_checkpointing and fsdp_config.fsdp_version in (2, '2')",
        ),
        ignored(
            "fsdp_config.fsdp_sharding_strategy fsdp_config.fsdp_backward_prefetch fsdp_config.fsdp_forward_prefetch",
            when=_FSDP2,
        ),
        ignored("fsdp_config.fsdp_min_num_params", unless="fsdp_config.fsdp_auto_wrap_policy == 'SIZE_BASED_WRAP'"),
        ignored(
            "fsdp_config.fsdp_transformer_layer_cls_to_wrap",
            unless="fsdp_config.fsdp_auto_wrap_policy == 'TRANSFORMER_BASED_WRAP'",
        ),
        *(
            excludes(f"deepspeed_config.deepspeed_config_file and {_DEEPSPEED}", f"given({key})", "set it in that file")
            for key in [*(f"deepspeed_config.{name}" for name in _IN_THE_FILE.split()), "mixed_precision"]
        ),
        ignored(
            "deepspeed_config.offload_param_device",
            when="deepspeed_config.offload_param_device != 'none' and zero_stage < 3",
        ),
        ignored("deepspeed_config.zero3_init_flag deepspeed_config.zero3_save_16bit_model", when="zero_stage < 3"),
        ignored(
            "deepspeed_config.offload_optimizer_device",
            when="deepspeed_config.offload_optimizer_device != 'none' and zero_stage == 0",
        ),
        needs("deepspeed_config.offload_optimizer_device == 'nvme'", "deepspeed_config.offload_optimizer_nvme_path"),
        needs("deepspeed_config.offload_param_device == 'nvme'", "deepspeed_config.offload_param_nvme_path"),
        excludes(f"{_CONTEXT} > 1", f"{_SEQUENCE} > 1"),
        needs(f"{_CONTEXT} > 1 and {_REPLICATE} > 1", f"{_SHARD} > 1"),
        needs(f"{_SEQUENCE} > 1", _DEEPSPEED),
        excludes(f"{_SHARD} > 1 or {_CONTEXT} > 1", _FSDP1),
        custom(
            "layout-not-devices",
            "The sizes of `parallelism_config` multiply to the processes.",
            _layout_has_every_process,
            "parallelism_config",
        ),
        DEVICES_AGREE,
    ],
    {
        "devices": _devices,
        "global_batch_size": _global_batch,
        "gpus": _gpus,
        "zero_stage": lambda view: view.own("deepspeed_config.zero_stage"),
    },
)
