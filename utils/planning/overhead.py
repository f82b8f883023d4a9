"""What a device holds beside tensors. The fitted constants come from the measured runs of docs/memory.md."""

from __future__ import annotations

from ..models.parameters import stage_layers
from .activations import tokens_of
from .job import Job

_MIB = 2**20
CONTEXT = 512 * _MIB  # Assumed: CUDA's context, with the kernels that are loaded.
EACH_GROUP = 256 * _MIB  # Assumed: NCCL's buffers for one axis of the layout.

SLACK = 0.2  # Fitted: what the allocator holds unused, as a share of the tensors that come and go.
GATHERS_AHEAD = 16  # Fitted: the most layers that the host queues ahead of the device. Each holds a block meanwhile.


def context_bytes(job: Job) -> int:
    groups = sum(size > 1 for size in job.layout)
    return CONTEXT + groups * EACH_GROUP


def gathered_sequences(job: Job, stage: int) -> tuple[float, float]:
    """How many wait to be freed where tensor parallelism gathers on a stream of its own, and the bytes of one."""
    if not job.training or not job.training.gathers_in_background or job.layout.tensor == 1:
        return 0, 0
    layers = sum(number for _, number in stage_layers(job.shape, stage, job.stages).decoder)
    each = tokens_of(job, job.sequence) * job.shape.sizes.hidden * job.bytes
    return layers, each


def slack_bytes(job: Job, stage: int, passing: float) -> float:
    """`passing` is the bytes at the peak that are not there throughout."""
    number, each = gathered_sequences(job, stage)
    return SLACK * passing + min(number, GATHERS_AHEAD) * each
