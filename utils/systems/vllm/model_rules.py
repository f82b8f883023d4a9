"""vLLM's rules that read the model's config.json."""

from __future__ import annotations

from collections.abc import Iterator

from ...problems import Problem
from ...rules.checks import HeadSplit, at_most, broken
from ...rules.rule import from_source
from ...rules.vocabulary import by, custom, excludes, needs, refused
from ..tables.view import View

_SPLITS = "tensor_parallel_size > 1"
_ITS_OWN = "not hf_overrides"  # Those may change any key of the config.json.
_DECODES_APART = "decode_context_parallel_size > 1 and prefill_context_parallel_size == 1 and not the_model.latent_rank"


def _heads(view: View) -> HeadSplit:
    heads, kv_heads = view.value("the_model.heads"), view.value("the_model.kv_heads")
    return HeadSplit(heads, kv_heads, view.own("tensor_parallel_size"), repeats_kv=True)


def _overrides_shape(view: View) -> bool:
    """Return whether `hf_overrides` may give the model other heads than its config.json has."""
    overrides = view["hf_overrides"]
    return bool(overrides) and "head" in str(overrides)


def _heads_divide(view: View) -> Iterator[Problem]:
    if view["tensor_parallel_size"] > 1 and not _overrides_shape(view):
        yield from _heads(view).of_heads()


def _kv_heads_divide(view: View) -> Iterator[Problem]:
    if view["tensor_parallel_size"] > 1 and not view["the_model.latent_rank"] and not _overrides_shape(view):
        yield from _heads(view).of_kv_heads()


def _groups_stay_whole(view: View) -> Iterator[Problem]:
    tensor = view.own("tensor_parallel_size")
    if tensor.value > 1 and view["the_model.quantization"] and not view["enable_expert_parallel"]:
        from ..quantization_rules import split_groups

        yield from split_groups(view.model.model, dict.fromkeys(("tensor", "heads", "experts"), tensor))


def _same_method(view: View) -> Iterator[Problem]:
    """A kernel's name, such as awq_marlin, stands for its method."""
    asked, stored = view.own("quantization"), view.value("the_model.quantization")
    other_names = {"moe_wna16": ("awq", "gptq"), "marlin": ("awq", "gptq"), "inc": ("auto-round",)}
    if not asked.value or not isinstance(stored.value, str):
        return
    if stored.value not in asked.value and stored.value not in other_names.get(asked.value, ()):
        yield broken(f"{asked} is not {stored}", asked)


RULES = [
    *from_source(
        "vllm/config/model.py: ModelConfig.verify_with_parallel_config",
        {
            "tensor-parallel-divides-heads": custom(
                "heads-not-divided", "Tensor parallelism divides the heads.", _heads_divide, "tensor_parallel_size"
            ),
            "decode-context-needs-repeated-kv-heads": needs(
                _DECODES_APART, "tensor_parallel_size >= the_model.kv_heads * decode_context_parallel_size"
            ),
        },
    ),
    *from_source(
        "vllm/model_executor/layers/linear.py: QKVParallelLinear.__init__",
        {
            "tensor-parallel-fits-kv-heads": custom(
                "kv-heads-not-divided",
                "Tensor parallelism divides the KV heads, or is a multiple of them.",
                _kv_heads_divide,
                "tensor_parallel_size",
            )
        },
    ),
    *from_source(
        "vllm/distributed/utils.py: verify_group_size_divides_partition",
        {
            "tensor-parallel-keeps-quantization-groups": custom(
                "quantization-group-split",
                "Tensor parallelism splits no quantisation group.",
                _groups_stay_whole,
                "tensor_parallel_size",
            )
        },
    ),
    *from_source(
        "vllm/distributed/utils.py: get_pp_indices",
        {
            "pipeline-stages-within-layers": by(
                "too-many-stages",
                "Each pipeline stage has a layer.",
                at_most,
                "pipeline_parallel_size the_model.layers",
                "pipeline_parallel_size > 1",
                level="warning",  # vLLM gives such stages no layer, and does not refuse them.
            )
        },
    ),
    *from_source(
        "vllm/config/model.py: _get_and_verify_max_len",
        {
            "max-model-len-within-model": needs(
                f"length and {_ITS_OWN} and not allows_long_length",
                "length <= the_model.length and length <= the_model.positions",
                "unless VLLM_ALLOW_LONG_MAX_MODEL_LEN=1",
                "sequence-too-long",
            )
        },
    ),
    *from_source(
        "vllm/config/scheduler.py: SchedulerConfig.verify_max_model_len",
        {
            "batched-tokens-cover-model-length": needs(
                "given(max_num_batched_tokens) and chunks_prefill == False and not length",
                "max_num_batched_tokens >= the_model.length",
            )
        },
    ),
    *from_source(
        "vllm/config/model.py: ModelConfig._verify_with_expert_parallelism",
        {
            "expert-keys-need-moe-model": needs(
                f"(enable_expert_parallel or enable_return_routed_experts) and {_ITS_OWN}",
                "the_model.experts",
                code="no-experts",
            )
        },
    ),
    *from_source(
        "vllm/config/model.py: _check_valid_dtype",
        {
            "float16-excludes-unstable-models": excludes(
                "dtype in ('half', 'float16')", "the_model.family in ('gemma2', 'gemma3', 'gemma3_text', 'glm4')"
            )
        },
    ),
    *from_source(
        "vllm/config/vllm.py: VllmConfig._get_quantization_config",
        {
            "float32-excludes-quantization": excludes(
                "dtype in ('float', 'float32')", "quantization not in (None, 'torchao', 'compressed-tensors')"
            )
        },
    ),
    *from_source(
        "vllm/config/vllm.py: VllmConfig.validate_mamba_cached_kernel",
        {
            "replayssm-needs-recurrent-model": refused(
                f"use_replayssm and {_ITS_OWN} and not is_recurrent", "the model has no recurrent layers"
            )
        },
    ),
    *from_source(
        "vllm/config/engram.py: EngramConfig.verify_model_config",
        {
            "engram-config-needs-engram-model": refused(
                f"given(engram_config) and {_ITS_OWN} and not has_engram", "the model has no n-gram embeddings"
            )
        },
    ),
    *from_source(
        "vllm/model_executor/model_loader/weight_utils.py: get_quant_config",
        {
            "quantization-needs-quantized-weights": needs(
                f"quantization in ('awq', 'awq_marlin', 'gptq', 'gptq_marlin', 'moe_wna16') and {_ITS_OWN}",
                "the_model.quantization",
                "this method only loads weights that are quantised already",
            )
        },
    ),
    *from_source(
        "vllm/config/model.py: ModelConfig._verify_quantization",
        {
            "quantization-matches-checkpoint": custom(
                "settings-conflict", "`quantization` is the model's own method.", _same_method, "quantization"
            )
        },
    ),
]
