"""The rules of vLLM's server, of `create_engine_config`, and of the config classes that it builds."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ...problems import Problem
from ...rules.checks import broken
from ...rules.rule import Rulebook, UnknownError, Value
from ...rules.vocabulary import among_choices, custom, excludes, ignored, needs, refused, requires
from ..tables.common_rules import DEVICES_AGREE, product
from ..tables.view import View
from . import model_rules, section_rules
from .system import negation_of

_AXES = ("tensor_parallel_size", "pipeline_parallel_size", "prefill_context_parallel_size", "data_parallel_size")
_EXTERNAL = "data_parallel_external_lb or given(data_parallel_rank)"


def _switch(name: str) -> Callable[[View], Value]:
    """A switch that has negations of its own."""

    def switch(view: View) -> Value:
        for negation in (f"no_{name}", name.replace("enable", "disable")):
            if view[negation]:
                return view.own(negation)._replace(value=False)
        own = view.own(name)
        is_dropped = own.value is False and name in view.entries and view.entries[name].node.origin.line
        return own._replace(value=None) if is_dropped else own

    return switch


def _false_is_read(view: View) -> Iterator[Problem]:
    """`vllm serve` looks for the flag `--no-KEY` in its outermost parser, which has none, and so drops every false."""
    for path, (value, written, node) in view.entries.items():
        if value is False and node.origin.line and (negation := negation_of(path, view.root)):
            message = f"is ignored, since vllm serve passes over a false in its file; write {negation}: true"
            if not view[negation.replace("-", "_")]:
                yield broken(message, Value(value, written))


def _names_are_whole(view: View) -> Iterator[Problem]:
    for path, (value, written, _) in view.entries.items():
        names = view.root.groups[0].names
        if path in names and written.replace("-", "_") not in names:
            message = f"vLLM takes this as short for {path.replace('_', '-')}, until it gets another such key"
            yield broken(message, Value(value, written))


def _devices(view: View) -> Value:
    sizes = [size for size in map(view.own, _AXES) if size.value != 1]
    described = " x ".join(f"{size.key} ({size.value}, {view.origin_of(size)})" for size in sizes)
    return Value(product(view, *_AXES), description=described or "one device")


def _global_batch(view: View) -> Value:
    raise UnknownError("the batch", "a server has no global batch")


def _length(view: View) -> Value:
    """Null where vLLM chooses it."""
    length = view.own("max_model_len")
    return length._replace(value=None if length.value in ("auto", -1) else length.value)


def _splits_context(view: View) -> Value:
    sizes = map(view.own, ("prefill_context_parallel_size", "decode_context_parallel_size"))
    return next((size for size in sizes if size.value > 1), Value(False))


_SERVER = [
    custom("setting-ignored", "A `false` switches nothing off.", _false_is_read, "", level="warning", runs_always=True),
    custom("doubtful-key", "A key is not cut short.", _names_are_whole, "", level="warning", runs_always=True),
    needs("enable_auto_tool_choice", "tool_call_parser"),
    among_choices("tool_call_parser", unless="tool_parser_plugin or not enable_auto_tool_choice"),
    among_choices("reasoning_parser", unless="reasoning_parser_plugin"),
    *map(among_choices, ("quantization", "kv_cache_dtype", "load_format")),
    among_choices("moe_backend", users_add=True),
    among_choices("distributed_executor_backend", unless="'.' in distributed_executor_backend"),
    needs("enable_log_outputs", "enable_log_requests"),
    excludes("enable_per_request_metrics", "disable_log_stats"),
    needs("given(mm_tensor_refs_config)", "enable_scale_out or tokens_only"),
    requires("sse_keep_alive_interval >= 0", code="out-of-bounds", when="given(sse_keep_alive_interval)"),
    excludes("given(grpc_port)", "grpc or headless or data_parallel_multi_port_external_lb"),
    refused("given(grpc_port)", "vLLM refuses it unless VLLM_USE_RUST_FRONTEND=1", level="warning"),
    needs("quantization == 'fbgemm_fp8'", "allow_deprecated_quantization"),
    needs("grpc_port and not uds", "grpc_port != port"),
    needs("collect_detailed_traces", "otlp_traces_endpoint"),
    needs("checkpoint_prepare_on_startup", "enable_sleep_mode"),
]
_PARALLELISM = [
    excludes("headless", "data_parallel_hybrid_lb"),
    excludes("data_parallel_hybrid_lb", _EXTERNAL),
    needs("data_parallel_hybrid_lb", "given(data_parallel_size_local) or nnodes > 1"),
    needs(_EXTERNAL, "data_parallel_size > 1"),
    needs("data_parallel_external_lb and nnodes == 1", "given(data_parallel_rank)"),
    needs(_EXTERNAL, "data_parallel_size_local in (None, 1)"),
    needs("enable_fault_tolerance", _EXTERNAL),
    needs("given(data_parallel_rank)", "data_parallel_rank < data_parallel_size"),
    needs("given(data_parallel_size_local)", "data_parallel_size_local <= data_parallel_size"),
    needs("nnodes > 1", "data_parallel_backend == 'mp' and distributed_executor_backend != 'ray'"),
    needs("nnodes > 1", "devices % nnodes == 0", code="layout-not-devices"),
    needs("nnodes > 1", "node_rank < nnodes"),
    DEVICES_AGREE,
    needs("enable_eplb", "enable_expert_parallel"),
    needs("enable_eplb", "tensor_parallel_size * prefill_context_parallel_size * data_parallel_size > 1"),
    needs("eplb_config.num_redundant_experts or enable_elastic_ep", "enable_eplb"),
    excludes("enable_elastic_ep", "pipeline_parallel_size > 1 or data_parallel_hybrid_lb"),
    needs("given(elastic_ep_max_dp_size) and enable_elastic_ep", "elastic_ep_max_dp_size >= data_parallel_size"),
    needs(
        "decode_context_parallel_size > 1 and prefill_context_parallel_size == 1",
        "tensor_parallel_size % decode_context_parallel_size == 0",
    ),
    needs(
        "decode_context_parallel_size > 1 and prefill_context_parallel_size > 1",
        "decode_context_parallel_size == prefill_context_parallel_size "
        "or decode_context_parallel_size == tensor_parallel_size * prefill_context_parallel_size",
    ),
    needs(
        "dbo_schedule == 'all-reduce-overlap'",
        "tensor_parallel_size > 1 and data_parallel_size == 1 and not enable_expert_parallel",
    ),
    needs("ray_workers_use_nsight", "distributed_executor_backend == 'ray'"),
    excludes("given(numa_bind_nodes) or given(numa_bind_cpus)", "numa_bind == False"),
    excludes("all2all_backend == 'moonep'", "quantization or enable_eplb or expert_placement_strategy != 'linear'"),
]
_ENGINE = [
    needs("given(max_num_batched_tokens) and chunks_prefill == False", "max_num_batched_tokens >= length"),
    needs("given(max_num_batched_tokens)", "max_num_batched_tokens >= max_num_seqs"),
    needs("given(max_num_active_seqs)", "max_num_active_seqs <= max_num_seqs"),
    needs("long_prefill_token_threshold", "long_prefill_token_threshold <= length"),
    needs("given(max_cpu_loras) and enable_lora", "max_cpu_loras >= max_loras"),
    needs("given(max_expert_lora_rank) and enable_lora", "max_expert_lora_rank <= max_lora_rank"),
    ignored("max_loras max_lora_rank max_cpu_loras lora_modules fully_sharded_loras lora_dtype", unless="enable_lora"),
    needs("return_sampling_mask", "logprobs_mode == 'processed_logprobs' and not logits_processors"),
    needs("offload_group_size > 0", "offload_num_in_group <= offload_group_size and offload_prefetch_step >= 1"),
    ignored("gpu_memory_utilization", when="kv_cache_memory_bytes"),
]

RULEBOOK = Rulebook(
    [*_SERVER, *_PARALLELISM, *_ENGINE, *section_rules.RULES, *model_rules.RULES],
    {
        "chunks_prefill": _switch("enable_chunked_prefill"),
        "caches_prefixes": _switch("enable_prefix_caching"),
        "extends_cache": _switch("enable_extensible_kv_cache"),
        "has_engram": lambda view: view.model.mentions("engram", "ple_layer"),
        "is_recurrent": lambda view: view.model.mentions("mamba", "ssm", "linear_", "hybrid", "llm_config"),
        "length": _length,
        "splits_context": _splits_context,
        "devices": _devices,
        "global_batch_size": _global_batch,
    },
)
