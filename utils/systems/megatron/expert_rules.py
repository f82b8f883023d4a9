"""Megatron's rules about mixtures of experts: their layout, their router and their kernels."""

from __future__ import annotations

from ...rules.checks import at_most, divides
from ...rules.vocabulary import by, excludes, ignored, needs, refused, requires
from .derived import PIPELINE, TENSOR

_EXPERT = "expert_model_parallel_size"
_BALANCING = "moe_router_load_balancing_type"
_DISPATCHER, _BACKEND = "moe_token_dispatcher_type", "moe_flex_dispatcher_backend"
_OVERLAP = "overlap_moe_expert_parallel_comm"
_MOK = "moe_megakernel_backend == 'mok'"
_SHARED = "moe_shared_expert_intermediate_size"

LAYOUT = [
    requires("num_experts >= 0", code="out-of-bounds", when="given(num_experts)"),
    needs(f"{_EXPERT} > 1 and not use_checkpoint_args", "num_experts", code="no-experts"),
    by("experts-not-divided", "Expert parallelism divides the experts.", divides, f"{_EXPERT} num_experts"),
    by(
        "too-many-active",
        "A token visits no more experts than there are.",
        at_most,
        "moe_router_topk num_experts",
        "given(moe_router_topk)",
    ),
    by(
        "mlp-not-divided",
        "The experts' tensor parallelism divides their width.",
        divides,
        "expert_tensor moe_ffn_hidden_size",
        "num_experts",
    ),
    needs(
        "given(moe_ffn_hidden_size) and not given(moe_layer_freq) and not use_checkpoint_args",
        "num_experts",
        code="no-experts",
    ),
    needs(
        "moe_latent_size or moe_shortcut_connection or moe_num_hash_layers > 0",
        "num_experts or use_checkpoint_args",
        code="no-experts",
    ),
    needs("num_experts and not disable_bias_linear and not use_checkpoint_args", "expert_tensor == 1"),
    needs(
        f"num_experts and {TENSOR} > 1 and given(train_iters)",
        "sequence_parallel",
        "its expert layer refuses to train otherwise",
    ),
    ignored(
        f"moe_router_topk moe_grouped_gemm moe_aux_loss_coeff {_SHARED}", unless="num_experts or use_checkpoint_args"
    ),
    needs(f"{_SHARED} and num_experts and not use_checkpoint_args", "disable_bias_linear"),
    needs("moe_use_norm_before_up_proj", "moe_latent_size"),
    needs("moe_use_upcycling", "given(save)"),
]
ROUTER = [
    needs(
        f"moe_router_topk == 1 and moe_router_score_function == 'softmax' and 'sinkhorn' not in {_BALANCING}",
        "moe_router_pre_softmax",
    ),
    needs("moe_router_enable_expert_bias", "moe_router_score_function != 'softmax'"),
    needs(f"len({_BALANCING}) > 1", f"len(moe_aux_loss_coeff) == len({_BALANCING})"),
    excludes(f"'quantile_balancing' in {_BALANCING}", f"len({_BALANCING}) > 1 or moe_aux_loss_coeff != [0.0]"),
    needs(f"'quantile_balancing' in {_BALANCING}", "num_experts and moe_router_topk < num_experts"),
    excludes("moe_expert_capacity_factor >= 0", f"'sinkhorn' in {_BALANCING} or 'quantile_balancing' in {_BALANCING}"),
    needs("moe_pad_expert_input_to_capacity", "given(moe_expert_capacity_factor) and moe_expert_capacity_factor >= 0"),
    excludes("moe_router_group_topk", "moe_router_topk_limited_devices"),
    needs(
        "moe_router_group_topk",
        "moe_router_num_groups and num_experts and num_experts % moe_router_num_groups == 0 "
        "and moe_router_group_topk <= moe_router_num_groups",
    ),
    needs(
        "moe_router_padding_for_quantization or moe_router_padding_for_fp8",
        f"(fp8_format or fp4_format) and {_DISPATCHER} != 'allgather'",
    ),
    excludes("moe_num_hash_layers > 0", f"moe_shortcut_connection or {_OVERLAP}"),
    needs(f"moe_num_hash_layers > 0 and {PIPELINE} > 1 and not hybrid", "pipeline_model_parallel_layout"),
]
KERNELS = [
    needs(f"moe_enable_deepep or {_BACKEND} == 'ncclep'", f"{_DISPATCHER} == 'flex'"),
    needs("moe_enable_deepep", f"{_BACKEND} == 'deepep'"),
    excludes(f"moe_pad_expert_input_to_capacity and {_DISPATCHER} == 'flex'", f"{_BACKEND} in ('deepep', 'deepepv2')"),
    excludes("fake_process_group", f"{_DISPATCHER} == 'flex'"),
    needs(
        "moe_dispatch_fwd_dtype not in ('bf16', None) or moe_combine_bwd_dtype not in ('bf16', None)",
        f"{_BACKEND} == 'ncclep' and use_transformer_engine_op_fuser and moe_grouped_gemm",
    ),
    needs("given(moe_expert_rank_capacity_factor)", f"{_BACKEND} in ('hybridep', 'ncclep')"),
    needs(f"given(moe_expert_rank_capacity_factor) and {_BACKEND} == 'hybridep'", "groups_tensors"),
    needs("moe_paged_stash", "given(moe_expert_rank_capacity_factor) and groups_tensors and not offloads"),
    needs("moe_single_grouped_weight or moe_single_grouped_bias", "moe_grouped_gemm"),
    needs(
        "moe_single_grouped_weight or moe_single_grouped_bias",
        "groups_tensors and not use_megatron_fsdp",
        releases="megatron 0.21..",
    ),
    needs("moe_use_grouped_tensor", "moe_grouped_gemm"),
    excludes("moe_single_grouped_bias", "disable_bias_linear"),
    needs(f"moe_shared_expert_overlap and {_SHARED}", f"{_DISPATCHER} != 'allgather'"),
    excludes("packing and num_experts", f"{_DISPATCHER} == 'allgather'"),
    needs("moe_shortcut_post_norm or moe_shortcut_parallel", "moe_shortcut_connection"),
    excludes(
        "moe_shortcut_connection",
        "fsdp or recomputation == 'full' or moe_shared_expert_overlap or graphs not in ('none', 'local')",
    ),
    needs(
        "moe_virtual_expert_load_balance",
        f"{_BACKEND} == 'hybridep' and {_DISPATCHER} == 'flex' and bf16 and moe_grouped_gemm and {_EXPERT} > 1",
    ),
    refused("moe_megakernel_backend not in (None, 'mok')", "the only one is mok", "invalid-value"),
    needs("given(moe_megakernel_backend_config)", "moe_megakernel_backend"),
    needs(_MOK, f"moe_grouped_gemm and disable_bias_linear and swiglu and {_SHARED} and {TENSOR} == 1 and not fsdp"),
]
OVERLAP = [
    needs(_OVERLAP, f"{_EXPERT} > 1 and {_DISPATCHER} != 'allgather' and (bf16 or fp16)"),
    needs(f"{_OVERLAP} and {PIPELINE} > 1", "virtual_stages > 1"),
    excludes(_OVERLAP, "moe_shared_expert_overlap or 'moe' in recompute_modules or moe_layer_recompute"),
    excludes(f"{_OVERLAP} and recomputation != 'full'", "recompute_method or given(recompute_num_layers)"),
    needs(
        f"{_OVERLAP} and recomputation == 'full'", "attention_dropout == 0 and hidden_dropout == 0 and graphs == 'none'"
    ),
    needs("delay_wgrad_compute or ep_overlap_early_attn_memory_release", _OVERLAP),
    excludes("overlap_dispatch_backward_with_experts_wgrad", f"{_OVERLAP} or delay_wgrad_compute"),
]
RULES = [*LAYOUT, *ROUTER, *KERNELS, *OVERLAP]
