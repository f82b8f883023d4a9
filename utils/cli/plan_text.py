"""A plan as text, with its bar chart and its assumptions."""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Iterator
from typing import Any

from ..models.parameters import human_format
from ..planning.activations import in_flight
from ..planning.job import Job
from ..planning.memory import optimizer_bytes
from .output import counted, paint

_BAR = 32


def _size(count: float) -> str:
    unit, name = next(((u, n) for u, n in ((1e12, "TB"), (1e9, "GB"), (1e6, "MB")) if count >= u), (1e3, "kB"))
    return f"{count / unit:.1f} {name}"


def plan_text(job: Job, data: dict[str, Any], device_memory: int | None) -> str:
    layout = job.layout
    axes = [
        f"{axis} {size}"
        for axis, size in layout._asdict().items()
        if axis != "expert" and (axis in job.flags or size > 1)
    ]
    experts = f", with experts in {layout.expert} groups" * (layout.expert > 1)
    samples = data["global_batch_size"]
    batch = f"{counted(samples, 'sample')} = micro-batch {job.micro_batch}"
    batch += f" x accumulation {job.micro_batches}" * bool(job.training) + f" x data {layout.data}"
    length = job.sequence + (job.encoder_sequence or 0) * bool(job.shape.encoder_layers)
    lines = [
        f"devices     {layout.devices} = {' x '.join(axes)}{experts}",
        f"nodes       {data['nodes']}, at {data['devices_per_node']} devices a node",
        f"parameters  {data['parameters']:,} ({human_format(data['parameters'])})",
        f"batch       {batch}",
        f"tokens      {samples * length:,} = {counted(samples, 'sample')} x {length}",
        "",
        f"Memory of the fullest device, {'training' if job.training else 'inference'}"
        + f" (pipeline stage {data['stage'] + 1} of {layout.pipeline})" * (layout.pipeline > 1)
        + ":",
        *_chart(data["memory"], device_memory),
        "",
        "Assumptions:",
        *(
            line
            for note in _assumptions(job, data["stage"])
            for line in textwrap.wrap(note, 80, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)
        ),
    ]
    return "\n".join(lines) + "\n"


def _chart(memory: dict[str, int], device_memory: int | None) -> Iterator[str]:
    total = memory["total"]
    for name, count in memory.items():
        if count:
            bar = paint("█" * round(_BAR * count / total) or "▏", "bold" if name == "total" else "cyan", sys.stdout)
            yield f"  {name.replace('kv_cache', 'KV cache'):<12}{_size(count):>9}  {bar}" + "  (estimate)" * (
                name == "activations"
            )
    if device_memory and total <= device_memory:
        yield paint(
            f"It fits in {_size(device_memory)}, with {_size(device_memory - total)} to spare.", "green", sys.stdout
        )
    elif device_memory:
        yield paint(
            f"It does not fit in {_size(device_memory)}: it is {_size(total - device_memory)} over.", "red", sys.stdout
        )


def _assumptions(job: Job, stage: int) -> Iterator[str]:
    if training := job.training:
        name = {"adam": "Adam", "sgd": "SGD without momentum", "adafactor": "Adafactor"}[training.optimizer]
        each = f"{job.weight_bytes:g} + {job.weight_bytes:g} + {optimizer_bytes(job)}"
        yield f"{name}: {each} bytes a parameter, at ZeRO stage {training.zero_stage}."
        kept = "each layer's input" if training.recomputes else "what transformers keeps, without dropout,"
        yield f"Activations: {kept} for {in_flight(job, stage)} of {job.micro_batches} micro-batches."
    else:
        tokens = job.cache_tokens or job.micro_batch * job.sequence
        yield f"{job.weight_bytes:g} bytes a weight, and a KV cache of {tokens:,} tokens at {job.bytes} bytes a number."
        yield "Activations: one layer's, while a whole prompt is read."
    yield from job.notes
    yield "Not counted: the CUDA context, communication buffers, temporary tensors and fragmentation."


def layouts_text(rows: list[dict[str, Any]], devices: int) -> str:
    where = f"{counted(devices, 'device')} on {counted(rows[0]['nodes'], 'node')}"
    lines = [
        f"{counted(len(rows), 'valid layout')} of {where}, least model parallelism first:",
        f"{'memory':>10}  {'fits':<4}  {'batch':>6}  flags"
        if rows[0]["fits"] is not None
        else f"{'memory':>10}  {'batch':>6}  flags",
    ]
    for row in rows:
        fits = {None: "", True: paint("yes   ", "green", sys.stdout), False: paint("no    ", "red", sys.stdout)}[
            row["fits"]
        ]
        lines.append(f"{_size(row['memory']['total']):>10}  {fits}{row['global_batch_size']:>6}  {row['flags']}")
    return "\n".join(lines) + "\n"
