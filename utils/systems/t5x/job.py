"""A T5X config as planning sees it. One replica is planned, unless the file says how many there are."""

from __future__ import annotations

from typing import Any

from ...planning.job import Job, Layout
from ...planning.training import Training
from .gin_values import Reference
from .view import View

_ASSUMED_LENGTH = 512
_INFERENCE = ("infer", "evaluate", "save")  # The functions that T5X's other scripts configure.


def job_of(view: View) -> Job:
    def first(kind: type, *keys: str) -> Any:
        values = (view.follow(key)[0] for key in keys if key in view.bindings)
        return next((value for value in values if type(value) is kind and value), None)

    def length(name: str) -> int:
        value = lengths.get(name)
        if type(value) is int and value > 0:
            return value
        return _ASSUMED_LENGTH

    functions = {selector.rpartition(".")[2] for _, selector, _ in view.keys.values()}
    trains = "train" in functions or functions.isdisjoint(_INFERENCE)
    if trains:
        dataset = "train/utils.DatasetConfig"
    else:
        dataset = "utils.DatasetConfig"
    batch = first(int, f"{dataset}.batch_size", "BATCH_SIZE")
    lengths = first(dict, f"{dataset}.task_feature_lengths", "TASK_FEATURE_LENGTHS") or {}
    micro_batches = max(first(int, "trainer.Trainer.num_microbatches") or 1, 1)
    network = view.arguments(view.network)
    optimizer = first(Reference, "OPTIMIZER")
    is_adafactor = optimizer is None or "adafactor" in optimizer.name.lower()
    recomputes = first(str, network.get("remat_policy", "")) == "full"

    notes = ["The replicas share the batch; `--devices N` plans for another number of them."]
    if not (batch and lengths):
        notes.append(f"Where the files give none, the batch is 1 and a length is {_ASSUMED_LENGTH}.")
    replicas = view.devices() // view.partitions()
    return Job(
        view.shape(),
        Layout(data=replicas, tensor=view.partitions()),
        ["data", "tensor"],
        micro_batch=max((batch or 1) // micro_batches // replicas, 1),
        sequence=length("targets"),
        encoder_sequence=length("inputs"),
        bytes=2 if "16" in (first(str, network.get("dtype", "")) or "") else 4,
        weight_bits=32,
        micro_batches=micro_batches,
        training=Training("adafactor" if is_adafactor else "adam", recomputes=recomputes) if trains else None,
        replicas_share_batch=True,
        notes=tuple(notes),
    )
