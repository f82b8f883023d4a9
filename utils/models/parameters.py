"""Exact parameter counts: one formula for every family. Tied weights count once, and nothing is padded."""

from __future__ import annotations

from typing import NamedTuple

from .shape import Shape


class Weights(NamedTuple):
    """Parameters, by how tensor and expert parallelism divide them."""

    whole: int = 0  # Every device has all of them.
    split: int = 0
    query: int = 0  # Split by attention heads.
    kv: int = 0  # Split by KV heads, which may be fewer than the devices.
    experts: int = 0


def _total(*parts: tuple[int, Weights]) -> Weights:
    return Weights(*(sum(times * weights[index] for times, weights in parts) for index in range(len(Weights._fields))))


def _norm(shape: Shape, width: int) -> int:
    return width * (2 if shape.family.norm == "layer" else 1)


def _attention(shape: Shape) -> Weights:
    family, hidden = shape.family, shape.hidden
    bias = family.attention_bias
    whole = hidden * (bias and family.output_bias) + 2 * shape.head_dim * family.head_norms
    if latent := shape.latent:
        queries = shape.heads * (shape.head_dim + latent.rotary_dim)
        whole += (hidden + bias) * (latent.kv_rank + latent.rotary_dim) + latent.kv_rank
        whole += (hidden + bias + 1) * (latent.query_rank or 0)
        expanded = (latent.query_rank or hidden) * queries + latent.kv_rank * shape.heads * (
            shape.head_dim + latent.value_dim
        )
        return Weights(whole, query=expanded + shape.heads * latent.value_dim * hidden)
    query = shape.heads * shape.head_dim * (2 * hidden + bias)  # With the output projection.
    return Weights(whole, query=query, kv=2 * shape.kv_heads * shape.head_dim * (hidden + bias))


def _mlp(shape: Shape, width: int) -> Weights:
    inputs, bias = 2 if shape.family.gated else 1, shape.family.mlp_bias
    return Weights(shape.hidden * bias, (inputs + 1) * shape.hidden * width + inputs * width * bias)


def _mixture(shape: Shape) -> Weights:
    if not (experts := shape.experts):
        return Weights()
    has_shared = experts.shared_size > 0
    router = shape.hidden * (experts.number + (has_shared and shape.family.shared_expert_gate))
    routed = Weights(router, experts=experts.number * sum(_mlp(shape, experts.size)))
    return _total((1, routed), (has_shared, _mlp(shape, experts.shared_size)))


def stage_layers(layers: int, stage: int, stages: int) -> tuple[int, int]:
    """Where a pipeline stage starts and stops, with the layers dealt as evenly as they go."""
    return -(-layers * stage // stages), -(-layers * (stage + 1) // stages)


def weights(shape: Shape, stage: int = 0, stages: int = 1) -> Weights:
    """The parameters of one pipeline stage. The last of several keeps its own copy of a tied embedding."""
    family, hidden = shape.family, shape.hidden
    start, stop = stage_layers(shape.layers, stage, stages)
    encoder_start, encoder_stop = stage_layers(shape.encoder_layers, stage, stages)
    layers = stop - start + encoder_stop - encoder_start
    crossing = stop - start if shape.encoder_layers else 0
    sparse = shape.experts.among(start, stop) if shape.experts else 0
    first, last = stage == 0, stage == stages - 1
    stacks = 2 if shape.encoder_layers else 1

    norms = layers * family.norms + crossing + first * family.embedding_norm + last * stacks * family.final_norm
    biased = {"relative": first * stacks, "relative in each layer": layers}.get(family.positions, 0)
    tables = shape.token_types + (shape.positions if family.positions == "learned" else 0)
    if family.head == "pooler":
        head = Weights(hidden * hidden + hidden)
    else:
        head = Weights(
            split=shape.vocab * (hidden * (stages > 1 or not family.tied) + (family.head == "biased logits"))
        )
    return _total(
        (first, Weights(tables * hidden, shape.vocab * hidden)),
        (layers + crossing, _attention(shape)),
        (layers - sparse, _mlp(shape, shape.mlp)),
        (sparse, _mixture(shape)),
        (norms, Weights(_norm(shape, hidden))),
        (biased, Weights(query=shape.buckets * shape.heads)),
        (last, head),
    )


def parameters(shape: Shape) -> int:
    return sum(weights(shape))


def parameters_without_embeddings(shape: Shape) -> int:
    """Without the token embedding and the output layer."""
    return parameters(shape._replace(vocab=0))


def human_format(number: float) -> str:
    """A count to three digits: 2.72B."""
    rounded = float(f"{number:.3g}")
    for size, unit in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "K")):
        if abs(rounded) >= size:
            return f"{rounded / size:g}{unit}"
    return f"{rounded:g}"
