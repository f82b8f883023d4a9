"""Show a job's devices, nodes, batch and memory, or list the valid layouts of a number of devices."""

from __future__ import annotations

import argparse
import re
from collections import Counter
from typing import Any

from ..models.parameters import parameters
from ..output.dump import to_json
from ..planning.job import Job
from ..planning.layouts import arrangements, model_parallelism, nodes
from ..planning.memory import fullest_device
from ..problems import ConfigError, Problem, printable
from ..resolve.pipeline import resolve
from ..sources.files import Stack
from ..sources.flags import flag_layers
from .arguments import positive
from .output import progress, report
from .plan_text import layouts_text, plan_text
from .request import Request

USAGE = "[--device-memory 80GB] [--devices N]\n[--config FILE]... [--FIELD VALUE]..."
_LARGEST = 10**30  # Memory is worked out in floats.


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--devices", type=positive, metavar="N", help="List the valid layouts of this many devices.")
    parser.add_argument("--devices-per-node", type=positive, default=8, metavar="N", help="The default is 8.")
    parser.add_argument(
        "--device-memory",
        type=_bytes,
        metavar="SIZE",
        help="Say whether the job fits a device of this size, such as 80GB or 40GiB.",
    )
    parser.add_argument("--format", choices=["text", "json"], help="The default is text.")


def _bytes(text: str) -> int:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d*)?) ?(?:([KMGT])(I?)B?|B)", text.strip().upper(), re.ASCII)
    if not match or not float(match[1]):
        raise argparse.ArgumentTypeError(f'"{printable(text)}" is not a size with a unit, such as 80GB or 40GiB')
    return round(float(match[1]) * float(1024 if match[3] else 1000) ** " KMGT".index(match[2] or " "))


def run(request: Request) -> int:
    options, stack = request.options, request.stack()
    assert stack.section
    if options.devices and "devices" in stack.section.fields:
        stack.layers += flag_layers(request.read_flags(stack, [f"--devices={options.devices}"]))
    refusal = None
    try:
        job = _job_of(request.resolve(stack).config)
    except ConfigError as error:
        if not options.devices:
            raise
        # The file's own layout may be impossible. That is when a list of the possible ones helps most.
        job, refusal = _job_of(resolve(stack.copy(), allow_unknown=options.allow_unknown, check=False).config), error
    data = {} if refusal else _describe(job, options)
    text = "" if refusal else plan_text(job, data, options.device_memory)
    if options.devices:
        data["layouts"] = _layouts(request, stack, job)
        text += "\n" * bool(text) + layouts_text(data["layouts"], options.devices)
    if refusal:
        report(Problem(f"as the config stands, {problem}", warning=True) for problem in refusal.problems)
    print(to_json(data) if options.format == "json" else text, end="")
    return 0


def _job_of(config: Any) -> Job:
    if not hasattr(config, "_job"):
        raise ConfigError(
            f"{type(config).__name__} does not describe a model's shape; plan needs one of the bundled systems"
        )
    job: Job = config._job()
    if (
        max(
            parameters(job.shape),
            job.layout.devices,
            job.micro_batch,
            job.micro_batches,
            job.sequence,
            job.cache_tokens or 0,
        )
        > _LARGEST
        or job.layout.pipeline > 10**9
    ):
        raise ConfigError("this job's numbers are too large to plan")
    return job


def _describe(job: Job, options: argparse.Namespace) -> dict[str, Any]:
    stage, memory = fullest_device(job)
    samples = job.micro_batch * job.micro_batches * job.layout.data
    return {
        "devices": job.layout.devices,
        "layout": job.layout._asdict(),
        "nodes": nodes(job.layout.devices, options.devices_per_node),
        "devices_per_node": options.devices_per_node,
        "parameters": parameters(job.shape),
        "global_batch_size": samples,
        "stage": stage,
        "memory": {**memory._asdict(), "total": memory.total},
        "fits": memory.total <= options.device_memory if options.device_memory else None,
    }


def _layouts(request: Request, stack: Stack, job: Job) -> list[dict[str, Any]]:
    """Each arrangement is put to the system as the flags that would set it."""
    devices = request.options.devices
    candidates = sorted(
        arrangements(devices, job.flags, job.shape.experts.number if job.shape.experts else 1), key=model_parallelism
    )
    found = []
    reasons: Counter[str] = Counter()
    for layout in progress(candidates, len(candidates), "layout"):
        words = [
            word for axis, size in layout._asdict().items() for word in job.flags.get(axis, "").format(size).split()
        ]
        try:
            changed = _job_of(request.try_with(stack, request.read_flags(stack, words)).config)
        except ConfigError as error:
            reasons.update(map(str, error.problems))
            continue
        if job.flags.get("data") == "":  # The framework makes the replicas itself, and they share the batch.
            if changed.micro_batch % layout.data:
                reasons[f"{layout.data} replicas cannot share a batch of {changed.micro_batch}"] += 1
                continue
            changed = changed._replace(layout=layout, micro_batch=changed.micro_batch // layout.data)
        found.append({"flags": " ".join(words), **_describe(changed, request.options)})
    if not found:
        commonest = [Problem(f"  {reason}") for reason, _ in reasons.most_common(3)]
        raise ConfigError([Problem(f"no layout of {devices} devices is valid, most often because:"), *commonest])
    return sorted(found, key=lambda row: row["fits"] is False)
