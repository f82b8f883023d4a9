"""Feed-forward blocks: one for all tokens, or a mixture of experts."""

from __future__ import annotations

from typing import NamedTuple

from .base import Cached, Tensor, inside, linear, narrowing


class Mlp(NamedTuple):
    width: int
    gated: bool = True  # Three matrices instead of two.
    bias: bool = False
    extras: tuple[Tensor, ...] = ()

    def matrices(self, hidden: int) -> list[Tensor]:
        tensors = linear("up_proj", hidden, self.width, "tensor", bias=self.bias)
        if self.gated:
            tensors += linear("gate_proj", hidden, self.width, "tensor", bias=self.bias)
        return tensors + narrowing("down_proj", self.width, hidden, "tensor", bias=self.bias)

    def tensors(self, hidden: int) -> list[Tensor]:
        return inside("mlp", [*self.matrices(hidden), *self.extras])

    def cache(self) -> list[Cached]:
        return []


class Mixture(NamedTuple):
    """A router sends each token to `active` of the experts. Every token also passes the shared one."""

    number: int
    active: int
    expert: Mlp
    shared: Mlp | None = None
    stream: int | None = None  # The width that the experts work at, if it is not the model's.
    extras: tuple[Tensor, ...] = ()
    module: str = "mlp"  # Its name, which is another where it stands beside a dense block.

    def tensors(self, hidden: int) -> list[Tensor]:
        one_expert = inside("experts", self.expert.matrices(self.stream or hidden))
        tensors = [tensor._replace(split="experts", copies=self.number) for tensor in one_expert]
        tensors.append(Tensor("gate", hidden * self.number))  # The router is never quantised, so it is no matrix here.
        if self.shared:
            tensors += inside("shared_expert", self.shared.matrices(hidden))
        return inside(self.module, [*tensors, *self.extras])

    def cache(self) -> list[Cached]:
        return []
