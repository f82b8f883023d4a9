"""The ways to save memory that Trainer shares with the frameworks that are built on it."""

from __future__ import annotations

from collections.abc import Mapping

from ..base import Ladder
from .fine_tuning import SYNC_EACH_BATCH, FineTuning, syncs_each_batch
from .jobs import known_devices
from .optimizers import optimizer_named
from .view import View

_ZERO = "deepspeed.zero_optimization"


def when(applies: object, *steps: Mapping[str, object]) -> Ladder:
    return steps if applies else ()


def trainers_fsdp_keys(view: View) -> Mapping[str, object]:
    if view.is_release("transformers", "5.24.."):
        return {"fsdp": True}
    return {"fsdp": ["full_shard", "auto_wrap"]}


def more_sharding(view: View, run: FineTuning, fsdp_keys: Mapping[str, object]) -> Ladder:
    """DeepSpeed's stage is this file's to change only where its settings are a section here, and no other file."""
    sharding = run.sharding
    has_several = (known_devices(view) or 1) > 1
    if isinstance(view["deepspeed"], dict):
        stages = [{f"{_ZERO}.stage": stage} for stage in range(sharding.stage + 1, 4) if has_several]
        offloaded = {f"{_ZERO}.stage": max(sharding.stage, 2), f"{_ZERO}.offload_optimizer.device": "cpu"}
        return [*stages, *when(not sharding.offload.optimizer, offloaded)]
    if sharding.engine == "fsdp":
        return when(run.accumulation > 1 and not syncs_each_batch(view), {SYNC_EACH_BATCH: True})
    if sharding.engine == "deepspeed" or not has_several or run.quantized_bits:
        return ()
    return [fsdp_keys, *when(run.accumulation > 1, {**fsdp_keys, SYNC_EACH_BATCH: True})]


def smaller_optimizer(view: View, run: FineTuning, key: str) -> Ladder:
    """bitsandbytes cannot update FSDP 2's shards, and torchao can. DeepSpeed is left with its own optimizers."""
    optimizer = optimizer_named(str(run.optimizer.value))
    is_plain_adam = optimizer.is_known and optimizer.kind == "adam" and optimizer.moment in (None, 4)
    may_use_fsdp = run.sharding.engine == "fsdp" or (known_devices(view) or 1) > 1  # Another change may add it.
    name = "adamw_torch_8bit" if may_use_fsdp else "adamw_bnb_8bit"
    return when(is_plain_adam and run.sharding.engine != "deepspeed", {key: name})


def fewer_trained(run: FineTuning, lora: Mapping[str, object], four_bits: Mapping[str, object]) -> Ladder:
    """LoRA, then QLoRA. A 4-bit model needs further settings to be divided, so it is offered only where it is not."""
    can_quantize = run.quantized_bits is None and run.sharding.engine != "fsdp" and run.sharding.stage < 3
    if run.adapters:
        return when(can_quantize, four_bits)
    return [lora, *when(can_quantize, {**lora, **four_bits})]
