"""Megatron's rules about how experts are run: dispatchers, grouped kernels and overlapped communication."""

from __future__ import annotations

from ...rules.rule import from_source
from ...rules.vocabulary import excludes, needs, refused
from .derived import GROUPED_GEMM, PIPELINE, TENSOR
from .rule_sources import ARGS_AND_CONFIG, TRANSFORMER_CONFIG, VALIDATE_ARGS

_EXPERT = "expert_model_parallel_size"
_DISPATCHER, _BACKEND = "moe_token_dispatcher_type", "moe_flex_dispatcher_backend"
_OVERLAP = "overlap_moe_expert_parallel_comm"
_MOK = "moe_megakernel_backend == 'mok'"
_SHARED = "moe_shared_expert_intermediate_size"

KERNELS = [
    *from_source(
        TRANSFORMER_CONFIG,
        {
            "dispatcher-backend-needs-flex": needs(
                f"moe_enable_deepep or {_BACKEND} == 'ncclep'", f"{_DISPATCHER} == 'flex'"
            ),
            "enable-deepep-excludes-other-backends": needs("moe_enable_deepep", f"{_BACKEND} == 'deepep'"),
            "deepep-excludes-pad-to-capacity": excludes(
                f"moe_pad_expert_input_to_capacity and {_DISPATCHER} == 'flex'", f"{_BACKEND} in ('deepep', 'deepepv2')"
            ),
            "dispatch-dtype-requirements": needs(
                "moe_dispatch_fwd_dtype not in ('bf16', None) or moe_combine_bwd_dtype not in ('bf16', None)",
                f"{_BACKEND} == 'ncclep' and use_transformer_engine_op_fuser and {GROUPED_GEMM}",
            ),
            "rank-capacity-needs-hybridep-or-ncclep": needs(
                "given(moe_expert_rank_capacity_factor)", f"{_BACKEND} in ('hybridep', 'ncclep')"
            ),
            "hybridep-rank-capacity-needs-grouped-tensor": needs(
                f"given(moe_expert_rank_capacity_factor) and {_BACKEND} == 'hybridep'", "groups_tensors"
            ),
            "paged-stash-requirements": needs(
                "moe_paged_stash",
                "given(moe_expert_rank_capacity_factor) and groups_tensors and cpu_offloading_num_layers <= 0",
            ),
            "single-grouped-weight-needs-grouped-gemm": needs(
                "moe_single_grouped_weight or moe_single_grouped_bias", GROUPED_GEMM
            ),
            "grouped-tensor-needs-grouped-gemm": needs("moe_use_grouped_tensor", GROUPED_GEMM),
            "single-grouped-bias-needs-bias": excludes("moe_single_grouped_bias", "disable_bias_linear"),
            "shared-expert-overlap-excludes-allgather": needs(
                f"moe_shared_expert_overlap and {_SHARED}", f"{_DISPATCHER} != 'allgather'"
            ),
            "packing-excludes-allgather-dispatcher": excludes(
                "packing and num_experts", f"{_DISPATCHER} == 'allgather'"
            ),
            "shortcut-options-need-shortcut": needs(
                "moe_shortcut_post_norm or moe_shortcut_parallel", "moe_shortcut_connection"
            ),
            "virtual-expert-balance-requirements": needs(
                "moe_virtual_expert_load_balance",
                f"{_BACKEND} == 'hybridep' and {_DISPATCHER} == 'flex' and bf16 and {GROUPED_GEMM} and {_EXPERT} > 1",
            ),
            "megakernel-backend-is-known": refused(
                "moe_megakernel_backend not in (None, 'mok')", "the only one is mok", "invalid-value"
            ),
            "megakernel-config-needs-backend": needs("given(moe_megakernel_backend_config)", "moe_megakernel_backend"),
        },
    ),
    *from_source(
        VALIDATE_ARGS, {"fake-process-group-excludes-flex": excludes("fake_process_group", f"{_DISPATCHER} == 'flex'")}
    ),
    *from_source(
        ARGS_AND_CONFIG,
        {
            "single-grouped-weight-requirements": needs(
                "moe_single_grouped_weight or moe_single_grouped_bias",
                "groups_tensors and not use_megatron_fsdp",
                releases="megatron 0.21..",
            ),
            "moe-shortcut-conflicts": excludes(
                "moe_shortcut_connection",
                "fsdp or recomputation == 'full' or moe_shared_expert_overlap or graphs not in ('none', 'local')",
            ),
            "mok-requirements": needs(
                _MOK,
                f"{GROUPED_GEMM} and disable_bias_linear and swiglu and {_SHARED} and {TENSOR} == 1 and not fsdp",
            ),
        },
    ),
]
OVERLAP = [
    *from_source(
        TRANSFORMER_CONFIG,
        {
            "ep-overlap-requirements": needs(
                _OVERLAP, f"{_EXPERT} > 1 and {_DISPATCHER} != 'allgather' and (bf16 or fp16)"
            ),
            "ep-overlap-needs-virtual-stages": needs(f"{_OVERLAP} and {PIPELINE} > 1", "virtual_stages > 1"),
            "ep-overlap-conflicts": excludes(
                _OVERLAP, "moe_shared_expert_overlap or 'moe' in recompute_modules or moe_layer_recompute"
            ),
            "ep-overlap-excludes-recompute-method": excludes(
                f"{_OVERLAP} and recomputation != 'full'", "recompute_method or given(recompute_num_layers)"
            ),
            "ep-overlap-full-recompute-requirements": needs(
                f"{_OVERLAP} and recomputation == 'full'",
                "attention_dropout == 0 and hidden_dropout == 0 and graphs == 'none'",
            ),
            "ep-overlap-options-need-ep-overlap": needs(
                "delay_wgrad_compute or ep_overlap_early_attn_memory_release", _OVERLAP
            ),
            "dispatch-backward-overlap-conflicts": excludes(
                "overlap_dispatch_backward_with_experts_wgrad", f"{_OVERLAP} or delay_wgrad_compute"
            ),
        },
    ),
]
RULES = [*KERNELS, *OVERLAP]
