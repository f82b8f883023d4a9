"""What Megatron's own code keeps while it trains."""

from __future__ import annotations

from ...planning.job import Layout
from ...planning.training import IN_PLACE_LOSS, Loss, Offload, Optimizer, State, Training
from ..tables.view import View
from .derived import PIPELINE

_BYTES = {"fp32": 4, "bf16": 2, "fp16": 2, "fp8": 1}
_FSDP_STAGES = {"no_shard": 0, "optim": 1, "optim_grads": 2, "optim_grads_params": 3}
# Its cross entropy casts a device's logits to 32 bits, and makes the softmax and then the gradient in that copy.
# Beside the copy there are the 16-bit logits at first, and their 16-bit gradient at last.
_VOCABULARY_PARALLEL_LOSS = Loss(kept=4, scratch=2)


def training_of(view: View, layout: Layout) -> Training:
    instances = view["num_distributed_optimizer_instances"]
    return Training(
        optimizer=_optimizer(view),
        zero_stage=zero_stage(view),
        recomputes=_recomputes_every_layer(view),
        is_selective=_recomputes_between_matrices(view),
        splits_sequence=bool(view["sequence_parallel"]) and layout.tensor > 1,
        state=_state(view),
        loss=IN_PLACE_LOSS if _has_loss_in_place(view) else _VOCABULARY_PARALLEL_LOSS,
        offload=Offload(optimizer=_offloaded_share(view) == 1),
        fuses_norms=True,
        fuses_gates=not view["no_bias_swiglu_fusion"],
        fp8=bool(view["fp8_format"]),
        shard_group=max(layout.data * layout.context // instances, 1) if instances > 1 else None,
        gathers_in_background=bool(view["tp_comm_overlap"]),
    )


def zero_stage(view: View) -> int:
    """The distributed optimizer divides the optimizer's state, and leaves each device its whole gradient buffer."""
    if view["use_torch_fsdp2"]:
        return 3
    if view["use_megatron_fsdp"]:
        return _FSDP_STAGES[view["data_parallel_sharding_strategy"]]
    return 1 if view["use_distributed_optimizer"] or view["optimizer"] == "dist_muon" else 0


def _has_loss_in_place(view: View) -> bool:
    return bool(view["cross_entropy_loss_fusion"]) and view["cross_entropy_fusion_impl"] != "native"


def _optimizer(view: View) -> Optimizer:
    name = view["optimizer"]
    if "muon" in name:
        return "muon"
    if name == "sgd" and not view["sgd_momentum"]:
        return "sgd"
    return "momentum" if name in ("sgd", "lion") else "adam"


def _buffer_bytes(view: View) -> int:
    """Of one gradient. bfloat16 has too few digits to add in, so its buffer has 32 bits unless a flag says not."""
    if view["bf16"]:
        return 2 if view["grad_reduce_in_bf16"] or view["main_grads_dtype"] == "bf16" else 4
    if view["fp16"]:
        return 4 if view["accumulate_allreduce_grads_in_fp32"] else 2
    return 4


def _state(view: View) -> State:
    """The backward pass adds into one buffer, `main_grad`, so a weight has no gradient of its own."""
    buffer = _buffer_bytes(view)
    if view["use_torch_fsdp2"]:  # It has no such buffer.
        buffer = 2 if view["bf16"] else 4
    master: float = 4 if view["bf16"] or view["fp16"] else 0
    moment: float = 4
    step = 4 if buffer < 4 else 0  # The optimizer steps with a 32-bit copy of 16-bit gradients.
    if view["use_precision_aware_optimizer"]:
        moment = (_BYTES[view["exp_avg_dtype"]] + _BYTES[view["exp_avg_sq_dtype"]]) / 2
        step = 0
        # A bfloat16 weight is the upper half of its 32-bit master, so only the lower half is kept.
        if master and (view["bf16"] or view["main_params_dtype"] == "fp16"):
            master = 2
    if 0 < _offloaded_share(view) < 1:
        left = 1 - _offloaded_share(view)
        master, moment = master * left, moment * left
    return State(gradient=0, accumulator=buffer, master=master, moment=moment, step=step)


def _offloaded_share(view: View) -> float:
    return min(float(view["optimizer_offload_fraction"]), 1) if view["optimizer_cpu_offload"] else 0


def _recomputes_every_layer(view: View) -> bool:
    """The method `block` recomputes only the first layers of each virtual stage."""
    if view["recomputation"] != "full":
        return False
    if view["recompute_method"] != "block":
        return True
    return bool((view["recompute_num_layers"] or 0) * view[PIPELINE] * view["virtual_stages"] >= view["layers"])


def _selected_modules(view: View) -> set[str]:
    """Without the usual one, core_attn, of which flash attention keeps next to nothing anyway."""
    if view["recomputation"] != "selective":
        return set()
    return set(view["recompute_modules"] or ()) - {"core_attn"}


def _recomputes_between_matrices(view: View) -> bool:
    modules = _selected_modules(view)
    activation = {"moe_act", "moe"} if view["num_experts"] else {"mlp"}
    return "layernorm" in modules and not modules.isdisjoint(activation)


def partly_recomputed(view: View) -> list[str]:
    """The key that asks for a recomputation which is neither of the two that a plan knows."""
    if view["recomputation"] == "full":
        is_in_groups = view["recompute_method"] == "uniform" and view["recompute_num_layers"] != 1
        return ["recompute_num_layers"] if is_in_groups or not _recomputes_every_layer(view) else []
    return [] if _selected_modules(view) in (set(), {"layernorm", "moe_act"}) else ["recompute_modules"]
