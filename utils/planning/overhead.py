"""What a device holds beside tensors. The fitted constants come from benchmarks/nanotron_runs.py."""

from __future__ import annotations

from ..models.parameters import stage_layers
from .activations import tokens_of
from .job import Job

_MIB = 2**20
CONTEXT = 512 * _MIB  # Assumed: CUDA's context, with the kernels that are loaded.
EACH_GROUP = 256 * _MIB  # Assumed: NCCL's buffers for one axis of the layout.

SLACK = 0.10  # Fitted: what the allocator holds unused, as a share of the tensors that come and go.
CACHED_GATHERS = 2.0  # Fitted: gathered sequences for each layer, freed on another stream and not yet used again.


def context_bytes(job: Job) -> int:
    groups = sum(size > 1 for size in job.layout)
    return CONTEXT + groups * EACH_GROUP


def slack_bytes(job: Job, stage: int, passing: float) -> float:
    """`passing` is the bytes at the peak that are not there throughout."""
    slack = SLACK * passing
    if job.training and job.training.gathers_in_background and job.layout.tensor > 1:
        layers = sum(number for _, number in stage_layers(job.shape, stage, job.stages).decoder)
        sequence = tokens_of(job, job.sequence) * job.shape.sizes.hidden * job.bytes
        slack += CACHED_GATHERS * layers * sequence
    return slack
