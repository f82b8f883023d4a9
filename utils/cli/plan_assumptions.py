"""What a plan takes for granted, in sentences."""

from __future__ import annotations

from collections.abc import Iterator

from ..models.families.decoder import PREDICTION_LAYERS
from ..models.parameters import weights
from ..models.stages import Stages
from ..planning.activations import in_flight
from ..planning.job import Job
from ..planning.state import gradient_bytes, optimizer_bytes, trained_weight_bytes
from ..planning.training import Training
from ..problems import counted, human_format

_OPTIMIZERS = {
    "adam": "Adam",
    "sgd": "SGD without momentum",
    "momentum": "One moment",
    "adafactor": "Adafactor",
    "muon": "Muon",
}


def assumptions(job: Job, stage: int) -> Iterator[str]:
    if job.training:
        yield from _training_notes(job, job.training, stage)
    else:
        yield from _serving_notes(job)
    yield from _model_notes(job)
    yield from job.notes


def _training_notes(job: Job, training: Training, stage: int) -> Iterator[str]:
    gradient = gradient_bytes(job, training) + training.state.accumulator
    each = f"{trained_weight_bytes(job, training):g} + {gradient:g} + {optimizer_bytes(job, training):g}"
    parameter = "trained parameter" if training.adapters else "parameter"
    yield f"{_OPTIMIZERS[training.optimizer]}: {each} bytes a {parameter}, at ZeRO stage {training.zero_stage}."
    if training.recomputes:
        kept = "each layer's input"
    elif training.is_selective:
        kept = "what the matrices give"
    elif training.fuses_norms or training.fuses_gates:
        kept = "what fused kernels keep, without dropout,"
    else:
        kept = "what transformers keeps, without dropout,"
    yield f"Activations: {kept} for {in_flight(job, stage):g} of {job.micro_batches} micro-batches."
    if offloaded := [name for name, is_on in training.offload._asdict().items() if is_on]:
        yield f"In the host's memory, which is not planned: {', '.join(offloaded)}."
    if training.adapters:
        from ..models.adapters import caveats

        yield from caveats(job.shape, training.adapters)


def _serving_notes(job: Job) -> Iterator[str]:
    tokens = job.cache_tokens or job.micro_batch * job.sequence
    weight = "an unquantised weight" if job.shape.quantization else "a weight"
    number = counted(job.serving.cache_bytes or job.bytes, "byte")
    yield f"{job.weight_bytes:g} bytes {weight}, and a KV cache of {tokens:,} tokens at {number} a number."
    if job.serving.prefill_tokens:
        yield f"Activations: one layer's, for up to {job.serving.prefill_tokens:,} tokens at a time."
    else:
        yield "Activations: one layer's, while a whole prompt is read."


def _model_notes(job: Job) -> Iterator[str]:
    shape = job.shape
    if shape.quantization:
        stage = weights(shape, 0, Stages())
        number, size = sum(share.quantized for share in stage), sum(share.quantized_bytes for share in stage)
        bits = f", at {8 * size / number:.3g} bits each with their scales" if number else ""
        yield f"{shape.quantization.description} quantises {human_format(number)} weights{bits}."
        if job.training and not job.training.adapters:
            yield "Quantised weights have gradients and optimizer state here like the others; LoRA would have none."
    caches = [cached for layer in shape.layers() for block in layer.blocks for cached in block.cache()]
    if not job.training and any(cached.tokens_a_row != 1 or cached.most_rows is not None for cached in caches):
        yield "The cache has what each kind of layer keeps: a window, pooled keys or a recurrent state."
    if any(tensor.name.startswith("visual.") for tensor in shape.before):
        yield "The towers' weights are whole on each device of the first stage. Their activations are not counted."
    if layers := shape.sizes.options.get(PREDICTION_LAYERS):
        yield f"The weights of {PREDICTION_LAYERS} ({layers}) are not counted; transformers does not build them."
