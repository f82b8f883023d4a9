"""An estimate of the tensors that a forward pass keeps for the backward pass, in bytes on one device.

It follows transformers' implementation of each family, without dropout, which is what benchmarks/memory.py measures.
Fused kernels keep less.
"""

from __future__ import annotations

from typing import NamedTuple

from ..models.blocks.attention import Attention, LatentAttention
from ..models.blocks.base import Block
from ..models.blocks.feed_forward import Mixture, Mlp
from ..models.families.decoder import has_head_norms
from ..models.parameters import stage_layers
from ..models.sizes import Layer
from .job import Job

_FLOAT32 = 4


class _Token:
    """The bytes that each part of a layer keeps for one token."""

    def __init__(self, job: Job) -> None:
        self.sizes = job.shape.sizes
        self.family = self.sizes.family
        self.bytes = job.bytes
        self.tensor = job.layout.tensor
        self.attention_devices = job.attention_tensor or self.tensor
        self.stream: float = self.sizes.hidden  # This device's share of the residual stream.
        if job.training and job.training.splits_sequence:
            self.stream /= self.tensor

    def norm(self, width: float) -> float:
        """A layer norm keeps its input, and the next matrix keeps its output.

        An RMS norm is written out in steps: it keeps its input in 32 bits, and the normalised values besides.
        """
        if self.family.norm == "rms":
            return width * (_FLOAT32 + 2 * self.bytes)
        return width * 2 * self.bytes

    def layer_norms(self, layer: Layer) -> float:
        norms = self.family.norms if len(layer.blocks) > 1 else 1
        if not self.family.norms_in_float32:
            return norms * self.norm(self.stream)
        # Each keeps its input and its normalised values in 32 bits. Only the two before a block feed a matrix.
        return self.stream * (norms * 2 * _FLOAT32 + 2 * self.bytes)

    def kv_heads(self, block: Attention) -> float:
        """A head is repeated, never cut."""
        return max(block.kv_heads / self.attention_devices, 1)

    def keys_and_values(self, block: Attention) -> float:
        return self.kv_heads(block) * (block.head_dim + block.value_dim) * self.bytes

    def attention(self, block: Attention, keys: int) -> float:
        """A fused kernel keeps its queries, keys, values and output. `keys` is how many tokens are attended to."""
        heads = block.heads / self.attention_devices
        kept = heads * ((1 + self.family.kept_copies) * block.head_dim + block.value_dim) * self.bytes
        if block.has_gate:  # The gate, and its product with the output.
            kept += 2 * heads * block.value_dim * self.bytes
        if block.makes_keys and not block.crosses:
            kept += self.keys_and_values(block)
        if has_head_norms(self.sizes):  # Like an RMS norm, whose output is counted above.
            kept += (heads + self.kv_heads(block)) * block.head_dim * (_FLOAT32 + self.bytes)
        return kept + self.scores(heads, keys)

    def latent_attention(self, block: LatentAttention, keys: int) -> float:
        """Queries and keys have one width, values and the output another."""
        heads = block.heads / self.attention_devices
        kept = 2 * heads * (block.plain_dim + block.rotary_dim + block.value_dim) * self.bytes
        return kept + self.norm(block.kv_rank + (block.query_rank or 0)) + self.scores(heads, keys)

    def scores(self, heads: float, keys: int) -> float:
        """The softmax runs in 32 bits and keeps its result. The product with the values keeps that, cast back."""
        if not self.family.keeps_scores:
            return 0
        each = _FLOAT32 if self.bytes == _FLOAT32 else _FLOAT32 + self.bytes
        return heads * keys * each

    def mlp(self, block: Mlp) -> float:
        tensors = self.family.kept_by_activation
        if block.gated:  # Beside the activation's own, a gate keeps its other factor and the product.
            tensors = (self.family.kept_by_gated_activation or tensors) + 2
        return block.width / self.tensor * self.bytes * tensors

    def mixture(self, block: Mixture) -> float:
        # Each visit copies the token, and keeps the expert's output before and after the router's weight.
        visit = self.mlp(block.expert) + 3 * self.stream * self.bytes
        router = block.number * _FLOAT32
        shared = self.mlp(block.shared) if block.shared else 0
        return block.active * visit + shared + router

    def fused(self, block: Block) -> float:
        """A recurrent or compressed block, in a fused kernel that works out its inner states again.

        What a matrix widens is kept as it comes and after its convolution or norm. What one narrows is kept once.
        """
        numbers = 0.0
        for tensor in block.tensors(self.sizes.hidden):
            devices = 1 if tensor.split == "whole" else self.attention_devices
            if tensor.inputs and tensor.is_split_by_inputs:
                numbers += tensor.inputs / devices
            elif tensor.inputs:
                numbers += 2 * tensor.outputs / devices
        return numbers * self.bytes

    def block(self, block: Block, keys: int) -> float:
        if isinstance(block, Attention):
            return self.attention(block, keys)
        if isinstance(block, LatentAttention):
            return self.latent_attention(block, keys)
        if isinstance(block, Mlp):
            return self.mlp(block)
        if isinstance(block, Mixture):
            return self.mixture(block)
        return self.fused(block)


class _Layers(NamedTuple):
    """The layers of one kind in a stage, with the bytes of one layer for one micro-batch."""

    number: int
    kept: float
    input: float


def _layers(job: Job, stage: int) -> list[_Layers]:
    token, found = _Token(job), stage_layers(job.shape, stage, job.stages)
    kinds = []
    for layers, length in ((found.decoder, job.sequence), (found.encoder, job.source_sequence)):
        each_input = _tokens(job, length) * token.stream * job.bytes
        kinds += [_Layers(number, _layer(job, token, layer, length), each_input) for layer, number in layers]
    return kinds


def _layer(job: Job, token: _Token, layer: Layer, length: int) -> float:
    each_token, from_source = token.layer_norms(layer), 0.0
    for block in layer.blocks:
        if isinstance(block, Attention) and block.crosses:  # Its keys and values come from the encoder's tokens.
            each_token += token.norm(token.stream) + token.attention(block, job.source_sequence)
            from_source += _tokens(job, job.source_sequence) * token.keys_and_values(block)
        else:
            each_token += token.block(block, length)
    return _tokens(job, length) * each_token + from_source


def _tokens(job: Job, length: int) -> float:
    """One device's tokens of a micro-batch."""
    return job.micro_batch * length / job.layout.context


def activations(job: Job, stage: int) -> int:
    kinds = _layers(job, stage)
    largest = max((kind.kept for kind in kinds if kind.number), default=0)
    is_last = stage == job.layout.pipeline - 1
    logits = 0.0  # Of one token. The loss takes them in 32 bits.
    if is_last and job.shape.logits:
        logits = job.shape.sizes.vocab / job.layout.tensor * _FLOAT32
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
