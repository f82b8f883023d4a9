"""Decoders with recurrent layers: linear attention, Mamba or short convolutions, alone or beside attention."""

from __future__ import annotations

import math

from ..blocks.attention import Indexer
from ..blocks.base import Block, Cached, Tensor, linear, state
from ..blocks.recurrent import ChannelDelta, GatedDelta, Mamba, Mamba2, ShortConvolution
from ..keys import Keys
from ..options import Options
from ..sizes import Layer, Sizes
from . import decoder
from .decoder import FULL, INDEXED, LINEAR, LLAMA, gated_attention, latent_attention, plain_attention
from .dense import NO_ATTENTION_BIAS, OLMO2
from .experts import (
    GATED_SHARED_EXPERT,
    GRANITE_SHARED,
    MIXTRAL,
    layer_numbers,
    listed_layers,
    sparse_where,
)
from .latent import DEEPSEEK, SHARED_INDEXERS, hyper_connected, sparse_attention


def is_linear(sizes: Sizes, index: int, *, usually: bool) -> bool:
    kind = sizes.options.kind_at("layer_types", index, (LINEAR, FULL, INDEXED))
    return kind == LINEAR or (kind is None and usually)


def is_qwen_linear(sizes: Sizes, index: int) -> bool:
    return is_linear(sizes, index, usually=(index + 1) % sizes.options.count("full_attention_interval") != 0)


def gated_delta(options: Options) -> GatedDelta:
    return GatedDelta(
        options.count("linear_num_key_heads"),
        options.count("linear_num_value_heads"),
        options.count("linear_key_head_dim"),
        options.count("linear_value_head_dim"),
        options.count("linear_conv_kernel_dim"),
    )


def _qwen_attention(sizes: Sizes, index: int) -> Block:
    if is_qwen_linear(sizes, index):
        return gated_delta(sizes.options)
    return gated_attention(sizes, index)


def _olmo_attention(sizes: Sizes, index: int) -> Block:
    """A model too shallow for its period has attention in its last layer."""
    is_last_of_few = sizes.layers < 4 and index == sizes.layers - 1
    if not is_linear(sizes, index, usually=index % 4 != 3 and not is_last_of_few):
        return plain_attention(sizes, index)
    options = sizes.options
    key_heads = options.count_or_none("linear_num_key_heads") or sizes.heads
    key_dim = options.count_or_none("linear_key_head_dim") or 3 * sizes.hidden // (4 * key_heads)
    return GatedDelta(
        key_heads,
        options.count_or_none("linear_num_value_heads") or sizes.heads,
        key_dim,
        options.count_or_none("linear_value_head_dim") or 2 * key_dim,
        options.count("linear_conv_kernel_dim"),
    )


def _channel_delta(options: Options) -> ChannelDelta:
    return ChannelDelta(
        options.count("linear_num_heads"), options.count("linear_head_dim"), options.count("linear_conv_kernel_dim")
    )


def _kimi_attention(sizes: Sizes, index: int) -> Block:
    if is_linear(sizes, index, usually=index == 0 or index % 4 != 0):
        return _channel_delta(sizes.options)
    return latent_attention(sizes, index)


def _kimi_layer_types(file: Options) -> object:
    """Its own files list the layers of each kind, counted from 1."""
    own = file.section("linear_attn_config")
    if file.get("layer_types") is not None or own.get("kda_layers") is None or own.get("full_attn_layers") is None:
        return file.get("layer_types")
    return [LINEAR if index + 1 in own.wholes("kda_layers") else FULL for index in layer_numbers(file)]


def _nested(name: str, own_name: str) -> Keys:
    """The publishers' own files have some options in `linear_attn_config`."""
    return Keys(
        name,
        derived={f"options.{name}": lambda file: file.section("linear_attn_config").get(own_name) or file.get(name)},
    )


def _glm5_attention(sizes: Sizes, index: int) -> Block:
    """Its indexer scores one pooled key for each group of tokens, and keeps the keys and gates of the open group."""
    if is_linear(sizes, index, usually=index % 4 != 3):
        return _channel_delta(sizes.options)
    block = sparse_attention(sizes, index)
    if not block.indexer.tensors:
        return block
    pool, head_dim = sizes.options.count("index_kpool"), sizes.options.count("index_head_dim")
    pooling = (Tensor("indexer.pool_bias", pool * head_dim), Tensor("indexer.pool_gate", sizes.hidden * head_dim))
    cache = (Cached(head_dim, tokens_a_row=pool), state(pool * 2 * head_dim))
    return block._replace(indexer=Indexer((*block.indexer.tensors, *pooling), cache))


def _expanded(sizes: Sizes, factor: str) -> int:
    return int(sizes.options.number(factor) * sizes.hidden)


def _step_rank(sizes: Sizes, name: str) -> int:
    if sizes.options.get(name) == "auto":
        return math.ceil(sizes.hidden / 16)
    return sizes.options.count(name)


def _mamba(sizes: Sizes, index: int) -> Mamba:
    options = sizes.options
    return Mamba(
        sizes.mlp,
        options.count("state_size"),
        options.count("conv_kernel"),
        _step_rank(sizes, "time_step_rank"),
        bias=options.flag("use_bias"),
        convolution_bias=options.flag("use_conv_bias"),
    )


def _mamba_width(file: Options) -> object:
    return file.get("intermediate_size") or int(file.number("expand") * file.count("hidden_size"))


def _mamba2(options: Options, width: int, heads: int, state_size: int) -> Mamba2:
    bias = options.flag("use_bias")
    groups, kernel = options.count("n_groups"), options.count("conv_kernel")
    return Mamba2(width, heads, groups, state_size, kernel, bias, bias, options.flag("use_conv_bias"))


def _pure_mamba2(sizes: Sizes, index: int) -> Mamba2:
    options = sizes.options
    return _mamba2(options, _expanded(sizes, "expand"), options.count("num_heads"), options.count("state_size"))


def _single_block(sizes: Sizes, index: int) -> Layer:
    return Layer((sizes.family.attention(sizes, index),), tuple(decoder.norm(sizes)))


def _prefixed_mamba2(sizes: Sizes) -> Mamba2:
    options = sizes.options
    return Mamba2(
        options.count_or_none("mamba_d_ssm") or _expanded(sizes, "mamba_expand"),
        options.count("mamba_n_heads"),
        options.count("mamba_n_groups"),
        options.count("mamba_d_state"),
        options.count("mamba_d_conv"),
        bias=options.flag("mamba_proj_bias"),
        output_bias=options.flag("mamba_proj_bias"),
        convolution_bias=options.flag("mamba_conv_bias"),
    )


def _granite_attention(sizes: Sizes, index: int) -> Block:
    if is_linear(sizes, index, usually=True):
        return _prefixed_mamba2(sizes)
    return plain_attention(sizes, index)


def _bamba_attention(sizes: Sizes, index: int) -> Block:
    if index in sizes.options.wholes("attn_layer_indices"):
        return plain_attention(sizes, index)
    return _prefixed_mamba2(sizes)


def _falcon_h1_layer(sizes: Sizes, index: int) -> Layer:
    """Mamba runs beside the attention in every layer."""
    options, layer = sizes.options, decoder.layer(sizes, index)
    mamba = _prefixed_mamba2(sizes)
    mamba = mamba._replace(output_bias=options.flag("projectors_bias"), has_norm=options.flag("mamba_rms_norm"))
    return layer._replace(blocks=(*layer.blocks, mamba))


def _jamba_attention(sizes: Sizes, index: int) -> Block:
    options = sizes.options
    if index % options.count("attn_layer_period") == options.whole("attn_layer_offset"):
        return plain_attention(sizes, index)
    return Mamba(
        _expanded(sizes, "mamba_expand"),
        options.count("mamba_d_state"),
        options.count("mamba_d_conv"),
        _step_rank(sizes, "mamba_dt_rank"),
        bias=options.flag("mamba_proj_bias"),
        convolution_bias=options.flag("mamba_conv_bias"),
        has_norms=True,
    )


def _jamba_is_sparse(file: Options, index: int) -> bool:
    is_turn = index % file.count("expert_layer_period") == file.whole("expert_layer_offset")
    return is_turn and file.whole("num_experts") > 1


def _nemotron_block(sizes: Sizes, index: int) -> Block:
    """Each layer is one block."""
    options = sizes.options
    kinds = list(_NEMOTRON_LETTERS.values())
    kind = options.kind_at("layer_types", index, kinds) or kinds[index % len(kinds)]
    if kind == LINEAR:
        heads = options.count("mamba_num_heads")
        return _mamba2(options, heads * options.count("mamba_head_dim"), heads, options.count("ssm_state_size"))
    if kind == FULL:
        return plain_attention(sizes._replace(options=Options({})), index)
    if kind == "mlp" or sizes.experts is None:
        return decoder.mlp(sizes)
    mixture, stream = decoder.mixture(sizes, sizes.experts), options.count_or_none("moe_latent_size")
    if stream is None:
        return mixture
    bias = sizes.family.mlp_bias
    projections = linear("fc1_latent_proj", sizes.hidden, stream, bias=bias)
    projections += linear("fc2_latent_proj", stream, sizes.hidden, bias=bias)
    return mixture._replace(stream=stream, extras=tuple(projections))


_NEMOTRON_LETTERS = {"M": LINEAR, "E": "moe", "*": FULL, "-": "mlp"}


def _nemotron_layer_types(file: Options) -> list[str]:
    pattern = str(file.get("hybrid_override_pattern") or "".join(_NEMOTRON_LETTERS))
    return file.texts("layer_types") or [_NEMOTRON_LETTERS.get(letter, letter) for letter in pattern]


def _nemotron_experts(file: Options) -> object:
    """Its dense models have the experts' defaults in their files too."""
    if "moe" in _nemotron_layer_types(file):
        return file.get("n_routed_experts")
    return 0


def _nemotron_shared_size(file: Options) -> object:
    return file.get("moe_shared_expert_intermediate_size") or file.get("intermediate_size")


def _older(name: str, old_name: str) -> Keys:
    return Keys(derived={f"options.{name}": lambda file: file.get(old_name if old_name in file.values else name)})


def _lfm2_attention(sizes: Sizes, index: int) -> Block:
    options = sizes.options
    kind = options.kind_at("layer_types", index, ("conv", FULL))
    if kind is None and options.get("full_attn_idxs") is not None and index not in options.wholes("full_attn_idxs"):
        kind = "conv"
    if kind == "conv":
        return ShortConvolution(sizes.hidden, options.count("conv_L_cache"), options.flag("conv_bias"))
    return plain_attention(sizes._replace(options=Options({})), index)


def _lfm2_mlp_size(file: Options) -> int:
    """The file may give the width before it is cut to two thirds for the gate, scaled and rounded up."""
    width = file.count_or_none("block_ff_dim") or file.count("intermediate_size")
    if not file.flag("block_auto_adjust_ff_dim"):
        return width
    width = 2 * width // 3
    if file.get("block_ffn_dim_multiplier") is None:
        return width
    step = file.count("block_multiple_of")
    return math.ceil(int(file.number("block_ffn_dim_multiplier") * width) / step) * step


def _lfm2_is_tied(file: Options) -> object:
    return file.get("tie_embedding" if "tie_embedding" in file.values else "tie_word_embeddings")


_DELTA_KEYS = Keys(
    "layer_types linear_num_key_heads linear_num_value_heads linear_key_head_dim linear_value_head_dim "
    "linear_conv_kernel_dim"
)
_QWEN_KEYS = _DELTA_KEYS.plus(Keys("full_attention_interval", defaults={"full_attention_interval": 4}))
QWEN3_5 = LLAMA._replace(attention=_qwen_attention, head_norms="shared").reading(_QWEN_KEYS)
QWEN3_NEXT = QWEN3_5._replace(sections=("experts",), shared_expert_gate=True).reading(GATED_SHARED_EXPERT)
_CHANNEL_DELTA_KEYS = (
    Keys("layer_types")
    .plus(_nested("linear_num_heads", "num_heads"))
    .plus(_nested("linear_head_dim", "head_dim"))
    .plus(_nested("linear_conv_kernel_dim", "short_conv_kernel_size"))
)
_NEVER_TIED = Keys(names={"tie_embeddings": ""})  # Whatever the file says.
_MAMBA_KEYS = "mamba_expand mamba_d_state mamba_d_conv mamba_proj_bias mamba_conv_bias"
_MAMBA2_KEYS = Keys(f"{_MAMBA_KEYS} mamba_n_heads mamba_n_groups")
_NO_ATTENTION = LLAMA._replace(layer=_single_block).reading(
    Keys(
        "state_size conv_kernel use_bias use_conv_bias",
        names={"attention.head_dim": ""},
        derived={"attention.heads": lambda file: None},
    )
)
_MAMBA = _NO_ATTENTION._replace(attention=_mamba, tied=True).reading(
    Keys("time_step_rank", derived={"mlp_size": _mamba_width})
)
_LFM2 = LLAMA._replace(attention=_lfm2_attention, head_norms="shared", tied=True).reading(
    Keys("layer_types conv_L_cache conv_bias", derived={"tie_embeddings": _lfm2_is_tied})
)

FAMILIES = {
    "bamba": LLAMA._replace(attention=_bamba_attention).reading(_MAMBA2_KEYS.plus(Keys("attn_layer_indices"))),
    "falcon_h1": LLAMA._replace(layer=_falcon_h1_layer).reading(
        _MAMBA2_KEYS.plus(Keys("mamba_d_ssm mamba_rms_norm projectors_bias"))
    ),
    "falcon_mamba": _MAMBA,
    "glm5_next_text": SHARED_INDEXERS._replace(layer=hyper_connected, attention=_glm5_attention).reading(
        _CHANNEL_DELTA_KEYS.plus(Keys("hc_mult index_kpool")).plus(listed_layers(3))
    ),
    "granitemoehybrid": LLAMA._replace(attention=_granite_attention).reading(
        _MAMBA2_KEYS.plus(GRANITE_SHARED).plus(
            Keys("layer_types", names={"mlp_size": "shared_intermediate_size", "experts.size": "intermediate_size"})
        )
    ),
    "jamba": MIXTRAL._replace(attention=_jamba_attention).reading(
        Keys(f"{_MAMBA_KEYS} mamba_dt_rank attn_layer_period attn_layer_offset").plus(sparse_where(_jamba_is_sparse))
    ),
    "kimi_linear": DEEPSEEK._replace(attention=_kimi_attention).reading(
        _CHANNEL_DELTA_KEYS.plus(listed_layers())
        .plus(Keys(defaults={"first_k_dense_replace": 1}, derived={"options.layer_types": _kimi_layer_types}))
        .plus(_NEVER_TIED)
    ),
    "lfm2": _LFM2.reading(Keys("full_attn_idxs", derived={"mlp_size": _lfm2_mlp_size})),
    "lfm2_moe": _LFM2._replace(sections=("experts",)).reading(Keys(names={"experts.first_layer": "num_dense_layers"})),
    "mamba": _MAMBA,
    "mamba2": _NO_ATTENTION._replace(attention=_pure_mamba2).reading(Keys("expand num_heads n_groups")),
    "nemotron_h": LLAMA._replace(
        layer=_single_block, attention=_nemotron_block, gated=False, expert_bias=False
    ).reading(
        Keys(
            "layer_types mamba_num_heads mamba_head_dim ssm_state_size n_groups conv_kernel use_bias use_conv_bias "
            "moe_latent_size",
            derived={
                "layers": lambda file: len(_nemotron_layer_types(file)),
                "options.layer_types": _nemotron_layer_types,
                "experts.number": _nemotron_experts,
                "experts.shared": lambda file: 1,
                "experts.shared_size": _nemotron_shared_size,
            },
        )
        .plus(NO_ATTENTION_BIAS)
        .plus(_NEVER_TIED)
        .plus(_older("n_groups", "mamba_n_groups"))
        .plus(_older("conv_kernel", "mamba_d_conv"))
        .plus(_older("use_conv_bias", "mamba_conv_bias"))
    ),
    "olmo_hybrid": OLMO2._replace(attention=_olmo_attention).reading(_DELTA_KEYS),
    "qwen3_5_moe_text": QWEN3_NEXT,
    "qwen3_5_text": QWEN3_5,
    "qwen3_next": QWEN3_NEXT,
}
