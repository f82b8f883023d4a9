"""Megatron's rules about fused kernels and its newer kinds of layer."""

from __future__ import annotations

from ...rules.rule import Rule, from_source
from ...rules.vocabulary import excludes, needs, requires
from .activation_rules import names_modules
from .derived import CONTEXT, PIPELINE, TENSOR
from .rule_sources import MLA_CONFIG, TRANSFORMER_CONFIG, VALIDATE_ARGS

_VARIANT = "experimental_attention_variant"
_DELTA_NET = f"{_VARIANT} in ('gated_delta_net', 'gdn', 'gdn2')"
_INFERS = "transformer_impl == 'inference_optimized'"
_CLAMP = "activation_func_tanh_clamp_scale"


def _positive(key: str) -> Rule:
    return requires(f"{key} > 0", code="out-of-bounds", when=f"given({key})")


KERNELS = [
    *from_source(
        VALIDATE_ARGS,
        {
            "local-attention-needs-local-spec": needs("attention_backend == 'local'", "'local' in spec"),
            "delay-wgrad-needs-transformer-engine": needs(
                "delay_wgrad_compute", "transformer_impl == 'transformer_engine'"
            ),
        },
    ),
    *from_source(
        TRANSFORMER_CONFIG,
        {
            "rmsnorm-kernels-need-rmsnorm": needs(
                "fused_residual_rmsnorm or rmsnorm_impl == 'liger'", "normalization == 'RMSNorm'"
            ),
            "liger-rmsnorm-conflicts": excludes(
                "rmsnorm_impl == 'liger'",
                f"fused_residual_rmsnorm or {_VARIANT} or transformer_impl != 'transformer_engine'",
            ),
            "te-activation-excludes-swiglu-fusion": needs("use_te_activation_func and swiglu", "no_bias_swiglu_fusion"),
            "activation-excludes-gelu-fusion": needs(
                "(use_te_activation_func or squared_relu) and not swiglu", "no_bias_gelu_fusion or disable_bias_linear"
            ),
            "glu-offset-excludes-swiglu-fusion": needs("glu_linear_offset and swiglu", "no_bias_swiglu_fusion"),
            "glu-offset-excludes-gelu-fusion": needs(
                "glu_linear_offset and not is_gated", "no_bias_gelu_fusion or disable_bias_linear"
            ),
            "linear-tanh-clamp-requirements": needs(f"given({_CLAMP}_linear)", f"given({_CLAMP}) and is_gated"),
            "tanh-clamp-conflicts": excludes(
                f"given({_CLAMP})", "use_te_activation_func or quick_geglu or given(activation_func_clamp_value)"
            ),
            "tanh-clamp-excludes-gelu-fusion": needs(
                f"given({_CLAMP}) and not swiglu", "no_bias_gelu_fusion or disable_bias_linear"
            ),
            "swiglu-clamp-requirements": needs(
                "given(activation_func_clamp_value) and swiglu",
                "num_experts and activation_func_clamp_value > 0",
                releases="megatron 0.21..",
            ),
            "mtp-loss-normalizing-needs-per-token-loss": needs(
                "mtp_normalize_loss_by_main_tokens", "calculate_per_token_loss"
            ),
            "attn-logit-softcapping-is-positive": _positive("attn_logit_softcapping"),
            "mtp-kd-logit-temperature-is-positive": _positive("mtp_kd_logit_temperature"),
            "gdp-g-clamp-value-is-positive": _positive("gdp_g_clamp_value"),
            "tanh-clamp-scale-is-positive": _positive(_CLAMP),
            "linear-tanh-clamp-scale-is-positive": _positive(f"{_CLAMP}_linear"),
            "inference-optimized-requirements": needs(
                f"{_INFERS} and not use_checkpoint_args",
                "normalization == 'RMSNorm' and disable_bias_linear and not add_qkv_bias and not apply_layernorm_1p",
            ),
            "inference-optimized-moe-requirements": needs(
                f"{_INFERS} and num_experts", "moe_router_dtype == 'fp32' and not moe_expert_capacity_factor"
            ),
            "inference-kernels-need-inference-optimized": needs(
                "inference_fuse_tp_communication or inference_disable_triton_nvls_kernels "
                "or inference_moe_nvfp4_recipe or moe_training_matches_inference",
                _INFERS,
            ),
            "fuse-tp-communication-conflicts": excludes(
                "inference_fuse_tp_communication",
                "num_experts or (batch_invariant_mode and since_0_21) or enable_mhc_connections",
            ),
            "invariant-options-need-batch-invariant": needs(
                "moe_ep_invariant_combine or given(batch_invariant_peer_tp_size) or moe_training_matches_inference",
                "batch_invariant_mode",
            ),
            "batch-invariant-needs-flash-attention": needs("batch_invariant_mode", "attention_backend == 'flash'"),
            "batch-invariant-needs-bf16": needs("batch_invariant_mode and since_0_19", "bf16"),
            "batch-invariant-limits-flash-attention": needs(
                "batch_invariant_mode",
                "flash_attention_version in (3, 4) and attention_dropout == 0",
                releases="megatron 0.21..",
            ),
        },
    ),
    *from_source(
        MLA_CONFIG,
        {
            "mla-rope-needs-no-rope-fusion": needs(
                f"multi_latent_attention and positions == 'rope' and rope_type == 'rope' "
                f"and {_VARIANT} != 'dsv4_hybrid'",
                "no_rope_fusion",
            ),
            "cache-mla-latents-needs-no-rope-fusion": needs(
                "cache_mla_latents and multi_latent_attention and positions == 'rope'", "no_rope_fusion"
            ),
        },
    ),
]
LAYERS = [
    *from_source(
        TRANSFORMER_CONFIG,
        {
            "gated-delta-net-needs-attention-freq": needs(
                f"{_VARIANT} in ('gated_delta_net', 'gdn')", "given(linear_attention_freq)"
            ),
            "gated-delta-net-heads-divide": needs(
                _DELTA_NET,
                f"linear_num_value_heads % linear_num_key_heads == 0 "
                f"and linear_num_key_heads % ({TENSOR} * {CONTEXT}) == 0",
            ),
            "dsa-context-parallel-needs-allgather": needs(
                f"{_VARIANT} == 'dsa' and {CONTEXT} > 1", "'allgather' in cp_comm_type or 'all_gather' in cp_comm_type"
            ),
            "gtp-remat-modules-are-known": names_modules("gtp_remat_opt_in_modules", "moe_latent_proj"),
            "gdn-fusions-need-gated-delta-net": needs(
                "gdn_pre_gated_delta_rule_fusion or gdn_gated_output_norm_fusion", _DELTA_NET
            ),
            "dsa-needs-no-rope-fusion": needs(f"{_VARIANT} == 'dsa'", "no_rope_fusion or positions != 'rope'"),
            "dsa-needs-no-bias": needs(f"{_VARIANT} == 'dsa'", "disable_bias_linear", releases="megatron 0.20.."),
            "dsa-warmup-options-need-simplified-indexer": needs(
                "dsa_fwd_use_dense_attn or dsa_reset_indexer_on_load", "dsa_indexer_mode == 'simplified'"
            ),
            "simplified-indexer-requirements": needs(
                "dsa_indexer_mode == 'simplified' and not hybrid", f"{_VARIANT} == 'dsa' and kv_heads == 1"
            ),
            "dsv4-hybrid-requirements": needs(
                f"{_VARIANT} == 'dsv4_hybrid' and not hybrid",
                f"multi_latent_attention and csa_compress_ratios and {TENSOR} == 1",
            ),
            "pipelined-mhc-excludes-ep-overlap": excludes(
                f"enable_mhc_connections and {PIPELINE} > 1", "overlap_moe_expert_parallel_comm"
            ),
            "mhc-options-need-mhc": needs(
                "use_fused_mhc or mhc_recompute_attn_cuda_graph_split", "enable_mhc_connections"
            ),
            "mhc-fused-backend-needs-fused-mhc": needs("mhc_fused_backend not in ('auto', None)", "use_fused_mhc"),
            "mhc-excludes-other-residuals": excludes(
                "enable_mhc_connections", "fp32_residual_connection or wide_residual"
            ),
            "mhc-graph-split-requirements": needs(
                "mhc_recompute_attn_cuda_graph_split", "graphs == 'transformer_engine' and 'mhc' in recompute_modules"
            ),
            "wide-residual-conflicts": excludes(
                "wide_residual",
                f"{PIPELINE} > 1 or overlap_moe_expert_parallel_comm or graphs not in ('none', 'local')",
            ),
        },
    ),
    *from_source(
        "megatron/core/ssm/gdn_kernel_backend.py: check_deterministic_gdn_backend",
        {
            "deterministic-mode-excludes-fla": excludes(
                f"deterministic_mode and {_DELTA_NET}", "gdn_kernel_backend == 'fla'", releases="megatron 0.21.."
            )
        },
    ),
]
RULES = [*KERNELS, *LAYERS]
