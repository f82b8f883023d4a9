"""The changes to Megatron's flags that save memory, the least harmful first."""

from __future__ import annotations

from ...planning.job import Job
from ..base import Ladder
from ..savings import shorter_sequences, smaller_micro_batches
from ..tables.view import View
from .training import partly_recomputed, zero_stage


def savings_of(view: View, job: Job) -> list[Ladder]:
    layout = job.layout
    ladders = [_micro_batches(view, job)]
    if layout.data * layout.context > 1 and zero_stage(view) == 0 and not view["fsdp"]:
        ladders.append([{"use_distributed_optimizer": True}])
    if layout.tensor > 1 and not view["sequence_parallel"] and job.sequence % (layout.tensor * layout.context) == 0:
        ladders.append([{"sequence_parallel": True}])
    can_recompute = view["graphs"] in ("none", "full_iteration") and not view["overlap_moe_expert_parallel_comm"]
    if can_recompute and (view["recomputation"] != "full" or partly_recomputed(view)):
        ladders.append([_full_recomputation(view)])
    is_distributed_adam = view["use_distributed_optimizer"] and view["optimizer"] == "adam"
    if is_distributed_adam and view["bf16"] and not view["use_precision_aware_optimizer"]:
        exact = {"use_precision_aware_optimizer": True}
        ladders.append([exact, {**exact, "exp_avg_dtype": "bf16", "exp_avg_sq_dtype": "bf16"}])
    ladders.append(shorter_sequences("seq_length" if view["seq_length"] else "encoder_seq_length", job.sequence))
    return [ladder for ladder in ladders if ladder]


def _micro_batches(view: View, job: Job) -> Ladder:
    """A global batch that no flag sets would shrink with the micro-batch, so it is set to what it is now."""
    ladder = smaller_micro_batches("micro_batch_size", job.micro_batch)
    if view["global_batch_size_flag"] or view["step_batch_size_schedule"]:
        return ladder
    return [{**rung, "global_batch_size": job.micro_batch * job.layout.data} for rung in ladder]


def _full_recomputation(view: View) -> dict[str, object]:
    """It takes back the flags of a lesser one."""
    values: dict[str, object] = {
        "recompute_granularity": "full",
        "recompute_method": "uniform",
        "recompute_num_layers": 1,
    }
    values |= {switch: False for switch in ("recompute_activations", "moe_layer_recompute") if view[switch]}
    if view["recompute_modules"]:
        values["recompute_modules"] = None
    return values
