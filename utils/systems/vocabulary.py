"""The layout rules, side by side. Each system picks those that its framework enforces.

A rule never rounds. It names the user's own keys and offers the nearest values that fit.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..problems import Problem


class Size(NamedTuple):
    """A number and the key that sets it. One that comes from outside the config has a description instead."""

    value: int
    key: str = ""
    description: str = ""

    def __str__(self) -> str:
        return f"{{{self.key}}}" if self.key else self.description or str(self.value)


def rule(message: str, sizes: Sequence[Size], *, warning: bool = False) -> Problem:
    return Problem(message, [size.key for size in sizes if size.key], warning=warning)


def divisors(number: int) -> list[int]:
    small = [factor for factor in range(1, min(math.isqrt(number), 100_000) + 1) if number % factor == 0]
    return sorted({*small, *(number // factor for factor in small)})


def _nearest(value: int, fitting: Sequence[int]) -> str:
    near = [*[fit for fit in fitting if 0 < fit < value][-1:], *[fit for fit in fitting if fit > value][:1]]
    return "; try " + " or ".join(map(str, near)) if near else ""


def _product(sizes: Sequence[Size]) -> tuple[int, str]:
    return math.prod(size.value for size in sizes), " x ".join(map(str, sizes))


def multiple_of(whole: Size, *factors: Size, warning: bool = False) -> Iterator[Problem]:
    """`whole` is the one to change: a width, a sequence length, a batch."""
    step, named = _product(factors)
    if whole.value % step:
        below = whole.value - whole.value % step
        hint = _nearest(whole.value, [below, below + step])
        yield rule(f"{whole} must be a multiple of {named}{hint}", [whole, *factors], warning=warning)


def divides(part: Size, *wholes: Size, warning: bool = False) -> Iterator[Problem]:
    """`part` is the one to change: a degree of parallelism, or a number of KV heads."""
    whole, named = _product(wholes)
    if whole % part.value:
        hint = _nearest(part.value, divisors(whole))
        yield rule(f"{part} must divide {named}{hint}", [part, *wholes], warning=warning)


def at_most(part: Size, whole: Size, *, warning: bool = False) -> Iterator[Problem]:
    if part.value > whole.value:
        yield rule(f"{part} must be at most {whole}", [part, whole], warning=warning)


def head_split(heads: Size, kv_heads: Size, tensor: Size, *, repeats_kv: bool) -> Iterator[Problem]:
    """Tensor parallelism splits whole heads. Megatron-LM and vLLM may repeat KV heads; nanotron may not."""

    def fits_kv(devices: int) -> bool:
        return regrouped or kv_heads.value % devices == 0 or (repeats_kv and devices % kv_heads.value == 0)

    regrouped = heads.value % kv_heads.value != 0  # Then the KV heads have to change, and say nothing about the split.
    yield from divides(kv_heads, heads)
    if heads.value % tensor.value or not fits_kv(tensor.value):
        hint = _nearest(tensor.value, [devices for devices in divisors(heads.value) if fits_kv(devices)])
        if heads.value % tensor.value:
            yield rule(f"{tensor} must divide {heads}{hint}", [tensor, heads])
        else:
            verb = "divide or be a multiple of" if repeats_kv else "divide"
            yield rule(f"{tensor} must {verb} {kv_heads}{hint}", [tensor, kv_heads])


def sequence_split(sequence: Size, context: Size, *, warning: bool = False) -> Iterator[Problem]:
    """Each device takes a chunk from both ends of the sequence, to balance causal attention."""
    if context.value > 1:
        yield from multiple_of(sequence, Size(2), context, warning=warning)


def fills_pipeline(micro_batches: Size, stages: Size) -> Iterator[Problem]:
    """nanotron's 1F1B schedule starts with one forward pass for each stage but the last."""
    if micro_batches.value < stages.value - 1:
        message = f"{micro_batches} must be at least {stages} - 1 for the 1f1b schedule; try {stages.value - 1}"
        yield rule(message, [micro_batches, stages])
