"""Blocks that stand in for attention and keep a state of fixed size: linear attention, Mamba and short convolutions.

Each first mixes a few neighbouring tokens with a convolution for each channel, whose last inputs it caches. The
recurrent state is kept in 32 bits.
"""

from __future__ import annotations

from typing import NamedTuple

from .base import Cached, Tensor, inside, linear, narrowing, rms_norm, state


def _convolution(channels: int, kernel: int, *, bias: bool = False, pieces: int | None = None) -> list[Tensor]:
    tensors = [Tensor("conv1d", channels * kernel, "heads", pieces=pieces)]
    if bias:
        tensors.append(Tensor("conv1d.bias", channels, "heads", pieces=pieces))
    return tensors


class GatedDelta(NamedTuple):
    """Linear attention by the gated delta rule, with one rate of forgetting for each head."""

    key_heads: int
    heads: int  # Of values.
    key_dim: int
    value_dim: int
    kernel: int

    @property
    def channels(self) -> int:
        """Queries, keys and values."""
        return 2 * self.key_heads * self.key_dim + self.heads * self.value_dim

    def tensors(self, hidden: int) -> list[Tensor]:
        values = self.heads * self.value_dim
        tensors = linear("in_proj_qkv", hidden, self.channels, "heads") + linear("in_proj_z", hidden, values, "heads")
        tensors += linear("in_proj_a", hidden, self.heads, "heads") + linear("in_proj_b", hidden, self.heads, "heads")
        tensors += _convolution(self.channels, self.kernel)
        tensors += [Tensor("dt_bias", self.heads, "heads"), Tensor("A_log", self.heads, "heads")]
        tensors += rms_norm(self.value_dim) + narrowing("out_proj", values, hidden, "heads")
        return inside("linear_attn", tensors)

    def cache(self) -> list[Cached]:
        return [
            state(2 * self.key_dim * self.kernel, self.key_heads),
            state(self.value_dim * self.kernel, self.heads),
            state(self.key_dim * self.value_dim, self.heads, is_float32=True),
        ]


class ChannelDelta(NamedTuple):
    """Kimi's linear attention, with a rate of forgetting for each channel. Its two gates are of low rank."""

    heads: int
    head_dim: int
    kernel: int

    def tensors(self, hidden: int) -> list[Tensor]:
        width = self.heads * self.head_dim
        tensors = _convolution(3 * width, self.kernel) + linear("b_proj", hidden, self.heads, "heads")
        for name in ("q_proj", "k_proj", "v_proj"):
            tensors += linear(name, hidden, width, "heads")
        for gate in ("f", "g"):
            tensors += linear(f"{gate}_a_proj", hidden, self.head_dim)
            tensors += linear(f"{gate}_b_proj", self.head_dim, width, "heads")
        tensors += [Tensor("dt_bias", width, "heads"), Tensor("A_log", self.heads, "heads")]
        tensors += rms_norm(self.head_dim) + narrowing("o_proj", width, hidden, "heads")
        return inside("self_attn", tensors)

    def cache(self) -> list[Cached]:
        return [
            state(3 * self.head_dim * self.kernel, self.heads),
            state(self.head_dim * self.head_dim, self.heads, is_float32=True),
        ]


class Mamba(NamedTuple):
    """Each of its `width` channels has a state of its own."""

    width: int
    state_size: int
    kernel: int
    step_rank: int
    bias: bool
    convolution_bias: bool
    has_norms: bool = False  # On the step and on what is written to and read from the state.

    def tensors(self, hidden: int) -> list[Tensor]:
        selection = self.step_rank + 2 * self.state_size
        tensors = linear("in_proj", hidden, 2 * self.width, "heads", bias=self.bias)
        tensors += _convolution(self.width, self.kernel, bias=self.convolution_bias)
        tensors += narrowing("x_proj", self.width, selection, "heads")
        tensors += linear("dt_proj", self.step_rank, self.width, "heads", bias=True)
        tensors += [Tensor("A_log", self.width * self.state_size, "heads"), Tensor("D", self.width, "heads")]
        if self.has_norms:
            tensors += rms_norm(selection)
        return inside("mamba", tensors + narrowing("out_proj", self.width, hidden, "heads", bias=self.bias))

    def cache(self) -> list[Cached]:
        return [state(self.kernel, self.width), state(self.state_size, self.width, is_float32=True)]


class Mamba2(NamedTuple):
    """Its channels form heads, and the heads of a group share what is written to and read from their states."""

    width: int
    heads: int
    groups: int
    state_size: int
    kernel: int
    bias: bool
    output_bias: bool
    convolution_bias: bool
    has_norm: bool = True

    def tensors(self, hidden: int) -> list[Tensor]:
        shared = 2 * self.groups * self.state_size
        tensors = linear("in_proj", hidden, 2 * self.width + self.heads, "heads", bias=self.bias)
        tensors += linear("in_proj", hidden, shared, "heads", bias=self.bias, pieces=self.groups)
        tensors += _convolution(self.width, self.kernel, bias=self.convolution_bias)
        tensors += _convolution(shared, self.kernel, bias=self.convolution_bias, pieces=self.groups)
        tensors += [Tensor(name, self.heads, "heads") for name in ("dt_bias", "A_log", "D")]
        if self.has_norm:
            tensors.append(Tensor("norm", self.width, "heads"))
        return inside("mamba", tensors + narrowing("out_proj", self.width, hidden, "heads", bias=self.output_bias))

    def cache(self) -> list[Cached]:
        return [
            state(self.kernel, self.width),
            state(2 * self.state_size * self.kernel, self.groups),
            state(self.state_size, self.width, is_float32=True),
        ]


class ShortConvolution(NamedTuple):
    """A convolution between two gates, with no recurrence."""

    width: int
    kernel: int
    bias: bool

    def tensors(self, hidden: int) -> list[Tensor]:
        tensors = linear("in_proj", hidden, 3 * self.width, "heads", bias=self.bias)
        tensors += _convolution(self.width, self.kernel, bias=self.bias)
        return inside("conv", tensors + narrowing("out_proj", self.width, hidden, "heads", bias=self.bias))

    def cache(self) -> list[Cached]:
        return [state(self.kernel, self.width)]
