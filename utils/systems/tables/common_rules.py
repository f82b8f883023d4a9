"""Rules and derived values that several frameworks share."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

from ...problems import Problem, amended
from ...schema.rules import Rule, Value
from ..vocabulary import broken, small
from .view import DEVICES, UnknownError, View
from .vocabulary import by, custom


def large_rate(key: str) -> Rule:
    def check(view: View) -> Iterator[Problem]:
        if type(view[key]) in (int, float):
            yield from small(view.value(key))

    return custom("large-rate", f"`{key}` is below 1.", check, key, level="warning")


def _within_the_model(length: Value, longest: Value) -> Iterator[Problem]:
    if length.value > longest.value:
        yield broken(f"{length} is above {longest}", length)


def length_fits(key: str, when: str = "") -> list[Rule]:
    """Learned positions end where they end. Computed ones go on, though the model was not trained there."""
    when = f"given({key})" + (f" and {when}" if when else "")
    return [
        by(
            "sequence-too-long",
            f"`{key}` is at most the model's learned positions.",
            _within_the_model,
            f"{key} the_model.positions",
            when,
        ),
        by(
            "sequence-too-long",
            f"`{key}` is at most the model's length.",
            _within_the_model,
            f"{key} the_model.length",
            f"{when} and not the_model.positions",
            level="warning",
        ),
    ]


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
    if view.parts:
        from ..whole.agreements import sizes_beside

        devices //= math.prod(size.value for size in sizes_beside(view) if size)
    return max(devices, 1)


def batch_over_devices(*factors: str, shared_by: str = "") -> Callable[[View], Value]:
    """The global batch. The devices of the axes in `shared_by` work on the same samples."""

    def global_batch(view: View) -> Value:
        return Value(product(view, *factors) * replicas_of(view, *shared_by.split()))

    return global_batch


def _as_many_as_given(view: View) -> Iterator[Problem]:
    if view.beside.devices and view[DEVICES] != view.given_devices().value:
        own = view.value(DEVICES)
        given = view.given_devices()
        yield amended(broken(f"{given} is not what the file says: {own}", own), origin=view.beside.devices_origin)


DEVICES_AGREE = custom(
    "layout-not-devices", "`--devices` is the file's own number.", _as_many_as_given, "", runs_always=True
)
