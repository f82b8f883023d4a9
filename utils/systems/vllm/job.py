"""A server as `plan` sees it: its weights, and the cache of one request of the greatest length."""

from __future__ import annotations

from ...planning.job import Job, Layout
from ...problems import refusal
from ..model_shape import planned_shape
from ..tables.jobs import decline_if_set
from ..tables.view import UnknownError, View

_NOTE = "vLLM fills the rest of its share of the device with more cache."


def serving_job(view: View) -> Job:
    decline_if_set(view, "speculative_config", "cpu_offload_gb", "hf_overrides", "splits_context")
    if view["quantization"] and not view["the_model.quantization"]:
        decline_if_set(view, "quantization")
    if view["kv_cache_dtype"] not in ("auto", "bfloat16", "float16"):
        raise refusal("cannot-plan", "this job's memory cannot be planned, since plan does not model kv_cache_dtype")
    length = view["length"] or view["the_model.length"] or view["the_model.positions"]
    if not length:
        raise UnknownError("the model's length", "the model's length is not known; set max-model-len")
    data, tensor, pipeline = (view[f"{axis}_parallel_size"] for axis in ("data", "tensor", "pipeline"))
    return Job(
        planned_shape(view.model.model),
        Layout(data, tensor, pipeline, expert=data * tensor if view["enable_expert_parallel"] else 1),
        ["data", "tensor", "pipeline"],
        micro_batch=1,
        sequence=length,
        bytes=4 if view["dtype"] in ("float", "float32") else 2,
        notes=(_NOTE,),
    )
