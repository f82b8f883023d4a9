"""What nanotron's code keeps while it trains, how it deals layers to stages, and its ways to save memory."""

from __future__ import annotations

from ...models.shape import Shape
from ...planning.training import Loss, State, Training
from ..base import Ladder
from ..savings import shorter_sequences, smaller_micro_batches
from .config import Config
from .training import OptimizerArgs, ParallelismArgs

_MOST_DEALT = 4096
# The 16-bit logits are cast to 32 bits, and the loss keeps its softmax beside that copy.
_LOSS = Loss(kept=4, scratch=6)


def training_of(optimizer: OptimizerArgs, given: ParallelismArgs, size: int) -> Training:
    """`size` is the bytes of a weight."""
    splits_sequence = given.tp_mode == "REDUCE_SCATTER"
    return Training(
        optimizer="sgd" if optimizer.optimizer_factory.name == "sgd" else "adam",
        zero_stage=min(optimizer.zero_stage, 1),
        recomputes=given.recompute_layer,
        splits_sequence=splits_sequence,
        alternates=given.pp_engine == "1f1b" or given.pp == 1,
        shards_over_context=False,
        state=_state(optimizer, size),
        loss=_LOSS,
        fuses_norms=True,
        gathers_in_background=splits_sequence,
    )


def _state(optimizer: OptimizerArgs, size: int) -> State:
    """Without ZeRO the model is wrapped in DDP, which has buckets. With it, the step flattens what it sends."""
    if not optimizer.accumulate_grad_in_fp32:
        return State(master=0, moment=size, bucket=0 if optimizer.zero_stage else size)
    if optimizer.zero_stage:
        return State(accumulator=4, step=size, whole_step=size)
    return State(accumulator=4, bucket=size)


def stage_sizes(shape: Shape, stages: int) -> tuple[int, ...]:
    """nanotron deals blocks by their cost, the output layer among them. A stage ends once it is past its share."""
    sizes = shape.sizes
    if not 1 < stages <= sizes.layers <= _MOST_DEALT:
        return ()
    layer_cost = 4 * sizes.heads * sizes.head_dim + 3 * sizes.mlp  # Each is so many times the hidden size.
    whole_cost = sizes.layers * layer_cost + sizes.vocab
    dealt, stage = [0] * stages, 0
    for layers in range(1, sizes.layers + 1):
        dealt[stage] += 1
        if layers * layer_cost * stages > whole_cost * (stage + 1):
            stage += 1
    return tuple(dealt)


def savings_of(config: Config) -> list[Ladder]:
    tokens, optimizer = config.tokens, config.optimizer
    if not tokens or not optimizer:
        return []
    accumulation = ("tokens.batch_accumulation_per_replica", tokens.batch_accumulation_per_replica)
    ladders = [smaller_micro_batches("tokens.micro_batch_size", tokens.micro_batch_size, *accumulation)]
    if not optimizer.zero_stage:
        ladders.append([{"optimizer.zero_stage": 1}])
    if not config.parallelism.recompute_layer:
        ladders.append([{"parallelism.recompute_layer": True}])
    return [*ladders, shorter_sequences("tokens.sequence_length", tokens.sequence_length)]
