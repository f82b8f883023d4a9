"""The one description of a model that every system maps its own keys to."""

from __future__ import annotations

from typing import NamedTuple

from .families import Family


class Experts(NamedTuple):
    """Mixture-of-experts layers: from `first` on, one in `every`, except those in `dense`; or just those in `only`."""

    number: int
    active: int
    size: int
    shared_size: int = 0
    first: int = 0
    every: int = 1
    dense: frozenset[int] = frozenset()
    only: frozenset[int] | None = None

    def among(self, start: int, stop: int) -> int:
        """How many of the layers from `start` up to `stop` have experts."""
        if self.only is not None:
            return len([layer for layer in self.only if start <= layer < stop])
        start = min(max(start, self.first), stop)
        # Counted from 1, every `every`th layer has experts, so `n // every` of the first n do.
        regular = stop // self.every - start // self.every
        excepted = [layer for layer in self.dense if start <= layer < stop and (layer + 1) % self.every == 0]
        return regular - len(excepted)


class Latent(NamedTuple):
    """DeepSeek's latent attention. The shape's `head_dim` is the part of a key that is not rotated."""

    query_rank: int | None
    kv_rank: int
    rotary_dim: int
    value_dim: int


class Shape(NamedTuple):
    family: Family  # With the model's own choice of biases, gating and tying.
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
    encoder_layers: int = 0
    experts: Experts | None = None
    latent: Latent | None = None
