"""A config's job, and its jobs under other layouts. Planning itself is arithmetic, and knows nothing of layers."""

from __future__ import annotations

from dataclasses import MISSING
from typing import Any

from ..models.parameters import parameters
from ..planning.job import Job, Layout
from ..problems import ConfigError, Origin, Problem, amended, refusal
from ..resolve.build import failed
from ..resolve.objects import node_of
from ..resolve.pipeline import Policy, examine
from ..resolve.provenance import TREES
from ..sources.files import Stack
from ..sources.nodes import layers_of
from .base import System, translated
from .registry import is_bundled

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
    """Puts other layouts to a system, over the stack that `config` came from.

    A rule that has refused some values would refuse them again, so those layouts are not resolved a second time.
    """

    def __init__(self, system: System, stack: Stack, config: Any, policy: Policy) -> None:
        self.system = system
        self.stack = stack
        self.config = config
        self.policy = policy
        trees = TREES.recall(config)
        # Through a reference or a user's hook, a layout might change any key that a rule reads.
        self._can_recall = is_bundled(system) and trees is not None and trees.final is trees.written
        self._refused: dict[tuple[str, ...], dict[tuple[object, ...], list[Problem]]] = {}

    def job(self, layout: Layout) -> Job | list[Problem]:
        """The job under a layout, or the rules that it breaks, those that block included."""
        values = dict(self.system.overrides(self.config, layout))
        for keys, known in self._refused.items():
            if problems := known.get(_values_at(keys, values)):
                return problems
        found = examine(translated(self.system, with_values(self.system, self.stack, values)), self.policy)
        # What blocks every layout alike, such as a wrong key elsewhere, says nothing about this one.
        problems = [
            amended(problem, warning=False)
            for problem in found.problems
            if not problem.warning or (problem.blocks and not values.keys().isdisjoint(problem.fields))
        ]
        self._remember(problems, values)
        if problems or failed(found.config):
            return problems
        try:
            return job_of(self.system, found.config)
        except ConfigError as error:
            return error.problems

    def _remember(self, problems: list[Problem], values: dict[str, object]) -> None:
        for problem in problems if self._can_recall else ():
            rules = [rule for rule in self.system.rules if rule.code == problem.code]
            keys = tuple(sorted({key for rule in rules for key in rule.reads}))
            if all(rule.section is None for rule in rules) and not values.keys().isdisjoint(keys):
                self._refused.setdefault(keys, {})[_values_at(keys, values)] = [problem]

    def flags(self, layout: Layout) -> str:
        """What a user would type for it."""
        values = self.system.overrides(self.config, layout)
        return " ".join(word for path, value in values.items() for word in self.system.flag(path, value))


def _values_at(keys: tuple[str, ...], values: dict[str, object]) -> tuple[object, ...]:
    return tuple([values.get(key, MISSING) for key in keys])
