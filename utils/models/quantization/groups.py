"""The widths that tensor parallelism cuts, where a cut must fall between quantisation groups."""

from __future__ import annotations

import functools
from typing import NamedTuple

from ..blocks.base import Split
from ..shape import Shape


class Grouped(NamedTuple):
    split: Split
    name: str  # Of a matrix that has this width.
    width: int
    group: int
    pieces: int | None

    def parts(self, devices: int) -> int:
        return min(devices, self.pieces or devices)

    def suits(self, devices: int) -> bool:
        return self.width % (self.parts(devices) * self.group) == 0

    def is_cut_inside(self, devices: int) -> bool:
        """A width that the devices do not divide at all has a rule of its own."""
        return self.width % self.parts(devices) == 0 and not self.suits(devices)


@functools.lru_cache(maxsize=16)
def grouped_widths(shape: Shape) -> list[Grouped]:
    """One for each distinct width. One that is no multiple of its group even when whole is stored in some other way."""
    found: dict[tuple[object, ...], Grouped] = {}
    for index, layer in enumerate(shape.decoder.listed):
        for tensor in layer.tensors(shape.sizes.hidden):
            packing = shape.quantization.packing_of(tensor, index) if shape.quantization else None
            if packing is None or not packing.needs_whole_groups or tensor.split == "whole":
                continue
            width, group = tensor.outputs, packing.outputs
            if tensor.is_split_by_inputs:
                width, group = tensor.inputs or 0, packing.inputs
            if group and group > 1 and width % group == 0:
                grouped = Grouped(tensor.split, tensor.name, width, group, tensor.pieces)
                found.setdefault((tensor.split, width, group, tensor.pieces), grouped)
    return list(found.values())
