"""The rules of the llm system."""

from __future__ import annotations

from collections.abc import Iterator

from ...models.families import FAMILIES
from ...problems import Problem
from ..model import Experts, Model
from ..vocabulary import HeadSplit, Rule, Value, at_most, broken, divides, first_set, multiple_of, sequence_split

_MEGATRON = "Megatron-LM"
_DATA = "execution.data_parallel"
_TENSOR = "execution.tensor_parallel"
_ATTENTION_TENSOR = "execution.attention_tensor_parallel"
_CONTEXT = "execution.context_parallel"
_EXPERT = "execution.expert_parallel"
_HEADS = "model.attention.heads"
_KV_HEADS = "model.attention.kv_heads"
_EXPERTS = "model.experts.number"


def _hidden_size(hidden: Value, heads: Value, head_dim: Value) -> Iterator[Problem]:
    if head_dim.value is None:
        yield from multiple_of(hidden, heads)


def _positions(sequence: Value, positions: Value, family: Value) -> Iterator[Problem]:
    if FAMILIES[family.value].positions == "learned":
        yield from at_most(sequence, positions)


def _usual_sections(family: Value, *sections: Value) -> Iterator[Problem]:
    for section in sections:
        if section.value is None and section.key in FAMILIES[family.value].sections:
            yield broken(f"{family} is counted without its usual {section}", family, section)


def _split(heads: Value, kv_heads: Value, attention_tensor: Value, tensor: Value) -> HeadSplit:
    return HeadSplit(heads, kv_heads, first_set(attention_tensor, tensor), repeats_kv=True)


def _expert_devices(experts: Value, expert: Value, *axes: Value) -> Iterator[Problem]:
    if experts.value:
        yield from divides(expert, *axes)


def _has_experts(expert: Value, experts: Value) -> Iterator[Problem]:
    if expert.value > 1 and experts.value is None:
        yield broken(f"{expert} needs a model with experts; set model.experts, or use 1", expert)


RULES = [
    Rule(
        "too-many-active-experts",
        "A token visits at most all the experts.",
        at_most,
        ["active", "number"],
        section=Experts,
    ),
    Rule(
        "hidden-size-not-divided",
        "The heads divide the hidden size, unless head_dim is given.",
        _hidden_size,
        ["hidden_size", "attention.heads", "attention.head_dim"],
        section=Model,
        source=_MEGATRON,
    ),
    Rule(
        "sequence-too-long",
        "A sequence fits the table of learned positions.",
        _positions,
        ["sequence_length", "embedding.positions", "family"],
        "warning",
        Model,
    ),
    Rule(
        "usual-section-missing",
        "A family has the experts, latent attention or encoder of its published models.",
        _usual_sections,
        ["family", "experts", "latent", "encoder"],
        "warning",
        Model,
    ),
    Rule("heads-not-grouped", "The KV heads divide the heads.", divides, [_KV_HEADS, _HEADS], source=_MEGATRON),
    Rule(
        "heads-not-divided",
        "Tensor parallelism divides the heads.",
        lambda *values: _split(*values).of_heads(),
        [_HEADS, _KV_HEADS, _ATTENTION_TENSOR, _TENSOR],
        source=_MEGATRON,
    ),
    Rule(
        "kv-heads-not-divided",
        "Tensor parallelism divides the KV heads, or is a multiple of them.",
        lambda *values: _split(*values).of_kv_heads(),
        [_HEADS, _KV_HEADS, _ATTENTION_TENSOR, _TENSOR],
        source=_MEGATRON,
    ),
    Rule(
        "attention-devices-not-divided",
        "The attention's tensor parallelism divides that of the rest.",
        divides,
        [_ATTENTION_TENSOR, _TENSOR],
        source="Graphcore's Dolly",
    ),
    Rule(
        "mlp-not-divided",
        "Tensor parallelism divides the feed-forward width, where that is given.",
        divides,
        [_TENSOR, "model.mlp_size"],
        source=_MEGATRON,
    ),
    Rule(
        "layers-not-divided",
        "The pipeline's stages divide the layers.",
        divides,
        ["execution.pipeline_parallel", "model.layers"],
        source=_MEGATRON,
    ),
    Rule(
        "sequence-not-divided",
        "Twice the context parallelism divides the sequence.",
        sequence_split,
        ["model.sequence_length", _CONTEXT],
        source=_MEGATRON,
    ),
    Rule(
        "batch-not-divided",
        "The micro-batches of all replicas divide the global batch.",
        multiple_of,
        ["training.global_batch_size", "execution.micro_batch_size", _DATA],
        source=_MEGATRON,
    ),
    Rule(
        "experts-not-divided", "Expert parallelism divides the experts.", divides, [_EXPERT, _EXPERTS], source=_MEGATRON
    ),
    Rule(
        "expert-devices-not-divided",
        "Expert parallelism divides the devices of one pipeline stage.",
        _expert_devices,
        [_EXPERTS, _EXPERT, _DATA, _TENSOR, _CONTEXT],
        source=_MEGATRON,
    ),
    Rule(
        "no-experts",
        "Expert parallelism needs a model with experts.",
        _has_experts,
        [_EXPERT, _EXPERTS],
        source=_MEGATRON,
    ),
]
