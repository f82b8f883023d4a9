"""Qwen4: linear and sparse attention, several residual streams, and embeddings of n-grams in some layers."""

from __future__ import annotations

import functools
import itertools
import math

from ..blocks.attention import Indexer
from ..blocks.base import Block, Cached, Tensor, inside, linear, rms_norm, state
from ..keys import Keys
from ..sizes import Layer, Sizes
from . import decoder
from .hybrid import QWEN3_5, QWEN3_NEXT, gated_delta, is_qwen_linear

# Each table of n-grams has a prime number of rows, and the search for those has to stay quick.
_MOST_NGRAM_ROWS = 10**9
_MOST_NGRAM_TABLES = 1024


def _attention(sizes: Sizes, index: int) -> Block:
    """The indexer scores one key for each group of tokens. It keeps the open group with its sines and cosines."""
    options = sizes.options
    if is_qwen_linear(sizes, index):
        return gated_delta(options)
    head_dim, group = options.count("indexer_head_dim"), options.count("indexer_compress_ratio")
    heads = options.count("indexer_n_heads") + options.count("indexer_kv_heads")
    tensors = linear("index_qk_proj", sizes.hidden, heads * head_dim) + rms_norm(2 * head_dim)
    open_group = state(group * (head_dim + 2 * (sizes.rotary_dim or sizes.head_dim)))
    indexer = Indexer(tuple(inside("indexer", tensors)), (Cached(head_dim, tokens_a_row=group), open_group))
    return decoder.gated_attention(sizes, index)._replace(indexer=indexer)


def _streams(sizes: Sizes) -> int:
    """The width of all residual streams together."""
    return sizes.options.count("hc_count") * sizes.hidden


def _stream_reader(sizes: Sizes) -> list[Tensor]:
    """A norm, and a gate of low rank that mixes the streams into one."""
    streams, rank = _streams(sizes), sizes.options.count("hc_lowrank")
    mixing = linear("input_mix_weight_down", streams, rank) + linear("input_mix_weight_up", rank, streams)
    return inside("hyper_connection", rms_norm(streams) + mixing)


def _layer(sizes: Sizes, index: int) -> Layer:
    options = sizes.options
    writer = linear("hyper_connection.block_inject_weight", _streams(sizes), options.count("hc_count"))
    layer = decoder.layer_with_norms(sizes, index, 0)._replace(extras=tuple((_stream_reader(sizes) + writer) * 2))
    with_ngrams = sorted(set(options.wholes("ple_layer_ids")))  # They are counted from 1.
    if index + 1 not in with_ngrams:
        return layer
    # Its convolution skips ngram_size tokens at each step.
    reach = (options.count("ple_conv_kernel_size") - 1) * options.count("ngram_size")
    tensors = _ngram_embedding(sizes, with_ngrams.index(index + 1))
    return Layer(layer.blocks, (*layer.extras, *tensors), (state(_streams(sizes) * reach),))


def _ngram_embedding(sizes: Sizes, earlier_layers: int) -> list[Tensor]:
    """Each head hashes into a table of its own, whose size is the next prime that no other table has."""
    options, streams = sizes.options, _streams(sizes)
    heads = (options.whole("ngram_size", 2) - 1) * options.count("heads_per_ngram")
    least, tables = options.count("ngram_vocab_size_base"), (earlier_layers + 1) * heads
    if least > _MOST_NGRAM_ROWS:
        raise options.unusable("ngram_vocab_size_base", f"at most {_MOST_NGRAM_ROWS}")
    if tables > _MOST_NGRAM_TABLES:
        raise options.unusable("heads_per_ngram", f"small enough for {_MOST_NGRAM_TABLES} tables in all")
    step = options.count("make_ngram_vocab_size_divisible_by")
    rows = math.ceil(sum(_primes_from(least, tables)[-heads:]) / step) * step
    width = options.count_or_none("ple_embed_dim") or sizes.hidden
    tensors = [Tensor("ngram_embedding", rows * (width // heads), "tensor")]
    tensors += linear("key_proj", width, streams) + linear("value_proj", width, sizes.hidden)
    tensors += [*rms_norm(3 * streams), Tensor("conv1d", streams * options.count("ple_conv_kernel_size"))]
    return inside("ple", tensors)


def _primes_from(least: int, number: int) -> list[int]:
    return list(itertools.islice(filter(_is_prime, itertools.count(max(least, 2))), number))


@functools.lru_cache(maxsize=32768)
def _is_prime(number: int) -> bool:
    return all(number % factor for factor in range(2, math.isqrt(number) + 1))


def _head(sizes: Sizes) -> list[Tensor]:
    return decoder.task_head(sizes, sizes.hidden) + _stream_reader(sizes)


_KEYS = Keys("hc_count hc_lowrank indexer_n_heads indexer_kv_heads indexer_head_dim indexer_compress_ratio")
_NGRAM_KEYS = Keys(
    "ple_layer_ids ple_embed_dim ple_conv_kernel_size ngram_size heads_per_ngram ngram_vocab_size_base "
    "make_ngram_vocab_size_divisible_by"
)
_SPARSE = QWEN3_NEXT._replace(layer=_layer, attention=_attention, head=_head).reading(_KEYS.plus(_NGRAM_KEYS))

FAMILIES = {
    "qwen4_exp_text": _SPARSE,
    "qwen4_moe_text": _SPARSE,
    "qwen4_text": QWEN3_5._replace(layer=_layer, attention=_attention, head=_head).reading(_KEYS),
}
