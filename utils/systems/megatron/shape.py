"""The model that Megatron's `GPTModel` builds from its flags, with the vocabulary padded as it pads it."""

from __future__ import annotations

from ...models.blocks.attention import LatentAttention
from ...models.blocks.base import Block, Tensor, layer_norm
from ...models.families import decoder
from ...models.shape import Shape, shape_of
from ...models.sizes import Experts, Latent, Sizes
from ...problems import refusal
from ...rules.rule import DoubtfulError, UnknownError
from ..tables.view import View
from . import patterns
from .derived import TENSOR

# Each of these adds or changes weights in a way that the blocks here do not say.
_NOT_COUNTED = (
    "hybrid_layer_pattern hybrid_override_pattern is_hybrid_model spec experimental_attention_variant mtp_num_layers "
    "moe_latent_size encoder_num_layers decoder_num_layers heterogeneous_layers_config_path enable_mhc_connections "
    "wide_residual moe_shortcut_connection moe_num_hash_layers use_checkpoint_args yaml_cfg"
)
_OTHER_MODELS = ("bert", "t5", "vlm", "mamba", "hybrid")
_GPT2_TOKENS = 50257


def _vocabulary(view: View) -> int:
    if view["padded_vocab_size"]:
        return int(view["padded_vocab_size"])
    tokens, tokenizer = view["vocab_size"], view["tokenizer_type"] or "GPT2BPETokenizer"
    if tokens is None and tokenizer == "GPT2BPETokenizer":
        tokens = _GPT2_TOKENS
    if tokens is None:
        raise UnknownError("the vocabulary", "the vocabulary is the tokenizer's; give its size by --vocab-size")
    step = max(view["make_vocab_size_divisible_by"], 1) * view[TENSOR]
    return int(-(-tokens // step) * step)


def _experts(view: View, layers: int) -> Experts | None:
    if not view["num_experts"]:
        return None
    pattern = patterns.each_layer(str(view["moe_layer_freq"]))
    if not pattern:
        raise DoubtfulError("moe_layer_freq")
    if isinstance(pattern, list):
        only = frozenset(index for index, has_experts in enumerate(pattern) if has_experts)
    else:
        only = frozenset(range(0, min(layers, 10_000), pattern))
    width, shared = view["moe_ffn_hidden_size"] or view["mlp"], view["moe_shared_expert_intermediate_size"]
    return Experts(view["num_experts"], view["moe_router_topk"], width, shared, only=None if pattern == 1 else only)


def _attention(sizes: Sizes, index: int, *, has_norms: bool, has_gate: bool, has_sinks: bool, has_bias: bool) -> Block:
    extras: list[Tensor] = decoder.sinks(sizes) if has_sinks else []
    if sizes.latent:
        latent = decoder.latent_attention(sizes, index)._replace(bias=False, output_bias=has_bias)
        return latent._replace(extras=(*extras, *_latent_norms(sizes, latent, has_norms=has_norms)))
    if has_norms:
        extras += decoder.norm(sizes._replace(hidden=2 * sizes.head_dim))
    block = decoder.plain_attention(sizes, index)
    return block._replace(has_gate=has_gate, output_bias=has_bias, extras=tuple(extras))


def _latent_norms(sizes: Sizes, block: LatentAttention, *, has_norms: bool) -> list[Tensor]:
    """The block counts an RMS norm for each compressed form. This is what Megatron's differ by."""
    width = block.kv_rank + (block.query_rank or 0)
    if not has_norms:
        return [Tensor("norm", -width)]
    return layer_norm(width)[1:] if sizes.family.norm == "layer" else []


def shape_in(view: View, leaving_out: str = "") -> Shape:
    """Raises an UnknownError or a ConfigError if the flags do not say. It may leave out the weights of one flag."""
    program = view.context.job.program.name if view.context.job else ""
    keys = [key for key in _NOT_COUNTED.split() if key != leaving_out]
    unmodelled = [view.own(key).key for key in keys if key in view.entries and view.is_changed(key)]
    unmodelled += [program for model in _OTHER_MODELS if model in program]
    if unmodelled:
        raise refusal("not-computed", f"runcard does not know the weights that {unmodelled[0]} makes")
    layers, hidden, heads = view["layers"], view["hidden_size"], view["num_attention_heads"]
    if not (layers and hidden and heads):
        raise UnknownError("the model", "the flags do not give the model's layers, width and heads")
    has_bias = not view["disable_bias_linear"]
    options = {
        "has_norms": bool(view["qk_layernorm"]),
        "has_gate": bool(view["attention_output_gate"]),
        "has_sinks": view["softmax_type"] == "learnable",
        "has_bias": has_bias,
    }
    family = decoder.LLAMA._replace(
        attention=lambda sizes, index: _attention(sizes, index, **options),
        gated=bool(view["is_gated"]),
        tied=not view["untie_embeddings_and_output_weights"],
        attention_bias=has_bias or view["add_qkv_bias"],
        mlp_bias=has_bias,
        router_bias=has_bias,
        shared_expert_gate=bool(view["moe_shared_expert_gate"]),
        norm="rms" if view["normalization"] == "RMSNorm" else "layer",
        positions="learned" if view["positions"] == "learned_absolute" else "computed",
    )
    head_dim, latent = view["kv_channels"] or hidden // heads, None
    if view["multi_latent_attention"]:
        head_dim = view["qk_head_dim"]
        latent = Latent(view["q_lora_rank"], view["kv_lora_rank"], view["qk_pos_emb_head_dim"], view["v_head_dim"])
    sizes = Sizes(family, layers, hidden, heads, view["kv_heads"], head_dim, view["mlp"], _vocabulary(view))
    positions = view["max_position_embeddings"] or 0
    return shape_of(sizes._replace(positions=positions, experts=_experts(view, layers), latent=latent))
