"""The rules of the llm system."""

from __future__ import annotations

from collections.abc import Iterator

from ...problems import Problem, amended
from ...rules.checks import HeadSplit, at_most, broken, divides, first_set, multiple_of, nearest, sequence_split, small
from ...rules.rule import Rule, Value
from ..model import USUAL_ROTARY_DIM, Experts, Model
from ..model_shape import family_of, usual_mlp_size
from . import sources
from .config import Optimizer, splits_sequence
from .expert_rules import EXPERT_RULES
from .memory_rules import MEMORY_RULES
from .model_rules import MODEL_RULES
from .pipeline_rules import PIPELINE_RULES

_DATA = "execution.data_parallel"
_TENSOR = "execution.tensor_parallel"
_ATTENTION_TENSOR = "execution.attention_tensor_parallel"
_CONTEXT = "execution.context_parallel"
_SEQUENCE_SWITCH = "execution.sequence_parallel"
_HEADS = "model.attention.heads"
_KV_HEADS = "model.attention.kv_heads"


def _hidden_size(hidden: Value, heads: Value, head_dim: Value) -> Iterator[Problem]:
    if head_dim.value is None:
        yield from multiple_of(hidden, heads)


def _positions(sequence: Value, positions: Value, family: Value, options: Value) -> Iterator[Problem]:
    record = family_of(family.value, options.value)
    if record and record.positions == "learned":
        yield from at_most(sequence, positions)


def _usual_sections(family: Value, options: Value, *sections: Value) -> Iterator[Problem]:
    record = family_of(family.value, options.value)
    for section in sections:
        if section.value is None and record and section.key in record.sections:
            yield broken(f"{family} is counted without its usual {section}", family, section)


def _split(heads: Value, kv_heads: Value, attention_tensor: Value, tensor: Value) -> HeadSplit:
    return HeadSplit(heads, kv_heads, first_set(attention_tensor, tensor), repeats_kv=True)


def _rotary(
    rotary: Value, head_dim: Value, hidden: Value, heads: Value, family: Value, options: Value
) -> Iterator[Problem]:
    """Every dump holds the default, so that value stands for the whole head where the head is narrower."""
    record = family_of(family.value, options.value)
    if rotary.value in (None, USUAL_ROTARY_DIM) or not heads.value or not record or record.positions != "computed":
        return
    size = head_dim.value or hidden.value // heads.value
    if rotary.value > size and head_dim.value:
        yield from at_most(rotary, head_dim)
    elif rotary.value > size and hidden.value % heads.value == 0:
        yield broken(f"{rotary} must be at most a head's {size} dimensions, {hidden} / {heads}", rotary, hidden, heads)
    elif rotary.value % 2:
        hint = nearest(rotary.value, [rotary.value - 1, rotary.value + 1])
        yield broken(f"{rotary} must be even, since dimensions are rotated in pairs{hint}", rotary)


def _usual_mlp(
    tensor: Value, size: Value, hidden: Value, gated: Value, family: Value, options: Value, heads: Value
) -> Iterator[Problem]:
    """Only once the heads divide, since tp has to change otherwise."""
    record = family_of(family.value, options.value)
    if size.value is not None or not record or not heads.value:
        return
    if heads.value % tensor.value == 0 and hidden.value % heads.value == 0:
        is_gated = record.gated if gated.value is None else gated.value
        width = usual_mlp_size(hidden.value, gated=is_gated)
        yield from divides(tensor, Value(width, description=f"the usual {size.key} of {width}"))


def _sequence_shares(
    switch: Value, sequence: Value, context: Value, tensor: Value, experts: Value, steps: Value
) -> Iterator[Problem]:
    if splits_sequence(switch.value, tensor.value, trains_experts=bool(experts.value and steps.value)):
        for problem in multiple_of(sequence, *(axis for axis in (context, tensor) if axis.value > 1)):
            yield amended(problem, message=f"with sequence parallelism, {problem.message}")


def _has_tensor(switch: Value, tensor: Value) -> Iterator[Problem]:
    if switch.value and tensor.value == 1:
        yield broken(f"{switch} does nothing while {tensor} is 1", switch, tensor)


RULES = [
    *MODEL_RULES,
    Rule(
        "too-many-active-experts",
        "A token visits at most all the experts.",
        at_most,
        ["active", "number"],
        section=Experts,
        source=sources.ROUTER,
    ),
    Rule(
        "hidden-size-not-divided",
        "The heads divide the hidden size, unless head_dim is given.",
        _hidden_size,
        ["hidden_size", "attention.heads", "attention.head_dim"],
        section=Model,
        source=sources.ARGUMENTS,
    ),
    Rule(
        "sequence-too-long",
        "A sequence fits the table of learned positions.",
        _positions,
        ["sequence_length", "embedding.positions", "family", "options"],
        "warning",
        Model,
        name="sequence-within-learned-positions",
        source=sources.ARGUMENTS,
    ),
    Rule(
        "usual-section-missing",
        "A family has the experts, latent attention or encoder of its published models.",
        _usual_sections,
        ["family", "options", "experts", "latent", "encoder"],
        "warning",
        Model,
        source="runcard: the count would not be that of the family's published models",
    ),
    Rule(
        "rotary-not-in-head",
        "The rotated dimensions are even, and no more than a head has.",
        _rotary,
        ["attention.rotary_dim", "attention.head_dim", "hidden_size", "attention.heads", "family", "options"],
        "blocks",
        Model,
        source="runcard: a rotation takes pairs of one head's dimensions",
    ),
    Rule(
        "heads-not-grouped",
        "The KV heads divide the heads.",
        divides,
        [_KV_HEADS, _HEADS],
        source=sources.TRANSFORMER_CONFIG,
    ),
    Rule(
        "heads-not-divided",
        "Tensor parallelism divides the heads.",
        lambda *values: _split(*values).of_heads(),
        [_HEADS, _KV_HEADS, _ATTENTION_TENSOR, _TENSOR],
        name="tensor-parallel-divides-heads",
        source=sources.TRANSFORMER_CONFIG,
    ),
    Rule(
        "kv-heads-not-divided",
        "Tensor parallelism divides the KV heads, or is a multiple of them.",
        lambda *values: _split(*values).of_kv_heads(),
        [_HEADS, _KV_HEADS, _ATTENTION_TENSOR, _TENSOR],
        source=sources.TRANSFORMER_CONFIG,
    ),
    Rule(
        "kv-heads-repeated",
        "Each device has KV heads of its own.",
        lambda *values: _split(*values).repeated(),
        [_HEADS, _KV_HEADS, _ATTENTION_TENSOR, _TENSOR],
        "warning",
        source="runcard: copies of a KV head take memory and save none",
    ),
    Rule(
        "attention-devices-not-divided",
        "The attention's tensor parallelism divides that of the rest.",
        divides,
        [_ATTENTION_TENSOR, _TENSOR],
        source=sources.DOLLY_ATTENTION,
    ),
    Rule(
        "mlp-not-divided",
        "Tensor parallelism divides the feed-forward width, where that is given.",
        divides,
        [_TENSOR, "model.mlp_size"],
        name="tensor-parallel-divides-mlp",
        source=sources.ROW_PARALLEL,
    ),
    Rule(
        "mlp-not-divided",
        "Tensor parallelism divides the family's usual feed-forward width.",
        _usual_mlp,
        [_TENSOR, "model.mlp_size", "model.hidden_size", "model.mlp_gated", "model.family", "model.options", _HEADS],
        "blocks",
        name="tensor-parallel-divides-usual-mlp",
        source=sources.ROW_PARALLEL,
    ),
    *PIPELINE_RULES,
    Rule(
        "sequence-not-divided",
        "Twice the context parallelism divides the sequence.",
        sequence_split,
        ["model.sequence_length", _CONTEXT],
        name="context-parallel-divides-sequence",
        source=sources.ARGUMENTS,
    ),
    Rule(
        "batch-not-divided",
        "The micro-batches of all replicas divide the global batch.",
        multiple_of,
        ["training.global_batch_size", "execution.micro_batch_size", _DATA],
        source=sources.MICRO_BATCHES,
    ),
    Rule(
        "sequence-not-divided",
        "With sequence parallelism, tensor x context parallelism divides the sequence.",
        _sequence_shares,
        [_SEQUENCE_SWITCH, "model.sequence_length", _CONTEXT, _TENSOR, "model.experts.number", "training.steps"],
        "blocks",
        name="sequence-parallel-divides-sequence",
        source=sources.SEQUENCE_SCATTER,
    ),
    Rule(
        "setting-ignored",
        "Sequence parallelism has tensor parallelism.",
        _has_tensor,
        [_SEQUENCE_SWITCH, _TENSOR],
        "warning",
        name="sequence-parallel-needs-tensor-parallel",
        source=sources.ARGUMENTS,
    ),
    *EXPERT_RULES,
    *MEMORY_RULES,
    Rule(
        "large-rate",
        "The learning rate is below 1.",
        small,
        ["learning_rate"],
        "warning",
        Optimizer,
        source="runcard: a rate of 1 or more has nearly always lost the minus of its exponent",
    ),
]
