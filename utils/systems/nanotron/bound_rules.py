"""Values that nanotron's loader accepts, and that are outside what its trainer can use."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...problems import Problem
from ...rules.checks import broken, within
from ...rules.rule import Rule, Value
from . import sources
from .trainer_rules import MODEL
from .training import LoggingArgs, OptimizerArgs, ProfilerArgs

_TENSOR = "parallelism.tp"


def _padding_token(token: Value, vocabulary: Value, tensor: Value, multiple: Value) -> Iterator[Problem]:
    """Each device's share of the embedding is given the same index."""
    if token.value is None or vocabulary.value < 1:
        return
    step = tensor.value * multiple.value
    rows = (vocabulary.value + step - 1) // step * multiple.value
    if not -rows <= token.value < rows:
        share = f"the {rows} rows of {vocabulary} that each of {tensor} holds"
        yield broken(f"{token} must be among {share}; null will do", token, vocabulary, tensor)


def _checkpoint_interval(interval: Value) -> Iterator[Problem]:
    if interval.value == 0:
        yield broken("nanotron divides by this, so it cannot be 0; use one above tokens.train_steps", interval)


def _log_interval(interval: Value) -> Iterator[Problem]:
    if not interval.value:
        yield broken("nanotron divides by this, so it can be neither 0 nor null", interval)


def _patterns(patterns: Value) -> Iterator[Problem]:
    for index, pattern in enumerate(patterns.value or ()):
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            yield broken(f"is not a regular expression: {error}", Value(None, f"{patterns.key}.{index}"))


_BLOCKING = [
    Rule(
        "out-of-bounds",
        "The padding token is within each device's rows of the embedding.",
        _padding_token,
        [f"{MODEL}.pad_token_id", f"{MODEL}.vocab_size", _TENSOR, "model.make_vocab_size_divisible_by"],
        name="pad-token-within-embedding",
        source=sources.EMBEDDING,
    ),
    Rule(
        "out-of-bounds",
        "The seed has 32 bits.",
        within(0, 2**32 - 1),
        ["general.seed"],
        name="seed-has-32-bits",
        source="nanotron/random.py: set_random_seed",
    ),
    Rule(
        "out-of-bounds",
        "The deviation and the decay are not negative.",
        within(0),
        ["model.init_method.std", "optimizer.weight_decay"],
        name="std-and-weight-decay-not-negative",
        source=sources.OPTIMIZER,
    ),
    Rule(
        "out-of-bounds",
        "Checkpoints have an interval.",
        _checkpoint_interval,
        ["checkpoints.checkpoint_interval"],
        name="checkpoint-interval-not-zero",
        source=sources.TRAINING_LOOP,
    ),
    Rule(
        "out-of-bounds",
        "Logs have an interval.",
        _log_interval,
        ["iteration_step_info_interval"],
        section=LoggingArgs,
        name="log-interval-not-zero",
        source=sources.TRAINING_LOOP,
    ),
    Rule(
        "out-of-bounds",
        "The profiler records a step.",
        within(1),
        ["active"],
        section=ProfilerArgs,
        name="profiler-active-positive",
        source=sources.PROFILER,
    ),
    Rule(
        "out-of-bounds",
        "The profiler's other counts are not negative.",
        within(0),
        ["wait", "warmup", "repeat", "skip_first"],
        section=ProfilerArgs,
        name="profiler-counts-not-negative",
        source=sources.PROFILER,
    ),
    Rule(
        "invalid-value",
        "The names without weight decay are regular expressions.",
        _patterns,
        ["weight_decay_exclude_named_params"],
        section=OptimizerArgs,
        name="weight-decay-patterns-valid",
        source=sources.WEIGHT_DECAY,
    ),
]
BOUND_RULES = [rule._replace(level="blocks") for rule in _BLOCKING]
