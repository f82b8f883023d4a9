"""Megatron's flags as planning sees them."""

from __future__ import annotations

import math

from ...planning.job import Job, Layout
from ...problems import refusal
from ...rules.rule import UnknownError
from ..tables.view import DEVICES, View
from .derived import CONTEXT, PIPELINE, TENSOR
from .flag_files import RUNNER
from .layouts import EXPERT, FIRST, LAST, axes_of, stage_sizes
from .shape import shape_in
from .training import partly_recomputed, training_of

_PREDICTION = "mtp_num_layers"
# Each of these changes memory in a way that the plan leaves out.
_UNMODELLED = (
    f"{_PREDICTION} cpu_offloading_num_layers fine_grained_activation_offloading distribute_saved_activations "
    "moe_layer_recompute moe_expert_capacity_factor moe_paged_stash overlap_moe_expert_parallel_comm "
    "fp8_param_gather fp4_format fp32_residual_connection defer_embedding_wgrad_compute "
    "cuda_graph_impl enable_cuda_graph external_cuda_graph use_nccl_ub fsdp_double_buffer "
    "torch_fsdp2_no_reshard_after_forward outer_dp_sharding_strategy expert_data_parallel_sharding_strategy "
    "megatron_fsdp_main_params_dtype megatron_fsdp_main_grads_dtype "
    "tensor_parallel_num_weight_shards expert_tensor_parallel_num_weight_shards tensor_parallel_num_sequence_shards "
    "microbatch_group_size_per_virtual_pipeline_stage dynamic_context_parallel "
    "freeze_all_layers freeze_base_for_mtp freeze_base_model_for_mtp perform_rl_step"
)


def training_job(view: View) -> Job:
    if not _trains(view):
        raise refusal("cannot-plan", "these flags train nothing, and plan knows only Megatron's training")
    shape = shape_in(view, leaving_out=_PREDICTION)
    micro_batch, sequence = view["micro_batch_size"], view["sequence"]
    if not micro_batch or not sequence or sequence < 0:
        raise UnknownError("the batch", "the flags do not give --micro-batch-size and --seq-length")
    devices, notes = _devices(view)
    tensor, pipeline, context = view[TENSOR], view[PIPELINE], view[CONTEXT]
    layout = Layout(max(devices // (tensor * pipeline * context), 1), tensor, pipeline, context, view[EXPERT])
    micro_batches = (view["global_batch_size_flag"] or 0) // (micro_batch * layout.data)
    return Job(
        shape,
        layout,
        axes_of(view),
        micro_batch,
        sequence,
        bytes=2 if view["bf16"] or view["fp16"] else 4,
        micro_batches=max(micro_batches, 1),
        training=training_of(view, layout),
        expert_tensor=view["expert_tensor_parallel_size"],
        first_stage=view[FIRST],
        last_stage=view[LAST],
        virtual_stages=view["virtual_stages"],
        stage_sizes=stage_sizes(view),
        notes=notes,
        unmodelled=_unmodelled(view),
    )


def _trains(view: View) -> bool:
    program = view.context.job.program.name if view.context.job else ""
    runner = view[RUNNER] or {}
    if runner.get("MODE") == "inference" or view["skip_train"]:
        return False
    return not any(word in program for word in ("inference", "generation"))


def _devices(view: View) -> tuple[int, tuple[str, ...]]:
    """With a note, if they are only the fewest that hold both the layers' layout and the experts'."""
    try:
        return view[DEVICES], ()
    except UnknownError:
        fewest = math.lcm(view["devices_of_a_copy"], view["expert_tensor"] * view[EXPERT] * view[PIPELINE])
        return fewest, (f"The flags do not give the number of devices, so this is for the fewest, {fewest}.",)


def _unmodelled(view: View) -> tuple[str, ...]:
    keys = [key for key in _UNMODELLED.split() if key in view.entries and view.is_changed(key)]
    keys += partly_recomputed(view)
    if view["optimizer"] == "soap":
        keys.append("optimizer")
    if view["attention_backend"] in ("unfused", "local"):  # These keep every score, which flash attention does not.
        keys.append("attention_backend")
    elif view["transformer_impl"] == "local":
        keys.append("transformer_impl")
    return tuple(view.root.groups[0].spelt(key) for key in keys)
