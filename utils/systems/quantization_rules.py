"""Tensor parallelism must cut a quantised matrix between its groups."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ..models.quantization.groups import grouped_widths
from ..planning.layouts import divisors
from ..problems import ConfigError, Problem
from ..rules.checks import broken, nearest
from ..rules.rule import Value
from .model import Model
from .model_shape import planned_shape


def split_groups(model: Model, axes: Mapping[str, Value], *also: Value) -> Iterator[Problem]:
    """`axes` has the devices that cut "tensor", "heads" and "experts". Each problem names `also` too."""
    try:
        widths = grouped_widths(planned_shape(model))
    except ConfigError:  # Other rules say why.
        return
    for axis in dict.fromkeys(axes.values()):
        own = [width for width in widths if axes[width.split] == axis]
        if cut := next((width for width in own if width.is_cut_inside(axis.value)), None):
            whole = divisors(cut.width // cut.group)
            fitting = [devices for devices in whole if all(width.suits(devices) for width in own)]
            part = cut.width // cut.parts(axis.value)
            message = f"{axis} cuts the {cut.width} channels of {cut.name} into parts of {part}"
            message += f", which splits a quantisation group of {cut.group}{nearest(axis.value, fitting)}"
            yield broken(message, axis, *also)
