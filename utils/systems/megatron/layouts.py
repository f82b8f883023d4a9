"""The layers of Megatron's stages, and the flags that give a job another layout."""

from __future__ import annotations

from ...models.stages import Stages, balanced
from ...planning.job import Layout
from ..tables.view import View
from .derived import CONTEXT, PIPELINE, TENSOR, layout_stages

EXPERT = "expert_model_parallel_size"
FIRST, LAST = "decoder_first_pipeline_num_layers", "decoder_last_pipeline_num_layers"
_EMBEDDING, _LOSS = "account_for_embedding_in_pipeline_split", "account_for_loss_in_pipeline_split"
_AXIS_KEYS = {"tensor": TENSOR, "pipeline": PIPELINE, "context": CONTEXT, "expert": EXPERT}
_VIRTUAL = ("num_layers_per_virtual_pipeline_stage", "num_virtual_stages_per_pipeline_rank")


def axes_of(view: View) -> tuple[str, ...]:
    if view["num_experts"]:
        return Layout._fields
    return ("data", "tensor", "pipeline", "context")


def stage_sizes(view: View) -> tuple[int, ...]:
    """The layers on each device of the pipeline, where flags other than the two ends' deal them unevenly."""
    number = view[PIPELINE]
    if number == 1 or number > view["layers"] + 2:
        return ()
    if spelt := layout_stages(view):  # Virtual stages go round the devices.
        return tuple("".join(spelt[device::number]).count("t") for device in range(number))
    if not view[_EMBEDDING] and not view[_LOSS]:
        return ()
    sizes = [view["pipeline_layers"] // number] * number
    if view[_EMBEDDING]:
        sizes[0] -= 1
    if view[_LOSS]:
        sizes[-1] -= 1
    return tuple(sizes)


def layout_values(view: View, layout: Layout) -> dict[str, object]:
    """No flag sets the replicas: they are what the other axes leave of the devices."""
    values: dict[str, object] = {_AXIS_KEYS[axis]: getattr(layout, axis) for axis in axes_of(view) if axis != "data"}
    if view["num_experts"] and layout.tensor > 1 and not view["sequence_parallel"]:
        values["sequence_parallel"] = True
    if layout.pipeline != view[PIPELINE]:
        values |= _dealt_anew(view, layout.pipeline)
    return values


def _dealt_anew(view: View, number: int) -> dict[str, object]:
    """The flags that dealt the layers to another number of stages are taken back."""
    dealing = (FIRST, LAST, *_VIRTUAL, "pipeline_model_parallel_layout")
    values: dict[str, object] = {key: None for key in dealing if view[key]}
    values |= {key: False for key in (_EMBEDDING, _LOSS) if view[key]}
    stages = balanced(view["layers"], number) or Stages()
    if stages.ends:
        values |= {FIRST: stages.first, LAST: stages.last}
    return values
