"""The ways to arrange a number of devices. Which of them are valid is for a system's own rules to say."""

from __future__ import annotations

import functools
import math
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .job import Layout


@functools.lru_cache(maxsize=1024)
def divisors(number: int) -> tuple[int, ...]:
    """In order. For an enormous number, only those with a cofactor or a size up to 100,000."""
    small = [factor for factor in range(1, min(math.isqrt(number), 100_000) + 1) if number % factor == 0]
    return tuple(sorted({*small, *(number // factor for factor in small)}))


def arrangements(devices: int, axes: Collection[str], experts: int = 1) -> Iterator[Layout]:
    """Every layout of this many devices along the given axes."""
    from .job import Layout  # Rules import this module for `divisors`, and need no model.

    def sizes(axis: str, room: int) -> tuple[int, ...]:
        return divisors(room) if axis in axes else (1,)

    for tensor in sizes("tensor", devices):
        for pipeline in sizes("pipeline", devices // tensor):
            for context in sizes("context", devices // tensor // pipeline):
                data = devices // tensor // pipeline // context
                if data == 1 or "data" in axes:
                    fitting = (expert for expert in sizes("expert", experts) if devices // pipeline % expert == 0)
                    yield from (Layout(data, tensor, pipeline, context, expert) for expert in fitting)


def model_parallelism(layout: Layout) -> tuple[int, ...]:
    """A sort key: the fewest devices for one replica first, and among equals the simplest."""
    return layout.devices // layout.data, layout.expert, layout.context, layout.pipeline


def nodes(devices: int, per_node: int) -> int:
    return (devices + per_node - 1) // per_node
