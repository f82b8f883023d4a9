"""What each family of transformers is built from. The names are Hugging Face's `model_type`."""

from __future__ import annotations

from typing import Literal, NamedTuple


class Family(NamedTuple):
    """The defaults describe Llama."""

    gated: bool = True  # Three feed-forward matrices instead of two.
    tied: bool = False
    attention_bias: bool = False
    output_bias: bool = True  # An attention bias covers the output projection too.
    mlp_bias: bool = False
    norm: Literal["rms", "layer"] = "rms"  # A layer norm has a bias beside its weight.
    norms: int = 2  # In each layer: one before each block, and any beyond two after a block.
    head_norms: bool = False  # On queries and keys.
    embedding_norm: bool = False
    final_norm: bool = True
    positions: Literal["computed", "learned", "relative", "relative in each layer"] = "computed"
    head: Literal["logits", "biased logits", "pooler"] = "logits"
    shared_expert_gate: bool = False
    sections: tuple[str, ...] = ()  # What its published models have beyond a plain decoder.
    # What transformers' code keeps for the backward pass, beyond the least that any code must:
    kept_by_activation: int = 2  # Tensors of the feed-forward block's width. A GELU written out in steps keeps more.
    kept_by_gated_activation: int | None = None  # The same, where a gate brings another activation with it.
    norms_in_float32: bool = False  # A norm multiplies by its weight before it casts back, not after.
    kept_copies: int = 0  # Tensors of the queries' width, from fused projections or repeated KV heads.
    keeps_scores: bool = False  # The whole attention matrix, where no fused kernel is used.


LLAMA = Family()
_CLASSIC = Family(gated=False, attention_bias=True, mlp_bias=True, norm="layer")

FAMILIES = {
    "bert": _CLASSIC._replace(tied=True, positions="learned", embedding_norm=True, final_norm=False, head="pooler"),
    "bloom": _CLASSIC._replace(tied=True, embedding_norm=True, keeps_scores=True),
    "deepseek_v2": Family(sections=("experts", "latent")),
    "deepseek_v3": Family(sections=("experts", "latent")),
    "gemma2": Family(tied=True, norms=4, norms_in_float32=True, kept_copies=2),
    "gpt2": _CLASSIC._replace(tied=True, positions="learned", kept_by_activation=5, kept_copies=1),
    "gpt_neox": _CLASSIC._replace(kept_copies=1),
    "gptj": _CLASSIC._replace(
        attention_bias=False, norms=1, head="biased logits", kept_by_activation=5, keeps_scores=True
    ),
    "llama": LLAMA,
    "minicpm": Family(tied=True),
    "mistral": LLAMA,
    "mixtral": Family(sections=("experts",)),
    "phi3": LLAMA,
    "qwen2": Family(attention_bias=True, output_bias=False),
    "qwen2_moe": Family(
        attention_bias=True, output_bias=False, shared_expert_gate=True, kept_copies=1, sections=("experts",)
    ),
    "qwen3": Family(head_norms=True),
    "qwen3_moe": Family(head_norms=True, sections=("experts",)),
    "t5": Family(
        gated=False,
        tied=True,
        positions="relative",
        sections=("encoder",),
        kept_by_activation=1,
        kept_by_gated_activation=5,
        keeps_scores=True,
    ),
}
