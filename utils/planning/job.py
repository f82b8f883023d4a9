"""A job as planning sees it: a shape, a layout and a batch. Each system maps its own keys to this."""

from __future__ import annotations

from collections.abc import Collection
from typing import Literal, NamedTuple

from ..models.shape import Shape
from ..models.stages import Stages


class Layout(NamedTuple):
    data: int = 1
    tensor: int = 1
    pipeline: int = 1
    context: int = 1
    expert: int = 1  # It divides the devices of the other axes, and adds none.

    @property
    def devices(self) -> int:
        return self.data * self.tensor * self.pipeline * self.context


class Training(NamedTuple):
    optimizer: Literal["adam", "sgd", "adafactor"] = "adam"
    zero_stage: int = 0
    recomputes: bool = False  # Only each layer's input is kept.
    splits_sequence: bool = False  # Tensor parallelism also divides the activations between the matrices.
    alternates: bool = True  # The 1F1B schedule. Otherwise every micro-batch is in flight at once.
    shards_over_context: bool = True  # ZeRO counts the context-parallel devices among the replicas.


class Job(NamedTuple):
    shape: Shape
    layout: Layout
    axes: Collection[str]  # Those of the layout that a search may change.
    micro_batch: int
    sequence: int
    bytes: int = 2  # Of one activation, and of one weight unless `weight_bits` says otherwise.
    micro_batches: int = 1  # In one optimizer step of one replica.
    training: Training | None = None
    attention_tensor: int | None = None
    expert_tensor: int | None = None
    first_stage: int | None = None  # Its layers, if it has a size of its own.
    last_stage: int | None = None
    virtual_stages: int = 1
    encoder_sequence: int | None = None
    weight_bits: int | None = None
    cache_tokens: int | None = None  # A KV cache of fixed size.
    replicas_share_batch: bool = False  # No key sets the replicas: the framework makes them, and divides the batch.
    notes: tuple[str, ...] = ()

    @property
    def stages(self) -> Stages:
        return Stages(self.layout.pipeline, self.first_stage, self.last_stage, self.virtual_stages)

    @property
    def source_sequence(self) -> int:
        """The tokens of an encoder."""
        return self.encoder_sequence or self.sequence

    @property
    def weight_bytes(self) -> float:
        if self.weight_bits:
            return self.weight_bits / 8
        return self.bytes
