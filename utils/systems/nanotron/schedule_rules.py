"""Learning-rate schedules that nanotron dies of, or runs in a way that nobody means."""

from __future__ import annotations

from collections.abc import Iterator

from ...problems import Problem
from ...rules.checks import broken, small, within
from ...rules.rule import Rule, Value
from . import sources

_PEAK, _FLOOR, _WARMUP, _START, _DECAY = (
    f"optimizer.learning_rate_scheduler.{key}"
    for key in ("learning_rate", "min_decay_lr", "lr_warmup_steps", "lr_decay_starting_step", "lr_decay_steps")
)
_STEPS = "tokens.train_steps"


def _positive(peak: Value) -> Iterator[Problem]:
    if peak.value is not None and peak.value <= 0:
        yield broken("nanotron divides by this, so it must be above 0", peak)


def _warmup_ends(warmup: Value, steps: Value) -> Iterator[Problem]:
    if steps.value and (warmup.value or 0) > steps.value:
        yield broken(f"{warmup} is longer than {steps}, so the rate never reaches its peak", warmup, steps)


def _decay_starts(start: Value, warmup: Value, decay: Value, steps: Value) -> Iterator[Problem]:
    """Without lr_decay_steps, nanotron decays for all the steps after the warm-up, wherever the decay starts."""
    if start.value is None or steps.value is None:
        return
    if start.value < warmup.value:
        yield broken(f"{start} is within {warmup}, so the rate drops in one step as the warm-up ends", start, warmup)
    elif start.value > warmup.value and decay.value is None:
        message = f"{start} needs {decay}: without it the decay does not end with {steps}"
        if start.value < steps.value:
            message += f"; try {steps.value - start.value}"
        yield broken(message, start, decay, steps)


def _decay_lasts(decay: Value, floor: Value, peak: Value) -> Iterator[Problem]:
    if decay.value is not None and decay.value < 1 and floor.value not in (None, peak.value):
        yield broken(f"{decay} drops the rate to {floor} in one step", decay, floor)


def _decay_falls(floor: Value, peak: Value) -> Iterator[Problem]:
    if floor.value is not None and floor.value > peak.value > 0:
        yield broken(f"{floor} is above {peak}, so the rate rises as it decays", floor, peak)


SCHEDULE_RULES = [
    Rule(
        "out-of-bounds",
        "The learning rate is above 0.",
        _positive,
        [_PEAK],
        "blocks",
        name="learning-rate-positive",
        source=sources.SCHEDULE,
    ),
    Rule(
        "large-rate",
        "The learning rate is below 1.",
        small,
        [_PEAK],
        "warning",
        name="large-learning-rate",
        source="runcard: a rate of 1 or more has nearly always lost the minus of its exponent",
    ),
    Rule(
        "odd-schedule",
        "The warm-up and the last rate are not negative.",
        within(0),
        [_WARMUP, _FLOOR],
        "warning",
        name="warmup-and-min-lr-not-negative",
        source=sources.SCHEDULE,
    ),
    Rule(
        "odd-schedule",
        "The warm-up ends within the run.",
        _warmup_ends,
        [_WARMUP, _STEPS],
        "warning",
        name="warmup-ends-within-run",
        source=sources.SCHEDULE,
    ),
    Rule(
        "odd-schedule",
        "The decay starts after the warm-up, and a late one has its length.",
        _decay_starts,
        [_START, _WARMUP, _DECAY, _STEPS],
        "warning",
        name="decay-start-fits-schedule",
        source=sources.SCHEDULE,
    ),
    Rule(
        "odd-schedule",
        "The decay takes some steps.",
        _decay_lasts,
        [_DECAY, _FLOOR, _PEAK],
        "warning",
        name="decay-steps-positive",
        source=sources.SCHEDULE,
    ),
    Rule(
        "odd-schedule",
        "The decay goes down.",
        _decay_falls,
        [_FLOOR, _PEAK],
        "warning",
        name="min-lr-at-most-learning-rate",
        source=sources.SCHEDULE,
    ),
]
