"""Megatron's rules about mixtures of experts: their layout and their router."""

from __future__ import annotations

from ...rules.checks import at_most, divides
from ...rules.rule import from_source
from ...rules.vocabulary import by, excludes, ignored, needs, requires
from .derived import PIPELINE, TENSOR
from .rule_sources import ARGS_AND_CONFIG, TRANSFORMER_CONFIG, VALIDATE_ARGS

_EXPERT = "expert_model_parallel_size"
_BALANCING = "moe_router_load_balancing_type"
_DISPATCHER, _BACKEND = "moe_token_dispatcher_type", "moe_flex_dispatcher_backend"
_OVERLAP = "overlap_moe_expert_parallel_comm"
_SHARED = "moe_shared_expert_intermediate_size"

LAYOUT = [
    *from_source(
        TRANSFORMER_CONFIG,
        {
            "num-experts-is-not-negative": requires(
                "num_experts >= 0", code="out-of-bounds", when="given(num_experts)"
            ),
            "moe-ffn-hidden-size-needs-experts": needs(
                "given(moe_ffn_hidden_size) and not given(moe_layer_freq) and not use_checkpoint_args",
                "num_experts",
                code="no-experts",
            ),
            "expert-bias-excludes-expert-tensor-parallel": needs(
                "num_experts and not disable_bias_linear and not use_checkpoint_args", "expert_tensor == 1"
            ),
        },
    ),
    *from_source(
        VALIDATE_ARGS,
        {
            "expert-parallel-needs-experts": needs(
                f"{_EXPERT} > 1 and not use_checkpoint_args", "num_experts", code="no-experts"
            ),
            "expert-parallel-divides-experts": by(
                "experts-not-divided",
                "The expert-parallel size divides the number of experts.",
                divides,
                f"{_EXPERT} num_experts",
            ),
            "norm-before-up-proj-needs-latent-size": needs("moe_use_norm_before_up_proj", "moe_latent_size"),
            "upcycling-needs-save": needs("moe_use_upcycling", "given(save)"),
        },
    ),
    *from_source(
        "megatron/core/transformer/moe/moe_utils.py: topk_routing_with_score_function",
        {
            "router-topk-fits-experts": by(
                "too-many-active",
                "A token visits no more experts than there are.",
                at_most,
                "moe_router_topk num_experts",
                "given(moe_router_topk)",
            )
        },
    ),
    *from_source(
        "megatron/core/tensor_parallel/layers.py: RowParallelLinear.__init__",
        {
            "expert-tensor-parallel-divides-ffn": by(
                "mlp-not-divided",
                "The experts' tensor-parallel size divides their feed-forward width.",
                divides,
                "expert_tensor moe_ffn_hidden_size",
                "num_experts",
            )
        },
    ),
    *from_source(
        ARGS_AND_CONFIG,
        {
            "moe-layer-options-need-experts": needs(
                "moe_latent_size or moe_shortcut_connection or moe_num_hash_layers > 0",
                "num_experts or use_checkpoint_args",
                code="no-experts",
            )
        },
    ),
    *from_source(
        "megatron/core/transformer/moe/moe_layer.py: MoELayer.forward",
        {
            "tensor-parallel-moe-needs-sequence-parallel": needs(
                f"num_experts and {TENSOR} > 1 and given(train_iters)",
                "sequence_parallel",
                "its expert layer refuses to train otherwise",
            )
        },
    ),
    *from_source(
        "megatron/core/models/gpt/gpt_layer_specs.py: get_mlp_module_spec_for_backend",
        {
            "moe-options-ignored-without-experts": ignored(
                f"moe_router_topk moe_grouped_gemm moe_aux_loss_coeff {_SHARED}",
                unless="num_experts or use_checkpoint_args",
            )
        },
    ),
    *from_source(
        "megatron/core/transformer/moe/shared_experts.py: SharedExpertMLP.__init__",
        {
            "shared-experts-need-no-bias": needs(
                f"{_SHARED} and num_experts and not use_checkpoint_args", "disable_bias_linear"
            )
        },
    ),
]
ROUTER = [
    *from_source(
        TRANSFORMER_CONFIG,
        {
            "top-1-softmax-needs-pre-softmax": needs(
                f"moe_router_topk == 1 and moe_router_score_function == 'softmax' and 'sinkhorn' not in {_BALANCING}",
                "moe_router_pre_softmax",
            ),
            "router-expert-bias-excludes-softmax": needs(
                "moe_router_enable_expert_bias", "moe_router_score_function != 'softmax'"
            ),
            "aux-loss-coeff-for-each-balancing-type": needs(
                f"len({_BALANCING}) > 1", f"len(moe_aux_loss_coeff) == len({_BALANCING})"
            ),
            "quantile-balancing-excludes-aux-loss": excludes(
                f"'quantile_balancing' in {_BALANCING}", f"len({_BALANCING}) > 1 or moe_aux_loss_coeff != [0.0]"
            ),
            "quantile-balancing-needs-spare-experts": needs(
                f"'quantile_balancing' in {_BALANCING}", "num_experts and moe_router_topk < num_experts"
            ),
            "capacity-factor-limits-balancing-type": excludes(
                "moe_expert_capacity_factor >= 0", f"'sinkhorn' in {_BALANCING} or 'quantile_balancing' in {_BALANCING}"
            ),
            "pad-to-capacity-needs-capacity-factor": needs(
                "moe_pad_expert_input_to_capacity",
                "given(moe_expert_capacity_factor) and moe_expert_capacity_factor >= 0",
            ),
            "group-topk-needs-router-groups": needs(
                "moe_router_group_topk",
                "moe_router_num_groups and num_experts and num_experts % moe_router_num_groups == 0 "
                "and moe_router_group_topk <= moe_router_num_groups",
            ),
            "router-padding-requirements": needs(
                "moe_router_padding_for_quantization or moe_router_padding_for_fp8",
                f"(fp8_format or fp4_format) and {_DISPATCHER} != 'allgather'",
            ),
            "hash-layers-exclude-shortcut-and-overlap": excludes(
                "moe_num_hash_layers > 0", f"moe_shortcut_connection or {_OVERLAP}"
            ),
            "hash-layers-need-pipeline-layout": needs(
                f"moe_num_hash_layers > 0 and {PIPELINE} > 1 and not hybrid", "pipeline_model_parallel_layout"
            ),
        },
    ),
]
RULES = [*LAYOUT, *ROUTER]
