"""Axolotl's rules about data, schedules, attention and losses."""

from __future__ import annotations

from collections.abc import Iterator

from ...problems import Problem
from ...rules.checks import broken
from ...rules.vocabulary import among_choices, custom, excludes, for_each, ignored, needs, refused, requires
from ..tables.common_rules import large_rate, within_learned_positions, within_trained_length
from ..tables.view import View

OLD_ATTENTION = {
    "xformers_attention": "xformers",
    "sage_attention": "sage",
    "flex_attention": "flex_attention",
    "flash_attention": "flash_attention_2",
    "sdp_attention": "sdpa",
    "eager_attention": "eager",
}
_STREAMS = "streaming or pretraining_dataset"
_LOSSES = ["cut_cross_entropy", "chunked_cross_entropy", "liger_cross_entropy", "liger_fused_linear_cross_entropy"]
_GONE = (
    "max_packed_sequence_len or rope_scaling or s2_attention or flash_attn_rms_norm or given(dpo_use_logits_to_keep) "
    "or given(dpo_generate_during_eval) or given(dpo_norm_loss) or given(rpo_alpha)"
)
_NOT_ITS_TOKENIZERS = "added_tokens_overrides or special_tokens or tokens or chat_template or processor_kwargs"


def _one_attention(view: View) -> Iterator[Problem]:
    first, *others = [view.own(key) for key in OLD_ATTENTION if view[key]] or [view.own("flash_attention")]
    for other in others:
        yield broken(f"{other} is ignored with {first}", other, first)


DATA = [
    requires("given(datasets) or given(pretraining_dataset)"),
    for_each("datasets", refused("'sharegpt' in each.type", "write type: chat_template")),
    for_each("datasets", needs("each.chat_template == 'jinja'", "each.chat_template_jinja")),
    needs("chat_template == 'jinja'", "chat_template_jinja"),
    needs("push_dataset_to_hub", "hf_use_auth_token"),
    excludes("test_datasets", "val_set_size"),
    excludes(_STREAMS, "val_set_size", "give test_datasets"),
    needs(_STREAMS, "max_steps"),
    excludes("streaming and sample_packing", "len(datasets) > 1"),
    excludes("pretraining_dataset", "include_tokens_per_second"),
    excludes("dataset_exact_deduplication", f"{_STREAMS} or skip_prepare_dataset"),
    needs("sample_packing and eval_table_size", "eval_sample_packing == False"),
    excludes("do_causal_lm_eval", "eval_sample_packing"),
    excludes("tokenizer_use_mistral_common", _NOT_ITS_TOKENIZERS),
    refused("given(processor_kwargs.revision) or given(processor_kwargs.trust_remote_code)", "set it at the top level"),
    excludes("pretrain_multipack_buffer_size", "given(streaming_multipack_buffer_size)"),
    excludes(
        "balance_labels",
        f"(not sample_packing and ({_STREAMS} or group_by_length)) or sample_packing_sequentially "
        "or curriculum_sampling or diffusion_lm or rl or reward_model or process_reward_model "
        "or accelerator_config.split_batches",
    ),
    needs("label_balance_window_optim_steps > 1", "balance_labels and not streaming and not pretraining_dataset"),
    within_learned_positions("sequence_len", "not overrides_of_model_config"),
    within_trained_length("sequence_len", "not overrides_of_model_config"),
]
SCHEDULE = [
    excludes("given(gradient_accumulation_steps)", "batch_size"),
    needs("batch_size", "given(micro_batch_size)"),
    requires(
        "given(micro_batch_size) and (given(gradient_accumulation_steps) or batch_size)", releases="axolotl ..0.18"
    ),
    excludes("warmup_steps", "warmup_ratio"),
    needs("save_steps and save_strategy", "save_strategy == 'steps'"),
    excludes("saves_per_epoch", "save_steps"),
    needs("save_strategy == 'best'", "metric_for_best_model"),
    needs("(eval_steps or evals_per_epoch) and eval_strategy", "eval_strategy == 'steps'"),
    excludes("evals_per_epoch", "eval_steps"),
    excludes(
        "given(val_set_size) and val_set_size == 0",
        "eval_strategy != 'no' and (eval_steps or eval_strategy) and not test_datasets",
    ),
    needs("do_bench_eval", "evals_per_epoch or eval_steps"),
    needs("early_stopping_patience", "save_steps and eval_steps and save_steps % eval_steps == 0"),
    excludes("noisy_embedding_alpha", "neftune_noise_alpha"),
    excludes("lr_groups", "loraplus_lr_ratio"),
    refused(_GONE, "Axolotl no longer supports it"),
    refused("save_safetensors == False", "transformers 5 saves nothing else"),
    ignored("gc_steps", when="given(torch_empty_cache_steps) or given(gc_collect_steps)"),
    ignored("dataset_processes", when="given(dataset_num_proc)"),
    large_rate("learning_rate"),
    among_choices("optimizer", users_add=True),
    among_choices("lr_scheduler", users_add=True),
    among_choices("chat_template", unless="'tokenizer_default_fallback_' in chat_template"),
]
ATTENTION = [
    among_choices("attn_implementation", unless="'/' in attn_implementation"),
    excludes("attn_implementation", " or ".join(OLD_ATTENTION)),
    custom(
        "setting-ignored",
        "One older attention switch is on at most.",
        _one_attention,
        " ".join(OLD_ATTENTION),
        level="warning",
    ),
    needs("gemma4_hybrid_attn_impl and attn_implementation", "attn_implementation == 'flash_attention_2'"),
    needs("scaling_softmax", "attention == 'flex_attention'"),
    excludes("batch_flattening == True", "sample_packing"),
    needs("batch_flattening == True", "attention and attention not in ('sdpa', 'eager', 'fp8')"),
    excludes("flash_optimum", "fp16 or bf16"),
    ignored("sdpa_varlen", unless="sample_packing"),
]
LOSSES = [
    *(excludes(loss, " or ".join(_LOSSES[index + 1 :])) for index, loss in enumerate(_LOSSES[:-1])),
    excludes("use_dft", "use_eaft"),
    excludes(
        "use_dft or use_eaft",
        "rl or reward_model or process_reward_model or cut_cross_entropy or liger_fused_linear_cross_entropy "
        "or chunked_cross_entropy or context_size > 1",
        releases="axolotl 0.21..",
    ),
    needs(
        "given(cut_cross_entropy) and cut_cross_entropy", "(given(bf16) and bf16) or fp16", "the plugin sees no default"
    ),
    needs("cut_cross_entropy_c_grad_chunk_size", "cut_cross_entropy_accum_c_fp32"),
    excludes("given(liger_swiglu)", "given(liger_glu_activation)"),
    needs("liger_glu_activation and tiled_mlp", "given(tiled_mlp_use_original_mlp) and tiled_mlp_use_original_mlp"),
    excludes("liger_rms_norm or liger_fused_linear_cross_entropy", "tensor_parallel_size > 1"),
    needs("liger_use_token_scaling", "liger_fused_linear_cross_entropy"),
    excludes("use_scattermoe", "use_sonicmoe"),
    excludes("use_sonicmoe", "quantize_moe_experts"),
    excludes("nvfp4_merge_aware", "use_scattermoe"),
    needs("use_scattermoe and expert_backend", "expert_backend == 'scattermoe'"),
    needs("use_sonicmoe and expert_backend", "expert_backend == 'sonicmoe'"),
]
REINFORCEMENT = [
    excludes("sample_packing", "rl"),
    excludes("rl == 'kto'", "eval_sample_packing"),
    needs("rl == 'kto'", "remove_unused_columns == False"),
    excludes("rl == 'simpo'", "warmup_ratio"),
    needs("given(dpo_loss_type) or given(dpo_loss_weights)", "rl == 'dpo'"),
    needs("given(dpo_loss_weights)", "given(dpo_loss_type) and len(dpo_loss_type) == len(dpo_loss_weights)"),
    excludes(
        "rl == 'gdpo'",
        "trl.multi_objective_aggregation == 'sum_then_normalize' and given(trl.multi_objective_aggregation)",
    ),
    excludes("rl == 'grpo' and trl.use_liger_loss", "context_parallel_size > 1"),
    needs("rl == 'grpo'", "trl.num_generations >= 2", code="out-of-bounds"),
    needs("rl == 'grpo'", "trl.generation_batch_size % trl.num_generations == 0", code="batch-not-divided"),
    needs(
        "rl == 'grpo' and not trl.generation_batch_size and micro_batch_size * accumulation % trl.num_generations != 0",
        "micro_batch_size * accumulation * devices % trl.num_generations == 0",
        code="batch-not-divided",
    ),
    needs(
        "rl == 'grpo' and not trl.generation_batch_size and micro_batch_size * accumulation < trl.num_generations "
        "and devices > 1",
        "micro_batch_size * accumulation >= trl.num_generations",
        code="batch-not-divided",
    ),
    excludes(
        "rl and adapter == 'qlora' and gradient_checkpointing",
        "gradient_checkpointing_kwargs.use_reentrant and devices > 1",
    ),
    excludes(
        "trl.use_vllm and trl.vllm_mode == 'colocate'",
        "context_size > 1 or trl.vllm_lora_sync or ((trl.async_prefetch or trl.use_data_producer) and adapter)",
    ),
    needs("rl == 'ebft'", "ebft"),
    excludes("rl == 'ebft' and ebft.mode == 'strided' and torch_compile == True", "gradient_checkpointing"),
    excludes(
        "rl == 'ebft' and ebft.mode == 'strided' and activation_offloading == True", "attention == 'flex_attention'"
    ),
    ignored(
        "rl_beta dpo_beta orpo_alpha simpo_gamma cpo_alpha kto_desirable_weight kto_undesirable_weight", unless="rl"
    ),
]
RULES = [*DATA, *SCHEDULE, *ATTENTION, *LOSSES, *REINFORCEMENT]
