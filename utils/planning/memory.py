"""The memory of a job's fullest device. Model state is exact arithmetic; activations are an estimate."""

from __future__ import annotations

import functools
from typing import NamedTuple

from ..models.parameters import Share, stage_layers, weights
from ..models.shape import Shape
from ..models.stages import Stages
from .activations import activations
from .cache import cache_bytes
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


def _devices(job: Job, share: Share) -> int:
    """How many share some parameters, before ZeRO."""
    layout = job.layout
    if share.split == "tensor":
        return layout.tensor
    if share.split == "heads":
        devices = job.attention_tensor or layout.tensor
        return min(devices, share.pieces or devices)
    if share.split == "experts":  # Those of a stage are spread over at most all its devices.
        return min((job.expert_tensor or layout.tensor) * layout.expert, layout.devices // layout.pipeline)
    return 1


def _shards(job: Job, share: Share) -> float:
    """How many ZeRO divides them among."""
    replicas = job.layout.data
    if job.training and job.training.shards_over_context:
        replicas *= job.layout.context
    if share.split == "experts":  # Spreading the experts has used up some of the replicas.
        return max(replicas * job.layout.tensor / _devices(job, share), 1)
    return replicas


def _memory(job: Job, stage: int) -> Memory:
    zero_stage = job.training.zero_stage if job.training else 0
    stored = gradients = optimizer = 0.0
    for share in weights(job.shape, stage, job.stages):
        devices, shards = _devices(job, share), _shards(job, share)
        plain_bytes = (share.parameters - share.quantized) * job.weight_bytes
        stored += (plain_bytes + share.quantized_bytes) / devices / (shards if zero_stage >= 3 else 1)
        gradients += share.parameters / devices / (shards if zero_stage >= 2 else 1)
        optimizer += share.parameters / devices / (shards if zero_stage >= 1 else 1)
    return Memory(
        weights=round(stored),
        gradients=round(gradients * job.weight_bytes) if job.training else 0,
        optimizer=round(optimizer * optimizer_bytes(job)),
        activations=activations(job, stage),
        kv_cache=0 if job.training else cache_bytes(job, stage),
    )
