"""An estimate of the tensors that a forward pass keeps for the backward pass, in bytes on one device.

It follows transformers' implementation of each family, without dropout, which is what benchmarks/memory.py measures.
Fused kernels keep less.
"""

from __future__ import annotations

from typing import NamedTuple

from ..models.parameters import stage_layers
from .job import Job

_FLOAT32 = 4


class _Token:
    """The bytes that each part of a layer keeps for one token."""

    def __init__(self, job: Job) -> None:
        self.shape = job.shape
        self.family = job.shape.family
        self.bytes = job.bytes
        self.tensor = job.layout.tensor
        attention_devices = job.attention_tensor or self.tensor
        self.heads = job.shape.heads / attention_devices
        self.kv_heads = max(job.shape.kv_heads / attention_devices, 1)  # A head is repeated, never cut.
        self.stream: float = job.shape.hidden  # This device's share of the residual stream.
        if job.training and job.training.splits_sequence:
            self.stream /= self.tensor

    def norm(self, width: float) -> float:
        """A layer norm keeps its input, and the next matrix keeps its output.

        An RMS norm is written out in steps: it keeps its input in 32 bits, and the normalised values besides.
        """
        if self.family.norm == "rms":
            return width * (_FLOAT32 + 2 * self.bytes)
        return width * 2 * self.bytes

    def layer_norms(self) -> float:
        if not self.family.norms_in_float32:
            return self.family.norms * self.norm(self.stream)
        # Each keeps its input and its normalised values in 32 bits. Only the two before a block feed a matrix.
        return self.stream * (self.family.norms * 2 * _FLOAT32 + 2 * self.bytes)

    def keys_and_values(self) -> float:
        return 2 * self.kv_heads * self.shape.head_dim * self.bytes

    def attention(self, keys: int, *, makes_keys: bool = True) -> float:
        """A fused kernel keeps its queries, keys, values and output. `keys` is how many tokens are attended to."""
        shape, latent = self.shape, self.shape.latent
        if latent:  # Queries and keys have one width, values and the output another.
            kept = 2 * self.heads * (shape.head_dim + latent.rotary_dim + latent.value_dim) * self.bytes
            kept += self.norm(latent.kv_rank + (latent.query_rank or 0))
        else:
            queries = self.heads * shape.head_dim * self.bytes
            kept = (2 + self.family.kept_copies) * queries  # The output is as wide as the queries.
            if makes_keys:
                kept += self.keys_and_values()
        if self.family.head_norms:  # Like an RMS norm, whose output is counted above.
            kept += (self.heads + self.kv_heads) * shape.head_dim * (_FLOAT32 + self.bytes)
        if self.family.keeps_scores:
            kept += self.scores(keys)
        return kept

    def scores(self, keys: int) -> float:
        """The softmax runs in 32 bits and keeps its result. The product with the values keeps that, cast back."""
        each = _FLOAT32 if self.bytes == _FLOAT32 else _FLOAT32 + self.bytes
        return self.heads * keys * each

    def mlp(self, width: int) -> float:
        tensors = self.family.kept_by_activation
        if self.family.gated:  # Beside the activation's own, a gate keeps its other factor and the product.
            tensors = (self.family.kept_by_gated_activation or tensors) + 2
        return width / self.tensor * self.bytes * tensors

    def mixture(self) -> float:
        experts = self.shape.experts
        if experts is None:
            return 0
        # Each visit copies the token, and keeps the expert's output before and after the router's weight.
        visit = self.mlp(experts.size) + 3 * self.stream * self.bytes
        router = experts.number * _FLOAT32
        return experts.active * visit + self.mlp(experts.shared_size) + router

    def layer(self, keys: int, feed_forward: float) -> float:
        return self.layer_norms() + self.attention(keys) + feed_forward


class _Layers(NamedTuple):
    """The layers of one kind in a stage, with the bytes of one layer for one micro-batch."""

    number: int
    kept: float
    input: float


def _layers(job: Job, stage: int) -> list[_Layers]:
    shape, token = job.shape, _Token(job)
    number = stage_layers(shape, stage, job.stages)
    source_length = job.encoder_sequence or job.sequence
    tokens, source_tokens = _tokens(job, job.sequence), _tokens(job, source_length)
    crossing = 0.0
    if shape.encoder_layers:  # The queries come from the decoder's tokens, the keys and values from the encoder's.
        crossing = tokens * (token.norm(token.stream) + token.attention(source_length, makes_keys=False))
        crossing += source_tokens * token.keys_and_values()
    dense = tokens * token.layer(job.sequence, token.mlp(shape.mlp)) + crossing
    sparse = tokens * token.layer(job.sequence, token.mixture()) + crossing
    encoder = source_tokens * token.layer(source_length, token.mlp(shape.mlp))
    stream = token.stream * job.bytes
    return [
        _Layers(number.decoder - number.sparse, dense, tokens * stream),
        _Layers(number.sparse, sparse, tokens * stream),
        _Layers(number.encoder, encoder, source_tokens * stream),
    ]


def _tokens(job: Job, length: int) -> float:
    """One device's tokens of a micro-batch."""
    return job.micro_batch * length / job.layout.context


def activations(job: Job, stage: int) -> int:
    kinds = _layers(job, stage)
    largest = max((kind.kept for kind in kinds if kind.number), default=0)
    is_last = stage == job.layout.pipeline - 1
    logits = 0.0  # Of one token. The loss takes them in 32 bits.
    if is_last and job.shape.family.head != "pooler":
        logits = job.shape.vocab / job.layout.tensor * _FLOAT32
    if not job.training:  # One layer at a time, and logits for the last token only.
        return round(largest + job.micro_batch * logits)
    head = 0.0
    if is_last:
        token = _Token(job)
        head = _tokens(job, job.sequence) * (logits + token.norm(token.stream))
    if job.virtual_stages == 1:  # Otherwise the loss's backward pass comes at once, and only the layers wait.
        head *= in_flight(job, stage)
    if job.training.recomputes:  # Each layer's input, and one whole layer while it runs again.
        inputs = sum(kind.number * kind.input for kind in kinds)
        return round(inputs * in_flight(job, stage) + head + largest)
    layers = sum(kind.number * kind.kept for kind in kinds)
    return round(layers * in_flight(job, stage) + head)


def in_flight(job: Job, stage: int) -> float:
    """How many micro-batches have passed forward through a stage and not yet backward.

    With virtual stages, a device first runs all its parts but the last on one micro-batch for each stage. It then
    runs two more parts for each later stage, and one besides, before a gradient comes back.
    """
    stages, virtual = job.layout.pipeline, job.virtual_stages
    if job.training and not job.training.alternates:
        return job.micro_batches
    if virtual == 1:
        return min(stages - stage, job.micro_batches)
    parts = (virtual - 1) * stages + 2 * (stages - 1 - stage) + 1
    return min(parts / virtual, job.micro_batches)
