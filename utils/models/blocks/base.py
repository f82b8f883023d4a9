"""Tensors, caches, and what every block has."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, Protocol

# Which devices share a tensor: none, those of tensor parallelism, those that share the heads, or those of the experts.
Split = Literal["whole", "tensor", "heads", "experts"]


class Tensor(NamedTuple):
    """A matrix has `inputs`; anything else is `outputs` numbers. Names are those of Llama in transformers."""

    name: str
    outputs: int
    split: Split = "whole"
    inputs: int | None = None
    is_split_by_inputs: bool = False
    pieces: int | None = None  # The most that it can be cut into, as KV heads are. More devices hold copies.
    copies: int = 1  # One for each expert, or for each layer of a tower.

    @property
    def size(self) -> int:
        if self.inputs is None:
            return self.outputs * self.copies
        return self.inputs * self.outputs * self.copies


class Cached(NamedTuple):
    """Rows of numbers that a block keeps for each sequence while it generates."""

    width: int
    heads: int = 1  # A row has `width` numbers for each, and devices share them out.
    tokens_a_row: int | None = 1  # None for a state, which is one row however long the sequence is.
    most_rows: int | None = None
    is_float32: bool = False


class Block(Protocol):
    def __hash__(self) -> int: ...

    def tensors(self, hidden: int) -> list[Tensor]: ...

    def cache(self) -> list[Cached]: ...


def state(width: int, heads: int = 1, *, is_float32: bool = False) -> Cached:
    return Cached(width, heads, tokens_a_row=None, is_float32=is_float32)


def linear(
    name: str, inputs: int, outputs: int, split: Split = "whole", *, bias: bool = False, pieces: int | None = None
) -> list[Tensor]:
    """If it is split, then by its outputs, and so is its bias."""
    tensors = [Tensor(name, outputs, split, inputs, pieces=pieces)]
    if bias:
        tensors.append(Tensor(f"{name}.bias", outputs, split, pieces=pieces))
    return tensors


def narrowing(name: str, inputs: int, outputs: int, split: Split, *, bias: bool = False) -> list[Tensor]:
    """A matrix that is split by its inputs. Its bias is added after the devices' sum, so it stays whole."""
    tensors = [Tensor(name, outputs, split, inputs, is_split_by_inputs=True)]
    if bias:
        tensors.append(Tensor(f"{name}.bias", outputs))
    return tensors


def rms_norm(width: int) -> list[Tensor]:
    return [Tensor("norm", width)]


def layer_norm(width: int) -> list[Tensor]:
    return [Tensor("norm", width), Tensor("norm.bias", width)]


def inside(module: str, tensors: Iterable[Tensor]) -> list[Tensor]:
    return [tensor._replace(name=f"{module}.{tensor.name}") for tensor in tensors]


def times(copies: int, tensors: Sequence[Tensor]) -> list[Tensor]:
    return [tensor._replace(copies=tensor.copies * copies) for tensor in tensors]
