"""The valid layouts of a number of devices. Each arrangement is put to the system, whose own rules decide."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable

from ..problems import ConfigError, Problem, problem_at
from .job import Job, Layout
from .layouts import arrangements, model_parallelism


def candidates(job: Job, devices: int) -> list[Layout]:
    """Every arrangement along the job's axes."""
    experts = job.shape.sizes.experts.number if job.shape.sizes.experts else 1
    return list(arrangements(devices, job.axes, experts))


def valid_layouts(
    layouts: Iterable[Layout], job_with: Callable[[Layout], Job | list[Problem]], devices: int
) -> dict[Layout, Job]:
    """With the least model parallelism first.

    `job_with` gives the problems of a layout that is not valid. If none is, the commonest reasons are raised.
    """
    found = {}
    reasons: Counter[str] = Counter()
    for layout in layouts:
        outcome = job_with(layout)
        if isinstance(outcome, Job):
            outcome = _with_replicas(outcome, layout)
        if isinstance(outcome, Job):
            found[layout] = outcome
        elif not found:
            reasons.update(map(str, outcome))
    if not found:
        lines = [f"no layout of {devices} devices is valid, most often because:"]
        lines += [f"  {reason}" for reason, _ in reasons.most_common(3)]
        raise ConfigError(problem_at("cannot-plan", None, (), line) for line in lines)
    return {layout: found[layout] for layout in sorted(found, key=model_parallelism)}


def _with_replicas(job: Job, layout: Layout) -> Job | list[Problem]:
    if not job.replicas_share_batch:
        return job
    batch = job.micro_batch * job.layout.data
    if batch % layout.data:
        return [problem_at("cannot-plan", None, (), f"{layout.data} replicas cannot share a batch of {batch}")]
    return job._replace(layout=layout, micro_batch=batch // layout.data)
