"""Attention over keys and values: to every token or to a window, plain or latent, with or without an indexer."""

from __future__ import annotations

from typing import NamedTuple

from .base import Cached, Tensor, inside, linear, narrowing, rms_norm


class Indexer(NamedTuple):
    """It picks the keys that a sparse attention looks at, from a small cache of its own."""

    tensors: tuple[Tensor, ...] = ()
    cache: tuple[Cached, ...] = ()


def rows_in(window: int | None) -> int | None:
    """The next token is itself one of its window, so the cache holds one fewer."""
    if window is None:
        return None
    return window - 1


class Attention(NamedTuple):
    heads: int
    kv_heads: int
    head_dim: int
    value_dim: int
    bias: bool = False
    output_bias: bool = False
    window: int | None = None  # The tokens of a sliding window or of a chunk. None: it attends to all.
    output_inputs: int | None = None  # Where code takes them to be something else than the heads' values.
    has_gate: bool = False  # The query's matrix also makes a gate for the output.
    makes_keys: bool = True  # Otherwise it uses the keys and values of an earlier layer.
    makes_values: bool = True  # Otherwise they come from the keys' matrix.
    crosses: bool = False  # Its keys and values are made from an encoder's tokens.
    extras: tuple[Tensor, ...] = ()  # Norms, sinks and the like.
    indexer: Indexer = Indexer()

    def tensors(self, hidden: int) -> list[Tensor]:
        queries = self.heads * self.head_dim
        if self.has_gate:
            queries *= 2
        tensors = linear("q_proj", hidden, queries, "heads", bias=self.bias)
        if self.makes_keys:
            tensors += self._for_kv_heads("k_proj", hidden, self.head_dim)
        if self.makes_keys and self.makes_values:
            tensors += self._for_kv_heads("v_proj", hidden, self.value_dim)
        attended = self.output_inputs or self.heads * self.value_dim
        tensors += narrowing("o_proj", attended, hidden, "heads", bias=self.output_bias)
        return inside("self_attn", [*tensors, *self.extras, *self.indexer.tensors])

    def _for_kv_heads(self, name: str, hidden: int, width: int) -> list[Tensor]:
        return linear(name, hidden, self.kv_heads * width, "heads", bias=self.bias, pieces=self.kv_heads)

    def cache(self) -> list[Cached]:
        if not self.makes_keys:
            return []
        keys_and_values = Cached(self.head_dim + self.value_dim, self.kv_heads, most_rows=rows_in(self.window))
        return [keys_and_values, *self.indexer.cache]


class LatentAttention(NamedTuple):
    """Every device compresses the input and normalises it. Then each expands it for its own heads."""

    heads: int
    query_rank: int | None
    kv_rank: int
    plain_dim: int  # The part of a key that is not rotated.
    rotary_dim: int  # The rotated part is made beside the compressed form, and all heads share it.
    value_dim: int
    bias: bool = False
    output_bias: bool = False
    makes_keys: bool = True  # Otherwise it expands the compressed form of an earlier layer.
    extras: tuple[Tensor, ...] = ()
    indexer: Indexer = Indexer()

    def tensors(self, hidden: int) -> list[Tensor]:
        queries = self.heads * (self.plain_dim + self.rotary_dim)
        if self.query_rank:
            tensors = linear("q_a_proj", hidden, self.query_rank, bias=self.bias) + rms_norm(self.query_rank)
            tensors += linear("q_b_proj", self.query_rank, queries, "heads")
        else:
            tensors = linear("q_proj", hidden, queries, "heads")
        if self.makes_keys:
            tensors += linear("kv_a_proj_with_mqa", hidden, self.kv_rank + self.rotary_dim, bias=self.bias)
            tensors += rms_norm(self.kv_rank)
        tensors += linear("kv_b_proj", self.kv_rank, self.heads * (self.plain_dim + self.value_dim), "heads")
        tensors += narrowing("o_proj", self.heads * self.value_dim, hidden, "heads", bias=self.output_bias)
        return inside("self_attn", [*tensors, *self.extras, *self.indexer.tensors])

    def cache(self) -> list[Cached]:
        """The compressed form is shared by all heads, so every device has it."""
        if not self.makes_keys:
            return list(self.indexer.cache)
        return [Cached(self.kv_rank + self.rotary_dim), *self.indexer.cache]
