"""The llm system's rules for adapters, offloading and serving."""

from __future__ import annotations

from collections.abc import Iterator

from ...problems import Problem
from ...rules.checks import broken
from ...rules.rule import Rule, Value


def _serves(serving: Value, steps: Value) -> Iterator[Problem]:
    if serving.value is not None and steps.value:
        yield broken("does nothing while training; set it or training to null", serving)


def _quantises_once(bits: Value, quantization: Value) -> Iterator[Problem]:
    if bits.value and quantization.value:
        yield broken(f"{bits} does nothing, since {quantization.key} says how the weights are stored", bits)


def _has_moments(precision: Value, name: Value) -> Iterator[Problem]:
    if precision.value and name.value == "sgd":
        yield broken(f"{precision} has no moments to store, since {name} keeps none", precision, name)


def _has_targets(targets: Value) -> Iterator[Problem]:
    if targets.value is not None and not targets.value:
        yield broken("names no matrix, so nothing would be trained; null takes peft's choice", targets)


MEMORY_RULES = [
    Rule(
        "setting-ignored",
        "A job that is served is not trained.",
        _serves,
        ["serving", "training.steps"],
        "warning",
        name="serving-ignored-in-training",
        source="runcard: the plan of a training run does not read the serving section",
    ),
    Rule(
        "setting-ignored",
        "The frozen weights that LoRA quantises are not quantised already.",
        _quantises_once,
        ["training.lora.base_bits", "model.quantization"],
        "warning",
        name="base-bits-ignored-if-quantized",
        source="runcard: the plan takes the weights' bits from the model's own quantisation",
    ),
    Rule(
        "setting-ignored",
        "An optimizer whose moments have a precision has moments.",
        _has_moments,
        ["training.optimizer.state_precision", "training.optimizer.name"],
        "warning",
        name="state-precision-ignored-with-sgd",
        source="runcard: the plan counts no moments for SGD",
    ),
    Rule(
        "needs-setting",
        "LoRA has matrices to adapt.",
        _has_targets,
        ["training.lora.targets"],
        name="lora-needs-targets",
        source="runcard: adapters on no matrix leave nothing to train",
    ),
]
