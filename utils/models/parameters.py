"""Exact parameter counts: one formula for every family. Tied weights count once, and nothing is padded."""

from __future__ import annotations

import functools
from typing import Literal, NamedTuple

from .shape import Latent, Shape
from .stages import Stages

Split = Literal["whole", "split", "query", "kv", "experts"]


class Weights(NamedTuple):
    """Parameters, by how tensor and expert parallelism divide them."""

    whole: int = 0  # Every device has all of them.
    split: int = 0
    query: int = 0  # Split by attention heads.
    kv: int = 0  # Split by KV heads, which may be fewer than the devices.
    experts: int = 0


class Tensor(NamedTuple):
    name: str
    size: int
    split: Split = "whole"


class StageLayers(NamedTuple):
    """How many layers of each kind a pipeline stage has. The sparse ones are among the decoder's."""

    decoder: int
    encoder: int
    sparse: int


def _widening(name: str, inputs: int, outputs: int, split: Split, *, bias: bool) -> list[Tensor]:
    """A matrix that is split by its outputs, and so is its bias."""
    tensors = [Tensor(name, inputs * outputs, split)]
    if bias:
        tensors.append(Tensor(f"{name} bias", outputs, split))
    return tensors


def _narrowing(name: str, inputs: int, outputs: int, split: Split, *, bias: bool) -> list[Tensor]:
    """A matrix that is split by its inputs. Its bias is added after the devices' sum, so it stays whole."""
    tensors = [Tensor(name, inputs * outputs, split)]
    if bias:
        tensors.append(Tensor(f"{name} bias", outputs))
    return tensors


def _norm(shape: Shape) -> list[Tensor]:
    tensors = [Tensor("norm", shape.hidden)]
    if shape.family.norm == "layer":
        tensors.append(Tensor("norm bias", shape.hidden))
    return tensors


def _attention(shape: Shape) -> list[Tensor]:
    family, hidden, bias = shape.family, shape.hidden, shape.family.attention_bias
    if shape.latent:
        tensors = _latent_projections(shape, shape.latent)
        attended = shape.heads * shape.latent.value_dim
    else:
        attended = shape.heads * shape.head_dim
        tensors = _widening("query", hidden, attended, "query", bias=bias)
        tensors += _widening("key", hidden, shape.kv_heads * shape.head_dim, "kv", bias=bias)
        tensors += _widening("value", hidden, shape.kv_heads * shape.head_dim, "kv", bias=bias)
    tensors += _narrowing("output", attended, hidden, "query", bias=bias and family.output_bias)
    if family.head_norms:
        tensors += [Tensor("query norm", shape.head_dim), Tensor("key norm", shape.head_dim)]
    return tensors


def _latent_projections(shape: Shape, latent: Latent) -> list[Tensor]:
    """Every device compresses the input and normalises it. Then each expands it for its own heads."""
    hidden, bias = shape.hidden, shape.family.attention_bias
    queries = shape.heads * (shape.head_dim + latent.rotary_dim)
    keys_and_values = shape.heads * (shape.head_dim + latent.value_dim)
    # The rotated part of the key is made beside the compressed form, and all heads share it.
    tensors = _widening("kv compression", hidden, latent.kv_rank + latent.rotary_dim, "whole", bias=bias)
    tensors += [Tensor("kv norm", latent.kv_rank), Tensor("kv expansion", latent.kv_rank * keys_and_values, "query")]
    if not latent.query_rank:
        return [*tensors, Tensor("query", hidden * queries, "query")]
    tensors += _widening("query compression", hidden, latent.query_rank, "whole", bias=bias)
    return [*tensors, Tensor("query norm", latent.query_rank), Tensor("query", latent.query_rank * queries, "query")]


def _mlp(shape: Shape, width: int) -> list[Tensor]:
    bias = shape.family.mlp_bias
    tensors = _widening("up", shape.hidden, width, "split", bias=bias)
    if shape.family.gated:
        tensors += _widening("gate", shape.hidden, width, "split", bias=bias)
    return tensors + _narrowing("down", width, shape.hidden, "split", bias=bias)


def _mixture(shape: Shape) -> list[Tensor]:
    experts = shape.experts
    if experts is None:
        return []
    one_expert = sum(tensor.size for tensor in _mlp(shape, experts.size))
    tensors = [
        Tensor("router", shape.hidden * experts.number),
        Tensor("experts", experts.number * one_expert, "experts"),
    ]
    if experts.shared_size:
        tensors += _mlp(shape, experts.shared_size)
        if shape.family.shared_expert_gate:
            tensors.append(Tensor("shared expert's gate", shape.hidden))
    return tensors


def _position_bias(shape: Shape) -> Tensor:
    return Tensor("position bias", shape.buckets * shape.heads, "query")


def _layer(shape: Shape, feed_forward: list[Tensor]) -> list[Tensor]:
    tensors = _attention(shape) + feed_forward + _norm(shape) * shape.family.norms
    if shape.family.positions == "relative in each layer":
        tensors.append(_position_bias(shape))
    return tensors


def _stacks(shape: Shape) -> int:
    """The decoder, and the encoder if there is one."""
    return 2 if shape.encoder_layers else 1


def _input(shape: Shape) -> list[Tensor]:
    tensors = [Tensor("tokens", shape.vocab * shape.hidden, "split"), Tensor("types", shape.token_types * shape.hidden)]
    if shape.family.positions == "learned":
        tensors.append(Tensor("positions", shape.positions * shape.hidden))
    if shape.family.positions == "relative":  # The layers of a stack share one.
        tensors += [_position_bias(shape)] * _stacks(shape)
    if shape.family.embedding_norm:
        tensors += _norm(shape)
    return tensors


def _output(shape: Shape, *, shares_embedding: bool) -> list[Tensor]:
    if shape.family.final_norm:
        tensors = _norm(shape) * _stacks(shape)
    else:
        tensors = []
    if shape.family.head == "pooler":
        return tensors + _widening("pooler", shape.hidden, shape.hidden, "whole", bias=True)
    if not shares_embedding:
        tensors.append(Tensor("logits", shape.vocab * shape.hidden, "split"))
    if shape.family.head == "biased logits":
        tensors.append(Tensor("logits bias", shape.vocab, "split"))
    return tensors


@functools.lru_cache(maxsize=256)
def stage_layers(shape: Shape, stage: int, stages: Stages) -> StageLayers:
    """An encoder's layers are dealt evenly, whatever the sizes of the decoder's stages."""
    decoder = stages.spans(shape.layers, stage)
    encoder = Stages(stages.number).spans(shape.encoder_layers, stage)
    sparse = 0
    if shape.experts:
        sparse = sum(shape.experts.among(span.start, span.stop) for span in decoder)
    return StageLayers(_layers_in(decoder), _layers_in(encoder), sparse)


def _layers_in(spans: list[range]) -> int:
    return sum(span.stop - span.start for span in spans)


def weights(shape: Shape, stage: int, stages: Stages) -> Weights:
    """The parameters of one pipeline stage."""
    layers = stage_layers(shape, stage, stages)
    return _weights(shape, layers, is_first=stage == 0, is_last=stage == stages.number - 1)


@functools.lru_cache(maxsize=256)  # A search of layouts meets the same few stages again and again.
def _weights(shape: Shape, layers: StageLayers, *, is_first: bool, is_last: bool) -> Weights:
    dense = layers.decoder + layers.encoder - layers.sparse
    blocks = [(dense, _layer(shape, _mlp(shape, shape.mlp))), (layers.sparse, _layer(shape, _mixture(shape)))]
    if shape.encoder_layers:  # Each decoder layer also attends to the encoder.
        blocks.append((layers.decoder, _attention(shape) + _norm(shape)))
    if is_first:
        blocks.append((1, _input(shape)))
    if is_last:  # The last of several stages keeps its own copy of a tied embedding.
        blocks.append((1, _output(shape, shares_embedding=shape.family.tied and is_first)))
    sizes = dict.fromkeys(Weights._fields, 0)
    for times, tensors in blocks:
        for tensor in tensors:
            sizes[tensor.split] += times * tensor.size
    return Weights(**sizes)


def parameters(shape: Shape) -> int:
    return sum(weights(shape, 0, Stages()))


def parameters_without_embeddings(shape: Shape) -> int:
    """Without the token embedding and the output layer."""
    return parameters(shape._replace(vocab=0))
