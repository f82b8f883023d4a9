"""Axolotl's rules about preference training and reinforcement learning."""

from __future__ import annotations

from ...rules.rule import from_source
from ...rules.vocabulary import excludes, ignored, needs
from .rule_terms import VALIDATION

RULES = [
    *from_source(
        f"{VALIDATION}: check_sample_packing_w_rl", {"rl-excludes-sample-packing": excludes("sample_packing", "rl")}
    ),
    *from_source(
        f"{VALIDATION}: check_kto_config",
        {
            "kto-excludes-eval-packing": excludes("rl == 'kto'", "eval_sample_packing"),
            "kto-needs-unused-columns": needs("rl == 'kto'", "remove_unused_columns == False"),
        },
    ),
    *from_source(
        f"{VALIDATION}: check_simpo_warmup", {"simpo-excludes-warmup-ratio": excludes("rl == 'simpo'", "warmup_ratio")}
    ),
    *from_source(
        f"{VALIDATION}: check_dpo",
        {
            "dpo-loss-needs-dpo": needs("given(dpo_loss_type) or given(dpo_loss_weights)", "rl == 'dpo'"),
            "dpo-loss-weights-match-types": needs(
                "given(dpo_loss_weights)", "given(dpo_loss_type) and len(dpo_loss_type) == len(dpo_loss_weights)"
            ),
        },
    ),
    *from_source(
        f"{VALIDATION}: check_gdpo",
        {
            "gdpo-excludes-sum-then-normalize": excludes(
                "rl == 'gdpo'",
                "trl.multi_objective_aggregation == 'sum_then_normalize' and given(trl.multi_objective_aggregation)",
            )
        },
    ),
    *from_source(
        f"{VALIDATION}: check_grpo_liger_context_parallel",
        {
            "grpo-liger-excludes-context-parallel": excludes(
                "rl == 'grpo' and trl.use_liger_loss", "context_parallel_size > 1"
            )
        },
    ),
    *from_source(
        f"{VALIDATION}: check_grpo_batch_size_divisibility",
        {
            "grpo-needs-two-generations": needs("rl == 'grpo'", "trl.num_generations >= 2", code="out-of-bounds"),
            "generations-divide-generation-batch": needs(
                "rl == 'grpo'", "trl.generation_batch_size % trl.num_generations == 0", code="batch-not-divided"
            ),
            "generations-divide-global-batch": needs(
                "rl == 'grpo' and not trl.generation_batch_size "
                "and micro_batch_size * accumulation % trl.num_generations != 0",
                "micro_batch_size * accumulation * devices % trl.num_generations == 0",
                code="batch-not-divided",
            ),
            "generations-fit-device-batch": needs(
                "rl == 'grpo' and not trl.generation_batch_size "
                "and micro_batch_size * accumulation < trl.num_generations and devices > 1",
                "micro_batch_size * accumulation >= trl.num_generations",
                code="batch-not-divided",
            ),
        },
    ),
    *from_source(
        f"{VALIDATION}: check_rl_config_gradient_checkpointing",
        {
            "rl-qlora-excludes-reentrant": excludes(
                "rl and adapter == 'qlora' and gradient_checkpointing",
                "gradient_checkpointing_kwargs.use_reentrant and devices > 1",
            )
        },
    ),
    *from_source(
        f"{VALIDATION}: check_vllm_colocate_compat",
        {
            "vllm-colocate-conflicts": excludes(
                "trl.use_vllm and trl.vllm_mode == 'colocate'",
                "context_size > 1 or trl.vllm_lora_sync or ((trl.async_prefetch or trl.use_data_producer) and adapter)",
            )
        },
    ),
    *from_source(
        f"{VALIDATION}: check_ebft_config_required", {"ebft-needs-its-section": needs("rl == 'ebft'", "ebft")}
    ),
    *from_source(
        f"{VALIDATION}: check_ebft_torch_compile",
        {
            "compiled-ebft-excludes-checkpointing": excludes(
                "rl == 'ebft' and ebft.mode == 'strided' and torch_compile == True", "gradient_checkpointing"
            )
        },
    ),
    *from_source(
        f"{VALIDATION}: check_ebft_activation_offloading",
        {
            "offloaded-ebft-excludes-flex-attention": excludes(
                "rl == 'ebft' and ebft.mode == 'strided' and activation_offloading == True",
                "attention == 'flex_attention'",
            )
        },
    ),
    *from_source(
        "axolotl/core/builders/rl.py: HFRLTrainerBuilder._build_training_arguments",
        {
            "rl-keys-ignored": ignored(
                "rl_beta dpo_beta orpo_alpha simpo_gamma cpo_alpha kto_desirable_weight kto_undesirable_weight",
                unless="rl",
            )
        },
    ),
]
