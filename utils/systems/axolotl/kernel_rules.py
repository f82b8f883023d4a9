"""Axolotl's rules about attention, losses and the plugins that bring kernels."""

from __future__ import annotations

from collections.abc import Iterator

from ...problems import Problem
from ...rules.checks import broken
from ...rules.rule import from_source
from ...rules.vocabulary import among_choices, custom, excludes, ignored, needs
from ..tables.view import View
from .rule_terms import CONFIG, VALIDATION

_CUT_CROSS_ENTROPY = "axolotl/integrations/cut_cross_entropy/args.py"
_LIGER = "axolotl/integrations/liger/args.py"
_KERNEL_ARGUMENTS = "axolotl/integrations/kernels/args.py"
OLD_ATTENTION = {
    "xformers_attention": "xformers",
    "sage_attention": "sage",
    "flex_attention": "flex_attention",
    "flash_attention": "flash_attention_2",
    "sdp_attention": "sdpa",
    "eager_attention": "eager",
}


def _one_attention(view: View) -> Iterator[Problem]:
    first, *others = [view.own(key) for key in OLD_ATTENTION if view[key]] or [view.own("flash_attention")]
    for other in others:
        yield broken(f"{other} is ignored with {first}", other, first)


_ATTENTION = [
    *from_source(
        f"{CONFIG}: validate_attn_implementation",
        {"unknown-attn-implementation": among_choices("attn_implementation", unless="'/' in attn_implementation")},
    ),
    *from_source(
        f"{CONFIG}: normalize_attn_implementation",
        {
            "attn-implementation-excludes-old-flags": excludes("attn_implementation", " or ".join(OLD_ATTENTION)),
            "second-attention-flag-ignored": custom(
                "setting-ignored",
                "At most one of the older attention flags is on.",
                _one_attention,
                " ".join(OLD_ATTENTION),
                level="warning",
            ),
            "gemma4-hybrid-needs-flash-attention-2": needs(
                "gemma4_hybrid_attn_impl and attn_implementation", "attn_implementation == 'flash_attention_2'"
            ),
        },
    ),
    *from_source(
        f"{VALIDATION}: check_scaling_softmax_requires_flex",
        {"scaling-softmax-needs-flex-attention": needs("scaling_softmax", "attention == 'flex_attention'")},
    ),
    *from_source(
        f"{VALIDATION}: check_batch_flattening_fa",
        {
            "batch-flattening-excludes-packing": excludes("batch_flattening == True", "sample_packing"),
            "batch-flattening-needs-varlen-attention": needs(
                "batch_flattening == True", "attention and attention not in ('sdpa', 'eager', 'fp8')"
            ),
        },
    ),
    *from_source(
        f"{VALIDATION}: check_better_transformers",
        {"flash-optimum-excludes-mixed-precision": excludes("flash_optimum", "fp16 or bf16")},
    ),
    *from_source(
        "axolotl/monkeypatch/attention/sdpa_varlen.py: sdpa_varlen_forward",
        {"sdpa-varlen-ignored": ignored("sdpa_varlen", unless="sample_packing")},
    ),
]
_LOSSES = [
    *from_source(
        f"{VALIDATION}: check_cross_entropy_conflicts",
        {
            "cut-cross-entropy-excludes-other-losses": excludes(
                "cut_cross_entropy", "chunked_cross_entropy or liger_cross_entropy or liger_fused_linear_cross_entropy"
            ),
            "chunked-cross-entropy-excludes-liger": excludes(
                "chunked_cross_entropy", "liger_cross_entropy or liger_fused_linear_cross_entropy"
            ),
            "one-liger-cross-entropy": excludes("liger_cross_entropy", "liger_fused_linear_cross_entropy"),
        },
    ),
    *from_source(
        f"{VALIDATION}: check_custom_loss_conflicts",
        {
            "dft-excludes-eaft": excludes("use_dft", "use_eaft"),
            "dft-and-eaft-conflicts": excludes(
                "use_dft or use_eaft",
                "rl or reward_model or process_reward_model or cut_cross_entropy or liger_fused_linear_cross_entropy "
                "or chunked_cross_entropy or context_size > 1",
                releases="axolotl 0.21..",
            ),
        },
    ),
    *from_source(
        f"{_CUT_CROSS_ENTROPY}: check_dtype_is_half",
        {
            "cut-cross-entropy-needs-half-precision": needs(
                "cce_plugin and given(cut_cross_entropy) and cut_cross_entropy",
                "(given(bf16) and bf16) or fp16",
                "the plugin sees no default",
            )
        },
    ),
    *from_source(
        f"{_CUT_CROSS_ENTROPY}: check_c_grad_chunk_size",
        {
            "c-grad-chunk-size-needs-fp32-accumulation": needs(
                "cce_plugin and cut_cross_entropy_c_grad_chunk_size", "cut_cross_entropy_accum_c_fp32"
            )
        },
    ),
    *from_source(
        f"{_LIGER}: check_deprecated_swiglu",
        {
            "liger-swiglu-excludes-glu-activation": excludes(
                "liger_plugin and given(liger_swiglu)", "given(liger_glu_activation)"
            )
        },
    ),
    *from_source(
        f"{_LIGER}: check_tiled_mlp_conflict",
        {
            "liger-glu-needs-original-tiled-mlp": needs(
                "liger_plugin and liger_glu_activation and tiled_mlp",
                "given(tiled_mlp_use_original_mlp) and tiled_mlp_use_original_mlp",
            )
        },
    ),
    *from_source(
        f"{_LIGER}: check_liger_rms_norm_tensor_parallel",
        {
            "liger-rms-norm-excludes-tensor-parallel": excludes(
                "liger_plugin and liger_rms_norm", "tensor_parallel_size > 1"
            )
        },
    ),
    *from_source(
        f"{_LIGER}: check_tensor_parallel_size_liger_fused_linear_cross_entropy",
        {
            "liger-fused-loss-excludes-tensor-parallel": excludes(
                "liger_plugin and liger_fused_linear_cross_entropy", "tensor_parallel_size > 1"
            )
        },
    ),
    *from_source(
        f"{_LIGER}: check_liger_use_token_scaling_flce",
        {
            "liger-token-scaling-needs-fused-loss": needs(
                "liger_plugin and liger_use_token_scaling", "liger_fused_linear_cross_entropy"
            )
        },
    ),
    *from_source(
        f"{_KERNEL_ARGUMENTS}: check_mutually_exclusive",
        {"scattermoe-excludes-sonicmoe": excludes("kernels_plugin and use_scattermoe", "use_sonicmoe")},
    ),
    *from_source(
        f"{_KERNEL_ARGUMENTS}: check_nvfp4_merge_aware",
        {
            "sonicmoe-excludes-quantized-experts": excludes("kernels_plugin and use_sonicmoe", "quantize_moe_experts"),
            "nvfp4-merge-aware-excludes-scattermoe": excludes("kernels_plugin and nvfp4_merge_aware", "use_scattermoe"),
        },
    ),
    *from_source(
        f"{_KERNEL_ARGUMENTS}: _canonicalize_expert_backend",
        {
            "scattermoe-matches-expert-backend": needs(
                "kernels_plugin and use_scattermoe and expert_backend", "expert_backend == 'scattermoe'"
            ),
            "sonicmoe-matches-expert-backend": needs(
                "kernels_plugin and use_sonicmoe and expert_backend", "expert_backend == 'sonicmoe'"
            ),
        },
    ),
]
RULES = [*_ATTENTION, *_LOSSES]
