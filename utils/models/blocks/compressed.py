"""DeepSeek-V4's attention: a window of recent tokens, and one pooled key for each group of earlier ones."""

from __future__ import annotations

from typing import NamedTuple

from .attention import Indexer, rows_in
from .base import Cached, Tensor, inside, linear, narrowing, rms_norm, state


class Compressor(NamedTuple):
    """It pools every `rate` tokens into one key. Where the groups overlap, it looks at two at a time."""

    head_dim: int
    rate: int
    groups: int

    def tensors(self, hidden: int) -> list[Tensor]:
        width = self.groups * self.head_dim
        tensors = linear("kv_proj", hidden, width) + linear("gate_proj", hidden, width)
        return inside("compressor", [*tensors, Tensor("position_bias", self.rate * width), *rms_norm(self.head_dim)])

    def cache(self) -> list[Cached]:
        """The pooled keys; and the keys and gates of the tokens in the groups that are still open."""
        open_tokens = self.groups * self.rate
        return [Cached(self.head_dim, tokens_a_row=self.rate), state(open_tokens * 2 * self.groups * self.head_dim)]


class CompressedAttention(NamedTuple):
    """All heads share one key, which is also the value. The output is narrowed in groups of heads, and then as one."""

    heads: int
    head_dim: int
    query_rank: int
    output_groups: int
    output_rank: int
    window: int | None
    compressor: Compressor | None = None
    indexer: Indexer = Indexer()

    def tensors(self, hidden: int) -> list[Tensor]:
        queries, narrowed = self.heads * self.head_dim, self.output_groups * self.output_rank
        tensors = linear("q_a_proj", hidden, self.query_rank) + rms_norm(self.query_rank)
        tensors += linear("q_b_proj", self.query_rank, queries, "heads")
        tensors += linear("kv_proj", hidden, self.head_dim) + rms_norm(self.head_dim)
        tensors += linear("o_a_proj", queries // self.output_groups, narrowed, "heads")
        tensors += narrowing("o_b_proj", narrowed, hidden, "heads")
        tensors.append(Tensor("sinks", self.heads, "heads"))
        if self.compressor:
            tensors += self.compressor.tensors(hidden)
        return inside("self_attn", [*tensors, *self.indexer.tensors])

    def cache(self) -> list[Cached]:
        """transformers keeps the window twice, as keys and as values."""
        rows = [Cached(2 * self.head_dim, most_rows=rows_in(self.window)), *self.indexer.cache]
        if self.compressor:
            rows += self.compressor.cache()
        return rows
