"""The model's state on one device: weights, gradients, the optimizer's state and their copies. It is exact."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ..models.parameters import Share, parameters, weights
from .job import Job
from .training import Training

_MOMENTS = {"adam": 2, "momentum": 1, "muon": 1, "sgd": 0, "adafactor": 0}


class Count(NamedTuple):
    """A device's part of something, before ZeRO divides it among the replicas, and after."""

    whole: float
    divided: float

    def at(self, zero_stage: int, *, divided_from: int) -> float:
        return self.divided if zero_stage >= divided_from else self.whole


class ModelState(NamedTuple):
    """Bytes."""

    weights: float
    gradients: float = 0
    optimizer: float = 0
    gradient_buffers: float = 0
    reference: float = 0
    casts: float = 0  # Copies of the weights in fewer bits, from the forward pass until the backward pass.
    step: float = 0  # The scratch space of the optimizer's step.


def trained_parameters(job: Job) -> int:
    if job.training is None:
        return 0
    if job.training.adapters is None:
        return parameters(job.shape)
    from ..models.adapters import trainable_parameters

    return trainable_parameters(job.shape, job.training.adapters)


def trained_weight_bytes(job: Job, training: Training) -> float:
    return training.adapter_bytes if training.adapters else job.weight_bytes


def gradient_bytes(job: Job, training: Training) -> float:
    if training.state.gradient is None:
        return trained_weight_bytes(job, training)
    return training.state.gradient


def _moment_bytes(job: Job, training: Training) -> float:
    if training.state.moment is None:
        return max(job.bytes, 4)
    return training.state.moment


def optimizer_bytes(job: Job, training: Training) -> float:
    """For each trained parameter: the moments, and a copy in more bits. Adafactor's state is negligible."""
    master = training.state.master
    if master is None:
        size = max(job.bytes, 4)
        master = size if trained_weight_bytes(job, training) < size and training.optimizer != "adafactor" else 0
    return _MOMENTS[training.optimizer] * _moment_bytes(job, training) + master


def replicas(job: Job) -> int:
    """How many devices ZeRO divides an ordinary weight among."""
    number = job.layout.data
    if job.training and job.training.shards_over_context:
        number *= job.layout.context
    if job.training and job.training.shard_group:
        return min(number, job.training.shard_group)
    return number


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
    if share.split == "experts":  # Spreading the experts has used up some of the replicas.
        return max(replicas(job) * job.layout.tensor / _devices(job, share), 1)
    return replicas(job)


def _count(job: Job, amounts: Iterable[tuple[Share, float]]) -> Count:
    whole = divided = 0.0
    for share, amount in amounts:
        own = amount / _devices(job, share)
        whole += own
        divided += own / _shards(job, share)
    return Count(whole, divided)


def parameters_on(job: Job, shares: Iterable[Share]) -> Count:
    return _count(job, ((share, share.parameters) for share in shares))


def bytes_on(job: Job, shares: Iterable[Share], each: float) -> Count:
    """`each` is the size of a weight that is not quantised."""
    sizes = ((share, (share.parameters - share.quantized) * each + share.quantized_bytes) for share in shares)
    return _count(job, sizes)


def model_state(job: Job, stage: int, outside_layers: float) -> ModelState:
    """`outside_layers` is the device's parameters in the embedding and the output layer."""
    shares = weights(job.shape, stage, job.stages)
    model, training = bytes_on(job, shares, job.weight_bytes), job.training
    if training is None:
        return ModelState(model.whole)
    zero, state = training.zero_stage, training.state
    stored = model.at(zero, divided_from=3)
    reference = stored if training.has_reference else 0
    trained = everything = parameters_on(job, shares)
    if training.adapters:
        from ..models.adapters import trained_weights

        trained = parameters_on(job, trained_weights(job.shape, training.adapters, stage, job.stages))
        stored += trained.at(zero, divided_from=3) * training.adapter_bytes

    with_gradients = trained.at(zero, divided_from=2)
    gradients = with_gradients * gradient_bytes(job, training)
    buffers = with_gradients * state.accumulator
    if state.steps_in_backward:
        gradients = 0
    optimized = trained.at(zero, divided_from=1)
    optimizer = optimized * optimizer_bytes(job, training)
    if training.optimizer == "muon" and not training.adapters:  # It leaves the embeddings to Adam.
        optimizer += outside_layers * optimized / max(trained.whole, 1) * _moment_bytes(job, training)
    step = optimized * state.step + trained.whole * state.whole_step
    if training.offload.optimizer:
        optimizer = step = 0
        if zero >= 2:
            gradients = buffers = 0
    if training.offload.weights:
        stored = reference = 0
    if job.layout.data * job.layout.context > 1:
        buffers += trained.whole * state.bucket
    if state.keeps_whole_gradients and zero >= 2 and job.micro_batches > 1:
        gradients = trained.whole * gradient_bytes(job, training)
    casts = everything.whole * _cast_bytes(job, training)
    return ModelState(stored, gradients, optimizer, buffers, reference, casts, step)


def _cast_bytes(job: Job, training: Training) -> float:
    if training.zero_stage >= 3:  # The gathered layer is the copy.
        return 0
    if training.adapters and training.recomputes:  # Autocast holds on only to the copies of trained weights.
        return 0
    autocast = job.bytes if training.state.casts_weights and not job.shape.quantization else 0
    return autocast + (1 if training.fp8 else 0)
