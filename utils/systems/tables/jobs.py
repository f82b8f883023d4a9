"""The job of a framework that fine-tunes a Hugging Face model on replicas."""

from __future__ import annotations

from typing import Literal

from ...planning.job import Job, Layout
from ...planning.training import Training
from ...problems import printable, refusal
from ..model_shape import planned_shape
from .view import DEVICES, UnknownError, View

_NOTE = "Weights are taken as 16 bits with a 32-bit copy, and the optimizer's state as 32 bits. Nothing is offloaded."


def decline_if_set(view: View, *keys: str) -> None:
    """Each of these changes memory in a way that `plan` does not model."""
    for key in keys:
        if view[key]:
            message = f"this job's memory cannot be planned, since plan does not model {view.value(key).key or key}"
            raise refusal("cannot-plan", message)


def _optimizer(name: str) -> Literal["adam", "sgd", "adafactor"]:
    if name == "sgd":
        return "sgd"
    if name == "adafactor":
        return "adafactor"
    if "adamw" not in name or "bit" in name or "fp8" in name:
        raise refusal("cannot-plan", f"this job's memory cannot be planned: plan does not model {printable(name)}")
    return "adam"


def _stage(view: View) -> int:
    stage = view["zero_stage"]
    if stage not in (0, 1, 2, 3):
        raise UnknownError("DeepSpeed's stage", f"DeepSpeed's stage is {printable(str(stage))}")
    return int(stage)


def fine_tuning_job(
    view: View, *, micro_batch: str, accumulation: str, sequence: int, optimizer: str, recomputes: bool, shards: bool
) -> Job:
    return Job(
        planned_shape(view.model.model),
        Layout(data=view[DEVICES]),
        ["data"],
        micro_batch=view[micro_batch] or 1,
        sequence=sequence,
        micro_batches=view[accumulation] or 1,
        training=Training(_optimizer(optimizer), zero_stage=3 if shards else _stage(view), recomputes=recomputes),
        notes=(_NOTE,),
    )
