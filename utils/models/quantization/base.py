"""The bytes of a quantised matrix, and which matrices are quantised."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..blocks.base import Tensor


class Packing(NamedTuple):
    """The weights of one group share a scale, and perhaps a zero. A group spans some inputs and some outputs."""

    bits: int
    inputs: int | None = None  # None: all of them.
    outputs: int | None = 1
    scale_bytes: float = 2
    has_zeros: bool = False  # Each has a weight's bits.
    has_order: bool = False  # Each input has the number of its group, in 32 bits.
    needs_whole_groups: bool = True  # A device's part of a matrix cannot end inside a group.

    def bytes_of(self, matrix: Tensor) -> int:
        inputs = matrix.inputs or 0
        groups = _groups(inputs, self.inputs) * _groups(matrix.outputs, self.outputs)
        one = inputs * matrix.outputs * self.bits / 8 + groups * self.scale_bytes
        if self.has_zeros:
            one += groups * self.bits / 8
        if self.has_order:
            one += inputs * 4
        return math.ceil(one) * matrix.copies


def _groups(width: int, group: int | None) -> int:
    return -(-width // group) if group else 1


# It is given a tensor's name, and the number of its layer if it is in one.
Selection = Callable[[str, int | None], bool]


class Quantization(NamedTuple):
    description: str
    choices: Sequence[tuple[Selection, Packing | None]]  # The first that selects a matrix says how it is stored.

    def packing_of(self, tensor: Tensor, layer: int | None) -> Packing | None:
        if tensor.inputs is None:
            return None
        return next((packing for selects, packing in self.choices if selects(tensor.name, layer)), None)
