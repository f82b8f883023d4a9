"""The memory of a job's fullest device. Model state is exact arithmetic; activations are an estimate."""

from __future__ import annotations

import functools
from typing import NamedTuple

from ..models.parameters import stage_layers, weights
from ..models.shape import Shape
from ..models.stages import Stages
from .activations import activations
from .job import Job

# Beyond this many stages only the first and last few are looked at. One of those is the fullest, or within a layer.
_STAGES_AT_EACH_END = 32


class Memory(NamedTuple):
    """Bytes."""

    weights: int
    gradients: int
    optimizer: int
    activations: int
    kv_cache: int

    @property
    def total(self) -> int:
        return sum(self)


def optimizer_bytes(job: Job) -> int:
    """For each parameter: Adam's two moments, and a 32-bit copy of a 16-bit weight. Adafactor's state is negligible."""
    if not job.training or job.training.optimizer == "adafactor":
        return 0
    size = max(job.bytes, 4)
    moments = 2 * size if job.training.optimizer == "adam" else 0
    master_copy = size if job.weight_bytes < size else 0
    return moments + master_copy


def fullest_device(job: Job) -> tuple[int, Memory]:
    """Its pipeline stage, and its memory."""
    measured = [(stage, _memory(job, stage)) for stage in _distinct_stages(job.shape, job.stages)]
    return max(measured, key=lambda pair: pair[1].total)


@functools.lru_cache(maxsize=256)
def _distinct_stages(shape: Shape, stages: Stages) -> list[int]:
    """The last, and the earliest of those with the same layers, which has the most micro-batches in flight."""
    numbers = range(stages.number)
    ends = sorted({*numbers[:_STAGES_AT_EACH_END], *numbers[-_STAGES_AT_EACH_END:]})
    earliest = {stage_layers(shape, stage, stages): stage for stage in reversed(ends)}
    return sorted({*earliest.values(), numbers[-1]})


def _memory(job: Job, stage: int) -> Memory:
    layout, training = job.layout, job.training
    found = weights(job.shape, stage, job.stages)
    attention = job.attention_tensor or layout.tensor
    dense = (
        found.whole
        + found.split / layout.tensor
        + found.query / attention
        + found.kv / min(attention, job.shape.kv_heads)
    )
    # The experts of a stage are spread over at most all its devices.
    spread = min((job.expert_tensor or layout.tensor) * layout.expert, layout.devices // layout.pipeline)
    experts = found.experts / spread
    replicas = layout.data
    if training and training.shards_over_context:
        replicas *= layout.context
    # Spreading the experts has used up some of the replicas, and only the rest can shard them.
    sharded = dense / replicas + experts / max(replicas * layout.tensor / spread, 1)

    def state(bytes_each: float, from_stage: int) -> int:
        return round(bytes_each * (sharded if training and training.zero_stage >= from_stage else dense + experts))

    return Memory(
        weights=state(job.weight_bytes, 3),
        gradients=state(job.weight_bytes, 2) if training else 0,
        optimizer=state(optimizer_bytes(job), 1),
        activations=activations(job, stage),
        kv_cache=0 if training else _kv_cache(job, stage),
    )


def _kv_cache(job: Job, stage: int) -> int:
    shape, layout = job.shape, job.layout
    if shape.family.head == "pooler":  # It generates nothing.
        return 0
    layers = stage_layers(shape, stage, job.stages).decoder
    if shape.latent:  # The compressed form is shared by all heads, so every device has it.
        width: float = shape.latent.kv_rank + shape.latent.rotary_dim
    else:
        width = 2 * shape.head_dim * max(shape.kv_heads / (job.attention_tensor or layout.tensor), 1)
    length = job.sequence
    if shape.encoder_layers:  # The keys and values of the encoder's tokens are cached too.
        length += job.encoder_sequence or job.sequence
    tokens = job.cache_tokens or job.micro_batch * length
    return round(tokens / layout.context * layers * width * job.bytes)
