"""The valid layouts of a number of devices. Each arrangement is put to the system, whose own rules decide."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable

from ..problems import ConfigError, Problem, refusal
from .job import Job, Layout
from .layouts import arrangements, model_parallelism


def candidates(job: Job, devices: int) -> list[Layout]:
    """Every arrangement along the job's axes, with the least model parallelism first."""
    experts = job.shape.experts.number if job.shape.experts else 1
    return sorted(arrangements(devices, job.axes, experts), key=model_parallelism)


def valid_layouts(layouts: Iterable[Layout], job_with: Callable[[Layout], Job], devices: int) -> dict[Layout, Job]:
    """`job_with` raises a ConfigError for a layout that is not valid. If none is, the commonest reasons are raised."""
    found = {}
    reasons: Counter[str] = Counter()
    for layout in layouts:
        try:
            found[layout] = _with_replicas(job_with(layout), layout)
        except ConfigError as error:
            reasons.update(map(str, error.problems))
    if not found:
        lines = [f"no layout of {devices} devices is valid, most often because:"]
        lines += [f"  {reason}" for reason, _ in reasons.most_common(3)]
        raise ConfigError(Problem(line, code="cannot-plan") for line in lines)
    return found


def _with_replicas(job: Job, layout: Layout) -> Job:
    if not job.replicas_share_batch:
        return job
    if job.micro_batch % layout.data:
        raise refusal("cannot-plan", f"{layout.data} replicas cannot share a batch of {job.micro_batch}")
    return job._replace(layout=layout, micro_batch=job.micro_batch // layout.data)
