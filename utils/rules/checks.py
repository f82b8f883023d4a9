"""The checks that rules are written with. Each holds where a value that it compares is null.

A check never rounds. It names the user's own keys and offers the nearest values that fit.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence

from ..planning.layouts import divisors
from ..problems import Problem, problem_at
from .rule import Value


def broken(message: str, *values: Value) -> Problem:
    """The problem that a rule yields. The rule gives it its code and its level."""
    return problem_at("custom-rule", None, (), message, fields=tuple(value.key for value in values if value.key))


def first_set(*values: Value) -> Value:
    """The first value that is not null, where a null one means that the next stands in."""
    return next((value for value in values if value.value is not None), values[-1])


def _any_null(*values: Value) -> bool:
    return any(value.value is None for value in values)


def nearest(value: int, fitting: Sequence[int]) -> str:
    below = [fit for fit in fitting if 0 < fit < value]
    above = [fit for fit in fitting if fit > value]
    near = below[-1:] + above[:1]
    if near:
        return "; try " + " or ".join(map(str, near))
    return ""


def _product(values: Sequence[Value]) -> tuple[int, str]:
    return math.prod(value.value for value in values), " x ".join(map(str, values))


def multiple_of(whole: Value, *factors: Value) -> Iterator[Problem]:
    """`whole` is the one to change: a width, a sequence length, a batch."""
    if _any_null(whole, *factors):
        return
    step, named = _product(factors)
    if whole.value % step:
        below = whole.value - whole.value % step
        hint = nearest(whole.value, [below, below + step])
        yield broken(f"{whole} must be a multiple of {named}{hint}", whole, *factors)


def divides(part: Value, *wholes: Value) -> Iterator[Problem]:
    """`part` is the one to change: a degree of parallelism, or a number of KV heads."""
    if _any_null(part, *wholes):
        return
    whole, named = _product(wholes)
    if whole % part.value:
        yield broken(f"{part} must divide {named}{nearest(part.value, divisors(whole))}", part, *wholes)


def at_most(part: Value, whole: Value) -> Iterator[Problem]:
    if not _any_null(part, whole) and part.value > whole.value:
        yield broken(f"{part} must be at most {whole}", part, whole)


def equals(first: Value, second: Value) -> Iterator[Problem]:
    if first.value != second.value:
        yield broken(f"{first} must equal {second}", first, second)


def needs(switch: Value, *others: Value) -> Iterator[Problem]:
    """While `switch` is on, none of the others may be null."""
    for other in others:
        if switch.value and other.value is None:
            yield broken(f"{switch} needs {other} to be set", switch, other)


def within(least: float, most: float = math.inf) -> Callable[..., Iterator[Problem]]:
    """A check of bounds, for a key whose field has to go on taking what a release took."""
    bounds = f"at least {least}" if most == math.inf else f"from {least} to {most}"

    def check(*numbers: Value) -> Iterator[Problem]:
        for number in numbers:
            if number.value is not None and not least <= number.value <= most:
                yield broken(f"must be {bounds}, not {number.value}", number)

    return check


def small(*rates: Value) -> Iterator[Problem]:
    """A rate or an epsilon of 1 or more has nearly always lost the minus of its exponent."""
    for rate in rates:
        if rate.value is not None and rate.value >= 1:
            yield broken(f"{rate.value:g} is very large; is a minus sign missing from its exponent?", rate)


def sequence_split(sequence: Value, context: Value) -> Iterator[Problem]:
    """Each device takes a chunk from both ends of the sequence, to balance causal attention."""
    if context.value > 1:
        yield from multiple_of(sequence, Value(2), context)


class HeadSplit:
    """Tensor parallelism splits whole heads. With `repeats_kv`, several devices may each keep one KV head."""

    def __init__(self, heads: Value, kv_heads: Value, tensor: Value, *, repeats_kv: bool) -> None:
        self.heads = heads
        self.kv_heads = first_set(kv_heads, heads)
        self.tensor = tensor
        self.repeats_kv = repeats_kv

    def of_heads(self) -> Iterator[Problem]:
        if self.heads.value and self.heads.value % self.tensor.value:
            yield broken(f"{self.tensor} must divide {self.heads}{self._hint()}", self.tensor, self.heads)

    def of_kv_heads(self) -> Iterator[Problem]:
        """Only once the query heads divide, since the same change mends both."""
        if self.heads.value and self.heads.value % self.tensor.value == 0 and not self._fits_kv(self.tensor.value):
            verb = "divide or be a multiple of" if self.repeats_kv else "divide"
            yield broken(f"{self.tensor} must {verb} {self.kv_heads}{self._hint()}", self.tensor, self.kv_heads)

    def repeated(self) -> Iterator[Problem]:
        if self.heads.value and self.tensor.value > self.kv_heads.value and not [*self.of_heads(), *self.of_kv_heads()]:
            message = f"{self.tensor} is above {self.kv_heads}, so several devices each keep a copy of one KV head"
            yield broken(message, self.tensor, self.kv_heads)

    def _fits_kv(self, devices: int) -> bool:
        kv_heads: int = self.kv_heads.value
        if self.heads.value % kv_heads:  # The KV heads have to change, and so say nothing about the split.
            return True
        return kv_heads % devices == 0 or (self.repeats_kv and devices % kv_heads == 0)

    def _hint(self) -> str:
        return nearest(self.tensor.value, [devices for devices in divisors(self.heads.value) if self._fits_kv(devices)])
