"""What plain PyTorch, FSDP and DeepSpeed each keep for a trained parameter."""

from __future__ import annotations

from typing import NamedTuple

from ....planning.training import State
from .optimizers import OptimizerState
from .run import FineTuning


class Kept(NamedTuple):
    weight_bytes: int
    adapter_bytes: int
    state: State


def pass_bytes(run: FineTuning) -> int:
    """Of an activation."""
    return 2 if run.is_mixed else run.loaded_bytes


def _stepping(optimizer: OptimizerState, updated_bytes: int) -> State:
    """A PyTorch optimizer updates the tensors that it is given, with no copy, and makes its moments like them."""
    return State(master=0, moment=optimizer.moment or updated_bytes, step=updated_bytes if optimizer.has_scratch else 0)


def by_replicas(run: FineTuning, optimizer: OptimizerState) -> Kept:
    """DistributedDataParallel copies the gradients into buckets, and keeps those."""
    trained = run.adapter_bytes if run.adapters else run.loaded_bytes
    state = _stepping(optimizer, trained)._replace(bucket=trained, casts_weights=run.loaded_bytes > pass_bytes(run))
    return Kept(run.loaded_bytes, run.adapter_bytes, state)


def by_fsdp(run: FineTuning, optimizer: OptimizerState, *, holds_gradients_back: bool) -> Kept:
    """Under mixed precision accelerate casts what is trained to 32 bits, unless the model is in 4 bits."""
    weight, adapter = run.loaded_bytes, run.adapter_bytes
    if run.is_mixed and not run.adapters:
        weight = 4
    elif run.is_mixed and run.quantized_bits != 4:
        adapter = 4
    trained = adapter if run.adapters else weight
    state = _stepping(optimizer, trained)._replace(gradient=trained)
    if run.sharding.stage == 2 and not run.adapters:  # The gathered weights stay, and the shards are the master copy.
        weight, state = pass_bytes(run), state._replace(master=trained)
    if holds_gradients_back and run.sharding.stage:  # They wait whole, in the precision of the passes.
        state = state._replace(gradient=pass_bytes(run), keeps_whole_gradients=True)
    return Kept(weight, adapter, state)


def by_deepspeed(run: FineTuning, optimizer: OptimizerState, width: int, shard: float) -> Kept:
    """It casts the whole model, and updates a 32-bit copy. `shard` is the parameters that one device updates."""
    size, sharding = pass_bytes(run), run.sharding
    state = _stepping(optimizer, 4)
    step = state.step + (4 if size < 4 else 0)  # The gradients are cast to 32 bits for the step.
    if sharding.stage == 3:
        step *= min(1, sharding.sub_group / max(shard, 1))
    bucket = width * width if sharding.bucket is None else sharding.bucket
    buffers = bucket * sharding.buckets * size if sharding.stage else 0
    master = 4 if size < 4 or sharding.stage else 0
    return Kept(size, size, state._replace(master=master, step=step, buffer_bytes=buffers))
