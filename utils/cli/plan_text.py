"""A plan as text, with its bar chart and its assumptions."""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Iterator
from typing import Any

from ..models.families.decoder import PREDICTION_LAYERS
from ..models.parameters import weights
from ..models.stages import Stages
from ..planning.activations import in_flight
from ..planning.job import Job
from ..planning.memory import optimizer_bytes
from ..problems import counted, human_format
from .output import paint

_BAR = 32
_ROWS_ON_A_TERMINAL = 10


def _size(count: float) -> str:
    unit, name = next(((u, n) for u, n in ((1e12, "TB"), (1e9, "GB"), (1e6, "MB")) if count >= u), (1e3, "kB"))
    return f"{count / unit:.1f} {name}"


def plan_text(job: Job, data: dict[str, Any], device_memory: int | None) -> str:
    samples = data["global_batch_size"]
    length = job.sequence
    if job.shape.encoder.depth:
        length += job.encoder_sequence or 0
    title = f"Memory of the fullest device, {'training' if job.training else 'inference'}"
    if job.layout.pipeline > 1:
        title += f" (pipeline stage {data['stage'] + 1} of {job.layout.pipeline})"
    lines = [
        f"devices     {_devices(job)}",
        f"nodes       {data['nodes']}, at {data['devices_per_node']} devices a node",
        f"parameters  {data['parameters']:,} ({human_format(data['parameters'])})",
        f"batch       {counted(samples, 'sample')} = {_batch_factors(job)}",
        f"tokens      {samples * length:,} = {counted(samples, 'sample')} x {length}",
        "",
        f"{title}:",
        *_chart(data["memory"]),
    ]
    if device_memory:
        lines.append(_verdict(data["memory"]["total"], device_memory))
    lines += ["", "Assumptions:"]
    for note in _assumptions(job, data["stage"]):
        lines += textwrap.wrap(note, 80, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)
    return "\n".join(lines) + "\n"


def notes_text(notes: list[str]) -> str:
    return "".join(textwrap.fill(f"Note: {note}", 80, subsequent_indent="  ") + "\n" for note in notes)


def _devices(job: Job) -> str:
    sizes = job.layout._asdict()
    groups = sizes.pop("expert")
    factors = " x ".join(f"{axis} {size}" for axis, size in sizes.items() if axis in job.axes or size > 1)
    text = f"{job.layout.devices} = {factors}"
    if groups > 1:
        return f"{text}, with experts in {groups} groups"
    return text


def _batch_factors(job: Job) -> str:
    if job.training:
        accumulation = f" x accumulation {job.micro_batches}"
    else:
        accumulation = ""
    return f"micro-batch {job.micro_batch}{accumulation} x data {job.layout.data}"


def _chart(memory: dict[str, int]) -> Iterator[str]:
    for name, count in memory.items():
        if not count:
            continue
        bar = "█" * round(_BAR * count / memory["total"]) or "▏"
        bar = paint(bar, "bold" if name == "total" else "cyan", sys.stdout)
        line = f"  {name.replace('kv_cache', 'KV cache'):<12}{_size(count):>9}  {bar}"
        yield f"{line}  (estimate)" if name == "activations" else line


def _verdict(total: int, device: int) -> str:
    if total <= device:
        return paint(f"It fits in {_size(device)}, with {_size(device - total)} to spare.", "green", sys.stdout)
    return paint(f"It does not fit in {_size(device)}: it is {_size(total - device)} over.", "red", sys.stdout)


def _assumptions(job: Job, stage: int) -> Iterator[str]:
    if training := job.training:
        name = {"adam": "Adam", "sgd": "SGD without momentum", "adafactor": "Adafactor"}[training.optimizer]
        each = f"{job.weight_bytes:g} + {job.weight_bytes:g} + {optimizer_bytes(job)}"
        yield f"{name}: {each} bytes a parameter, at ZeRO stage {training.zero_stage}."
        if training.recomputes:
            kept = "each layer's input"
        else:
            kept = "what transformers keeps, without dropout,"
        yield f"Activations: {kept} for {in_flight(job, stage):g} of {job.micro_batches} micro-batches."
    else:
        tokens = job.cache_tokens or job.micro_batch * job.sequence
        weight = "an unquantised weight" if job.shape.quantization else "a weight"
        yield f"{job.weight_bytes:g} bytes {weight}, and a KV cache of {tokens:,} tokens at {job.bytes} bytes a number."
        yield "Activations: one layer's, while a whole prompt is read."
    yield from _model_notes(job)
    yield from job.notes
    yield "Not counted: the CUDA context, communication buffers, temporary tensors and fragmentation."


def _model_notes(job: Job) -> Iterator[str]:
    shape = job.shape
    if shape.quantization:
        stage = weights(shape, 0, Stages())
        number, size = sum(share.quantized for share in stage), sum(share.quantized_bytes for share in stage)
        bits = f", at {8 * size / number:.3g} bits each with their scales" if number else ""
        yield f"{shape.quantization.description} quantises {human_format(number)} weights{bits}."
        if job.training:
            yield "Quantised weights have gradients and optimizer state here like the others; LoRA would have none."
    caches = [cached for layer in shape.layers() for block in layer.blocks for cached in block.cache()]
    if not job.training and any(cached.tokens_a_row != 1 or cached.most_rows is not None for cached in caches):
        yield "The cache has what each kind of layer keeps: a window, pooled keys or a recurrent state."
    if any(tensor.name.startswith("visual.") for tensor in shape.before):
        yield "The towers' weights are whole on each device of the first stage. Their activations are not counted."
    if layers := shape.sizes.options.get(PREDICTION_LAYERS):
        yield f"The weights of {PREDICTION_LAYERS} ({layers}) are not counted; transformers does not build them."


def layouts_text(rows: list[dict[str, Any]], devices: int, *, shows_all: bool) -> str:
    where = f"{counted(devices, 'device')} on {counted(rows[0]['nodes'], 'node')}"
    fits_title = "" if rows[0]["fits"] is None else "fits  "
    fits = {None: "", True: paint("yes   ", "green", sys.stdout), False: paint("no    ", "red", sys.stdout)}
    lines = [
        f"{counted(len(rows), 'valid layout')} of {where}, least model parallelism first:",
        f"{'memory':>10}  {fits_title}{'batch':>6}  flags",
    ]
    shown = rows
    if sys.stdout.isatty() and not shows_all:
        shown = rows[:_ROWS_ON_A_TERMINAL]
    for row in shown:
        memory = _size(row["memory"]["total"])
        lines.append(f"{memory:>10}  {fits[row['fits']]}{row['global_batch_size']:>6}  {row['flags']}")
    if len(shown) < len(rows):
        lines.append(f"... and {len(rows) - len(shown):,} more; --all lists them.")
    return "\n".join(lines) + "\n"
