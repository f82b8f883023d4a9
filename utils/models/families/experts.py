"""Decoders with plain attention and mixtures of experts."""

from __future__ import annotations

from collections.abc import Callable

from ..blocks.attention import Attention
from ..blocks.base import Block, Tensor, linear, rms_norm
from ..keys import Keys
from ..options import Options, entry_at
from ..sizes import Sizes
from . import decoder
from .decoder import FULL, LLAMA, SLIDING, all_but_each, all_but_every, attention_with, plain_attention, sinks
from .dense import (
    COHERE,
    EXAONE4,
    GRANITE_SWA,
    ONE_BIAS,
    SWITCHED_WINDOW,
    from_max_window_layers,
    rotates,
)

_MOST_LISTED_LAYERS = 4096


def layer_numbers(file: Options) -> range:
    """For a list that is worked out with one entry for each layer."""
    if file.count("num_hidden_layers") > _MOST_LISTED_LAYERS:
        raise file.unusable("num_hidden_layers", f"at most {_MOST_LISTED_LAYERS} in this family")
    return range(file.count("num_hidden_layers"))


def sparse_where(is_sparse: Callable[[Options, int], bool]) -> Keys:
    """For a family that says in a way of its own which layers have experts.

    The answer is put in our keys as a start and a period, which hold for any depth, and a list of exceptions.
    """

    def sparse(file: Options) -> list[int]:
        return [index for index in layer_numbers(file) if is_sparse(file, index)]

    def every(file: Options) -> int:
        layers = sparse(file)
        period = layers[1] - layers[0] if len(layers) > 1 else 1
        return period if all((index + 1) % period == 0 for index in layers) else 1

    def first(file: Options) -> int:
        return next(iter(sparse(file)), len(layer_numbers(file)))

    def dense(file: Options) -> list[int]:
        period, layers = every(file), set(sparse(file))
        later = layer_numbers(file)[first(file) :]
        return [index for index in later if (index + 1) % period == 0 and index not in layers]

    return Keys(derived={"experts.first_layer": first, "experts.every": every, "experts.dense_layers": dense})


def listed_layers(dense_at_first: int | None = None) -> Keys:
    """`mlp_layer_types` says which have experts. Without it the first few are dense: so many, or as the file says."""

    def is_sparse(file: Options, index: int) -> bool:
        if kind := file.kind_at("mlp_layer_types", index, ("dense", "sparse")):
            return kind == "sparse"
        if dense_at_first is None:
            return index >= file.whole("first_k_dense_replace")
        return index >= dense_at_first

    return sparse_where(is_sparse)


def one_shared(size: str = "") -> Keys:
    """A single shared expert, as wide as the name `size` says or else as the others."""
    return Keys(names={"experts.shared_size": size}, derived={"experts.shared": lambda file: 1})


def biased_shared(name: str) -> Keys:
    """Where `name` gives no shared experts, transformers builds one of no width, which still has its output's bias."""

    def is_empty(file: Options) -> bool:
        return file.get(name) == 0 and file.flag("mlp_bias")

    def number(file: Options) -> object:
        return 1 if is_empty(file) else file.get(name) or 0

    def size(file: Options) -> int | None:
        return 0 if is_empty(file) else None

    return Keys(derived={"experts.shared": number, "experts.shared_size": size})


def _hy_v3_shared_size(file: Options) -> object:
    """Where it is given no shared experts, it has one as wide as its dense block."""
    return file.get("intermediate_size") if file.get("num_shared_experts") == 0 else None


def _qwen2_moe_slides(sizes: Sizes, index: int) -> bool:
    return index % 2 == 0 and index < sizes.options.whole("max_window_layers")


def _llama4_is_sparse(file: Options, index: int) -> bool:
    if file.get("moe_layers") is not None:
        return index in file.wholes("moe_layers")
    return (index + 1) % file.count("interleave_moe_layer_step") == 0


def _llama4_attention(sizes: Sizes, index: int) -> Attention:
    """The layers with rotary positions attend within chunks."""
    kind = sizes.options.kind_at("layer_types", index, (FULL, "chunked_attention"))
    block = plain_attention(sizes._replace(options=Options({})), index)
    if kind == FULL or (kind is None and not rotates(sizes, index)):
        return block
    return block._replace(window=sizes.options.count_or_none("attention_chunk_size"))


def _ernie_is_sparse(file: Options, index: int) -> bool:
    last = file.whole("moe_layer_end_index", -1)
    in_range = index >= file.whole("moe_layer_start_index") and (last == -1 or index <= last)
    return in_range and (index + 1) % file.count("moe_layer_interval") == 0


def _ernie_head(sizes: Sizes) -> list[Tensor]:
    """One switch gives every matrix a bias, that of the logits too."""
    return decoder.head(sizes._replace(family=sizes.family._replace(logits_bias=sizes.family.mlp_bias)))


def _phimoe_head(sizes: Sizes) -> list[Tensor]:
    return decoder.head(sizes._replace(family=sizes.family._replace(logits_bias=sizes.options.flag("lm_head_bias"))))


def _cohere_slides(sizes: Sizes, index: int) -> bool:
    """The dense layers at the start have a period of their own."""
    dense = sizes.experts.first if sizes.experts else 0
    if index < dense:
        return (index + 1) % sizes.options.count("prefix_dense_sliding_window_pattern") != 0
    return (index - dense + 1) % sizes.options.count("sliding_window_pattern") != 0


def _mimo_attention(sizes: Sizes, index: int) -> Attention:
    """Its sliding layers have sinks, and twice the KV heads."""
    block = plain_attention(sizes, index)._replace(value_dim=sizes.options.count("v_head_dim"))
    kind = sizes.options.kind_at("layer_types", index, (FULL, SLIDING))
    if kind == FULL or (kind is None and not sizes.family.slides(sizes, index)):
        return block
    return block._replace(kv_heads=2 * sizes.kv_heads, extras=tuple(sinks(sizes)))


def _mimo_window(file: Options) -> object:
    """Its own files count the window without the token itself."""
    if file.get("sliding_window_size") is None:
        return file.get("sliding_window")
    return file.whole("sliding_window_size") + 1


def _laguna_attention(sizes: Sizes, index: int) -> Block:
    """Layers differ in their heads. The output has a gate for each head, or for each of its channels."""
    heads = entry_at(sizes.options.wholes("num_attention_heads_per_layer") or [sizes.heads], index)
    gates = heads if sizes.options.get("gating") in (True, "per-head") else heads * sizes.head_dim
    block = plain_attention(sizes, index)
    return block._replace(heads=heads, extras=(*block.extras, *linear("g_proj", sizes.hidden, gates, "heads")))


def _output_gate(sizes: Sizes) -> list[Tensor]:
    return linear("gate_proj", sizes.hidden, sizes.heads * sizes.head_dim, "heads")


def _olmoe_norms(sizes: Sizes) -> list[Tensor]:
    """On all queries and all keys. Their width takes no notice of head_dim."""
    return rms_norm(sizes.hidden) + rms_norm(sizes.hidden // sizes.heads * sizes.kv_heads)


def _never(sizes: Sizes, index: int) -> bool:
    return False


MIXTRAL = LLAMA._replace(sections=("experts",), expert_bias=False)
GATED_SHARED_EXPERT = one_shared("shared_expert_intermediate_size")
QWEN3_MOE = MIXTRAL._replace(head_norms="shared", expert_bias=True)
GLM4_MOE = MIXTRAL._replace(
    rounds_head_dim=True, output_bias=False, head_norms="shared", head_norms_switch="use_qk_norm"
).reading(Keys("use_qk_norm"))
GRANITE_SHARED = Keys(
    names={"experts.shared_size": "shared_intermediate_size"},
    derived={"experts.shared": lambda file: 1 if file.get("shared_intermediate_size") else 0},
)

FAMILIES = {
    "afmoe": MIXTRAL._replace(
        attention=attention_with(_output_gate),
        slides=all_but_each("global_attn_every_n_layers"),
        norms=4,
        head_norms="shared",
        router_bias=True,
    ).reading(Keys("global_attn_every_n_layers", names={"experts.first_layer": "num_dense_layers"})),
    "aria_text": MIXTRAL.reading(
        Keys(names={"experts.number": "moe_num_experts", "experts.active": "moe_topk"}).plus(
            biased_shared("moe_num_shared_experts")
        )
    ),
    "cohere2_moe": COHERE._replace(sections=("experts",), slides=_cohere_slides).reading(
        Keys(
            "sliding_window_pattern prefix_dense_sliding_window_pattern",
            defaults={"first_k_dense_replace": 0},
            names={"experts.size": "intermediate_size"},
            derived={
                "mlp_size": lambda file: file.get("prefix_dense_intermediate_size") or file.get("intermediate_size")
            },
        ).plus(listed_layers())
    ),
    "dots1": QWEN3_MOE._replace(slides=from_max_window_layers).reading(Keys("max_window_layers")),
    "ernie4_5_moe": MIXTRAL._replace(head=_ernie_head, tied=True, router_bias=True).reading(
        ONE_BIAS.plus(sparse_where(_ernie_is_sparse))
    ),
    "exaone_moe": EXAONE4._replace(sections=("experts",)).reading(listed_layers()),
    "flex_olmo": MIXTRAL._replace(head_norms="each"),
    "glm4_moe": GLM4_MOE,
    "gpt_oss": MIXTRAL._replace(
        attention=attention_with(sinks),
        slides=all_but_every(2),
        attention_bias=True,
        mlp_bias=True,
        expert_bias=True,
        router_bias=True,
    ),
    "granitemoe": MIXTRAL,
    "granitemoe_swa": GRANITE_SWA._replace(sections=("experts",)).reading(GRANITE_SHARED),
    "granitemoeshared": MIXTRAL.reading(GRANITE_SHARED),
    "hunyuan_v1_moe": QWEN3_MOE.reading(one_shared()),
    "hy_v3": MIXTRAL._replace(head_norms="shared").reading(
        Keys(
            derived={
                "experts.shared": lambda file: file.get("num_shared_experts") or 1,
                "experts.shared_size": _hy_v3_shared_size,
            }
        ).plus(listed_layers(1))
    ),
    "laguna": QWEN3_MOE._replace(attention=_laguna_attention, slides=_never, router_bias=True).reading(
        Keys("num_attention_heads_per_layer gating").plus(GATED_SHARED_EXPERT).plus(listed_layers(1))
    ),
    "llama4_text": MIXTRAL._replace(attention=_llama4_attention).reading(
        Keys(
            "attention_chunk_size layer_types no_rope_layers no_rope_layer_interval",
            names={"mlp_size": "intermediate_size_mlp", "experts.size": "intermediate_size"},
        )
        .plus(one_shared())
        .plus(sparse_where(_llama4_is_sparse))
    ),
    "mellum": QWEN3_MOE._replace(slides=_never).reading(listed_layers(0)),
    "mimo_v2_flash": MIXTRAL._replace(
        attention=_mimo_attention, slides=lambda sizes, index: index > 0 and (index + 1) % 6 != 0, output_bias=False
    ).reading(Keys("v_head_dim", derived={"options.sliding_window": _mimo_window}).plus(listed_layers(1))),
    # It has experts only where its file gives them.
    "minicpm": LLAMA._replace(tied=True).reading(
        Keys(like="llama", defaults={"tie_word_embeddings": True, "num_experts": 0, "num_experts_per_tok": 2})
    ),
    "minicpm5_moe": MIXTRAL._replace(attention=decoder.gated_attention).reading(
        Keys(defaults={"first_k_dense_replace": 1}).plus(listed_layers())
    ),
    "minimax_m2": MIXTRAL._replace(head_norms="each"),
    "mixtral": MIXTRAL._replace(expert_bias=True),
    "olmoe": MIXTRAL._replace(attention=attention_with(_olmoe_norms)),
    "param2moe": GLM4_MOE._replace(tied=True),
    "phimoe": MIXTRAL._replace(head=_phimoe_head, norm="layer").reading(Keys("lm_head_bias")),
    "qwen2_moe": MIXTRAL._replace(
        slides=_qwen2_moe_slides,
        attention_bias=True,
        output_bias=False,
        expert_bias=True,
        shared_expert_gate=True,
        kept_copies=1,
    ).reading(
        Keys("max_window_layers", names={"attention.bias": "qkv_bias"}).plus(GATED_SHARED_EXPERT).plus(SWITCHED_WINDOW)
    ),
    "qwen3_moe": QWEN3_MOE.reading(SWITCHED_WINDOW),
    "sarvam_moe": GLM4_MOE,
    "solar_open": MIXTRAL._replace(output_bias=False),
}
