"""Axolotl's rules about batches, schedules, optimizers and removed keys."""

from __future__ import annotations

from ...rules.rule import Rule, from_source
from ...rules.vocabulary import among_choices, excludes, ignored, needs, refused, requires
from ..tables.common_rules import large_rate
from .rule_terms import CONFIG, VALIDATION

# The first keys are refused when they are on, and the others whatever their value.
_REMOVED_WHEN_ON = ("max_packed_sequence_len", "rope_scaling", "s2_attention", "flash_attn_rms_norm")
_REMOVED_WHEN_GIVEN = ("dpo_use_logits_to_keep", "dpo_generate_during_eval", "dpo_norm_loss", "rpo_alpha")


def _removed(key: str, condition: str) -> Rule:
    return refused(
        condition,
        "Axolotl no longer supports it",
        name=f"{key.replace('_', '-')}-removed",
        source=f"axolotl/utils/schemas/deprecated.py: DeprecatedParameters.validate_{key}",
    )


_SCHEDULE = [
    *from_source(
        f"{VALIDATION}: check_gas_bsz",
        {"batch-size-excludes-accumulation": excludes("given(gradient_accumulation_steps)", "batch_size")},
    ),
    *from_source(
        f"{VALIDATION}: check_batch_size_fields",
        {
            "batch-size-needs-micro-batch-size": needs("batch_size", "given(micro_batch_size)"),
            "needs-two-batch-sizes": requires(
                "given(micro_batch_size) and (given(gradient_accumulation_steps) or batch_size)",
                releases="axolotl ..0.18",
            ),
        },
    ),
    *from_source(
        f"{VALIDATION}: check_warmup", {"warmup-steps-exclude-warmup-ratio": excludes("warmup_steps", "warmup_ratio")}
    ),
    *from_source(
        f"{VALIDATION}: check_saves",
        {
            "save-steps-need-steps-strategy": needs("save_steps and save_strategy", "save_strategy == 'steps'"),
            "saves-per-epoch-exclude-save-steps": excludes("saves_per_epoch", "save_steps"),
        },
    ),
    *from_source(
        f"{CONFIG}: check_save_strategy_best_requires_metric",
        {"save-best-needs-metric": needs("save_strategy == 'best'", "metric_for_best_model")},
    ),
    *from_source(
        f"{VALIDATION}: check_evals",
        {
            "eval-steps-need-steps-strategy": needs(
                "(eval_steps or evals_per_epoch) and eval_strategy", "eval_strategy == 'steps'"
            ),
            "evals-per-epoch-exclude-eval-steps": excludes("evals_per_epoch", "eval_steps"),
            "evaluation-needs-validation-data": excludes(
                "given(val_set_size) and val_set_size == 0",
                "eval_strategy != 'no' and (eval_steps or eval_strategy) and not test_datasets",
            ),
            "bench-eval-needs-eval-steps": needs("do_bench_eval", "evals_per_epoch or eval_steps"),
        },
    ),
    *from_source(
        f"{VALIDATION}: check_early_stopping",
        {
            "early-stopping-needs-aligned-steps": needs(
                "early_stopping_patience", "save_steps and eval_steps and save_steps % eval_steps == 0"
            )
        },
    ),
    *from_source(
        f"{VALIDATION}: check_neftune", {"one-neftune-alpha": excludes("noisy_embedding_alpha", "neftune_noise_alpha")}
    ),
    *from_source(
        f"{VALIDATION}: check_lr_groups", {"lr-groups-exclude-loraplus": excludes("lr_groups", "loraplus_lr_ratio")}
    ),
    *(_removed(key, key) for key in _REMOVED_WHEN_ON),
    *(_removed(key, f"given({key})") for key in _REMOVED_WHEN_GIVEN),
    *from_source(
        "axolotl/utils/schemas/model.py: ModelOutputConfig.validate_save_safetensors",
        {"saves-only-safetensors": refused("save_safetensors == False", "transformers 5 saves nothing else")},
    ),
    *from_source(
        f"{CONFIG}: migrate_gc_steps",
        {"gc-steps-ignored": ignored("gc_steps", when="given(torch_empty_cache_steps) or given(gc_collect_steps)")},
    ),
    *from_source(
        f"{CONFIG}: default_dataset_num_proc",
        {"dataset-processes-ignored": ignored("dataset_processes", when="given(dataset_num_proc)")},
    ),
    *from_source(
        "runcard: a learning rate of 1 or more is usually a mistyped exponent",
        {"large-learning-rate": large_rate("learning_rate")},
    ),
    *from_source(
        "axolotl/core/builders/base.py: TrainerBuilderBase._configure_optimizer",
        {"unknown-optimizer": among_choices("optimizer", users_add=True)},
    ),
    *from_source(
        "axolotl/core/builders/base.py: TrainerBuilderBase._configure_scheduler",
        {"unknown-lr-scheduler": among_choices("lr_scheduler", users_add=True)},
    ),
    *from_source(
        f"{CONFIG}: AxolotlInputConfig",
        {
            "unknown-chat-template": among_choices(
                "chat_template", unless="'tokenizer_default_fallback_' in chat_template"
            )
        },
    ),
]
_OPTIMIZERS = [
    *from_source(
        f"{VALIDATION}: check_muon_deepspeed_fsdp, check_polora, check_qgalore and check_flashoptim_deepspeed_fsdp",
        {
            "optimizer-excludes-deepspeed": excludes(
                "optimizer in ('muon', 'muon_8bit', 'polora', 'q_galore_adamw8bit') or 'flash_' in optimizer",
                "deepspeed",
            )
        },
    ),
    *from_source(
        f"{VALIDATION}: check_polora",
        {
            "polora-needs-lora": needs("optimizer == 'polora'", "adapter in ('lora', 'qlora')"),
            "polora-conflicts": excludes(
                "optimizer == 'polora'",
                "tensor_parallel_size > 1 or lora_modules_to_save or unfrozen_parameters or peft_use_dora "
                "or lisa_step_interval or peft_trainable_token_indices or reward_model or process_reward_model "
                "or loraplus_lr_ratio or lr_groups or embedding_lr or embedding_lr_scale",
            ),
        },
    ),
    *from_source(
        f"{VALIDATION}: check_qgalore",
        {"q-galore-excludes-adapter": excludes("optimizer == 'q_galore_adamw8bit'", "adapter")},
    ),
    *from_source(
        f"{VALIDATION}: check_fsdp2_w_8bit_optimizer",
        {
            "bnb-8-bit-adamw-excludes-fsdp2": excludes(
                "optimizer in ('adamw_8bit', 'adamw_bnb_8bit')", "fsdp_config and fsdp_2"
            )
        },
    ),
    *from_source(
        f"{VALIDATION}: check_tensor_parallel_optimizer",
        {
            "bnb-8-bit-adamw-excludes-tensor-parallel": excludes(
                "optimizer in ('paged_adamw_8bit', 'adamw_8bit', 'adamw_bnb_8bit')",
                "tensor_parallel_size > 1",
                releases="axolotl 0.20..",
            )
        },
    ),
    *from_source(
        "axolotl/integrations/expert_parallel/args.py: validate_expert_parallel_topology",
        {
            "low-bit-adamw-excludes-expert-parallel": excludes(
                "optimizer in ('adamw_torch_4bit', 'ao_adamw_4bit', 'ao_adamw_fp8')",
                "expert_parallel_size > 1",
                releases="axolotl 0.21..",
            )
        },
    ),
]
RULES = [*_SCHEDULE, *_OPTIMIZERS]
