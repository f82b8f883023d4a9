"""The one description of a model that every system maps its own keys to: a family, and its sizes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple

from .blocks.base import Block, Cached, Tensor
from .keys import Keys
from .options import Options

# What the last layer's output is made into. "embedding" is the model without a head.
Task = Literal["language", "embedding", "sequence_classification", "token_classification", "question_answering"]


class Layer(NamedTuple):
    blocks: tuple[Block, ...]
    extras: tuple[Tensor, ...]  # Its norms, and what else belongs to no block.
    extra_cache: tuple[Cached, ...] = ()

    def tensors(self, hidden: int) -> list[Tensor]:
        return [tensor for block in self.blocks for tensor in block.tensors(hidden)] + list(self.extras)


class Family(NamedTuple):
    """How a family builds its blocks from sizes, and how its config.json gives those. The defaults describe Llama."""

    # Each of these four is given the sizes and a layer's number, from 0.
    layer: Callable[[Sizes, int], Layer]
    attention: Callable[[Sizes, int], Block]  # Or what stands in its place.
    feed_forward: Callable[[Sizes, int], Block]
    slides: Callable[[Sizes, int], bool]  # Whether it keeps to the window, where no list says.
    embeddings: Callable[[Sizes], list[Tensor]]  # All that comes before the layers.
    head: Callable[[Sizes], list[Tensor]]  # All that comes after them, but for the matrix of logits.
    towers: Callable[[Sizes], list[Tensor]]  # The encoders of images and sound.
    keys: Keys

    gated: bool = True
    tied: bool = False
    attention_bias: bool = False
    output_bias: bool = True  # An attention bias covers the output projection too.
    mlp_bias: bool = False
    expert_bias: bool = True  # A feed-forward bias covers the routed experts too.
    router_bias: bool = False
    shared_expert_gate: bool = False
    norm: Literal["rms", "layer", "layer without bias", "without weights"] = "rms"
    norms: int = 2  # In each layer: one before each block, and any beyond two after a block.
    # On queries and keys. They have one set of weights that the heads share, or a set for each head.
    head_norms: Literal["shared", "shared with bias", "each"] | None = None
    head_norms_switch: str = ""  # The option without which there are none.
    embedding_norm: bool = False
    final_norm: bool = True
    logits_bias: bool = False
    positions: Literal["computed", "learned", "relative", "relative in each layer"] = "computed"
    task: Task = "language"  # Where none is given.
    rounds_head_dim: bool = False  # Its usual heads do not divide its width.
    generates: bool = True  # An encoder does not, and so has no cache.
    sections: tuple[str, ...] = ()  # What its published models have beyond a plain decoder.

    # What transformers' code keeps for the backward pass, beyond the least that any code must:
    kept_by_activation: int = 2  # Tensors of the feed-forward block's width. A GELU written out in steps keeps more.
    kept_by_gated_activation: int | None = None  # The same, where a gate brings another activation with it.
    norms_in_float32: bool = False  # A norm multiplies by its weight before it casts back, not after.
    kept_copies: int = 0  # Tensors of the queries' width, from fused projections or repeated KV heads.
    keeps_scores: bool = False  # The whole attention matrix, where no fused kernel is used.

    def reading(self, keys: Keys) -> Family:
        """The same family, with more to read in its config.json."""
        return self._replace(keys=self.keys.plus(keys))


class Experts(NamedTuple):
    """Mixture-of-experts layers: from `first` on, one in `every`, except those in `dense`; or just those in `only`."""

    number: int
    active: int
    size: int
    shared_size: int | None = None  # Of all shared experts together.
    first: int = 0
    every: int = 1
    dense: frozenset[int] = frozenset()
    only: frozenset[int] | None = None

    def are_in(self, layer: int) -> bool:
        if self.only is not None:
            return layer in self.only
        return layer >= self.first and (layer + 1) % self.every == 0 and layer not in self.dense


class Latent(NamedTuple):
    """DeepSeek's latent attention. `head_dim` is then the part of a key that is not rotated."""

    query_rank: int | None
    kv_rank: int
    rotary_dim: int
    value_dim: int


class Sizes(NamedTuple):
    family: Family  # With the model's own choice of biases, gating, tying and task.
    layers: int
    hidden: int
    heads: int
    kv_heads: int
    head_dim: int
    mlp: int
    vocab: int
    positions: int = 0  # Rows of a learned position table.
    token_types: int = 0
    buckets: int = 32  # Of a relative position bias.
    rotary_dim: int | None = None
    labels: int = 2  # Of a classifier.
    encoder_layers: int = 0
    experts: Experts | None = None
    latent: Latent | None = None
    options: Options = Options({})  # What only its family has.
