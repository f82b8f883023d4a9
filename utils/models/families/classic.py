"""Decoders from before Llama: layer norms, biases, and a feed-forward block without a gate."""

from __future__ import annotations

from ..blocks.base import Tensor, layer_norm, linear
from ..keys import Keys
from ..options import Options
from ..sizes import Layer, Sizes
from . import decoder
from .decoder import LLAMA, NO_HEAD_DIM


def _one_kv_head_if_multi_query(file: Options) -> int | None:
    return 1 if file.flag("multi_query") else None


def _falcon_kv_heads(file: Options) -> int | None:
    if file.flag("new_decoder_architecture"):
        return file.count_or_none("num_kv_heads")
    return _one_kv_head_if_multi_query(file)


def _falcon_norms(file: Options) -> int:
    """Blocks that run side by side may share one."""
    if not file.flag("parallel_attn"):
        return 2
    if file.get("num_ln_in_parallel_attn") is None and file.flag("new_decoder_architecture"):
        return 2
    return 2 if file.get("num_ln_in_parallel_attn") == 2 else 1


def _falcon_layer(sizes: Sizes, index: int) -> Layer:
    return decoder.layer_with_norms(sizes, index, _falcon_norms(sizes.options))


def _opt_layer(sizes: Sizes, index: int) -> Layer:
    return decoder.layer_with_norms(sizes, index, 2 if sizes.options.flag("layer_norm_elementwise_affine") else 0)


def _opt_token_width(sizes: Sizes) -> int:
    return sizes.options.count_or_none("word_embed_proj_dim") or sizes.hidden


def _opt_embeddings(sizes: Sizes) -> list[Tensor]:
    """Its table of positions has two rows that are never used."""
    width = _opt_token_width(sizes)
    tensors = [Tensor("embed_tokens", sizes.vocab * width, "tensor")]
    tensors.append(Tensor("embed_positions", (sizes.positions + 2) * sizes.hidden))
    if width != sizes.hidden:
        tensors += linear("project_in", width, sizes.hidden)
    return tensors


def _opt_head(sizes: Sizes) -> list[Tensor]:
    options, width = sizes.options, _opt_token_width(sizes)
    tensors = decoder.task_head(sizes, width)
    if width != sizes.hidden:
        tensors += linear("project_out", sizes.hidden, width)
    has_norm = options.flag("do_layer_norm_before") and not options.flag("_remove_final_layer_norm")
    if has_norm and options.flag("layer_norm_elementwise_affine"):
        tensors += layer_norm(sizes.hidden)
    return tensors


CLASSIC = LLAMA._replace(gated=False, attention_bias=True, mlp_bias=True, norm="layer").reading(NO_HEAD_DIM)
NO_CROSS_ATTENTION = Keys(refused={"add_cross_attention": False})
_N_INNER = Keys(names={"mlp_size": "n_inner"})
_N_EMBED = Keys(derived={"hidden_size": lambda file: file.get("n_embed") or file.get("hidden_size")})

_GPT2 = CLASSIC._replace(tied=True, positions="learned", kept_by_activation=5, kept_copies=1).reading(
    _N_INNER.plus(NO_CROSS_ATTENTION)
)
_GPTJ = CLASSIC._replace(
    attention_bias=False, norms=1, logits_bias=True, kept_by_activation=5, keeps_scores=True
).reading(_N_INNER)

FAMILIES = {
    "bloom": CLASSIC._replace(tied=True, embedding_norm=True, keeps_scores=True).reading(_N_EMBED),
    "codegen": _GPTJ,
    "falcon": CLASSIC._replace(layer=_falcon_layer, tied=True, attention_bias=False, mlp_bias=False).reading(
        Keys(
            "parallel_attn new_decoder_architecture num_ln_in_parallel_attn",
            names={"attention.bias": "bias", "mlp_bias": "bias", "mlp_size": "ffn_hidden_size"},
            derived={"attention.kv_heads": _falcon_kv_heads},
        ).plus(_N_EMBED)
    ),
    "gpt-sw3": _GPT2,
    "gpt2": _GPT2,
    "gpt_bigcode": _GPT2.reading(Keys(derived={"attention.kv_heads": _one_kv_head_if_multi_query})),
    "gpt_neox": CLASSIC._replace(kept_copies=1),
    "gptj": _GPTJ,
    "mpt": CLASSIC._replace(tied=True, attention_bias=False, mlp_bias=False, norm="layer without bias"),
    "opt": CLASSIC._replace(
        layer=_opt_layer, embeddings=_opt_embeddings, head=_opt_head, tied=True, positions="learned"
    ).reading(
        Keys(
            "word_embed_proj_dim do_layer_norm_before _remove_final_layer_norm layer_norm_elementwise_affine",
            names={"attention.bias": "enable_bias", "mlp_bias": "enable_bias", "mlp_size": "ffn_dim"},
        )
    ),
    "persimmon": CLASSIC._replace(head_norms="shared with bias", head_norms_switch="qk_layernorm").reading(
        Keys("qk_layernorm")
    ),
}
