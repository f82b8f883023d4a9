"""What a device keeps while it generates: keys and values, an indexer's keys, and recurrent states."""

from __future__ import annotations

from ..models.blocks.attention import Attention
from ..models.blocks.base import Cached
from ..models.parameters import stage_layers
from .job import Job

_FLOAT32 = 4


def cache_bytes(job: Job, stage: int) -> int:
    if not job.shape.generates:
        return 0
    total = 0.0
    for layer, number in stage_layers(job.shape, stage, job.stages).decoder:
        total += number * sum(_bytes(job, cached, job.sequence) for cached in layer.extra_cache)
        for block in layer.blocks:
            crosses = isinstance(block, Attention) and block.crosses
            length = job.source_sequence if crosses else job.sequence
            if not (crosses and job.cache_tokens):  # A pool of fixed size has the encoder's tokens among its own.
                total += number * sum(_bytes(job, cached, length) for cached in block.cache())
    return round(total)


def _bytes(job: Job, cached: Cached, length: int) -> float:
    heads = max(cached.heads / (job.attention_tensor or job.layout.tensor), 1)  # A head is repeated, never cut.
    each = _FLOAT32 if cached.is_float32 else job.bytes
    if job.serving.cache_bytes and cached.tokens_a_row is not None:  # A recurrent state is not quantised.
        each = job.serving.cache_bytes
    return _rows(job, cached, length) * heads * cached.width * each


def _rows(job: Job, cached: Cached, length: int) -> float:
    """For all sequences. A pool of fixed size is set aside whole in every layer, whatever its window."""
    if cached.tokens_a_row is None:
        return job.micro_batch
    if job.cache_tokens:
        return job.cache_tokens / cached.tokens_a_row / job.layout.context
    rows = -(-length // cached.tokens_a_row)  # A group that has begun has its row.
    if cached.most_rows is not None:
        rows = min(rows, cached.most_rows)
    return job.micro_batch * rows / job.layout.context
