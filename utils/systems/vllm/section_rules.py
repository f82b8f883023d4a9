"""vLLM's rules about its nested configs: speculation, compilation, profiling, transfers and the like."""

from __future__ import annotations

from ...rules.vocabulary import among_choices, excludes, needs, refused, requires

_SPECULATES = "given(speculative_config)"
_TOKENS = "speculative_config.num_speculative_tokens"
_PROFILER = "profiler_config.profiler"
_PROTON = ("profiler_dir", "mode", "hook", "backend", "output_format", "graph_attribution")

SPECULATION = [
    excludes("spec_method", "given(speculative_config.method)"),
    excludes("spec_model", "given(speculative_config.model)"),
    excludes("given(spec_tokens)", f"given({_TOKENS})"),
    needs(
        f"{_SPECULATES} or spec_tokens",
        "speculative_config.method or speculative_config.model or spec_method or spec_model",
    ),
    needs(
        "speculative_config.method in ('ngram', 'ngram_gpu') or spec_method in ('ngram', 'ngram_gpu')",
        f"{_TOKENS} or spec_tokens",
    ),
    refused("given(speculative_config.tensor_parallel_size)", "write draft_tensor_parallel_size"),
    needs(
        "speculative_config.draft_tensor_parallel_size > 1 and speculative_config.method != 'ngram'",
        "speculative_config.draft_tensor_parallel_size == tensor_parallel_size",
    ),
    needs(
        "given(speculative_config.synthetic_acceptance_rates) or given(speculative_config.synthetic_acceptance_length)",
        "speculative_config.rejection_sample_method == 'synthetic'",
    ),
    needs(
        "speculative_config.rejection_sample_method == 'synthetic'",
        "speculative_config.synthetic_acceptance_rates or speculative_config.synthetic_acceptance_length",
    ),
    excludes("speculative_config.enable_adaptive_verification", "speculative_config.use_local_argmax_reduction"),
    needs(
        "speculative_config.rejection_sample_method == 'fly'",
        f"{_TOKENS} >= 2 and speculative_config.fly_window_size < {_TOKENS}",
    ),
    excludes(
        "speculative_config.enable_adaptive_verification",
        "enable_lora or pipeline_parallel_size > 1 or return_sampling_mask",
    ),
    excludes("speculative_config.parallel_drafting", "speculative_config.method in ('ngram', 'ngram_gpu')"),
    among_choices("speculative_config.method", users_add=True),
    needs("per_request_spec_decode_metrics != 'none'", f"{_SPECULATES} or spec_method or spec_model"),
]
COMPILATION = [
    excludes("attention_backend", "given(attention_config.backend)"),
    refused(
        "attention_backend == 'TORCH_SDPA' or attention_config.backend == 'TORCH_SDPA'", "it is for vision towers only"
    ),
    excludes("given(cudagraph_capture_sizes)", "given(compilation_config.cudagraph_capture_sizes)"),
    excludes("given(max_cudagraph_capture_size)", "given(compilation_config.max_cudagraph_capture_size)"),
    excludes("given(enable_flashinfer_autotune)", "given(kernel_config.enable_flashinfer_autotune)"),
    needs(
        "given(compilation_config.backend) and compilation_config.mode in (3, 'VLLM_COMPILE')",
        "compilation_config.backend in ('', 'eager', 'inductor')",
    ),
    requires(
        "compilation_config.encoder_cudagraph_max_token_budget > 0",
        code="out-of-bounds",
        when="given(compilation_config.encoder_cudagraph_max_token_budget)",
    ),
]
PROFILING = [
    needs(f"{_PROFILER} == 'torch'", "profiler_config.torch_profiler_dir"),
    needs(f"{_PROFILER} == 'proton'", "profiler_config.proton_profiler_dir"),
    needs(
        "profiler_config.torch_profiler_dir or profiler_config.capture_torch_profiler "
        "or given(profiler_config.activities)",
        f"{_PROFILER} == 'torch'",
    ),
    needs(
        " or ".join(
            [*(f"profiler_config.proton_{name}" for name in _PROTON), "profiler_config.proton_data == 'trace'"]
        ),
        f"{_PROFILER} == 'proton'",
    ),
]
ENGRAM = [
    needs("engram_config.dp_shared_memory or engram_config.use_thp", "engram_config.cpu_offload"),
    needs("engram_config.dp_shared_memory", "data_parallel_size > 1"),
    excludes("engram_config.use_thp", "engram_config.dp_shared_memory"),
    needs("engram_config.peer_group_size > 0", "engram_config.peer_group_store"),
    needs("engram_config.peer_group_store", "engram_config.peer_group_size > 0"),
    needs("engram_config.peer_group_thp_dir", "engram_config.peer_group_transport == 'rdma'"),
    excludes("engram_config.peer_group_size", "tensor_parallel_size > 1 or pipeline_parallel_size > 1"),
    excludes("engram_config.dp_shared_memory or engram_config.disk_offload", "enable_elastic_ep"),
]
OTHERS = [
    needs("kv_transfer_config.kv_role", "kv_transfer_config.kv_connector"),
    among_choices(
        "kv_transfer_config.kv_connector", unless="kv_transfer_config.kv_connector_module_path", users_add=True
    ),
    needs("use_replayssm and mamba_backend == 'flashinfer'", "replayssm_buffer_len <= 16"),
    needs("kv_transfer_config.kv_connector", "kv_transfer_config.kv_role"),
    needs("ec_transfer_config.ec_connector", "ec_transfer_config.ec_role"),
    needs(
        "structured_outputs_config.disable_any_whitespace",
        "structured_outputs_config.backend in ('xgrammar', 'guidance')",
    ),
    needs("structured_outputs_config.disable_additional_properties", "structured_outputs_config.backend == 'guidance'"),
    excludes("pooler_config.pooling_type", "pooler_config.seq_pooling_type or pooler_config.tok_pooling_type"),
    needs("given(pooler_config.logit_sigma)", "pooler_config.logit_sigma != 0", code="out-of-bounds"),
    needs("mamba_ssu_algorithm", "mamba_backend == 'flashinfer'"),
    needs("enable_mamba_cache_stochastic_rounding", "mamba_ssm_cache_dtype == 'float16'"),
    excludes("given(mamba_block_size)", "caches_prefixes == False"),
    excludes(
        "enable_return_routed_experts", "caches_prefixes == False or pipeline_parallel_size > 1 or splits_context"
    ),
]
RULES = [*SPECULATION, *COMPILATION, *PROFILING, *ENGRAM, *OTHERS]
