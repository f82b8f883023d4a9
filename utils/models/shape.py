"""A model as blocks: its layers, and what comes before and after them."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..problems import refusal
from .blocks.attention import Attention
from .blocks.base import Tensor
from .families.decoder import norm
from .sizes import Layer, Sizes

if TYPE_CHECKING:
    from .quantization.base import Quantization

_MOST_DIFFERING_LAYERS = 4096


class Stack:
    """Layers in order. One that is deeper than its list has the same layer throughout."""

    def __init__(self, listed: list[Layer], depth: int) -> None:
        self.listed = listed
        self.depth = depth

    def among(self, spans: Iterable[range]) -> Counter[int]:
        """How many of the layers in some spans each entry of the list stands for."""
        if self.depth > len(self.listed):
            return Counter({0: sum(span.stop - span.start for span in spans)})
        return Counter(index for span in spans for index in span if index < self.depth)


class Shape:
    """Shapes are compared by identity. `shape_of` gives the same one for the same sizes."""

    quantization: Quantization | None = None

    def __init__(self, sizes: Sizes) -> None:
        family = sizes.family
        self.sizes = sizes
        self.encoder = _stack(sizes, sizes.encoder_layers, is_encoder=True)
        self.decoder = _stack(sizes, sizes.layers, is_encoder=False)
        self.before = [*family.embeddings(sizes), *family.towers(sizes)]
        self.after = family.head(sizes)
        self.logits: Tensor | None = None
        if family.task == "language":  # It is as large as the table of tokens, with which it may be tied.
            tokens = self.before[0]
            self.logits = Tensor("lm_head", sizes.vocab, "tensor", inputs=tokens.size // max(sizes.vocab, 1))

    @property
    def generates(self) -> bool:
        return self.sizes.family.generates and self.logits is not None

    def layers(self) -> set[Layer]:
        """One of each kind."""
        return {*self.decoder.listed, *self.encoder.listed}


@functools.lru_cache(maxsize=32)
def shape_of(sizes: Sizes) -> Shape:
    """Raises a ConfigError if an option cannot be used."""
    return Shape(sizes)


def _stack(sizes: Sizes, depth: int, *, is_encoder: bool) -> Stack:
    if is_encoder:
        sizes = sizes._replace(experts=None, encoder_layers=0)
    listed = [sizes.family.layer(sizes, index) for index in range(min(depth, _MOST_DIFFERING_LAYERS))]
    if depth > len(listed) and not _repeats_for_good(sizes, listed):
        message = f"a model whose layers differ can be counted up to {_MOST_DIFFERING_LAYERS:,} layers"
        raise refusal("not-computed", message)
    if sizes.encoder_layers:
        listed = [_attending_to_encoder(layer, sizes) for layer in listed]
    return Stack(listed, depth)


def _repeats_for_good(sizes: Sizes, listed: list[Layer]) -> bool:
    experts = sizes.experts
    if experts and (experts.first or experts.every > 1 or experts.dense or experts.only is not None):
        return False
    return len({*listed, sizes.family.layer(sizes, sizes.layers - 1)}) == 1


def _attending_to_encoder(layer: Layer, sizes: Sizes) -> Layer:
    crossing = layer.blocks[0]
    if isinstance(crossing, Attention):
        crossing = crossing._replace(crosses=True, window=None)
    return layer._replace(blocks=(*layer.blocks, crossing), extras=(*layer.extras, *norm(sizes)))
