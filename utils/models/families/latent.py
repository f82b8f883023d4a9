"""Decoders with DeepSeek's latent attention, its sparse form, and the compressed attention of DeepSeek-V4."""

from __future__ import annotations

from ..blocks.attention import Indexer, LatentAttention
from ..blocks.base import Block, Cached, Tensor, inside, layer_norm, linear, rms_norm
from ..blocks.compressed import CompressedAttention, Compressor
from ..keys import Keys
from ..options import Options, UnusableError
from ..sizes import Layer, Sizes
from . import decoder
from .decoder import LLAMA, SLIDING, latent_attention
from .dense import rotates
from .experts import MIXTRAL, biased_shared, listed_layers, one_shared, sparse_where

_SPARSE, _HEAVY = "compressed_sparse_attention", "heavily_compressed_attention"


def _index_keys(sizes: Sizes, queries_from: int) -> Indexer:
    """It scores every earlier token, by one small key that its heads share."""
    heads, head_dim = sizes.options.count("index_n_heads"), sizes.options.count("index_head_dim")
    tensors = linear("wq_b", queries_from, heads * head_dim) + linear("wk", sizes.hidden, head_dim)
    tensors += [*layer_norm(head_dim), Tensor("weights_proj", sizes.hidden * heads)]
    return Indexer(tuple(inside("indexer", tensors)), (Cached(head_dim),))


def _has_own_indexer(options: Options, index: int) -> bool:
    """Otherwise the layer attends to the tokens that an earlier one picked."""
    if kind := options.kind_at("indexer_types", index, ("full", "shared")):
        return kind == "full"
    period = options.count_or_none("index_topk_freq") or 1
    offset = options.count_or_none("index_skip_topk_offset") or 0
    return max(index - offset + 1, 0) % period == 0


def _indexer_types(file: Options) -> object:
    pattern = file.get("index_topk_pattern")
    if file.get("indexer_types") is not None or pattern is None:
        return file.get("indexer_types")
    if isinstance(pattern, str):
        return [{"F": "full", "S": "shared"}.get(letter, letter) for letter in pattern]
    return pattern


def sparse_attention(sizes: Sizes, index: int) -> LatentAttention:
    block = latent_attention(sizes, index)
    if block.query_rank is None:
        raise UnusableError("latent.query_rank", "must be set in this family, since its indexer reads that query")
    if _has_own_indexer(sizes.options, index):
        return block._replace(indexer=_index_keys(sizes, block.query_rank))
    return block


def _softmax_scaling(heads: int) -> list[Tensor]:
    return [Tensor("softmax_scale", heads), Tensor("softmax_bias", heads)]


def _mistral_large4_attention(sizes: Sizes, index: int) -> LatentAttention:
    """A layer may use the cache of an earlier one. One without rotary positions expands the whole key."""
    block = latent_attention(sizes, index)._replace(extras=tuple(_softmax_scaling(sizes.heads)))
    sources = sizes.options.wholes("kv_source_layers")
    if index < len(sources) and sources[index] != index:
        block = block._replace(makes_keys=False)
    if not rotates(sizes, index):
        block = block._replace(plain_dim=block.plain_dim + block.rotary_dim, rotary_dim=0)
    if not _has_own_indexer(sizes.options, index):
        return block
    indexer = _index_keys(sizes, sizes.hidden)
    more = layer_norm(sizes.hidden) + _softmax_scaling(sizes.options.count("index_n_heads"))
    return block._replace(indexer=indexer._replace(tensors=(*indexer.tensors, *more)))


def _mistral_large4_embeddings(sizes: Sizes) -> list[Tensor]:
    """It learns a correction to the frequency of each rotated pair."""
    pairs = (latent_attention(sizes, 0).rotary_dim + 1) // 2
    return [*decoder.embeddings(sizes), Tensor("rotary_emb.alpha", pairs)]


def _v2_feed_forward(sizes: Sizes, index: int) -> Block:
    """Its routed experts lost their biases in transformers 5."""
    if sizes.options.get("expert_bias") is False:
        sizes = sizes._replace(family=sizes.family._replace(expert_bias=False))
    return decoder.feed_forward(sizes, index)


def _v2_expert_bias(file: Options) -> bool | None:
    if file.flag("mlp_bias") and str(file.get("transformers_version")).startswith("5"):
        return False
    return None


def _axk1_feed_forward(sizes: Sizes, index: int) -> Block:
    if experts := decoder.experts_in(sizes, index):
        return decoder.mixture(sizes, experts)._replace(extras=tuple(rms_norm(sizes.hidden)))
    return decoder.mlp(sizes)


def _axk1_is_sparse(file: Options, index: int) -> bool:
    if kind := file.kind_at("mlp_layer_types", index, ("dense", "sparse")):
        return kind == "sparse"
    return index >= file.whole("first_k_dense_replace") and index % file.count("moe_layer_freq") == 0


def _minicpm3_value_dim(file: Options) -> object:
    return file.get("v_head_dim") or file.count("hidden_size") // file.count("num_attention_heads")


def hyper_connected(sizes: Sizes, index: int) -> Layer:
    """The residual stream is several. Each block learns how to read them, write to them and mix them."""
    streams = sizes.options.count("hc_mult")
    mixes = 2 * streams + streams * streams
    connection = [Tensor("hc.fn", mixes * streams * sizes.hidden), Tensor("hc.base", mixes), Tensor("hc.scale", 3)]
    layer = decoder.layer(sizes, index)
    return layer._replace(extras=(*layer.extras, *connection, *connection))


def _v4_head(sizes: Sizes) -> list[Tensor]:
    """The streams are merged by learned weights."""
    streams = sizes.options.count("hc_mult")
    merging = [Tensor("hc.fn", streams * streams * sizes.hidden), Tensor("hc.base", streams), Tensor("hc.scale", 1)]
    return decoder.head(sizes) + merging


def _v4_attention(sizes: Sizes, index: int) -> CompressedAttention:
    options = sizes.options
    usual = _SPARSE if index > 2 and index % 2 else _HEAVY
    kind = options.kind_at("layer_types", index, (SLIDING, _SPARSE, _HEAVY)) or usual
    block = CompressedAttention(
        sizes.heads,
        sizes.head_dim,
        query_rank=options.count("q_lora_rank"),
        output_groups=options.count("o_groups"),
        output_rank=options.count("o_lora_rank"),
        window=options.count_or_none("sliding_window"),
    )
    if kind == SLIDING:
        return block
    rate = options.section("compress_rates").count(kind)
    if kind == _HEAVY:
        return block._replace(compressor=Compressor(sizes.head_dim, rate, groups=1))
    heads, keys = options.count("index_n_heads"), Compressor(options.count("index_head_dim"), rate, groups=2)
    tensors = keys.tensors(sizes.hidden) + linear("q_b_proj", block.query_rank, heads * keys.head_dim)
    tensors.append(Tensor("weights_proj", sizes.hidden * heads))
    indexer = Indexer(tuple(inside("indexer", tensors)), tuple(keys.cache()))
    return block._replace(compressor=Compressor(sizes.head_dim, rate, groups=2), indexer=indexer)


def _v4_layer_types(file: Options) -> object:
    """DeepSeek's own files give each layer's rate instead."""
    if file.get("layer_types") is not None or file.get("compress_ratios") is None:
        return file.get("layer_types")
    kinds = {0: SLIDING, 4: _SPARSE, 128: _HEAVY}
    if not kinds.keys() >= set(file.wholes("compress_ratios")):
        raise file.unusable("compress_ratios", "a list of 0, 4 and 128")
    return [kinds[rate] for rate in file.wholes("compress_ratios")]


def _v4_rates(file: Options) -> dict[str, object]:
    rates = dict(file.section("compress_rates").values or _V4_RATES)
    for kind, name in ((_SPARSE, "compress_rate_csa"), (_HEAVY, "compress_rate_hca")):
        if file.get(name) is not None:
            rates[kind] = file.get(name)
    return rates


_V4_RATES = {_SPARSE: 4, _HEAVY: 128}
LATENT_KEYS = Keys(names={"attention.head_dim": "qk_nope_head_dim", "attention.kv_heads": ""})
DEEPSEEK = MIXTRAL._replace(sections=("experts", "latent"), expert_bias=True).reading(LATENT_KEYS)
_EVERY_LAYER = Keys(refused={"moe_layer_freq": 1})
_DENSE_LATENT = LLAMA._replace(sections=("latent",), tied=True).reading(LATENT_KEYS)
_NO_MLP_BIAS = Keys(names={"mlp_bias": ""})
_SPARSE_LATENT = DEEPSEEK._replace(attention=sparse_attention).reading(
    Keys("index_n_heads index_head_dim").plus(_NO_MLP_BIAS).plus(listed_layers())
)
SHARED_INDEXERS = _SPARSE_LATENT.reading(
    Keys(
        "indexer_types index_topk_freq index_skip_topk_offset",
        defaults={"index_topk_freq": 1, "index_skip_topk_offset": 2},
        derived={"options.indexer_types": _indexer_types},
    )
)
_V32_EXPERTS = Keys(derived={"experts.number": lambda file: file.get("num_experts") or file.get("n_routed_experts")})

FAMILIES = {
    "axk1": DEEPSEEK._replace(feed_forward=_axk1_feed_forward).reading(
        Keys(defaults={"first_k_dense_replace": 1, "moe_layer_freq": 1}).plus(sparse_where(_axk1_is_sparse))
    ),
    "deepseek_v2": DEEPSEEK._replace(feed_forward=_v2_feed_forward).reading(
        Keys("expert_bias", defaults={"num_experts_per_tok": 1}, derived={"options.expert_bias": _v2_expert_bias})
        .plus(biased_shared("n_shared_experts"))
        .plus(_EVERY_LAYER)
    ),
    "deepseek_v3": DEEPSEEK.reading(_EVERY_LAYER),
    "deepseek_v32": _SPARSE_LATENT.reading(_V32_EXPERTS),
    "deepseek_v4": MIXTRAL._replace(layer=hyper_connected, attention=_v4_attention, head=_v4_head).reading(
        Keys(
            "layer_types q_lora_rank o_groups o_lora_rank compress_rates index_n_heads index_head_dim hc_mult",
            defaults={"compress_rates": _V4_RATES},
            names={"attention.kv_heads": "", "attention.bias": ""},
            derived={"options.layer_types": _v4_layer_types, "options.compress_rates": _v4_rates},
        ).plus(one_shared())
    ),
    "glm4_moe_lite": DEEPSEEK.reading(listed_layers(1)),
    "glm_moe_dsa": SHARED_INDEXERS.reading(_V32_EXPERTS),
    "kimi_k2": DEEPSEEK.reading(Keys(like="deepseek_v3").plus(_EVERY_LAYER)),
    "minicpm3": _DENSE_LATENT.reading(Keys(derived={"latent.value_dim": _minicpm3_value_dim})),
    "mistral4": DEEPSEEK,
    "mistral_large4_text": SHARED_INDEXERS._replace(
        attention=_mistral_large4_attention, embeddings=_mistral_large4_embeddings
    ).reading(
        Keys(
            "kv_source_layers no_rope_layers no_rope_layer_interval",
            defaults={"no_rope_layer_interval": 4},
            derived={"latent.query_rank": lambda file: None},
        ).plus(_V32_EXPERTS)
    ),
    "sarvam_mla": DEEPSEEK,
    "youtu": _DENSE_LATENT,
}
