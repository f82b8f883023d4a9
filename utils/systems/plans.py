"""A config's job, and its jobs under other layouts. Planning itself is arithmetic, and knows nothing of layers."""

from __future__ import annotations

from typing import Any

from ..models.parameters import parameters
from ..planning.job import Job, Layout
from ..problems import ConfigError, Origin, amended, refusal
from ..resolve.objects import node_of
from ..resolve.pipeline import Policy, resolve
from ..sources.files import Stack
from ..sources.nodes import layers_of
from .base import System, translated

_LARGEST = 10**30  # Memory is worked out in floats.
_MOST_STAGES = 10**9


def job_of(system: System, config: Any) -> Job:
    job = system.job(config)
    numbers = [parameters(job.shape), job.layout.devices, job.micro_batch, job.micro_batches, job.sequence]
    if max(*numbers, job.cache_tokens or 0) > _LARGEST or job.layout.pipeline > _MOST_STAGES:
        raise refusal("cannot-plan", "this job's numbers are too large to plan")
    return job


def with_values(system: System, stack: Stack, values: dict[str, object]) -> Stack:
    """A copy of a stack with values on top. Messages call each by the flag that would set it."""
    origins = {path: Origin(system.flag(path, value)[0].partition("=")[0]) for path, value in values.items()}
    copy = stack.copy()
    copy.layers += layers_of((path, node_of(value, origins[path])) for path, value in values.items())
    return copy


class Rearranger:
    """Puts other layouts to a system, over the stack that `config` came from."""

    def __init__(self, system: System, stack: Stack, config: Any, policy: Policy) -> None:
        self.system = system
        self.stack = stack
        self.config = config
        self.policy = policy

    def job(self, layout: Layout) -> Job:
        """Raises a ConfigError if the layout breaks a rule, or one that blocks."""
        values = dict(self.system.overrides(self.config, layout))
        resolved = resolve(translated(self.system, with_values(self.system, self.stack, values)), self.policy)
        # What blocks every layout alike, such as a wrong key elsewhere, says nothing about this one.
        blocking = [found for found in resolved.problems if found.blocks and not values.keys().isdisjoint(found.fields)]
        if blocking:
            raise ConfigError(amended(problem, warning=False) for problem in blocking)
        return job_of(self.system, resolved.config)

    def flags(self, layout: Layout) -> str:
        """What a user would type for it."""
        values = self.system.overrides(self.config, layout)
        return " ".join(word for path, value in values.items() for word in self.system.flag(path, value))
