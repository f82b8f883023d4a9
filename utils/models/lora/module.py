"""A module of a model in transformers, as far as an adapter depends on it."""

from __future__ import annotations

from typing import Literal, NamedTuple

# "output" is the linear layer that makes the logits. A "parameter" is a bare tensor: a router, or a stack of experts.
Kind = Literal["linear", "output", "embedding", "convolution", "parameter"]


class Module(NamedTuple):
    """An embedding's inputs are its rows, and a convolution's are all that its kernel covers."""

    name: str
    inputs: int
    outputs: int
    kind: Kind = "linear"
    has_bias: bool = False
    copies: int = 1

    @property
    def size(self) -> int:
        size = self.inputs * self.outputs
        if self.has_bias:
            size += self.outputs
        return size * self.copies

    @property
    def leaf(self) -> str:
        return self.name.rpartition(".")[2]

    def numbered(self, index: int) -> Module:
        return self._replace(name=self.name.replace("#", str(index)))
