"""Exact parameter counts, of a whole model or of one pipeline stage. Tied weights count once, and nothing is padded."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .blocks.base import Split, Tensor
from .shape import Shape, shape_of
from .sizes import Layer
from .stages import Stages


class Share(NamedTuple):
    """The parameters that parallelism divides in the same way."""

    split: Split
    pieces: int | None
    parameters: int
    quantized: int  # Of the parameters.
    quantized_bytes: int


class StageLayers(NamedTuple):
    """How many layers of each kind a pipeline stage has."""

    decoder: tuple[tuple[Layer, int], ...]
    encoder: tuple[tuple[Layer, int], ...]


def _numbers(shape: Shape, stage: int, stages: Stages) -> tuple[Counter[int], Counter[int]]:
    """An encoder's layers are dealt evenly, whatever the sizes of the decoder's stages."""
    decoder = shape.decoder.among(stages.spans(shape.decoder.depth, stage))
    encoder = shape.encoder.among(Stages(stages.number).spans(shape.encoder.depth, stage))
    return decoder, encoder


@functools.lru_cache(maxsize=4096)  # A search of layouts meets the same few stages again and again.
def stage_layers(shape: Shape, stage: int, stages: Stages) -> StageLayers:
    kinds: list[Counter[Layer]] = []
    for stack, numbers in zip((shape.decoder, shape.encoder), _numbers(shape, stage, stages), strict=True):
        kinds.append(Counter())
        for index, number in numbers.items():
            kinds[-1][stack.listed[index]] += number
    return StageLayers(*(tuple(found.items()) for found in kinds))


@functools.lru_cache(maxsize=4096)
def weights(shape: Shape, stage: int, stages: Stages) -> list[Share]:
    """The parameters of one pipeline stage."""
    parts: list[tuple[int, Iterable[Share]]] = []
    for stack, numbers in zip((shape.decoder, shape.encoder), _numbers(shape, stage, stages), strict=True):
        for index, number in numbers.items():
            # Only quantisation tells layers of one kind apart, since it may leave some out.
            place = index if shape.quantization else 0
            parts.append((number, _layer_shares(shape, stack.listed[index], place)))
    return _summed([*parts, (1, outside_weights(shape, stage, stages))])


@functools.lru_cache(maxsize=4096)
def outside_weights(shape: Shape, stage: int, stages: Stages) -> list[Share]:
    """Those of a stage that are in no layer: embeddings, towers and the output layer."""
    tensors: list[Tensor] = []
    is_first, is_last = stage == 0, stage == stages.number - 1
    if is_first:
        tensors += shape.before
    if is_last:
        tensors += shape.after
    # The last of several stages keeps its own copy of a tied embedding.
    if is_last and shape.logits and not (shape.sizes.family.tied and is_first):
        tensors.append(shape.logits)
    return _summed([(1, _shares(shape, tensors))])


def layer_weights(shape: Shape, layer: Layer) -> list[Share]:
    return _layer_shares(shape, layer, 0)


@functools.lru_cache(maxsize=1024)
def _layer_shares(shape: Shape, layer: Layer, index: int) -> list[Share]:
    return _summed([(1, _shares(shape, layer.tensors(shape.sizes.hidden), index))])


def _shares(shape: Shape, tensors: Iterable[Tensor], layer: int | None = None) -> Iterator[Share]:
    for tensor in tensors:
        packing = shape.quantization.packing_of(tensor, layer) if shape.quantization else None
        if packing:
            yield Share(tensor.split, tensor.pieces, tensor.size, tensor.size, packing.bytes_of(tensor))
        else:
            yield Share(tensor.split, tensor.pieces, tensor.size, 0, 0)


def _summed(parts: Iterable[tuple[int, Iterable[Share]]]) -> list[Share]:
    """`parts` gives shares, with how many times there are of each."""
    totals: dict[tuple[Split, int | None], list[int]] = {}
    for number, shares in parts:
        for share in shares:
            total = totals.setdefault((share.split, share.pieces), [0, 0, 0])
            total[0] += number * share.parameters
            total[1] += number * share.quantized
            total[2] += number * share.quantized_bytes
    return [Share(split, pieces, *total) for (split, pieces), total in totals.items()]


def parameters(shape: Shape) -> int:
    return sum(share.parameters for share in weights(shape, 0, Stages()))


def parameters_without_embeddings(shape: Shape) -> int:
    """Without the token embedding and the output layer."""
    return parameters(shape_of(shape.sizes._replace(vocab=0)))
