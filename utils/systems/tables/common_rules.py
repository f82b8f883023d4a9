"""Rules and derived values that several frameworks share."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

from ...problems import Problem
from ...rules.checks import broken, small
from ...rules.rule import Rule, UnknownError, Value
from ...rules.vocabulary import by, custom
from .view import DEVICES, View


def large_rate(key: str) -> Rule:
    def check(view: View) -> Iterator[Problem]:
        if type(view[key]) in (int, float):
            yield from small(view.value(key))

    return custom("large-rate", f"`{key}` is below 1.", check, key, level="warning")


def _within_the_model(length: Value, longest: Value) -> Iterator[Problem]:
    if length.value > longest.value:
        yield broken(f"{length} is above {longest}", length)


def _when_given(key: str, when: str) -> str:
    if when:
        return f"given({key}) and {when}"
    return f"given({key})"


def within_learned_positions(key: str, when: str = "") -> Rule:
    """A table of learned positions has no row for a longer sequence."""
    summary = f"`{key}` is at most the model's learned positions."
    return by("sequence-too-long", summary, _within_the_model, f"{key} the_model.positions", _when_given(key, when))


def within_trained_length(key: str, when: str = "") -> Rule:
    """Computed positions go on beyond the model's length, though the model was not trained there."""
    summary = f"`{key}` is at most the model's length."
    when = f"{_when_given(key, when)} and not the_model.positions"
    return by("sequence-too-long", summary, _within_the_model, f"{key} the_model.length", when, level="warning")


def product(view: View, *names: str) -> int:
    """Of some sizes, of which an unset one is 1."""
    values = [view[name] for name in names]
    for name, value in zip(names, values, strict=True):
        if value is not None and type(value) is not int:
            raise UnknownError(name, f'{name} is "{value}"')
    return math.prod(max(value or 1, 1) for value in values)


def replicas_of(view: View, *sharing: str) -> int:
    """The devices that have samples of their own. The job's other files may make some share theirs too."""
    devices: int = view[DEVICES] // product(view, *sharing)
    devices //= math.prod(size.value for size in view.linked_split_sizes())
    return max(devices, 1)


def batch_over_devices(*factors: str, shared_by: str = "") -> Callable[[View], Value]:
    """The global batch. The devices of the axes in `shared_by` work on the same samples."""

    def global_batch(view: View) -> Value:
        return Value(product(view, *factors) * replicas_of(view, *shared_by.split()))

    return global_batch


def _as_many_as_given(view: View) -> Iterator[Problem]:
    if view.context.devices and view[DEVICES] != view.given_devices().value:
        own = view.value(DEVICES)
        given = view.given_devices()
        yield broken(f"{given} is not what the file says: {own}", own)


DEVICES_AGREE = custom(
    "layout-not-devices", "`--devices` is the file's own number.", _as_many_as_given, "", runs_always=True
)
