"""LoRA adapters: which matrices get one, and how many parameters they have. The counts are those of peft."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, NamedTuple

from .parameters import Share
from .stages import Stages

if TYPE_CHECKING:
    from .lora.selection import Selection
    from .shape import Shape
    from .sizes import Layer

ALL_LINEAR = "all-linear"


class Adapters(NamedTuple):
    """Modules are named as peft names them."""

    rank: int
    targets: tuple[str, ...] | None = None  # Ends of modules' names, or ALL_LINEAR. None: peft's choice.
    pattern: str | None = None  # A regular expression for whole names, in place of `targets`.
    whole: tuple[str, ...] = ()  # Modules that are trained whole, in a copy: peft's modules_to_save.
    has_magnitudes: bool = False  # DoRA.
    adapts_towers: bool = True
    model_type: str = ""  # The model's family. It decides what the modules are called, which a shape does not say.


def _selection(shape: Shape, adapters: Adapters) -> Selection:
    from .lora.selection import selection_of

    return selection_of(shape, adapters)


@functools.lru_cache(maxsize=4096)
def trained_weights(shape: Shape, adapters: Adapters, stage: int, stages: Stages) -> list[Share]:
    """The trained parameters of one pipeline stage. An encoder's layers are dealt evenly."""
    selection = _selection(shape, adapters)
    total = 0
    for stack, deal, trained in zip(
        (shape.decoder, shape.encoder), (stages, Stages(stages.number)), selection.in_layers, strict=True
    ):
        total += sum(number * trained[index] for index, number in stack.among(deal.spans(stack.depth, stage)).items())
    if stage == 0:
        total += selection.trained(selection.layout.towers + selection.layout.before)
    if stage == stages.number - 1:
        total += selection.trained(selection.layout.after)
    return [Share("whole", None, total, 0, 0)]


def trainable_parameters(shape: Shape, adapters: Adapters) -> int:
    return sum(share.parameters for share in trained_weights(shape, adapters, 0, Stages()))


@functools.lru_cache(maxsize=256)
def adapted_inputs(shape: Shape, adapters: Adapters, layer: Layer) -> int:
    """The widths of the inputs of a layer's adapted matrices, together; the most, if layers of its kind differ.

    The adapter of a router or of experts is added to their weight before it is used, so it reads no input of its own.
    """
    selection = _selection(shape, adapters)
    layers = zip(
        shape.decoder.listed + shape.encoder.listed, selection.layout.decoder + selection.layout.encoder, strict=True
    )
    widths = [
        sum(module.inputs for module in modules if module.kind == "linear" and selection.rank(module))
        for listed, modules in layers
        if listed == layer
    ]
    return max(widths, default=0)


def caveats(shape: Shape, adapters: Adapters) -> list[str]:
    """Why the count may not be peft's, or why peft would refuse these adapters."""
    from .lora.doubts import doubts

    return doubts(_selection(shape, adapters))
