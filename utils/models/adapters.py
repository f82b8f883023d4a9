"""LoRA adapters: which matrices get one, and how many parameters they have."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import NamedTuple

from .blocks.base import Tensor
from .parameters import Share, stage_layers
from .shape import Shape
from .sizes import Layer
from .stages import Stages

ALL_LINEAR = "all-linear"


class Adapters(NamedTuple):
    """Modules are named as peft names them."""

    rank: int
    targets: tuple[str, ...] | None = None  # Ends of modules' names, or ALL_LINEAR. None: peft's choice.
    pattern: str | None = None  # A regular expression for whole names, in place of `targets`.
    whole: tuple[str, ...] = ()  # Modules that are trained whole, in a copy: peft's modules_to_save.
    has_magnitudes: bool = False  # DoRA.
    adapts_towers: bool = True


def _adapted(tensors: Iterable[Tensor], adapters: Adapters) -> list[tuple[int, int]]:
    """The inputs and outputs of each matrix that gets an adapter."""
    targets = adapters.targets or ("q_proj", "v_proj")
    return [
        (tensor.inputs, tensor.outputs)
        for tensor in tensors
        if tensor.inputs and (ALL_LINEAR in targets or tensor.name.rpartition(".")[2] in targets)
    ]


@functools.lru_cache(maxsize=4096)
def trained_weights(shape: Shape, adapters: Adapters, stage: int, stages: Stages) -> list[Share]:
    """The trained parameters of one pipeline stage."""
    total = 0
    layers = stage_layers(shape, stage, stages)
    for layer, number in layers.decoder + layers.encoder:
        for inputs, outputs in _adapted(layer.tensors(shape.sizes.hidden), adapters):
            total += number * adapters.rank * (inputs + outputs)
    return [Share("whole", None, total, 0, 0)]


def trainable_parameters(shape: Shape, adapters: Adapters) -> int:
    return sum(share.parameters for share in trained_weights(shape, adapters, 0, Stages()))


def adapted_inputs(shape: Shape, adapters: Adapters, layer: Layer) -> int:
    """The widths of the inputs of a layer's adapted matrices, together."""
    return sum(inputs for inputs, _ in _adapted(layer.tensors(shape.sizes.hidden), adapters))


def caveats(shape: Shape, adapters: Adapters) -> list[str]:
    """Why the count may not be peft's."""
    return []
