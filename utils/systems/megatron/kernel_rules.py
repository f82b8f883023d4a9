"""Megatron's rules about recomputation, offloading, CUDA graphs, fused kernels and its newer kinds of layer."""

from __future__ import annotations

from collections.abc import Iterator

from ...problems import Problem, did_you_mean, printable
from ...rules.checks import broken
from ...rules.conditions import Condition
from ...rules.rule import Rule
from ...rules.vocabulary import custom, excludes, ignored, needs, refused, requires
from ..tables.view import View
from .derived import CONTEXT, PIPELINE, TENSOR

_SELECTIVE = "recomputation == 'selective'"
_FINE = "fine_grained_activation_offloading"
_VARIANT = "experimental_attention_variant"
_DELTA_NET = f"{_VARIANT} in ('gated_delta_net', 'gdn', 'gdn2')"
_INFERS = "transformer_impl == 'inference_optimized'"
_CLAMP = "activation_func_tanh_clamp_scale"
_RECOMPUTED = (
    "core_attn moe_act layernorm mla_up_proj mlp moe shared_experts gdn gdn_norm_out gdp_in_proj gdp_qkv mhc "
    "shortcut_pre_mlp_layernorm residual_stream dsa_simple_routing dsa_indexer_k dsa_selected_scores"
)
_OFFLOADED = (
    "core_attn attn_proj expert_fc1 fused_group_mlp moe_act attn_norm mlp_norm qkv_linear gdp_qkv shortcut_post_norm"
)
_GRAPHED = "attn mlp moe moe_router moe_preprocess mamba full full_iteration full_iteration_inference"


def _names_modules(key: str, modules: str, when: str = "True") -> Rule:
    def check(view: View) -> Iterator[Problem]:
        given = view.own(key)
        for name in given.value if given.value and Condition(when, view).holds else ():
            if name not in modules.split():
                yield broken(f'"{printable(name)}" is no module{did_you_mean(name, modules.split())}', given)

    return custom("invalid-value", f"`{key}` names modules that Megatron has.", check, key)


def _positive(keys: str) -> Iterator[Rule]:
    return (requires(f"{key} > 0", code="out-of-bounds", when=f"given({key})") for key in keys.split())


RECOMPUTATION = [
    refused("checkpoint_activations", "write --recompute-granularity full"),
    needs("recomputation == 'full'", "recompute_method and given(recompute_num_layers) and not moe_layer_recompute"),
    excludes(_SELECTIVE, "recompute_method or given(recompute_num_layers)"),
    ignored("recompute_method recompute_num_layers", unless="recomputation"),
    ignored("recompute_modules", unless=f"{_SELECTIVE} or moe_layer_recompute"),
    needs("distribute_saved_activations", f"{TENSOR} > 1 and recomputation == 'full' and not sequence_parallel"),
    _names_modules("recompute_modules", _RECOMPUTED, when=_SELECTIVE),
    needs(f"'moe_act' in recompute_modules and {_SELECTIVE}", "moe_grouped_gemm"),
    needs(f"'mla_up_proj' in recompute_modules and {_SELECTIVE}", "multi_latent_attention"),
    needs(f"'mhc' in recompute_modules and {_SELECTIVE}", "enable_mhc_connections"),
    excludes(
        f"'shared_experts' in recompute_modules and {_SELECTIVE}",
        "moe_shared_expert_overlap and moe_shared_expert_intermediate_size",
    ),
    excludes(
        f"('moe_act' in recompute_modules or 'layernorm' in recompute_modules) and {_SELECTIVE}",
        "fp8_format and fp8_recipe == 'delayed'",
    ),
    needs("'residual_stream' in recompute_modules", f"{_SELECTIVE} and wide_residual"),
    needs("given(residual_stream_recompute_num_layers)", "'residual_stream' in recompute_modules"),
    needs("'shortcut_pre_mlp_layernorm' in recompute_modules", "moe_shortcut_connection"),
]
OFFLOADING = [
    excludes("offloads", f"{PIPELINE} > 1 or recomputation or {_FINE} or graphs in ('local', 'transformer_engine')"),
    needs("cpu_offloading_num_layers > 0", "cpu_offloading_num_layers < layers"),
    needs(_FINE, "offload_modules and transformer_impl == 'transformer_engine'"),
    ignored("offload_modules", unless=_FINE),
    _names_modules("offload_modules", _OFFLOADED, when=_FINE),
    needs(f"'attn_proj' in offload_modules and {_FINE}", "'core_attn' in offload_modules"),
    needs("fine_grained_offloading_buffer_size_gib", _FINE),
    needs(_FINE, "activation_offload_fraction >= 0 and activation_offload_fraction <= 1"),
]
GRAPHS = [
    excludes("enable_cuda_graph", "external_cuda_graph"),
    needs("enable_cuda_graph or external_cuda_graph", "cuda_graph_impl == 'none'"),
    excludes("given(cuda_graph_scope)", "cuda_graph_modules"),
    _names_modules("cuda_graph_modules", _GRAPHED),
    _names_modules("cuda_graph_scope", _GRAPHED),
    excludes(
        "graphs == 'full_iteration'",
        "graph_modules and 'full' not in graph_modules and 'full_iteration' not in graph_modules",
    ),
    needs("graphs == 'full_iteration'", "no_check_for_nan_in_loss_and_grad", releases="megatron ..0.18"),
    needs("inference_cuda_graph_scope in ('layer', 'block')", "graphs == 'local'"),
    excludes("inference_cuda_graph_scope == 'none'", "graphs == 'local'"),
    excludes(
        "recomputation == 'full' and 'full_iteration' not in graph_modules", "graphs in ('local', 'transformer_engine')"
    ),
    needs(
        "('moe' in graph_modules or 'moe_router' in graph_modules) and graphs != 'none'",
        "num_experts or use_checkpoint_args",
    ),
    needs("'moe_preprocess' in graph_modules and graphs == 'transformer_engine'", "'moe_router' in graph_modules"),
    needs(
        f"{_SELECTIVE} and not recompute_modules and graphs != 'none' and (not graph_modules "
        "or 'attn' in graph_modules)",
        "attention_dropout == 0",
    ),
    needs("inference_dynamic_batching_num_cuda_graphs == 0", "graphs != 'local'"),
]
KERNELS = [
    needs("attention_backend == 'local'", "'local' in spec"),
    needs("fused_residual_rmsnorm or rmsnorm_impl == 'liger'", "normalization == 'RMSNorm'"),
    excludes(
        "rmsnorm_impl == 'liger'", f"fused_residual_rmsnorm or {_VARIANT} or transformer_impl != 'transformer_engine'"
    ),
    needs("use_te_activation_func and swiglu", "no_bias_swiglu_fusion"),
    needs("(use_te_activation_func or squared_relu) and not swiglu", "no_bias_gelu_fusion or disable_bias_linear"),
    needs("glu_linear_offset and swiglu", "no_bias_swiglu_fusion"),
    needs("glu_linear_offset and not is_gated", "no_bias_gelu_fusion or disable_bias_linear"),
    needs(f"given({_CLAMP}_linear)", f"given({_CLAMP}) and is_gated"),
    excludes(f"given({_CLAMP})", "use_te_activation_func or quick_geglu or given(activation_func_clamp_value)"),
    needs(f"given({_CLAMP}) and not swiglu", "no_bias_gelu_fusion or disable_bias_linear"),
    needs(
        "given(activation_func_clamp_value) and swiglu",
        "num_experts and activation_func_clamp_value > 0",
        releases="megatron 0.21..",
    ),
    needs("activation_func_fp8_input_store", "swiglu"),
    excludes("fused_single_qkv_rope", "attention_output_gate"),
    needs(
        f"multi_latent_attention and positions == 'rope' and rope_type == 'rope' and {_VARIANT} != 'dsv4_hybrid'",
        "no_rope_fusion",
    ),
    needs("cache_mla_latents and multi_latent_attention and positions == 'rope'", "no_rope_fusion"),
    needs("delay_wgrad_compute", "transformer_impl == 'transformer_engine'"),
    needs("mtp_normalize_loss_by_main_tokens", "calculate_per_token_loss"),
    *_positive(f"attn_logit_softcapping mtp_kd_logit_temperature gdp_g_clamp_value {_CLAMP} {_CLAMP}_linear"),
    needs(
        f"{_INFERS} and not use_checkpoint_args",
        "normalization == 'RMSNorm' and disable_bias_linear and not add_qkv_bias and not apply_layernorm_1p",
    ),
    needs(f"{_INFERS} and num_experts", "moe_router_dtype == 'fp32' and not moe_expert_capacity_factor"),
    needs(
        "inference_fuse_tp_communication or inference_disable_triton_nvls_kernels or inference_moe_nvfp4_recipe "
        "or moe_training_matches_inference",
        _INFERS,
    ),
    excludes("inference_fuse_tp_communication", "num_experts or batch_invariant_mode or enable_mhc_connections"),
    needs(
        "moe_ep_invariant_combine or given(batch_invariant_peer_tp_size) or moe_training_matches_inference",
        "batch_invariant_mode",
    ),
    needs("batch_invariant_mode", "bf16 and attention_backend == 'flash'"),
    needs(
        "batch_invariant_mode",
        "flash_attention_version in (3, 4) and attention_dropout == 0",
        releases="megatron 0.21..",
    ),
]
LAYERS = [
    needs(f"{_VARIANT} in ('gated_delta_net', 'gdn')", "given(linear_attention_freq)"),
    needs(
        _DELTA_NET,
        f"linear_num_value_heads % linear_num_key_heads == 0 and linear_num_key_heads % ({TENSOR} * {CONTEXT}) == 0",
    ),
    excludes(f"deterministic_mode and {_DELTA_NET}", "gdn_kernel_backend == 'fla'", releases="megatron 0.21.."),
    needs(f"{_VARIANT} == 'dsa' and {CONTEXT} > 1", "'allgather' in cp_comm_type or 'all_gather' in cp_comm_type"),
    _names_modules("gtp_remat_opt_in_modules", "moe_latent_proj"),
    needs("gdn_pre_gated_delta_rule_fusion or gdn_gated_output_norm_fusion", _DELTA_NET),
    needs(f"{_VARIANT} == 'dsa'", "no_rope_fusion or positions != 'rope'"),
    needs(f"{_VARIANT} == 'dsa'", "disable_bias_linear", releases="megatron 0.20.."),
    needs("dsa_fwd_use_dense_attn or dsa_reset_indexer_on_load", "dsa_indexer_mode == 'simplified'"),
    needs("dsa_indexer_mode == 'simplified' and not hybrid", f"{_VARIANT} == 'dsa' and kv_heads == 1"),
    needs(
        f"{_VARIANT} == 'dsv4_hybrid' and not hybrid",
        f"multi_latent_attention and csa_compress_ratios and {TENSOR} == 1",
    ),
    excludes(f"enable_mhc_connections and {PIPELINE} > 1", "overlap_moe_expert_parallel_comm"),
    needs("use_fused_mhc or mhc_recompute_attn_cuda_graph_split", "enable_mhc_connections"),
    needs("mhc_fused_backend not in ('auto', None)", "use_fused_mhc"),
    excludes("enable_mhc_connections", "fp32_residual_connection or wide_residual"),
    needs("mhc_recompute_attn_cuda_graph_split", "graphs == 'transformer_engine' and 'mhc' in recompute_modules"),
    excludes("wide_residual", f"{PIPELINE} > 1 or overlap_moe_expert_parallel_comm or graphs not in ('none', 'local')"),
]
RULES = [*RECOMPUTATION, *OFFLOADING, *GRAPHS, *KERNELS, *LAYERS]
