"""vLLM's rules about speculative decoding."""

from __future__ import annotations

from ...rules.rule import from_source
from ...rules.vocabulary import among_choices, excludes, needs, refused

_SPECULATES = "given(speculative_config)"
_TOKENS = "speculative_config.num_speculative_tokens"
# With prefill_context_kv_only, vLLM switches adaptive verification off.
_ADAPTS = "speculative_config.enable_adaptive_verification and not speculative_config.prefill_context_kv_only"

RULES = [
    *from_source(
        "vllm/engine/arg_utils.py: EngineArgs.create_speculative_config",
        {
            "spec-method-set-twice": excludes("spec_method", "given(speculative_config.method)"),
            "spec-model-set-twice": excludes("spec_model", "given(speculative_config.model)"),
            "spec-tokens-set-twice": excludes("given(spec_tokens)", f"given({_TOKENS})"),
        },
    ),
    *from_source(
        "vllm/v1/worker/gpu/spec_decode/speculator_config.py: DraftModelSpeculatorConfig.default_model",
        {
            "speculation-needs-method-or-model": needs(
                f"{_SPECULATES} or spec_tokens",
                "speculative_config.method or speculative_config.model or spec_method or spec_model",
            )
        },
    ),
    *from_source(
        "vllm/config/speculative.py: SpeculativeConfig.__post_init__",
        {
            "adaptive-verification-excludes-local-argmax": excludes(
                # Without a method, vLLM takes one from the draft model, and that may be DSpark.
                f"{_ADAPTS} and speculative_method not in (None, 'dspark', 'suffix')",
                "speculative_config.use_local_argmax_reduction",
            ),
        },
    ),
    *from_source(
        "vllm/config/speculative.py: SpeculativeConfig._verify_args",
        {
            "ngram-needs-speculative-tokens": needs(
                "speculative_config.method in ('ngram', 'ngram_gpu') or spec_method in ('ngram', 'ngram_gpu')",
                f"{_TOKENS} or spec_tokens",
            ),
            "speculative-tensor-parallel-is-renamed": refused(
                "given(speculative_config.tensor_parallel_size)", "write draft_tensor_parallel_size"
            ),
            "acceptance-rates-need-synthetic-sampling": needs(
                "given(speculative_config.synthetic_acceptance_rates) "
                "or given(speculative_config.synthetic_acceptance_length)",
                "speculative_config.rejection_sample_method == 'synthetic'",
            ),
            "fly-window-below-speculative-tokens": needs(
                "speculative_config.rejection_sample_method == 'fly'",
                f"{_TOKENS} >= 2 and speculative_config.fly_window_size < {_TOKENS}",
            ),
            "parallel-drafting-excludes-ngram": excludes(
                "speculative_config.parallel_drafting", "speculative_config.method in ('ngram', 'ngram_gpu')"
            ),
        },
    ),
    *from_source(
        "vllm/config/speculative.py: SpeculativeConfig._verify_and_get_draft_tp",
        {
            "draft-tensor-parallel-matches-target": needs(
                "speculative_config.draft_tensor_parallel_size > 1 "
                "and speculative_method not in ('ngram', 'ngram_gpu', 'suffix')",
                "speculative_config.draft_tensor_parallel_size == tensor_parallel_size",
            )
        },
    ),
    *from_source(
        "vllm/config/speculative.py: SpeculativeConfig._resolve_synthetic_acceptance_rates",
        {
            "synthetic-sampling-needs-acceptance-rates": needs(
                "speculative_config.rejection_sample_method == 'synthetic'",
                "speculative_config.synthetic_acceptance_rates or speculative_config.synthetic_acceptance_length",
            )
        },
    ),
    *from_source(
        "vllm/config/vllm.py: VllmConfig._validate_adaptive_verification",
        {
            "adaptive-verification-excludes-lora-and-pp": excludes(
                _ADAPTS,
                "enable_lora or pipeline_parallel_size > 1 or return_sampling_mask",
            )
        },
    ),
    *from_source(
        "vllm/config/speculative.py: SpeculativeConfig._validate_method",
        {"speculative-method-is-known": among_choices("speculative_config.method", users_add=True)},
    ),
    *from_source(
        "vllm/config/vllm.py: VllmConfig.__post_init__",
        {
            "spec-decode-metrics-need-speculation": needs(
                "per_request_spec_decode_metrics != 'none'", f"{_SPECULATES} or spec_method or spec_model"
            )
        },
    ),
]
