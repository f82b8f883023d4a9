"""The llm system's rules for spreading experts over devices."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ...problems import Problem
from ...rules.checks import broken, divides, first_set
from ...rules.rule import Rule, Value
from . import sources

_TENSOR = "execution.tensor_parallel"
_EXPERT = "execution.expert_parallel"
_EXPERT_TENSOR = "execution.expert_tensor_parallel"
_EXPERTS = "model.experts.number"
_STAGE = ["execution.data_parallel", _TENSOR, "execution.context_parallel"]


def _groups(experts: Value, expert: Value, *axes: Value) -> Iterator[Problem]:
    if experts.value:
        yield from divides(expert, *axes)


def _grid(own: Value, experts: Value, expert: Value, data: Value, tensor: Value, context: Value) -> Iterator[Problem]:
    """A stage's devices are arranged anew for the experts: replicas x expert groups x tensor parallelism."""
    split = first_set(own, tensor)
    devices = data.value * tensor.value * context.value
    if devices % expert.value or devices % (split.value * expert.value) == 0:
        return
    if experts.value or own.value:
        message = f"{expert} x {split} must divide the {devices} devices of a pipeline stage"
        fitting = math.gcd(split.value, devices // expert.value)
        yield broken(f"{message}; try {own.key} {fitting}", expert, split)


def _width(own: Value, tensor: Value, experts: Value, size: Value, mlp_size: Value) -> Iterator[Problem]:
    if experts.value and (own.value or size.value):  # Otherwise the dense rule has said the same.
        yield from divides(first_set(own, tensor), first_set(size, mlp_size))


def _shared_width(tensor: Value, shared: Value, shared_size: Value, size: Value) -> Iterator[Problem]:
    if shared.value:
        yield from divides(tensor, shared, first_set(shared_size, size))


def _has_experts(setting: Value, experts: Value) -> Iterator[Problem]:
    if (setting.value or 1) > 1 and experts.value is None:
        yield broken(f"{setting} needs a model with experts; set model.experts, or use 1", setting)


def _splits_sequence(switch: Value, tensor: Value, experts: Value, steps: Value) -> Iterator[Problem]:
    if switch.value is False and tensor.value > 1 and experts.value and steps.value:
        yield broken(f"training experts with {tensor} needs {switch} to be true", switch, tensor)


EXPERT_RULES = [
    Rule(
        "experts-not-divided",
        "Expert parallelism divides the experts.",
        divides,
        [_EXPERT, _EXPERTS],
        source=sources.ARGUMENTS,
    ),
    Rule(
        "expert-devices-not-divided",
        "Expert parallelism divides the devices of one pipeline stage.",
        _groups,
        [_EXPERTS, _EXPERT, *_STAGE],
        source=sources.PROCESS_GROUPS,
    ),
    Rule(
        "expert-grid-not-divided",
        "Expert parallelism x the experts' tensor parallelism divides a stage's devices.",
        _grid,
        [_EXPERT_TENSOR, _EXPERTS, _EXPERT, *_STAGE],
        "blocks",
        source=sources.PROCESS_GROUPS,
    ),
    Rule(
        "expert-size-not-divided",
        "The experts' tensor parallelism divides their width.",
        _width,
        [_EXPERT_TENSOR, _TENSOR, _EXPERTS, "model.experts.size", "model.mlp_size"],
        "blocks",
        name="expert-tensor-parallel-divides-width",
        source=sources.ROW_PARALLEL,
    ),
    Rule(
        "expert-size-not-divided",
        "Tensor parallelism divides the width of the shared experts.",
        _shared_width,
        [_TENSOR, "model.experts.shared", "model.experts.shared_size", "model.experts.size"],
        "blocks",
        name="tensor-parallel-divides-shared-experts",
        source=sources.ROW_PARALLEL,
    ),
    Rule(
        "no-experts",
        "Expert parallelism needs a model with experts.",
        _has_experts,
        [_EXPERT, _EXPERTS],
        name="expert-parallel-needs-experts",
        source=sources.ARGUMENTS,
    ),
    Rule(
        "no-experts",
        "The experts' tensor parallelism has experts to split.",
        _has_experts,
        [_EXPERT_TENSOR, _EXPERTS],
        "warning",
        name="expert-tensor-parallel-needs-experts",
        source="runcard: without experts, the setting has nothing to split",
    ),
    Rule(
        "needs-setting",
        "Training experts with tensor parallelism needs sequence parallelism.",
        _splits_sequence,
        ["execution.sequence_parallel", _TENSOR, _EXPERTS, "training.steps"],
        name="experts-need-sequence-parallel",
        source=sources.EXPERT_LAYER,
    ),
]
