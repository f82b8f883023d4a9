"""vLLM's rules about its nested configs: compilation, profiling, transfers and the like."""

from __future__ import annotations

from ...rules.rule import from_source
from ...rules.vocabulary import among_choices, excludes, needs, refused, requires

_PROFILER = "profiler_config.profiler"
_PROTON = ("profiler_dir", "mode", "hook", "backend", "output_format", "graph_attribution")

COMPILATION = [
    *from_source(
        "vllm/engine/arg_utils.py: EngineArgs.create_engine_config",
        {
            "attention-backend-set-twice": excludes("attention_backend", "given(attention_config.backend)"),
            "cudagraph-capture-sizes-set-twice": excludes(
                "cudagraph_capture_sizes", "given(compilation_config.cudagraph_capture_sizes)"
            ),
            "max-cudagraph-capture-size-set-twice": excludes(
                "given(max_cudagraph_capture_size)", "given(compilation_config.max_cudagraph_capture_size)"
            ),
            "flashinfer-autotune-set-twice": excludes(
                "tunes_flashinfer in (True, False)", "given(kernel_config.enable_flashinfer_autotune)"
            ),
        },
    ),
    *from_source(
        "vllm/config/attention.py: AttentionConfig.__post_init__",
        {
            "torch-sdpa-is-for-vision-only": refused(
                "attention_backend == 'TORCH_SDPA' or attention_config.backend == 'TORCH_SDPA'",
                "it is for vision towers only",
            )
        },
    ),
    *from_source(
        "vllm/config/compilation.py: CompilationConfig.__post_init__",
        {
            "vllm-compile-needs-eager-or-inductor": needs(
                "given(compilation_config.backend) and compilation_config.mode in (3, 'VLLM_COMPILE')",
                "compilation_config.backend in ('', 'eager', 'inductor')",
            ),
            "encoder-cudagraph-budget-positive": requires(
                "compilation_config.encoder_cudagraph_max_token_budget > 0",
                code="out-of-bounds",
                when="given(compilation_config.encoder_cudagraph_max_token_budget)",
            ),
        },
    ),
]
PROFILING = [
    *from_source(
        "vllm/config/profiler.py: ProfilerConfig._validate_profiler_config",
        {
            "torch-profiler-needs-dir": needs(f"{_PROFILER} == 'torch'", "profiler_config.torch_profiler_dir"),
            "proton-profiler-needs-dir": needs(f"{_PROFILER} == 'proton'", "profiler_config.proton_profiler_dir"),
            "torch-keys-need-torch-profiler": needs(
                "profiler_config.torch_profiler_dir or profiler_config.capture_torch_profiler "
                "or given(profiler_config.torch_profiler_activities)",
                f"{_PROFILER} == 'torch'",
            ),
            "proton-keys-need-proton-profiler": needs(
                " or ".join(
                    [*(f"profiler_config.proton_{name}" for name in _PROTON), "profiler_config.proton_data == 'trace'"]
                ),
                f"{_PROFILER} == 'proton'",
            ),
        },
    ),
]
ENGRAM = [
    *from_source(
        "vllm/config/engram.py: EngramConfig._validate_shared_memory",
        {
            "engram-host-memory-needs-cpu-offload": needs(
                "engram_config.dp_shared_memory or engram_config.use_thp", "engram_config.cpu_offload"
            ),
            "engram-thp-excludes-shared-memory": excludes("engram_config.use_thp", "engram_config.dp_shared_memory"),
            "engram-peer-group-needs-store": needs(
                "engram_config.peer_group_size > 0", "engram_config.peer_group_store"
            ),
            "engram-peer-store-needs-group-size": needs(
                "engram_config.peer_group_store", "engram_config.peer_group_size > 0"
            ),
            "engram-peer-thp-dir-needs-rdma": needs(
                "engram_config.peer_group_thp_dir", "engram_config.peer_group_transport == 'rdma'"
            ),
        },
    ),
    *from_source(
        "vllm/config/engram.py: EngramConfig.verify_parallel_config",
        {
            "engram-shared-memory-needs-data-parallel": needs(
                "engram_config.dp_shared_memory", "data_parallel_size > 1"
            ),
            "engram-peer-group-excludes-tp-and-pp": excludes(
                "engram_config.peer_group_size", "tensor_parallel_size > 1 or pipeline_parallel_size > 1"
            ),
            "engram-storage-excludes-elastic-ep": excludes(
                "engram_config.dp_shared_memory or engram_config.disk_offload", "enable_elastic_ep"
            ),
        },
    ),
]
OTHERS = [
    *from_source(
        "vllm/distributed/kv_transfer/kv_connector/factory.py: KVConnectorFactory.get_connector_class",
        {
            "kv-role-needs-kv-connector": needs("kv_transfer_config.kv_role", "kv_transfer_config.kv_connector"),
            "kv-connector-is-known": among_choices(
                "kv_transfer_config.kv_connector", unless="kv_transfer_config.kv_connector_module_path", users_add=True
            ),
        },
    ),
    *from_source(
        "vllm/config/vllm.py: VllmConfig.validate_mamba_cached_kernel",
        {
            "flashinfer-replayssm-buffer-at-most-16": needs(
                "use_replayssm and mamba_backend == 'flashinfer'", "replayssm_buffer_len <= 16"
            )
        },
    ),
    *from_source(
        "vllm/config/kv_transfer.py: KVTransferConfig.__post_init__",
        {"kv-connector-needs-kv-role": needs("kv_transfer_config.kv_connector", "kv_transfer_config.kv_role")},
    ),
    *from_source(
        "vllm/config/ec_transfer.py: ECTransferConfig.__post_init__",
        {"ec-connector-needs-ec-role": needs("ec_transfer_config.ec_connector", "ec_transfer_config.ec_role")},
    ),
    *from_source(
        "vllm/config/structured_outputs.py: StructuredOutputsConfig._validate_structured_output_config",
        {
            "no-whitespace-needs-xgrammar-or-guidance": needs(
                "structured_outputs_config.disable_any_whitespace",
                "structured_outputs_config.backend in ('xgrammar', 'guidance')",
            ),
            "no-additional-properties-needs-guidance": needs(
                "structured_outputs_config.disable_additional_properties",
                "structured_outputs_config.backend == 'guidance'",
            ),
        },
    ),
    *from_source(
        "vllm/config/pooler.py: PoolerConfig.__post_init__",
        {
            "pooling-type-set-twice": excludes(
                "pooler_config.pooling_type", "pooler_config.seq_pooling_type or pooler_config.tok_pooling_type"
            ),
            "logit-sigma-not-zero": needs(
                "given(pooler_config.logit_sigma)", "pooler_config.logit_sigma != 0", code="out-of-bounds"
            ),
        },
    ),
    *from_source(
        "vllm/config/mamba.py: MambaConfig.validate_ssu_algorithm",
        {"ssu-algorithm-needs-flashinfer": needs("mamba_ssu_algorithm", "mamba_backend == 'flashinfer'")},
    ),
    *from_source(
        "vllm/config/vllm.py: VllmConfig.__post_init__",
        {
            "stochastic-rounding-needs-float16-cache": needs(
                "enable_mamba_cache_stochastic_rounding", "mamba_ssm_cache_dtype == 'float16'"
            )
        },
    ),
    *from_source(
        "vllm/config/vllm.py: VllmConfig.validate_mamba_block_size",
        {"mamba-block-size-needs-prefix-caching": excludes("given(mamba_block_size)", "caches_prefixes == False")},
    ),
    *from_source(
        "vllm/config/vllm.py: VllmConfig._verify_aux_output_compatibility",
        {
            "routed-experts-need-caching-and-no-pp-or-cp": excludes(
                "enable_return_routed_experts",
                "caches_prefixes == False or pipeline_parallel_size > 1 or splits_context",
            )
        },
    ),
]
RULES = [*COMPILATION, *PROFILING, *ENGRAM, *OTHERS]
