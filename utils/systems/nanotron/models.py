"""nanotron's `model` section: the architectures, how they start, and their shapes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from ...models.families.decoder import LLAMA
from ...models.sizes import Experts, Sizes
from ...problems import refusal
from ...resolve.objects import UNKNOWN
from ...schema.declare import field
from ..parts import Part, count

Attention = Literal["flash_attention_2", "flex_attention", "sdpa", "ring_flash_triton", "ring", "llama3_ring_attention"]
DType = Literal[
    "float32", "float64", "complex64", "complex128", "float16", "bfloat16",
    "uint8", "int8", "int16", "int32", "int64", "bool"
]  # fmt: skip


@dataclass
class Decoder(Part):
    bos_token_id: int = 1
    """The token that starts a text."""
    eos_token_id: int = 2
    """The token that ends a text."""
    pad_token_id: int | None = None
    """The token that fills a batch."""
    hidden_act: str = "silu"
    """The feed-forward block's activation."""
    hidden_size: int = count(4096)
    """Width of the residual stream."""
    intermediate_size: int = count(11008)
    """Inner width of the feed-forward block."""
    num_hidden_layers: int = count(32)
    """Transformer layers."""
    num_attention_heads: int = count(32)
    """Query heads."""
    num_key_value_heads: int | None = count(None)
    """Key and value heads. Null: one for each query head."""
    vocab_size: int = 32000
    """Distinct tokens, before padding; -1 takes it from a tokenized dataset."""
    tie_word_embeddings: bool = False
    """Whether the output layer shares the embedding's weights."""
    max_position_embeddings: int = 2048
    """The longest sequence that the model is meant for."""
    initializer_range: float = 0.02
    """Kept for conversion to transformers; init_method decides."""
    pretraining_tp: int = 1
    """Kept for conversion to transformers."""
    rms_norm_eps: float = 1e-6
    """Keeps the norms' denominator from zero."""
    rope_theta: float = 10000.0
    """Base of the rotary position frequencies."""
    use_cache: bool = True
    """Keep keys and values when generating."""


@dataclass
class _BuiltIn(Decoder):
    retired_keys = {"interleaved_rotary": "rope_interleaved decides this"}

    attention_bias: bool = False
    """Biases on queries, keys and values. Only nanotron's Qwen2 applies it."""
    rope_scaling: dict[str, Any] | None = None
    """How rotary positions are stretched."""
    rope_interleaved: bool = False
    """Rotate neighbouring dimensions together, instead of the two halves."""
    _attn_implementation: Attention | None = "flash_attention_2"
    """The attention kernel."""
    z_loss_enabled: bool = False
    """Add a loss that keeps the logits small."""
    z_loss_coefficient: float = 0.0001
    """Its weight."""


@dataclass
class LlamaConfig(_BuiltIn):
    """Llama."""

    is_llama_config: bool = True
    """Its presence marks the architecture."""


@dataclass
class MoEConfig(Part):
    """Mixture-of-experts layers."""

    num_experts: int = count(8)
    """Routed experts in each layer."""
    top_k: int = count(2)
    """Experts that each token visits."""
    moe_intermediate_size: int = count(1408)
    """Inner width of one expert."""
    shared_expert_intermediate_size: int = field(5632, ge=0)
    """Inner width of the shared expert."""
    router_aux_loss_coef: float = 0.01
    """Weight of the loss that balances the experts."""
    layers: list[int] = field([-1])
    """The layers with experts, counted from 0; [-1] for all."""
    enable_shared_expert: bool = False
    """Add an expert that every token visits."""
    token_dispatcher_type: Literal["alltoall", "allgather"] = "alltoall"
    """How tokens reach their experts' devices."""


@dataclass
class Qwen2Config(_BuiltIn):
    """Qwen2, with or without experts."""

    is_qwen2_config: bool = True
    """Its presence marks the architecture."""
    rope_seq_len_interpolation_factor: float | None = None
    """Divides positions, to reach longer sequences."""
    flex_attention_mask: Literal["sliding_window", "document", "sliding_window_document"] | None = None
    """The mask, for flex_attention."""
    sliding_window_size: int | None = None
    """How far back a token attends."""
    no_rope_layer: int | None = count(None)
    """One layer in this many has no rotary positions."""
    _fused_rotary_emb: bool = True
    """Use the fused kernel for rotary positions."""
    _fused_rms_norm: bool = True
    """Use the fused kernel for norms."""
    _use_qkv_packed: bool = True
    """Give the kernel queries, keys and values in one tensor."""
    _use_doc_masking: bool = False
    """Keep attention inside each document."""
    log_attn_probs: bool = True
    """Log the attention probabilities."""
    ring_attn_heads_k_stride: int | None = None
    """KV heads gathered at once, for llama3_ring_attention."""
    moe_config: MoEConfig | None = None


@dataclass
class MiniCPMConfig(Decoder):
    """MiniCPM, which nanotron runs with a model class from outside. The defaults are MiniCPM-2B's."""

    hidden_size: int = count(2304)
    intermediate_size: int = count(5760)
    num_hidden_layers: int = count(40)
    num_attention_heads: int = count(36)
    num_key_value_heads: int | None = count(36)
    vocab_size: int = 122753
    tie_word_embeddings: bool = True
    initializer_range: float = 0.1
    rms_norm_eps: float = 1e-5
    attn_pdrop: float = 0.0
    """Dropout on the attention probabilities."""
    scale_emb: float = 12.0
    """Multiplies the embeddings."""
    dim_model_base: int = 256
    """The width at which the logits need no scaling."""
    scale_depth: float = 1.4
    """Over the root of the depth, multiplies what each block adds."""


@dataclass
class Starcoder2Config(Part):
    """StarCoder2."""

    is_starcoder2_config: bool = True
    """Its presence marks the architecture."""
    hidden_size: int = count(2048)
    """Width of the residual stream."""
    intermediate_size: int | None = count(None)
    """Inner width of the feed-forward block. Null: 4 x hidden_size."""
    num_hidden_layers: int = count(24)
    """Transformer layers."""
    num_attention_heads: int = count(16)
    """Query heads."""
    num_kv_heads: int | None = count(None)
    """Key and value heads, with grouped_query."""
    grouped_query: bool = False
    """Use num_kv_heads."""
    multi_query: bool = False
    """Use one KV head, as also happens without grouped_query."""
    vocab_size: int = 49280
    """Distinct tokens, before padding."""
    bos_token_id: int = 49152
    """The token that starts a text."""
    eos_token_id: int = 49152
    """The token that ends a text."""
    max_position_embeddings: int = 4096
    """The longest sequence that the model is meant for."""
    activation_function: str = "gelu_pytorch_tanh"
    """The feed-forward block's activation."""
    attn_pdrop: float = 0.1
    """Dropout on the attention probabilities."""
    embd_pdrop: float = 0.1
    """Dropout on the embeddings."""
    resid_pdrop: float = 0.1
    """Dropout on what each block adds."""
    initializer_range: float = 0.02
    """Kept for conversion to transformers."""
    layer_norm_epsilon: float = 1e-5
    """Keeps the norms' denominator from zero."""
    attention_softmax_in_fp32: bool = True
    """Kept for conversion to transformers."""
    scale_attention_softmax_in_fp32: bool = True
    """Scale the attention scores in 32 bits."""
    scale_attn_weights: bool = True
    """Divide the attention scores by the root of the head size."""
    sliding_window_size: int | None = None
    """How far back a token attends."""
    global_attn_layers: list[int] = field([])
    """The layers that have no window."""
    use_position_embeddings: bool = False
    """Kept for conversion to transformers."""
    use_rotary_embeddings: bool = True
    """Use rotary positions."""
    rope_theta: int | None = 10000
    """Base of their frequencies."""
    _attn_implementation: Attention | None = "flash_attention_2"
    """The attention kernel."""


@dataclass
class OtherModel(Part):
    """A model of one of nanotron's side projects. Its keys need --allow-unknown."""


@dataclass
class RandomInit(Part):
    """Start from random weights."""

    std: float
    """Their standard deviation."""
    scaling_method: Literal["NONE", "NUM_LAYERS", "LAYER_INDEX", "MODEL_SCALE"] = "NUM_LAYERS"
    """What the output projections' deviation shrinks with."""


@dataclass
class SpectralMupInit(Part):
    """Start from random weights under spectral muP."""

    use_mup: Literal[True]
    """Its presence marks the method."""


@dataclass
class ExistingCheckpointInit(Part):
    """Start from a checkpoint's weights, without its optimizer."""

    path: str
    """The checkpoint."""


@dataclass
class OtherInit(Part):
    """The Mamba project's initialisation. Its keys need --allow-unknown."""


@dataclass
class ModelArgs(Part):
    """The model."""

    model_config: LlamaConfig | Starcoder2Config | Qwen2Config | MiniCPMConfig | OtherModel
    """The architecture, told by its keys."""
    init_method: RandomInit | SpectralMupInit | ExistingCheckpointInit | OtherInit
    """The first weights, told by its keys."""
    dtype: DType | None = None
    """Number format of the weights. Null: bfloat16."""
    make_vocab_size_divisible_by: int = count(1)
    """The vocabulary is padded to a multiple of this x tp."""
    ddp_bucket_cap_mb: int = 25
    """Megabytes of gradients that the replicas exchange at once."""


def sizes_of(model: object, dataset_vocabulary: int | None) -> Sizes:
    """Raises a ConfigError for a model that cannot be counted."""
    reason = None
    if not isinstance(model, Decoder):
        reason = "only nanotron's Llama, Qwen2 and MiniCPM can be counted"
    elif unknown := [*getattr(model, UNKNOWN, ()), *getattr(getattr(model, "moe_config", None), UNKNOWN, ())]:
        reason = f"the unknown key {unknown[0]} may change the count"
    elif model.vocab_size == -1 and not dataset_vocabulary:
        reason = "vocab_size is -1, and only the dataset's files have the real one"
    if reason or not isinstance(model, Decoder):
        raise refusal(
            "not-computed", f"this model's parameters cannot be counted: {reason}", field="model.model_config"
        )
    family, experts = LLAMA, None
    if isinstance(model, Qwen2Config):
        family = LLAMA._replace(
            attention_bias=model.attention_bias, output_bias=False, shared_expert_gate=True, kept_copies=1
        )
        if moe := model.moe_config:
            shared = None
            if moe.enable_shared_expert:
                shared = moe.shared_expert_intermediate_size or None
            only = None if moe.layers == [-1] else frozenset(moe.layers)
            experts = Experts(moe.num_experts, moe.top_k, moe.moe_intermediate_size, shared, only=only)
    heads = model.num_attention_heads
    return Sizes(
        family._replace(tied=model.tie_word_embeddings),
        model.num_hidden_layers,
        model.hidden_size,
        heads,
        model.num_key_value_heads or heads,
        model.hidden_size // heads,
        model.intermediate_size,
        (dataset_vocabulary or 0) if model.vocab_size == -1 else model.vocab_size,
        experts=experts,
    )
