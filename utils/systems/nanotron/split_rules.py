"""Sizes that nanotron's loader accepts, and that its trainer then cannot split or match."""

from __future__ import annotations

from collections.abc import Iterator

from ...problems import Problem
from ...rules.checks import broken, divides, first_set, multiple_of
from ...rules.rule import Rule, Value
from . import sources
from .trainer_rules import MODEL, RESUME

_TENSOR, _MODE = "parallelism.tp", "parallelism.tp_mode"
_CONTEXT, _SEQUENCE = "parallelism.context_parallel_size", "tokens.sequence_length"
_MOE = f"{MODEL}.moe_config"


def _scattered(
    mode: Value, tensor: Value, context: Value, sequence: Value, batch: Value, qwen: Value
) -> Iterator[Problem]:
    """Llama scatters along the sequence. Qwen2 first lays a micro-batch's samples end to end."""
    if mode.value != "REDUCE_SCATTER" or sequence.value is None or sequence.value % context.value:
        return
    if qwen.value is None or sequence.value // context.value * batch.value % tensor.value:
        for problem in multiple_of(sequence, *(axis for axis in (tensor, context) if axis.value > 1)):
            named = [Value(None, key) for key in problem.fields]
            yield broken(f"with {mode}, {problem.message}", *named, mode)


def _ring(kernel: Value, context: Value, sequence: Value) -> Iterator[Problem]:
    if kernel.value == "llama3_ring_attention" and context.value == 1:
        yield from multiple_of(sequence, Value(2))


def _stride(stride: Value, tensor: Value, kv_heads: Value, heads: Value) -> Iterator[Problem]:
    kv_heads = first_set(kv_heads, heads)
    if stride.value is None or kv_heads.value % tensor.value:
        return
    own = kv_heads.value // tensor.value
    if stride.value < 1 or own % stride.value:
        yield broken(
            f"{stride} must divide the {own} of {kv_heads} that each of {tensor} has", stride, kv_heads, tensor
        )


def _dense_layers(tensor: Value, width: Value, sparse: Value, layers: Value) -> Iterator[Problem]:
    if sparse.value not in (None, [-1]) and len({n for n in sparse.value if 0 <= n < layers.value}) < layers.value:
        yield from divides(tensor, width)


def _shared_expert(tensor: Value, switch: Value, width: Value) -> Iterator[Problem]:
    if switch.value:
        yield from divides(tensor, width)


def _stage_length(stages: Value, sequence: Value, resume: Value) -> Iterator[Problem]:
    """A run that resumes takes its stages' lengths from the checkpoint."""
    for index, stage in enumerate(stages.value or ()):
        own = Value(stage.sequence_length, f"{stages.key}.{index}.sequence_length")
        is_reached = resume.value is None or len(stages.value) == 1
        if is_reached and None not in (own.value, sequence.value) and own.value != sequence.value:
            yield broken(f"{own} must equal {sequence}, or be null", own, sequence)


_BLOCKING = [
    Rule(
        "sequence-not-divided",
        "With REDUCE_SCATTER, tensor parallelism divides a device's tokens.",
        _scattered,
        [_MODE, _TENSOR, _CONTEXT, _SEQUENCE, "tokens.micro_batch_size", f"{MODEL}.is_qwen2_config"],
        name="reduce-scatter-divides-tokens",
        source=sources.REDUCE_SCATTER,
    ),
    Rule(
        "sequence-not-divided",
        "llama3_ring_attention has an even sequence, on one device too.",
        _ring,
        [f"{MODEL}._attn_implementation", _CONTEXT, _SEQUENCE],
        name="ring-attention-needs-even-sequence",
        source=sources.QWEN_FORWARD,
    ),
    Rule(
        "stride-not-divided",
        "The ring's stride divides a device's KV heads.",
        _stride,
        [f"{MODEL}.ring_attn_heads_k_stride", _TENSOR, f"{MODEL}.num_key_value_heads", f"{MODEL}.num_attention_heads"],
        source=sources.QWEN_KERNELS,
    ),
    Rule(
        "mlp-not-divided",
        "Tensor parallelism divides the width of the dense layers among experts.",
        _dense_layers,
        [_TENSOR, f"{MODEL}.intermediate_size", f"{_MOE}.layers", f"{MODEL}.num_hidden_layers"],
        name="tp-divides-dense-layers-among-experts",
        source=sources.SHARDING,
    ),
    Rule(
        "mlp-not-divided",
        "Tensor parallelism divides the shared expert's width.",
        _shared_expert,
        [_TENSOR, f"{_MOE}.enable_shared_expert", f"{_MOE}.shared_expert_intermediate_size"],
        name="tp-divides-shared-expert",
        source=sources.SHARDING,
    ),
    Rule(
        "lengths-differ",
        "A data stage has the run's sequence length.",
        _stage_length,
        ["data_stages", _SEQUENCE, RESUME],
        name="data-stage-sequence-length-matches",
        source=sources.TRAINING_LOOP,
    ),
]
SPLIT_RULES = [rule._replace(level="blocks") for rule in _BLOCKING]
