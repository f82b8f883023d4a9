"""The usual way to build each part of a model from its sizes. A family's record replaces what it does otherwise."""

from __future__ import annotations

from collections.abc import Callable

from ..blocks.attention import Attention, LatentAttention
from ..blocks.base import Block, Tensor, layer_norm, linear, rms_norm
from ..blocks.feed_forward import Mixture, Mlp
from ..keys import Keys
from ..options import Options, UnusableError
from ..sizes import Experts, Family, Layer, Sizes

FULL, SLIDING, LINEAR, INDEXED = "full_attention", "sliding_attention", "linear_attention", "indexed_attention"
TASK_OUTPUTS = {"question_answering": 2}  # The start and the end of a span. Other tasks have one for each label.


def norm(sizes: Sizes) -> list[Tensor]:
    if sizes.family.norm == "layer":
        return layer_norm(sizes.hidden)
    if sizes.family.norm == "without weights":
        return []
    return rms_norm(sizes.hidden)


def window(sizes: Sizes, index: int) -> int | None:
    tokens = sizes.options.count_or_none("sliding_window")
    if tokens is None:
        return None
    kind = sizes.options.kind_at("layer_types", index, (FULL, SLIDING, LINEAR))
    if kind == SLIDING or (kind is None and sizes.family.slides(sizes, index)):
        return tokens
    return None


def has_head_norms(sizes: Sizes) -> bool:
    switch = sizes.family.head_norms_switch
    return bool(sizes.family.head_norms) and (not switch or sizes.options.flag(switch))


def _head_norms(sizes: Sizes) -> list[Tensor]:
    if not has_head_norms(sizes):
        return []
    if sizes.family.head_norms == "each":
        return rms_norm((sizes.heads + sizes.kv_heads) * sizes.head_dim)
    if sizes.family.head_norms == "shared with bias":
        return layer_norm(2 * sizes.head_dim)
    return rms_norm(2 * sizes.head_dim)


def plain_attention(sizes: Sizes, index: int) -> Attention:
    family = sizes.family
    return Attention(
        sizes.heads,
        sizes.kv_heads,
        sizes.head_dim,
        value_dim=sizes.head_dim,
        bias=family.attention_bias,
        output_bias=family.attention_bias and family.output_bias,
        window=window(sizes, index),
        extras=tuple(_head_norms(sizes)),
    )


def latent_attention(sizes: Sizes, index: int) -> LatentAttention:
    family, latent = sizes.family, sizes.latent
    if latent is None:
        raise UnusableError("latent", "must be set in this family")
    return LatentAttention(
        sizes.heads,
        latent.query_rank,
        latent.kv_rank,
        sizes.head_dim,
        latent.rotary_dim,
        latent.value_dim,
        bias=family.attention_bias,
        output_bias=family.attention_bias and family.output_bias,
        extras=tuple(_head_norms(sizes)),
    )


def attention(sizes: Sizes, index: int) -> Block:
    if sizes.latent:
        return latent_attention(sizes, index)
    return plain_attention(sizes, index)


def attention_with(extras: Callable[[Sizes], list[Tensor]]) -> Callable[[Sizes, int], Attention]:
    """Plain attention with some more tensors."""

    def build(sizes: Sizes, index: int) -> Attention:
        block = plain_attention(sizes, index)
        return block._replace(extras=(*block.extras, *extras(sizes)))

    return build


def gated_attention(sizes: Sizes, index: int) -> Attention:
    return plain_attention(sizes, index)._replace(has_gate=True)


def sinks(sizes: Sizes) -> list[Tensor]:
    """A score for each head that takes a share of the softmax, and has no value."""
    return [Tensor("sinks", sizes.heads, "heads")]


def mlp(sizes: Sizes) -> Mlp:
    return Mlp(sizes.mlp, sizes.family.gated, sizes.family.mlp_bias)


def experts_in(sizes: Sizes, index: int) -> Experts | None:
    if sizes.experts and sizes.experts.are_in(index):
        return sizes.experts
    return None


def mixture(sizes: Sizes, experts: Experts) -> Mixture:
    family, dense = sizes.family, mlp(sizes)
    expert = dense._replace(width=experts.size, bias=dense.bias and family.expert_bias)
    shared, extras = None, []
    if experts.shared_size is not None:
        shared = dense._replace(width=experts.shared_size)
        if family.shared_expert_gate:
            extras.append(Tensor("shared_expert_gate", sizes.hidden))
    if family.router_bias:
        extras.append(Tensor("gate.bias", experts.number))
    return Mixture(experts.number, experts.active, expert, shared, extras=tuple(extras))


def feed_forward(sizes: Sizes, index: int) -> Block:
    if experts := experts_in(sizes, index):
        return mixture(sizes, experts)
    return mlp(sizes)


def _position_bias(sizes: Sizes) -> Tensor:
    return Tensor("position_bias", sizes.buckets * sizes.heads, "heads")


def layer_with_norms(sizes: Sizes, index: int, norms: int) -> Layer:
    family = sizes.family
    extras = norm(sizes) * norms
    if family.positions == "relative in each layer":
        extras.append(_position_bias(sizes))
    return Layer((family.attention(sizes, index), family.feed_forward(sizes, index)), tuple(extras))


def layer(sizes: Sizes, index: int) -> Layer:
    return layer_with_norms(sizes, index, sizes.family.norms)


def _stacks(sizes: Sizes) -> int:
    """The decoder, and the encoder if there is one."""
    return 2 if sizes.encoder_layers else 1


def embeddings(sizes: Sizes) -> list[Tensor]:
    """The table of tokens comes first."""
    tensors = [Tensor("embed_tokens", sizes.vocab * sizes.hidden, "tensor")]
    tensors.append(Tensor("embed_types", sizes.token_types * sizes.hidden))
    if sizes.family.positions == "learned":
        tensors.append(Tensor("embed_positions", sizes.positions * sizes.hidden))
    if sizes.family.positions == "relative":  # The layers of a stack share one.
        tensors += [_position_bias(sizes)] * _stacks(sizes)
    if sizes.family.embedding_norm:
        tensors += norm(sizes)
    return tensors


def task_head(sizes: Sizes, inputs: int) -> list[Tensor]:
    """What a decoder has for its task, but for the matrix of logits."""
    task = sizes.family.task
    if task == "language" and sizes.family.logits_bias:
        return [Tensor("lm_head.bias", sizes.vocab, "tensor")]
    if task in ("language", "embedding"):
        return []
    outputs = TASK_OUTPUTS.get(task, sizes.labels)
    return linear("score", inputs, outputs, bias=task != "sequence_classification")


def head(sizes: Sizes) -> list[Tensor]:
    tensors = task_head(sizes, sizes.hidden)
    if sizes.family.final_norm:
        tensors += norm(sizes) * _stacks(sizes)
    return tensors


def all_but_every(period: int) -> Callable[[Sizes, int], bool]:
    """For `slides`: the last layer of each period attends to all tokens."""
    return lambda sizes, index: (index + 1) % period != 0


def all_but_each(option: str) -> Callable[[Sizes, int], bool]:
    """The same, where an option gives the period."""
    return lambda sizes, index: (index + 1) % sizes.options.count(option) != 0


def _predicts(file: Options) -> object:
    return file.get(PREDICTION_LAYERS) or file.get("mtp_num_hidden_layers") or file.get("num_mtp_layers") or None


# transformers keeps the cache of any family to a window that its file gives.
WINDOW_OPTIONS = ("sliding_window", "layer_types")
# Layers that predict further tokens. A checkpoint may have them, and transformers builds none, so `plan` names them.
PREDICTION_LAYERS = "num_nextn_predict_layers"
COMMON_OPTIONS = (*WINDOW_OPTIONS, PREDICTION_LAYERS)
LLAMA = Family(
    layer,
    attention,
    feed_forward,
    slides=lambda sizes, index: True,
    embeddings=embeddings,
    head=head,
    towers=lambda sizes: [],
    keys=Keys(
        " ".join(COMMON_OPTIONS), defaults={"head_dim": None}, derived={f"options.{PREDICTION_LAYERS}": _predicts}
    ),
)
# For the families whose heads are always hidden_size / heads wide.
NO_HEAD_DIM = Keys(names={"attention.head_dim": ""})
